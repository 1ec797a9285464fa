"""Rewrites an application's launches into those of its kernels in applications/by_hand/.

A rule takes the steps that have its names, in a row, and gives the launches that stand for them.
"""

from collections.abc import Callable
from typing import Any

from kit.applications import buffers_of
from kit.steps import Json

Rule = Callable[..., list[Json]]
RULES: dict[tuple[str, ...], Rule] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    return lambda function: RULES.setdefault(tuple(names.split()), function)


def launch(kernel: str, shape: Json, *arguments: Any) -> list[Json]:
    geometry = {key: shape[key] for key in ("groups", "threads")}
    return [{"launch": kernel, **geometry, "args": list(arguments)}]


@rule("rmsnorm matvec2 matvec2 matvec2 rope rope kv_append")
def project_heads(
    norm: Json, q: Json, k: Json, v: Json, rope: Json, _: Json, kv: Json
) -> list[Json]:
    _normed, x, gain, dim, eps = norm["args"]
    keys, values, _key, _value, pos, kv_dim, _count = kv["args"]
    shape = {"groups": [(dim + 2 * kv_dim) // 8], "threads": [128]}
    inputs = x, gain, *(product["args"][1] for product in (q, k, v))
    numbers = dim, kv_dim, eps, pos, rope["args"][2]
    return launch("project_heads", shape, q["args"][0], keys, values, *inputs, *numbers)


@rule("attn_scores attn_softmax attn_values")
def attend(scores: Json, _softmax: Json, mix: Json) -> list[Json]:
    out, _att, values, pos, kv_dim, group, _length = mix["args"]
    shape = scores | {"threads": [256]}
    return launch("attend", shape, out, *scores["args"][1:3], values, pos, kv_dim, group)


@rule("matvec2 residual")
def project_onto(product: Json, add: Json) -> list[Json]:
    return launch("project_onto", product, add["args"][0], *product["args"][1:])


@rule("rmsnorm matvec2 matvec2 silu_mul")
def project_gated(norm: Json, gate: Json, up: Json, _silu: Json) -> list[Json]:
    _normed, x, gain, dim, eps = norm["args"]
    out, weights, _in, rows, _columns = gate["args"]
    return launch("project_gated", gate, out, x, gain, weights, up["args"][1], rows, dim, eps)


@rule("rmsnorm matvec2")
def project_logits(norm: Json, product: Json) -> list[Json]:
    _normed, x, gain, dim, eps = norm["args"]
    out, table, _in, rows, _columns = product["args"]
    shape = product | {"groups": [(rows + 15) // 16]}
    return launch("project_logits", shape, out, x, gain, table, rows, dim, eps)


SWEEP, DOWN, UP = " jacobi neumann ", " residual coarsen fill ", " prolong_add neumann "


def cycle(n: int) -> str:
    return SWEEP * 8 if n == 4 else SWEEP * 2 + DOWN + cycle(n // 2) + UP + SWEEP * 2


@rule(SWEEP)
def sweep(jacobi: Json, _ghosts: Json) -> list[Json]:
    return launch("sweep", jacobi, *jacobi["args"])


@rule(DOWN + SWEEP)
def descend(residual: Json, coarsen: Json, _fill: Json, jacobi: Json, _ghosts: Json) -> list[Json]:
    out, _p, rhs, n = jacobi["args"]
    return launch("descend", coarsen, out, rhs, *residual["args"][1:3], n)


@rule(DOWN + cycle(32))
def solve_coarse(residual: Json, _coarsen: Json, fill: Json, *_cycle: Json) -> list[Json]:
    shape = {"groups": [1], "threads": [32, 32]}
    return launch("solve_coarse", shape, fill["fill"], *residual["args"][1:3])


@rule(UP + SWEEP)
def ascend(prolong: Json, _ghosts: Json, jacobi: Json, _again: Json) -> list[Json]:
    out, p, rhs, n = jacobi["args"]
    return launch("ascend", jacobi, out, p, prolong["args"][1], rhs, n)


@rule("wall_u wall_v momentum_u momentum_v divergence")
def predict(wall: Json, _wall: Json, momentum: Json, _other: Json, divergence: Json) -> list[Json]:
    _f, u, v, dt, nu, n = momentum["args"]
    rhs, f, g, by, _n = divergence["args"]
    return launch("predict", momentum, rhs, f, g, u, v, wall["args"][1], dt, nu, by, n)


@rule("correct_u correct_v advect")
def correct_and_advect(along_u: Json, along_v: Json, advect: Json) -> list[Json]:
    out, dye, u, v, dt, n = advect["args"]
    f, (g, p) = along_u["args"][1], along_v["args"][1:3]
    return launch("correct_and_advect", advect, out, u, v, dye, f, g, p, dt, n)


@rule("speed_partial max_finish residual squares_partial sum_finish")
def totals(speed: Json, finish: Json, residual: Json, square: Json, _sum: Json) -> list[Json]:
    out, speeds, count = finish["args"]
    partial = speeds, square["args"][0]
    return [
        *launch("totals_partial", speed, *partial, *speed["args"][1:3], *residual["args"][1:]),
        *launch("totals_finish", finish | {"groups": [2]}, out, *partial, count),
    ]


def fuse(program: Json) -> Json:
    """The longest rule that fits wins. Buffers that only carry values become temporaries."""
    rest = program["steps"]
    steps: list[Json] = []
    while rest:
        names = tuple(step.get("launch", "fill") for step in rest)
        fit = max((key for key in RULES if names[: len(key)] == key), key=len, default=None)
        steps += RULES[fit](*rest[: len(fit)]) if fit else rest[:1]
        rest = rest[len(fit) if fit else 1 :]
    used = {name for step in steps for name in buffers_of(step).values()}
    buffers = {
        name: buffer if buffer.keys() & {"random", "value"} else buffer | {"temporary": True}
        for name, buffer in program["buffers"].items()
        if name in used
    }
    return program | {"buffers": buffers, "steps": steps}
