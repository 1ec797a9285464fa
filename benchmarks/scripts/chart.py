#!/usr/bin/env python3
"""Turns the JSON of sarek_workloads into an SVG chart, and prints the same as a Markdown table."""

import argparse
import html
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]

LEFT, WIDTH, TOP, ROW_HEIGHT = 80, 640, 50, 32
SLOWEST, FASTEST = 0.5, 100
GENERATOR, FUSION, GREY = "#4878b0", "#e08a2c", "#dddddd"


def name_of(row: Row) -> str:
    return str(row["name"]).split("/")[0]


def position(speed: float) -> float:
    share = math.log(speed / SLOWEST) / math.log(FASTEST / SLOWEST)
    return round(LEFT + WIDTH * min(max(share, 0), 1), 1)


def text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x}" y="{y}" {more}>{html.escape(words, quote=False)}</text>'


def box(start: float, end: float, y: float, height: float, colour: str) -> str:
    size = f'width="{abs(end - start):.1f}" height="{height}"'
    return f'<rect x="{min(start, end)}" y="{y}" {size} fill="{colour}"/>'


def write_svg(path: Path, lines: Iterator[str]) -> None:
    path.write_bytes("\n".join([*lines, ""]).encode("ascii", "xmlcharrefreplace"))


def draw(rows: list[Row]) -> Iterator[str]:
    """Speed against the original on OpenCL or, where there is none, against Sarek unfused."""
    bottom = TOP + ROW_HEIGHT * len(rows)
    size = f'width="{LEFT + WIDTH + 30}" height="{bottom + 45}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    yield '<rect width="100%" height="100%" fill="white"/>'
    legend = {"Code generator": GENERATOR, "Fusion": FUSION, "Fused by hand": "black"}
    for place, (words, colour) in enumerate(legend.items()):
        yield text(LEFT + 150 * place, 25, f"■ {words}", f'fill="{colour}"')
    for tick in (1, 2, 5, 10, 20, 50, 100):
        yield box(position(tick), position(tick) + 1, TOP - 5, bottom - TOP + 5, GREY)
        yield text(position(tick), bottom + 15, f"{tick}×", 'text-anchor="middle"')
    yield text(LEFT, bottom + 36, "Speed against launch by launch on OpenCL (*: on Sarek, unfused)")
    for place, row in enumerate(rows):
        y = TOP + ROW_HEIGHT * place
        fused = 1 / row["fused/opencl" if "fused/opencl" in row else "fused/unfused"]
        unfused = fused * row["fused/unfused"]
        label = name_of(row) + ("" if "fused/opencl" in row else "*")
        yield text(LEFT - 10, y + 16, label, 'text-anchor="end"')
        yield box(position(1), position(unfused), y, 11, GENERATOR)
        yield box(position(unfused), position(fused), y + 11, 11, FUSION)
        if "fused/by_hand" in row:
            by_hand = position(fused * row["fused/by_hand"])
            yield box(by_hand - 1, by_hand + 1, y - 2, 26, "black")
    yield "</svg>"


def tabulate(rows: list[Row]) -> Iterator[str]:
    yield (
        "| Workload | Launches | MB moved | Fused, ms | Gain from the code generator "
        "| Gain from fusion | Replayed, over fused | Fused, over by hand |"
    )
    yield "|---" * 8 + "|"
    for row in rows:
        cells = [
            f"`{name_of(row)}`",
            f"{row['submitted']:.0f} to {row['issued']:.0f}",
            f"{row['bytes'] / 1e6:.3g}",
            f"{row['fused_ms']:.3g}",
            f"{row['fused/unfused'] / row['fused/opencl']:.1f}" if "fused/opencl" in row else "",
            f"{1 / row['fused/unfused']:.2f}",
            f"{1 / row['fused/replayed']:.2f}",
            f"{row['fused/by_hand']:.2f}" if "fused/by_hand" in row else "",
        ]
        yield "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, help="what --benchmark_out wrote")
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()
    rows = [
        row for row in json.loads(arguments.figures.read_text())["benchmarks"] if "bytes" in row
    ]
    if not rows:
        raise SystemExit(f"{arguments.figures} has no workload's figures")
    write_svg(arguments.chart, draw(rows))
    print(*tabulate(rows), sep="\n")


if __name__ == "__main__":
    main()
