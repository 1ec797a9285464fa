#!/usr/bin/env python3
"""Times the calls of the Python package, on SAREK_DEVICE. docs/python.md has the figures."""

import importlib
import statistics
import time
from collections.abc import Callable

import numpy as np

# This folder is type-checked without the package.
sarek = importlib.import_module("sarek")

SOURCE = """
__global__ void scale(const float* x, float* y, float factor, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * factor;
}"""
N = 64  # So small that the kernels' own time hardly counts.
CALLS = 2000
ROUNDS = 25


def report(name: str, call: Callable[[], object]) -> None:
    """The median round. Each includes the wait for its launches, and the cost of `call` itself."""
    rounds = []
    for _ in range(2 * ROUNDS):
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        sarek.synchronize()
        rounds.append((time.perf_counter() - start) / CALLS)
        sarek.current_device().wait_for_background()
    print(f"{1e6 * statistics.median(rounds[ROUNDS:]):6.2f} µs  {name}")


def main() -> None:
    kernels = sarek.compile(SOURCE)
    host = np.ones(N, "float32")
    x, y = sarek.asarray(host), sarek.empty(N, "float32")
    factor, count = np.float32(2), np.int32(N)
    with sarek.record() as step:
        for _ in range(10):
            kernels.scale[1, N](x, y, 2.0, N)

    def launch_and_wait() -> None:
        kernels.scale[1, N](x, y, 2.0, N)
        sarek.synchronize()

    report("a launch", lambda: kernels.scale[1, N](x, y, 2.0, N))
    report(
        "with NumPy's scalars and tuples",
        lambda: kernels.scale[(1, 1), (N, 1)](x, y, factor, count),
    )
    report("in CuPy's form", lambda: kernels.scale((1,), (N,), (x, y, factor, count)))
    report("a launch and a wait", launch_and_wait)
    if x.device.name == "cpu":
        shared = sarek.from_dlpack(host)
        report("on an array from from_dlpack()", lambda: kernels.scale[1, N](shared, y, 2.0, N))
        report("on an array of NumPy's", lambda: kernels.scale[1, N](host, y, 2.0, N))
    report("a replay of ten launches", step.replay)
    report("empty()", lambda: sarek.empty(N, "float32"))


if __name__ == "__main__":
    main()
