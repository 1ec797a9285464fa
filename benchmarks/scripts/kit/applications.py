"""Makes program files of the applications, from captures of their real launches.

A capture names kernels as IR, and has buffers of bytes with their data. The program has the CUDA
source in their place, and typed buffers with random contents, which take no room in the kit.
"""

import itertools
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from kit import programs
from kit.steps import Json

# Program files have no bfloat16. The bits of these halves read as ones within ±0.125, and from 0.5
# to 1.5.
WEIGHTS = {"type": "f16", "random": [-1.5, 1.5]}
GAINS = {"type": "f16", "random": [1.75, 1.9375]}
RESULT = {"type": "f32", "value": 0}

# What a buffer holds, by a kernel and the place of the argument that it is. Any other is a zeroed
# one of floats, which only carries values from launch to launch.
ROLES: dict[tuple[str, int], Json] = {
    ("matvec2", 1): WEIGHTS,
    ("rmsnorm", 2): GAINS,
    ("kv_append", 0): {"type": "f16", "random": [-1, 1]},
    ("kv_append", 1): {"type": "f16", "random": [-1, 1]},
    ("embed", 0): RESULT,
    ("embed", 2): {"type": "i32", "random": [0, 63]},
    ("argmax", 1): RESULT,
    ("wall_u", 0): {"type": "f32", "random": [-0.1, 0.1]},
    ("wall_v", 0): {"type": "f32", "random": [-0.1, 0.1]},
    ("advect", 1): {"type": "f32", "random": [0, 1]},
    ("correct_u", 2): RESULT,
    ("max_finish", 0): RESULT,
}


def capture(applications: Path, arguments: list[str]) -> Json:
    """Two passes, since the model's first is its prompt."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"SAREK_CAPTURE": folder, "SAREK_OPT_DISABLE": "window"}
        options = ["--device", "cpu", "--parts", "results", "--compared-passes", "2"]
        done = subprocess.run(
            [applications, *arguments, *options], env=environment, capture_output=True, text=True
        )
        if done.returncode != 0:
            raise SystemExit(done.stdout + done.stderr)
        return programs.read(Path(folder, "program.json"))


def one_pass(captured: Json) -> list[Json]:
    """The first run of launches between two waits that is no prompt."""
    for is_launch, run in itertools.groupby(captured["steps"], lambda step: "launch" in step):
        steps = list(run)
        if is_launch and not any(step["launch"].startswith("gemm") for step in steps):
            return [step | {"launch": step["launch"].split("#")[0]} for step in steps]
    raise SystemExit("the capture has no pass")


def buffers_of(step: Json) -> dict[int, str]:
    """By the place of the argument."""
    return {
        place: value if isinstance(value, str) else value["buffer"]
        for place, value in enumerate(step.get("args", [step.get("fill")]))
        if isinstance(value, str | dict)
    }


def as_program(captured: Json, source: str) -> Json:
    steps = one_pass(captured)
    buffers: Json = {}
    for step in steps:
        for place, name in buffers_of(step).items():
            buffers[name] = ROLES.get((step["launch"], place), buffers.get(name, {"type": "f32"}))

    def elements(name: str, size: int) -> int:
        return size * 8 // int(buffers[name]["type"][1:])

    def typed(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return value | {key: elements(value["buffer"], value[key]) for key in ("offset", "count")}

    return {
        "sources": [source],
        "buffers": {
            name: buffer | {"count": elements(name, captured["buffers"][name]["count"])}
            for name, buffer in buffers.items()
        },
        "steps": [
            {"fill": step["args"][1], "value": step["args"][0]}
            if step["launch"] == "fill"
            else step | {"args": [typed(value) for value in step["args"]]}
            for step in steps
        ],
    }
