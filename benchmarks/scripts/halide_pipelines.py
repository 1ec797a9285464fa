"""The workloads as Halide pipelines, scheduled by hand. Each function compiles one pass."""

from collections.abc import Callable
from typing import Any

import halide as hl
import numpy as np

from array_programs import Array, Arrays

Pass = Callable[[], object]
Func = Any

LANES = 16
x, y, inner, outer = (hl.Var(name) for name in ("x", "y", "inner", "outer"))


class Pipeline:
    """Collects the arrays that some functions read, and binds them to the compiled code."""

    def __init__(self) -> None:
        self.parameters: list[Any] = []
        self.inputs: list[Any] = []

    def read(self, array: Array) -> Any:
        self.inputs.append(hl.Buffer(array))
        self.parameters.append(hl.ImageParam(self.inputs[-1].type(), array.ndim))
        return self.parameters[-1]

    def bind(self, results: list[Func], *arrays: Array) -> Pass:
        code = hl.Pipeline(results).compile_to_callable(self.parameters)
        arguments = self.inputs + [hl.Buffer(array) for array in arrays]
        return lambda: code(*arguments)


def in_turn(passes: list[Pass]) -> Pass:
    return lambda: [each() for each in passes]


def define(value: Any, *indices: Any) -> Func:
    func = hl.Func()
    func[indices] = value
    return func


def flat(value: Any) -> Func:
    return define(value, x).split(x, outer, x, 1 << 16).parallel(outer).vectorize(x, LANES)


def by_rows(value: Any) -> Func:
    return define(value, x, y).parallel(y, 8).vectorize(x, LANES)


def row_sums(term: Callable[[Any, Any], Any], columns: int) -> Func:
    """For each row, the sum of term(column, row), in several vectors at once."""
    block, lane = hl.RDom([(0, columns // (4 * LANES))]), hl.RDom([(0, 4 * LANES)])
    partial = define(0.0, x, y)
    partial[x, y] += term(block.x * 4 * LANES + x, y)
    sums = define(0.0, y)
    sums[y] += partial[lane.x, y]
    sums.compute_root().update().atomic().vectorize(lane.x).parallel(y, 8)
    partial.compute_at(sums, y).bound(x, 0, 4 * LANES).vectorize(x).update().vectorize(x)
    return sums


def chain(b: Arrays) -> Pass:
    pipeline = Pipeline()
    first, second, third = (pipeline.read(b[name])[x] for name in "abc")
    total = first * second + third
    gated = total * hl.clamp(4 * total + 3, 0, 6)
    return pipeline.bind([flat(hl.clamp(hl.f32(0.1666667) * gated + first, -1, 1))], b["out"])


def adam(b: Arrays) -> Pass:
    pipeline = Pipeline()
    g, m, v, p = (pipeline.read(b[name])[x] for name in "gmvp")
    g = hl.clamp(g, hl.f32(-0.9), hl.f32(0.9))
    m = hl.f32(0.9) * m + hl.f32(0.1) * g
    v = hl.f32(0.999) * v + hl.f32(0.001) * g * g
    p = hl.f32(0.99) * p - hl.f32(0.001) * m / (hl.sqrt(v) + hl.f32(1e-8))
    return pipeline.bind([flat((g, m, v, p))], *(b[name] for name in "gmvp"))


def cg(b: Arrays) -> Pass:
    side = 2048
    grid = {name: b[name].reshape(side, side) for name in "bxrp"}
    grid["q"] = np.zeros_like(grid["b"])
    scalars = {name: np.zeros((), np.float32) for name in ("pq", "rr0", "rr1")}

    def dot(first: str, second: str, result: str) -> Pass:
        pipeline = Pipeline()
        left, right = pipeline.read(grid[first]), pipeline.read(grid[second])
        sums = row_sums(lambda column, row: left[column, row] * right[column, row], side)
        return pipeline.bind([define(hl.sum(sums[hl.RDom([(0, side)]).x]))], scalars[result])

    def update(targets: str, value: Callable[..., Any], *names: str) -> Pass:
        pipeline = Pipeline()
        values = value(*(pipeline.read({**grid, **scalars}[name]) for name in names))
        return pipeline.bind([by_rows(values)], *(grid[name] for name in targets))

    def laplacian(p: Any) -> Any:
        wide = hl.BoundaryConditions.constant_exterior(p, 0.0)
        return 4 * p[x, y] - wide[x - 1, y] - wide[x + 1, y] - wide[x, y - 1] - wide[x, y + 1]

    def advance(at: Any, r: Any, p: Any, q: Any, top: Any, bottom: Any) -> Any:
        step = top[()] / bottom[()]
        return at[x, y] + step * p[x, y], r[x, y] - step * q[x, y]

    def turn(p: Any, r: Any, top: Any, bottom: Any) -> Any:
        return r[x, y] + top[()] / bottom[()] * p[x, y]

    passes = [update("xrp", lambda f: (hl.f32(0), f[x, y], f[x, y]), "b"), dot("r", "r", "rr0")]
    for old, new in [("rr0", "rr1"), ("rr1", "rr0")] * 2:
        passes += [update("q", laplacian, "p"), dot("p", "q", "pq")]
        passes += [update("xr", advance, *"xrpq", old, "pq"), dot("r", "r", new)]
        passes += [update("p", turn, "p", "r", new, old)]
    return in_turn(passes)


def decoder_layer(b: Arrays, layer: str) -> Pass:
    pipeline, position = Pipeline(), 127
    feature, earlier = hl.RDom([(0, 64)]).x, hl.RDom([(0, position)]).x
    token = hl.RDom([(0, position + 1)]).x
    gain = pipeline.read(b["gain" + layer])

    def kept(value: Any, *indices: Any) -> Func:
        return define(value, *indices).compute_root().vectorize(x, LANES)

    def times(name: str, vector: Func, columns: int = 1024) -> Func:
        matrix = pipeline.read(b[name + layer].reshape(-1, columns))
        return row_sums(lambda column, row: matrix[column, row] * vector[column], columns)

    def norm(vector: Func) -> Func:
        each = vector[hl.RDom([(0, 1024)]).x]
        scale = define(1 / hl.sqrt(hl.sum(each * each) / 1024 + hl.f32(1e-5))).compute_root()
        return kept(vector[x] * scale[()] * gain[x], x)

    def rope(vector: Func) -> Func:
        angle = position * hl.exp(hl.f32(-9.2103404) * (x % 64 // 2) / 32)
        other = hl.select(x % 2 == 0, -vector[x // 2 * 2 + 1], vector[x // 2 * 2])
        return kept(vector[x] * hl.cos(angle) + other * hl.sin(angle), x)

    state = pipeline.read(b["x"])
    caches = [b[name + layer].reshape(-1, 1024) for name in ("keys", "values")]
    keys, values = (pipeline.read(cache) for cache in caches)
    normed = norm(state)
    q, k, v = rope(times("wq", normed)), rope(times("wk", normed)), times("wv", normed)
    key = define(hl.select(y == position, k[x], keys[x, y]), x, y)
    scores = kept(hl.sum(q[y * 64 + feature] * key[y * 64 + feature, x]) / 8, x, y).parallel(y)
    top = kept(hl.maximum(scores[token, x]), x)
    weights = kept(hl.exp(scores[x, y] - top[y]), x, y)
    total = kept(hl.sum(weights[token, x]), x)
    mixed = hl.sum(weights[earlier, x // 64] * values[x, earlier])
    mixed += weights[position, x // 64] * v[x]
    middle = kept(state[x] + times("wo", kept(mixed / total[x // 64], x))[x], x)
    normed = norm(middle)
    gate = times("wg", normed)[x]
    hidden = kept(gate / (1 + hl.exp(-gate)) * times("wu", normed)[x], x)
    result = kept((middle[x] + times("wd", hidden, 2816)[x], k[x], v[x]), x)
    return pipeline.bind([result], b["x"], *(cache[position] for cache in caches))


def decode(b: Arrays) -> Pass:
    return in_turn([decoder_layer(b, layer) for layer in "01"])


def image(b: Arrays) -> Pass:
    pipeline = Pipeline()
    wide = hl.BoundaryConditions.repeat_edge(pipeline.read(b["in"].reshape(2160, 3840)))
    strong = define((wide[x, y] * hl.f32(1 / 255) - 0.5) * hl.f32(1.2) + 0.5, x, y)
    soft = sum(strong[x + dx, y + dy] for dy in (-1, 0, 1) for dx in (-1, 0, 1)) * hl.f32(1 / 9)
    sharp = hl.clamp(strong[x, y] + hl.f32(0.8) * (strong[x, y] - soft), 0, 1)
    out = define(hl.u8(sharp * 255 + 0.5), x, y)
    out.split(y, outer, y, 54).parallel(outer).vectorize(x, 4 * LANES)
    strong.store_at(out, outer).compute_at(out, y).vectorize(x, LANES)
    return pipeline.bind([out], b["out"].reshape(2160, 3840))


def dense(b: Arrays) -> Pass:
    pipeline, k = Pipeline(), hl.RDom([(0, 64)]).x
    left, right = pipeline.read(b["a"].reshape(4096, 64)), pipeline.read(b["b"].reshape(64, 768))
    product = define(0.0, x, y)
    product[x, y] += left[k, y] * right[x, k]
    out = define(hl.max(product[x, y] + pipeline.read(b["bias"])[x], 0), x, y)
    out.tile(x, y, inner, outer, 4 * LANES, 4).vectorize(inner).unroll(outer).parallel(y, 16)
    product.compute_at(out, x).vectorize(x).unroll(y)
    product.update().reorder(x, y, k).vectorize(x).unroll(y)
    return pipeline.bind([out], b["c"].reshape(4096, 768))


def small(b: Arrays) -> Pass:
    pipeline, results = Pipeline(), []
    for i in range(64):
        w, g = (pipeline.read(b[f"{name}{i}"])[x] for name in "wg")
        result = define(w * hl.f32(0.999) - hl.f32(0.01) * g, x)
        results.append(result.vectorize(x, LANES, hl.TailStrategy.GuardWithIf))
    return pipeline.bind(results, *(b[f"w{i}"] for i in range(64)))


PIPELINES = {each.__name__: each for each in (chain, adam, cg, decode, image, dense, small)}
