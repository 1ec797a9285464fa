"""The run's one JSON file. It is whole after every step, and lists the steps still to come."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from kit import targets
from kit.steps import CUT_SHORT, FAILED, NOT_RUN, PASSED, Json, Step

WAYS = ("nvcc", "nvcc_graph", "by_hand", "unfused", "queue", "replay")
EXIT_CODES = {"passed": 0, "failed": 1, "incomplete": 1, "no GPU": 1, "targets missed": 3}


class Results:
    def __init__(self, path: Path, facts: Json) -> None:
        self.path = path
        self.facts = facts
        self.problems: list[str] = []  # Those that belong to no step.
        self.steps: dict[tuple[str, str, str], Json] = {}

    def expect(self, step: Step) -> None:
        self.note(step, {"status": NOT_RUN})

    def note(self, step: Step, found: Json) -> None:
        name = {"kind": step.kind, "device": step.device, "subject": step.subject}
        self.steps[step.kind, step.device, step.subject] = name | found

    def record(self, step: Step, found: Json) -> None:
        self.note(step, found)
        self.write()
        if found["status"] == FAILED:
            print(f"    FAILED: {step.kind} on {step.device}: {step.subject}")
            why = found.get("problems") or found["output"].splitlines()[-6:]
            print(*(f"        {line[:200]}" for line in why[:6]), sep="\n", flush=True)

    def verdict(self, held: list[Json]) -> str:
        statuses = {step["status"] for step in self.steps.values()}
        if not statuses and not self.facts["rehearsal"]:
            return "no GPU"
        if self.problems or FAILED in statuses:
            return "failed"
        if PASSED not in statuses or statuses & {CUT_SHORT, NOT_RUN}:
            return "incomplete"
        if any(target["status"] == "not measured" for target in held):
            return "incomplete"
        is_missed = any(target["status"] == "missed" for target in held)
        return "targets missed" if is_missed and not self.facts["rehearsal"] else "passed"

    def write(self) -> Json:
        steps = list(self.steps.values())
        held = targets.hold_all(steps)
        whole = self.facts | {"verdict": self.verdict(held), "problems": self.problems}
        whole |= {"targets": held, "steps": steps}
        draft = self.path.with_name(self.path.name + ".draft")
        draft.write_text(json.dumps(whole, indent=1) + "\n")
        draft.replace(self.path)
        return whole


def microseconds(step: Json, way: str) -> float | None:
    seconds = step.get("ways", {}).get(way, {}).get("seconds")
    return 1e6 * median(seconds) if seconds else None


def tally(steps: list[Json]) -> dict[tuple[str, str], str]:
    """By device and kind. It counts tests where steps have them, and otherwise steps."""
    counts: dict[tuple[str, str], Counter[str]] = {}
    for step in steps:
        own = counts.setdefault((step["device"], step["kind"]), Counter())
        tests = {word: len(step.get(word, ())) for word in ("passed", "skipped")}
        own.update(tests)
        if step["status"] != PASSED or not any(tests.values()):
            own[step["status"]] += 1
    return {
        key: ", ".join(f"{count} {word}" for word, count in own.items() if count)
        for key, own in counts.items()
    }


def summarise(whole: Json) -> Iterator[str]:
    """Short, with the verdict last, for a terminal that keeps only the end."""
    timings = [step for step in whole["steps"] if step.get("ways")]
    if timings:
        yield f"{'Microseconds a pass':24}" + "".join(f"{way:>11}" for way in WAYS)
    for step in timings:
        times = (microseconds(step, way) for way in WAYS)
        cells = "".join(f"{time:11.1f}" if time else " " * 11 for time in times)
        yield f"{step['device'] + ' ' + step['subject']:24}{cells}"
    for (device, kind), counts in sorted(tally(whole["steps"]).items()):
        yield f"{device} {kind}: {counts}"
    for target in whole["targets"]:
        worst = f", at worst {target['worst']:.3f}" if target["worst"] else ""
        yield f"{target['target']}: {target['status']}{worst}"
    yield from whole["problems"]
    mark = "REHEARSAL, whose times say nothing about a GPU: " if whole["rehearsal"] else ""
    yield f"{mark}{whole['verdict']}, after {whole['seconds']:.0f} s"
