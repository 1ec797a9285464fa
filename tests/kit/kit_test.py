"""What a rehearsal cannot show by passing: that the kit fails where it should.

`./setup.sh rehearse` runs this after the rehearsal, beside the unpacked kit and its results.
"""

import copy
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

from kit import judges, machine, programs, targets
from kit.plan import Planner
from kit.processes import Outcome
from kit.steps import Json, Step, run_phase

KIT = Path("kit").resolve()
CHART = Path(__file__).resolve().parents[2] / "benchmarks/scripts/gpu_chart.py"
REHEARSAL = programs.read(Path("sarek-gpu.json"))


def run_steps(steps: list[Step], seconds: float = 100) -> tuple[dict[str, Json], list[Step]]:
    records: dict[str, Json] = {}
    deadline = time.monotonic() + seconds
    left = run_phase(steps, 2, deadline, lambda step, found: records.update({step.subject: found}))
    return records, left


def shell_step(name: str, script: str, limit: float = 20) -> Step:
    return Step("shell", "none", name, ["sh", "-c", script], dict(os.environ), limit)


class InAFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.folder)
        self.out = self.folder / "out.json"

    def planner(self) -> Planner:
        """For the program `chain` alone, on the double of CUDA's driver."""
        own = shutil.copytree(KIT / "programs/small", self.folder / "programs")
        for file in own.rglob("*.json"):
            if file.stem != "chain":
                file.unlink()
        return Planner(KIT, own, [machine.open_device("cuda", KIT, self.folder, True)], True)


class WholeRuns(InAFolder):
    def test_neither_a_double_nor_a_processor_passes_for_a_gpu(self) -> None:
        command = [str(KIT / "run"), "--out", str(self.out), "--devices", "cuda,cpu"]
        self.assertEqual(subprocess.run(command, capture_output=True).returncode, 1)
        whole = programs.read(self.out)
        self.assertEqual((whole["verdict"], whole["steps"]), ("no GPU", []))
        self.assertTrue(all(device["opens"] for device in whole["devices"]))

    def test_a_run_that_is_killed_keeps_what_it_has(self) -> None:
        def statuses() -> set[str]:
            steps = programs.read(self.out)["steps"] if self.out.exists() else []
            return {step["status"] for step in steps}

        command = [str(KIT / "run"), "--out", str(self.out), "--devices", "cpu", "--rehearse"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while "passed" not in statuses() and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(signal.SIGTERM)
            self.assertEqual(process.wait(10), 1)
        self.assertLessEqual({"passed", "not run"}, statuses())
        self.assertEqual(programs.read(self.out)["verdict"], "incomplete")

    def test_the_rehearsal_has_timed_every_program_in_every_way(self) -> None:
        names = {file.stem for file in (KIT / "programs/small").glob("*.json")}
        timings = {step["subject"]: step for step in targets.cuda_timings(REHEARSAL["steps"])}
        self.assertEqual(timings.keys(), names)
        for name, step in timings.items():
            steps = programs.read(KIT / f"programs/small/{name}.json")["steps"]
            self.assertEqual(step["kernels"].keys(), {s["launch"] for s in steps if "launch" in s})
            self.assertEqual(sum("seconds" in way for way in step["ways"].values()), 6, name)
            for way in ("by_hand", "queue", "replay"):
                self.assertLess(step["ways"][way]["launches"], len(steps), f"{name}, {way}")


class Steps(InAFolder):
    def test_a_crash_and_a_hang_are_recorded_and_the_rest_goes_on(self) -> None:
        crash = shell_step("crash", "echo last words; kill -SEGV $$")
        hang = shell_step("hang", "sleep 60 & sleep 60", 0.2)
        records, left = run_steps([crash, hang, shell_step("fine", "true")])
        outcomes = {name: (found["status"], found.get("exit")) for name, found in records.items()}
        wanted = {"crash": ("failed", -11), "hang": ("failed", "stopped"), "fine": ("passed", None)}
        self.assertEqual((outcomes, left), (wanted, []))
        self.assertEqual(records["crash"]["output"], "last words\n")

    def test_a_step_that_a_deadline_stops_is_left_for_later(self) -> None:
        slow = shell_step("slow", "sleep 60")
        records, left = run_steps([slow], 0.2)
        self.assertEqual((records["slow"]["status"], left), ("cut short", [slow]))

    def test_the_tests_after_a_failure_get_a_new_process(self) -> None:
        start = "[ RUN      ] S.A\n[       OK ] S.A (1 ms)\n[ RUN      ] S.B\n"
        failure = "[  FAILED  ] S.B (1 ms)\n[ RUN      ] S.C\n[  SKIPPED ] S.C (0 ms)\n"
        for outcome in (Outcome(-11, start, 1), Outcome(1, start + failure, 1)):
            verdict = judges.judge_tests(
                outcome, ["S.A", "S.B", "S.C"], lambda rest: shell_step(" ".join(rest), "")
            )
            self.assertEqual(verdict.details, {"passed": ["S.A"], "skipped": [], "failed": ["S.B"]})
            self.assertEqual(verdict.rest and verdict.rest.subject, "S.C")

    def test_no_step_passes_by_silence_or_by_its_exit_code(self) -> None:
        fused = "cuda:0: 3 launches submitted, 1 issued\n"
        for judge, output in (
            (lambda outcome: judges.judge_tests(outcome, ["S.A"], mock.Mock()), ""),
            (judges.judge_timing, ""),
            (judges.judge_sanitizer, ""),
            (judges.judge_verifier, fused),
            (judges.judge_verifier, f"sarek: verify: a + b: not compared: no room\n{fused}"),
            (judges.judge_verifier, f"sarek: verify: a + b: DIFFERENT, so they run\n{fused}"),
        ):
            self.assertEqual(judge(Outcome(0, output, 1)).status, "failed", output)

    def test_a_way_with_other_results_fails(self) -> None:
        planner = self.planner()
        source = planner.programs / "by_hand/fused.cl"
        source.write_text(source.read_text().replace("0.1666667f", "0.167f"))
        run_steps(list(planner.builds()))
        found = run_steps(list(planner.timings(planner.devices[0])))[0]["chain"]
        self.assertEqual((found["status"], len(found["problems"])), ("failed", 1))
        self.assertIn("by_hand differs from nvcc in out", found["problems"][0])

    def test_the_sanitizer_wraps_each_program(self) -> None:
        """A script stands in for it. It finds a race, and cannot check barriers."""
        tool = self.folder / "compute-sanitizer"
        tool.write_text(
            '#!/bin/sh\n[ "$2" != synccheck ] || { echo Device not supported; exit 1; }\n'
            '[ "$2" != racecheck ] || { echo RACECHECK SUMMARY: 1 hazard; exit "$4"; }\n'
            'shift 6; "$@" && echo ERROR SUMMARY: 0 errors\n'
        )
        tool.chmod(0o755)
        planner = self.planner()
        planner.devices[0].is_gpu = True
        with mock.patch.dict(os.environ, PATH=f"{self.folder}:{os.environ['PATH']}"):
            steps = [step for step in planner.sanitizers() if step.subject.endswith(" chain")]
        statuses = {name: found["status"] for name, found in run_steps(steps)[0].items()}
        wanted = {"memcheck": "passed", "racecheck": "failed", "synccheck": "skipped"}
        self.assertEqual(statuses, {f"{tool} chain": status for tool, status in wanted.items()})


class Targets(unittest.TestCase):
    def statuses(self, kernel: float, by_hand: float, graph: float, status: str) -> list[str]:
        times = {"replay": 1, "by_hand": 1 / by_hand, "nvcc_graph": graph}
        step: Json = {"kind": "timing", "device": "cuda", "subject": "llm", "status": status}
        step["ways"] = {way: {"seconds": [seconds]} for way, seconds in times.items()}
        step["kernels"] = {"k": {"sarek": [kernel], "nvcc": [1]}}
        return [target["status"] for target in targets.hold_all([step])]

    def test_each_is_held_at_its_bound(self) -> None:
        self.assertEqual(self.statuses(1.02, 1.04, 1.51, "passed"), ["met"] * 3)
        self.assertEqual(self.statuses(1.04, 1.06, 1.49, "passed"), ["missed"] * 3)

    def test_wrong_results_meet_none(self) -> None:
        self.assertEqual(self.statuses(1, 1, 2, "failed"), ["not measured"] * 3)


class Charts(InAFolder):
    def chart(self, whole: Json) -> subprocess.CompletedProcess[str]:
        self.out.write_text(json.dumps(whole))
        command = [sys.executable, str(CHART), str(self.out), str(self.folder / "chart.svg")]
        return subprocess.run(command, capture_output=True, text=True)

    def test_a_rehearsal_gives_none(self) -> None:
        on_a_gpu = [device | {"is_gpu": True} for device in REHEARSAL["devices"]]
        for changes in ({}, {"rehearsal": False}, {"devices": on_a_gpu}):
            done = self.chart(REHEARSAL | changes)
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertIn("not from a GPU", done.stderr)
            self.assertFalse((self.folder / "chart.svg").exists())

    def test_names_stay_text(self) -> None:
        whole = copy.deepcopy(REHEARSAL) | {"rehearsal": False}
        whole["devices"][0] |= {"is_gpu": True, "description": "<b>|"}
        next(targets.cuda_timings(whole["steps"]))["subject"] = "<g>&|"
        done = self.chart(whole)
        self.assertIn(r"(\<b\>\|)", done.stdout, done.stderr)
        self.assertIn(r"| \<g\>\&\| | ", done.stdout)
        chart = ElementTree.parse(self.folder / "chart.svg")
        self.assertIn("<g>&|", [element.text for element in chart.iter()])


if __name__ == "__main__":
    unittest.main()
