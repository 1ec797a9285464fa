"""Reads what each kind of step prints. A step passes by saying so, and never by silence."""

import json
import re
from collections.abc import Callable

from kit.processes import Outcome
from kit.steps import FAILED, PASSED, SKIPPED, Json, Step, Verdict

# What compute-sanitizer says where it cannot work at all, as in some containers.
NO_SANITIZER = "Device not supported"


def judge_tests(
    outcome: Outcome, tests: list[str], step_for: Callable[[list[str]], Step]
) -> Verdict:
    """A fault ruins a GPU's context, so the tests after a failure get a new process."""
    details: Json = {"passed": [], "skipped": [], "failed": []}
    pattern = r"\[ +(RUN|OK|SKIPPED|FAILED) +\] ([\w./]+)"
    current = None
    for word, test in re.findall(pattern, outcome.output):
        if word == "RUN":
            current = test
        elif test == current and word == "FAILED":
            break
        elif test == current:
            details["passed" if word == "OK" else "skipped"].append(test)
            current = None
    rest = [t for t in tests if t not in details["passed"] + details["skipped"] and t != current]
    if current is not None:
        details["failed"] = [current]
        return Verdict(FAILED, details, step_for(rest) if rest else None)
    return Verdict(PASSED if outcome.code == 0 and not rest else FAILED, details)


def judge_verifier(outcome: Outcome) -> Verdict:
    lines = re.findall(r"^sarek: verify: .*$", outcome.output, re.MULTILINE)
    problems = [line for line in lines if not line.endswith(": the same bytes")]
    counts = re.search(r"(\d+) launches submitted, (\d+) issued", outcome.output)
    if counts is not None and counts[1] != counts[2] and not lines:
        problems.append("launches were fused, but the verifier said nothing")
    is_good = outcome.code == 0 and counts is not None and not problems
    details = {"verified": len(lines) - len(problems), "problems": problems}
    return Verdict(PASSED if is_good else FAILED, details)


def judge_sanitizer(outcome: Outcome) -> Verdict:
    if NO_SANITIZER in outcome.output:
        return Verdict(SKIPPED)
    is_clean = re.search(r"SUMMARY: 0 (errors|hazards)", outcome.output) is not None
    return Verdict(PASSED if outcome.code == 0 and is_clean else FAILED)


def findings_in(output: str) -> list[Json]:
    """The lines of sarek_ways. A driver may print between them, and the last may be half done."""
    findings = []
    for line in output.splitlines():
        try:
            finding = json.loads(line)
        except ValueError:
            continue
        if isinstance(finding, dict):
            findings.append(finding)
    return findings


def judge_timing(outcome: Outcome) -> Verdict:
    details: Json = {"ways": {}, "kernels": {}, "problems": []}
    for finding in findings_in(outcome.output):
        if "way" in finding:
            details["ways"].setdefault(finding.pop("way"), {}).update(finding)
        elif "kernel" in finding:
            details["kernels"][finding.pop("kernel")] = finding
        elif "problem" in finding:
            details["problems"].append(finding["problem"])
    is_timed = any("seconds" in way for way in details["ways"].values())
    return Verdict(PASSED if outcome.code == 0 and is_timed else FAILED, details)
