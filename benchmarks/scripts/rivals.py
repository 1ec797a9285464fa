#!/usr/bin/env python3
"""Times torch.compile, JAX and Halide in turns with Sarek's CPU device, on the same buffers.

Needs `pip install numpy torch jax halide`. Every result is checked against Sarek's first.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import torch

from array_programs import PROGRAMS, Array, Arrays, Library
from halide_pipelines import PIPELINES

WORKLOADS = Path(__file__).resolve().parent.parent / "workloads"
ROUNDS = 5


class Rival(NamedTuple):
    run: Callable[[], object]
    buffers: Arrays


def with_torch(workload: str, arrays: Arrays) -> Rival:
    def pad(grid: Array, repeats: bool) -> Array:
        mode = "replicate" if repeats else "constant"
        return torch.nn.functional.pad(grid[None], (1, 1, 1, 1), mode)[0]

    library = Library(torch, lambda array, kind: array.to(kind), pad)

    def step(tensors: Arrays) -> None:
        for name, value in PROGRAMS[workload](library, tensors).items():
            tensors[name].copy_(value.reshape(-1))

    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, dynamic=False)
    buffers = {name: torch.tensor(array) for name, array in arrays.items()}
    return Rival(lambda: compiled(buffers), buffers)


def with_jax(workload: str, arrays: Arrays) -> Rival:
    def pad(grid: Array, repeats: bool) -> Array:
        return jax.numpy.pad(grid, 1, "edge" if repeats else "constant")

    library = Library(jax.numpy, lambda array, kind: array.astype(kind), pad)

    def step(written: Arrays, read: Arrays) -> Arrays:
        results = PROGRAMS[workload](library, {**written, **read})
        return {name: value.reshape(-1) for name, value in results.items()}

    buffers = {name: jax.numpy.array(array) for name, array in arrays.items()}
    outputs = list(jax.eval_shape(step, {}, buffers))
    inputs = {name: array for name, array in buffers.items() if name not in outputs}
    # Donation lets it write in place.
    compiled = jax.jit(step, donate_argnums=0, keep_unused=True)

    def run() -> None:
        results = compiled({name: buffers[name] for name in outputs}, inputs)
        buffers.update(jax.block_until_ready(results))

    return Rival(run, buffers)


def with_halide(workload: str, arrays: Arrays) -> Rival:
    buffers = {name: torch.tensor(array).numpy() for name, array in arrays.items()}  # Aligned.
    return Rival(PIPELINES[workload](buffers), buffers)


def make_arrays(program: Path) -> Arrays:
    random = np.random.default_rng(1)
    kinds = {"f32": np.float32, "u8": np.uint8}
    return {
        name: random.uniform(*spec.get("random", (0, 0)), spec["count"]).astype(kinds[spec["type"]])
        for name, spec in json.loads(program.read_text())["buffers"].items()
        if not spec.get("temporary") and spec["count"] > 1
    }


def seconds_for(run: Callable[[], object]) -> float:
    run()
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.1:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    time.sleep(0.3)  # Until its threads have stopped spinning.
    return statistics.median(times)


def compare(command: Path, workload: str, folder: Path) -> dict[str, float]:
    program = WORKLOADS / f"{workload}.json"

    def sarek(verb: str, *more: str | Path) -> Any:
        words = [command, verb, program, "--device", "cpu", "--inputs", folder, "--json", *more]
        return json.loads(subprocess.check_output([str(word) for word in words]))

    arrays = make_arrays(program)
    for name, array in arrays.items():
        np.save(folder / name, array)
    sarek("run", "--outputs", folder / "wanted")
    makers = {"torch": with_torch, "jax": with_jax, "halide": with_halide}
    rivals = {who: make(workload, arrays) for who, make in makers.items()}
    for who, rival in rivals.items():
        rival.run()
        for name, got in rival.buffers.items():
            wanted = np.load(folder / "wanted" / f"{name}.npy").astype(np.float64)
            if not np.abs(np.asarray(got) - wanted).max() <= np.abs(wanted).max() / 200:
                raise SystemExit(f"{workload}: {who} gives another '{name}'")
    columns: dict[str, list[float]] = {}
    for _ in range(ROUNDS):
        own = sarek("bench", "--passes", "9")["fused_seconds"]
        columns.setdefault("sarek_ms", []).append(1e3 * own)
        for who, rival in rivals.items():
            columns.setdefault(f"{who}/sarek", []).append(seconds_for(rival.run) / own)
    return {name: statistics.median(values) for name, values in columns.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the path of the sarek command")
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    arguments = parser.parse_args()
    for workload in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            figures = compare(arguments.command, workload, Path(folder))
        print(workload, *(f"{name}={value:.3g}" for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
