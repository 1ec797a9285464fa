"""Holds a run's times against what Sarek promises on NVIDIA's GPUs."""

from collections.abc import Iterator
from statistics import median

from kit.steps import Json

DECODER = "llm"


def ratio(times: list[float], others: list[float]) -> float:
    """Round by round, since both had their turns under the same conditions."""
    return median(own / other for own, other in zip(times, others, strict=True))


def ratio_of_ways(step: Json, way: str, other: str) -> float | None:
    times = [step.get("ways", {}).get(name, {}).get("seconds") for name in (way, other)]
    return ratio(*times) if all(times) else None


def cuda_timings(steps: list[Json]) -> Iterator[Json]:
    return (
        step for step in steps if step["kind"] == "timing" and step["device"].startswith("cuda")
    )


def hold(words: str, bound: float, is_most: bool, ratios: dict[str, float | None]) -> Json:
    """A target is met only if every figure that it needs is there."""
    known = {name: value for name, value in ratios.items() if value is not None}
    misses = [
        name for name, value in known.items() if (value > bound if is_most else value < bound)
    ]
    is_whole = known and len(known) == len(ratios)
    return {
        "target": f"{words}: at {'most' if is_most else 'least'} {bound}",
        "status": "missed" if misses else "met" if is_whole else "not measured",
        "worst": (max if is_most else min)(known.values(), default=None),
        "misses": misses,
        "ratios": ratios,
    }


def hold_all(steps: list[Json]) -> list[Json]:
    """Empty for a run without CUDA. The times of a step that did not pass prove nothing."""
    timings = {step["subject"]: step for step in cuda_timings(steps)}
    if not timings:
        return []
    good = {name: step if step["status"] == "passed" else {} for name, step in timings.items()}
    kernels: dict[str, float | None] = {}
    for name, step in good.items():
        if not step.get("kernels"):
            kernels[name] = None
        for kernel, times in step.get("kernels", {}).items():
            kernels[f"{name}: {kernel}"] = ratio(times["sarek"], times["nvcc"])
    replays = {name: ratio_of_ways(step, "replay", "by_hand") for name, step in good.items()}
    decoder = {DECODER: ratio_of_ways(good.get(DECODER, {}), "nvcc_graph", "replay")}
    return [
        hold("Each kernel unfused, over nvcc's time", 1.03, True, kernels),
        hold("Each replay, over the graph fused by hand", 1.05, True, replays),
        hold("The decoder's original graph, over its replay", 1.5, False, decoder),
    ]
