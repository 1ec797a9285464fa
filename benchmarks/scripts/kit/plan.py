"""The steps of a run, and their order."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kit import judges, processes
from kit.machine import Device, find_tool
from kit.steps import Step

TESTS_IN_A_PROCESS = 6  # Opening a GPU takes about as long as a test.
# The targets rest on these most, so they are timed first.
FIRST_PROGRAMS = ("llm", "decode", "chain", "adam", "cavity_512")
REHEARSED_TESTS = "Contractions.*:Launches.*"
REHEARSED_ON_OTHERS = ("chain", "paged")


@dataclass
class Phase:
    title: str
    steps: list[Step]
    is_exclusive: bool  # Times are taken with nothing else running.
    ends_by: float  # As a share of the run's time. What is left then joins the next phase like it.


@dataclass
class Planner:
    kit: Path
    programs: Path  # A copy of the kit's, in which nvcc may write.
    devices: list[Device]
    is_rehearsal: bool

    def phases(self) -> list[Phase]:
        """The first device is checked and timed before any other gets a turn."""
        first, *others = self.devices
        early = [*self.builds(), *self.verifiers(first), *self.conformance(first)]
        late = [*self.sequences(first), *self.sanitizers()]
        for steps_of in (self.verifiers, self.conformance, self.sequences):
            late += [step for device in others for step in steps_of(device)]
        last = [step for device in others for step in self.timings(device)]
        return [
            Phase(f"Checking {first.name}", early, False, 0.27),
            Phase(f"Timing {first.name}", list(self.timings(first)), True, 0.58),
            Phase("Checking further", late, False, 0.87),
            Phase("Timing further", last, True, 1),
            Phase("Checking what is left", [], False, 1),
        ]

    @property
    def cuda(self) -> Device | None:
        return next((device for device in self.devices if device.backend == "cuda"), None)

    def program_files(self, device: Device, folder: Path | None = None) -> list[Path]:
        files = sorted((folder or self.programs).glob("*.json"))
        if self.is_rehearsal and device is not self.devices[0]:
            files = [file for file in files if file.stem in REHEARSED_ON_OTHERS]
        order = {name: place for place, name in enumerate(FIRST_PROGRAMS)}
        return sorted(files, key=lambda file: order.get(file.stem, len(order)))

    def tool(self, name: str) -> str:
        return str(self.kit / "bin" / name)

    def builds(self) -> Iterator[Step]:
        """With nvcc's own defaults. The double of the driver runs PTX, and no CUBIN."""
        if self.cuda is None:
            return
        architecture = re.findall(r"sm_\d+", self.cuda.description)[0]
        nvcc = [find_tool("nvcc") or "nvcc", f"-arch={architecture}", "-std=c++17", "-x", "cu"]
        dialect = ["-include", str(self.programs / "opencl_as_cuda.cuh")]
        sources = {
            (file.parent / source).resolve()
            for file in self.programs.rglob("*.json")
            for source in json.loads(file.read_text())["sources"]
        }
        for source in sorted(sources):
            for form in ("ptx", "cubin") if self.cuda.is_gpu else ("ptx",):
                command = [*nvcc, *(dialect if source.suffix == ".cl" else []), f"-{form}"]
                command += [str(source), "-o", f"{source}.{form}"]
                subject = f"{source.relative_to(self.programs)}.{form}"
                yield Step("nvcc", self.cuda.name, subject, command, dict(os.environ), 90)

    def verifiers(self, device: Device) -> Iterator[Step]:
        """They also leave in the disk cache the fusions that the timings will ask for."""
        environment = device.environment | {"SAREK_VERIFY": "1"}
        for file in self.program_files(device):
            command = [self.tool("sarek"), "run", str(file)]
            yield Step(
                "verifier", device.name, file.stem, command, environment, 120, judges.judge_verifier
            )

    def test_step(
        self, kind: str, device: Device, tests: list[str], more: dict[str, str] | None = None
    ) -> Step:
        more = more or {}
        # Tests count proofs and compilations, so they must not meet another process's.
        own = {key: value for key, value in device.environment.items() if key != "SAREK_CACHE_DIR"}
        command = [self.tool(f"sarek_{kind}"), "--gtest_fail_fast", "--gtest_color=no"]
        return Step(
            kind,
            device.name,
            " ".join([tests[0], *(f"{key}={value}" for key, value in more.items())]),
            [*command, "--gtest_filter=" + ":".join(tests)],
            own | more,
            150,
            lambda outcome: judges.judge_tests(
                outcome, tests, lambda rest: self.test_step(kind, device, rest, more)
            ),
        )

    def conformance(self, device: Device) -> Iterator[Step]:
        wanted = REHEARSED_TESTS if self.is_rehearsal else "*"
        command = [self.tool("sarek_conformance"), "--gtest_list_tests", f"--gtest_filter={wanted}"]
        suite, tests = "", []
        listing = processes.run(command, device.environment, 20)
        for line in listing.output.splitlines() if listing.code == 0 else []:
            if line.startswith("  "):
                tests.append(suite + line.split()[0])
            elif line:
                suite = line.split()[0]
        # Where nothing is listed, a test that never runs makes the step fail.
        tests = tests or ["Suite.CouldNotBeListed"]
        # Neighbours are alike in length, so they are dealt out.
        count = -(-len(tests) // TESTS_IN_A_PROCESS)
        for first in range(count):
            yield self.test_step("conformance", device, tests[first::count])

    def sequences(self, device: Device) -> Iterator[Step]:
        """A seed gives 20 sequences and 5 programs on grids, times the scale."""
        seeds, scale = (12, 5) if device is self.devices[0] else (8, 2)
        if self.is_rehearsal:
            seeds = scale = 1
        for seed in range(1, seeds + 1):
            more = {"SAREK_TEST_SEED": str(100 * seed), "SAREK_TEST_SCALE": str(scale)}
            for test in ("Generated.Sequences", "Generated.Grids"):
                yield self.test_step("sequences", device, [test], more)

    def sanitizers(self) -> Iterator[Step]:
        """The tools for races and barriers are slow, so they get the small programs."""
        device, sanitizer = self.cuda, find_tool("compute-sanitizer")
        if device is None or sanitizer is None or not device.is_gpu:
            return
        options = ["--error-exitcode", "86", "--launch-timeout", "60"]
        small = self.kit / "programs/small"
        for tool, folder in (("memcheck", None), ("racecheck", small), ("synccheck", small)):
            watched = {
                file.stem: [self.tool("sarek"), "run", str(file)]
                for file in self.program_files(device, folder)
            }
            watched["generated"] = [self.tool("sarek_sequences")]
            for name, command in watched.items():
                yield Step(
                    "sanitizer",
                    device.name,
                    f"{tool} {name}",
                    [sanitizer, "--tool", tool, *options, *command],
                    device.environment,
                    100,
                    judges.judge_sanitizer,
                )

    def timings(self, device: Device) -> Iterator[Step]:
        """Later devices get only the workloads, and fewer rounds."""
        is_first = device is self.devices[0]
        environment = device.environment
        if self.is_rehearsal and is_first:
            # Its few passes would all lie within the trials, and so be mostly unfused.
            environment = environment | {"SAREK_COMPILE": "synchronous"}
        for file in self.program_files(device):
            if not is_first and file.stem.startswith(("llm", "cavity")):
                continue
            command = [self.tool("sarek_ways"), str(file)]
            if self.cuda is not None and device.backend != "hip":
                command.append("--nvcc")
            if device is self.cuda:
                command += ["--by-hand", str(file.parent / "by_hand" / file.name)]
            if self.is_rehearsal:
                command += ["--rounds", "1", "--turn-seconds", "0", "--quiet-passes", "1"]
            elif not is_first:
                command += ["--rounds", "5"]
            yield Step(
                "timing", device.name, file.stem, command, environment, 60, judges.judge_timing
            )
