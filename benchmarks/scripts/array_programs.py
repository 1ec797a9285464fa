"""The workloads as array programs, for torch.compile and jax.jit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Array = Any
Arrays = Mapping[str, Array]


@dataclass(frozen=True)
class Library:
    """The functions that torch and jax.numpy share, and those that they spell differently."""

    xp: Any
    cast: Callable[[Array, Any], Array]
    pad: Callable[[Array, bool], Array]  # By one cell on each side: the edge's values, or zeros.


def chain(lib: Library, b: Arrays) -> Arrays:
    total = b["a"] * b["b"] + b["c"]
    gated = total * lib.xp.clip(4 * total + 3, 0, 6)
    return {"out": lib.xp.clip(0.1666667 * gated + b["a"], -1, 1)}


def adam(lib: Library, b: Arrays) -> Arrays:
    g = lib.xp.clip(b["g"], -0.9, 0.9)
    m = 0.9 * b["m"] + 0.1 * g
    v = 0.999 * b["v"] + 0.001 * g * g
    return {"g": g, "m": m, "v": v, "p": 0.99 * b["p"] - 0.001 * m / (lib.xp.sqrt(v) + 1e-8)}


def cg(lib: Library, b: Arrays) -> Arrays:
    r = p = b["b"].reshape(2048, 2048)
    x = lib.xp.zeros_like(r)
    residual = (r * r).sum()
    for _ in range(4):
        wide = lib.pad(p, False)
        q = 4 * p - wide[1:-1, :-2] - wide[1:-1, 2:] - wide[:-2, 1:-1] - wide[2:, 1:-1]
        step = residual / (p * q).sum()
        x, r = x + step * p, r - step * q
        before, residual = residual, (r * r).sum()
        p = r + residual / before * p
    return {"x": x, "r": r, "p": p}


def decode(lib: Library, b: Arrays) -> Arrays:
    xp, position = lib.xp, 127
    angle = position * xp.exp(-9.2103404 * (xp.arange(0, 1024, 2) % 64) / 64)

    def rope(vector: Array) -> Array:
        even, odd, cos, sin = vector[0::2], vector[1::2], xp.cos(angle), xp.sin(angle)
        return xp.stack([even * cos - odd * sin, even * sin + odd * cos], 1).reshape(-1)

    def times(matrix: str, vector: Array) -> Array:
        return b[matrix].reshape(-1, len(vector)) @ vector

    def norm(vector: Array, gain: str) -> Array:
        return vector / xp.sqrt((vector * vector).mean() + 1e-5) * b[gain]

    x, written = b["x"], {}
    for layer in "01":
        normed = norm(x, "gain" + layer)
        caches = {}
        for cache, row in [
            ("keys", rope(times("wk" + layer, normed))),
            ("values", times("wv" + layer, normed)),
        ]:
            earlier, later = b[cache + layer][: position * 1024], b[cache + layer][128 * 1024 :]
            written[cache + layer] = xp.concatenate([earlier, row, later])
            caches[cache] = written[cache + layer][: 128 * 1024].reshape(128, 16, 64)
        scores = (caches["keys"] * rope(times("wq" + layer, normed)).reshape(16, 64)).sum(2) / 8
        weights = xp.exp(scores - xp.amax(scores, 0))
        mixed = ((weights / weights.sum(0))[:, :, None] * caches["values"]).sum(0)
        x = x + times("wo" + layer, mixed.reshape(-1))
        normed = norm(x, "gain" + layer)
        gate = times("wg" + layer, normed)
        x = x + times("wd" + layer, gate / (1 + xp.exp(-gate)) * times("wu" + layer, normed))
    return {"x": x, **written}


def image(lib: Library, b: Arrays) -> Arrays:
    height, width = 2160, 3840
    linear = lib.cast(b["in"].reshape(height, width), lib.xp.float32) * (1 / 255)
    strong = (linear - 0.5) * 1.2 + 0.5
    wide = lib.pad(strong, True)
    soft = sum(wide[y : y + height, x : x + width] for y in range(3) for x in range(3)) * (1 / 9)
    sharp = lib.xp.clip(strong + 0.8 * (strong - soft), 0, 1)
    return {"out": lib.cast(sharp * 255 + 0.5, lib.xp.uint8)}


def dense(lib: Library, b: Arrays) -> Arrays:
    product = b["a"].reshape(4096, 64) @ b["b"].reshape(64, 768)
    return {"c": lib.xp.clip(product + b["bias"], 0, None)}


def small(_: Library, b: Arrays) -> Arrays:
    return {f"w{i}": b[f"w{i}"] * 0.999 - 0.01 * b[f"g{i}"] for i in range(64)}


PROGRAMS = {each.__name__: each for each in (chain, adam, cg, decode, image, dense, small)}
