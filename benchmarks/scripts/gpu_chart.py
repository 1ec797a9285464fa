#!/usr/bin/env python3
"""Turns the GPU kit's JSON into an SVG chart, and prints the manual's tables as Markdown."""

import argparse
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path

from chart import GREY, box, text, write_svg
from kit.results import WAYS, microseconds, tally
from kit.steps import PASSED, Json
from kit.targets import ratio_of_ways

TITLES = {
    "nvcc": "nvcc, launch by launch",
    "nvcc_graph": "nvcc, as a graph",
    "by_hand": "Fused by hand",
    "unfused": "Sarek, unfused",
    "queue": "Sarek's queue",
    "replay": "Sarek's replay",
}
BARS = {"nvcc_graph": "#8c8c8c", "by_hand": "black", "queue": "#4878b0", "replay": "#e08a2c"}
LEFT, WIDTH, TOP, BAR, GAP = 110, 620, 50, 8, 10


def plain(words: object) -> str:
    """A name from a driver or a program, as text in Markdown."""
    return re.sub(r"([\\`*_<>\[\]|&#!~])", r"\\\1", " ".join(str(words).split()))


def table(*rows: list[str]) -> Iterator[str]:
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    yield from ("", lines[0], "|---" * len(rows[0]) + "|", *lines[1:])


def good_timings(whole: Json, device: str) -> list[Json]:
    wanted = ("timing", device, PASSED)
    found = [s for s in whole["steps"] if (s["kind"], s["device"], s["status"]) == wanted]
    return sorted(found, key=lambda step: str(step["subject"]))


def tabulate(whole: Json) -> Iterator[str]:
    version = plain(" ".join(whole["sarek"]))
    yield f"From {version}, on {plain(whole['date'])}. The verdict: {plain(whole['verdict'])}."
    for device in whole["devices"]:
        timings = good_timings(whole, device["name"])
        ways = [way for way in WAYS if any(microseconds(step, way) for step in timings)]
        if not timings:
            continue
        yield f"\nMicroseconds a pass on {plain(device['name'])} ({plain(device['description'])}):"
        yield from table(
            ["Program", "Launches", *(TITLES[way] for way in ways)],
            *(
                [
                    plain(step["subject"]),
                    " to ".join(
                        str(step["ways"][way]["launches"]) for way in ("unfused", "replay")
                    ),
                    *(f"{time:.1f}" if (time := microseconds(step, way)) else "" for way in ways),
                ]
                for step in timings
            ),
        )
    if whole["targets"]:
        yield from table(
            ["Target", "Status", "Worst", "Missed by"],
            *(
                [
                    plain(target["target"]),
                    plain(target["status"]),
                    f"{target['worst']:.3f}" if target["worst"] else "",
                    ", ".join(plain(name) for name in target["misses"]),
                ]
                for target in whole["targets"]
            ),
        )
    checks = sorted(tally(whole["steps"]).items())
    yield from table(
        ["Device", "Check", "Outcome"],
        *([plain(device), plain(kind), plain(counts)] for (device, kind), counts in checks),
    )


def draw(timings: list[Json]) -> Iterator[str]:
    """Speed against nvcc launch by launch or, where there is none, against Sarek unfused."""
    base = "nvcc" if all("nvcc" in step["ways"] for step in timings) else "unfused"
    speeds = [{way: ratio_of_ways(step, base, way) for way in BARS} for step in timings]
    powers = [math.log2(speed) for row in speeds for speed in row.values() if speed]
    low, high = math.floor(min(0, *powers)), math.ceil(max(1, *powers))

    def position(speed: float) -> float:
        return round(LEFT + WIDTH * (math.log2(speed) - low) / (high - low), 1)

    height = BAR * len(BARS) + GAP
    bottom = TOP + height * len(timings)
    size = f'width="{LEFT + WIDTH + 30}" height="{bottom + 45}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    yield '<rect width="100%" height="100%" fill="white"/>'
    for place, (way, colour) in enumerate(BARS.items()):
        yield text(LEFT + 150 * place, 25, f"■ {TITLES[way]}", f'fill="{colour}"')
    for tick in (2.0**power for power in range(low, high + 1)):
        yield box(position(tick), position(tick) + 1, TOP - 5, bottom - TOP + 5, GREY)
        yield text(position(tick), bottom + 15, f"{tick:g}×", 'text-anchor="middle"')
    yield text(LEFT, bottom + 36, f"Speed against {TITLES[base]}")
    for place, (step, row) in enumerate(zip(timings, speeds, strict=True)):
        y = TOP + height * place
        yield text(LEFT - 10, y + 20, step["subject"], 'text-anchor="end"')
        for line, (way, speed) in enumerate(row.items()):
            if speed:
                yield box(position(1), position(speed), y + BAR * line, BAR - 1, BARS[way])
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what the kit wrote")
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()
    try:
        whole = json.loads(arguments.results.read_text())
        is_real = whole["format"] == 1 and whole["rehearsal"] is False
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SystemExit(f"{arguments.results} is not a file of the kit: {error}") from None
    gpus = [device for device in whole.get("devices", []) if device["is_gpu"]]
    if not is_real or not gpus:
        raise SystemExit(f"{arguments.results} is not from a GPU, so the manual cannot show it")
    whole["devices"] = gpus
    timings = next(filter(None, (good_timings(whole, device["name"]) for device in gpus)), None)
    if timings is None:
        raise SystemExit(f"{arguments.results} has no times whose results were right")
    write_svg(arguments.chart, draw(timings))
    print(*tabulate(whole), sep="\n")


if __name__ == "__main__":
    main()
