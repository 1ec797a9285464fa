"""Program files as data: reading, writing, and making them small."""

import json
from pathlib import Path
from typing import Any

from kit.steps import Json

Numbers = dict[int, int]

# For each program, what its group counts become, and what its buffers' counts and its integer
# arguments become. The same holds for its form that is fused by hand.
SMALL: dict[str, tuple[Numbers, Numbers]] = {
    "adam": ({1024: 2, 32768: 8}, {8388608: 2048}),
    "cg": ({16384: 4}, {4194304: 1024, 16384: 4, 2048: 32}),
    "chain": ({65536: 8}, {16777216: 2048}),
    "decode": (
        {128: 8, 64: 4, 352: 16, 2: 1, 4: 1, 11: 1, 16: 1},
        {1024: 64, 2816: 128, 1048576: 4096, 2883584: 8192, 262144: 16384},
    ),
    "dense": ({48: 2, 256: 2, 12288: 4}, {768: 32, 262144: 2048, 49152: 2048, 3145728: 1024}),
    "heat": ({6: 1, 24: 1, 3: 1, 48: 2, 192: 8}, {192: 8, 194: 10, 37636: 100, 7301384: 1000}),
    "image": ({32400: 4, 120: 2, 270: 2}, {8294400: 1024, 3840: 64, 2160: 16}),
    "llm": ({1024: 8, 192: 16, 6: 1}, {8192: 64, 1536: 128, 4718592: 36864, 884736: 73728}),
    "norms": ({512: 2}, {4096: 16, 1024: 128, 4194304: 2048}),
    "paged": (
        {32: 2, 1024: 4},
        {2048: 128, 1024: 64, 8192: 32, 4194304: 262144, 16777216: 4096, 524288: 128},
    ),
    "small": ({}, {}),
}


def read(file: Path) -> Json:
    return dict(json.loads(file.read_text()))


def write(file: Path, program: Json) -> None:
    file.write_text(json.dumps(program) + "\n")


def shrink(name: str, program: Json) -> Json:
    if name not in SMALL:
        raise SystemExit(f"{__file__} has no small sizes for the program {name}")
    groups, numbers = SMALL[name]

    def replaced(values: list[Any], table: Numbers) -> list[Any]:
        return [table.get(value, value) if type(value) is int else value for value in values]

    buffers = {
        key: buffer | {"count": numbers.get(buffer["count"], buffer["count"])}
        for key, buffer in program["buffers"].items()
    }
    steps = [
        step | {"groups": replaced(step["groups"], groups), "args": replaced(step["args"], numbers)}
        if "launch" in step
        else step
        for step in program["steps"]
    ]
    return program | {"buffers": buffers, "steps": steps}
