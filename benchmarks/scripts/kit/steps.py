"""A step is one process and the judgement of its output. A phase runs steps until its deadline."""

import tempfile
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from kit import processes
from kit.processes import Outcome

Json = dict[str, Any]

PASSED, FAILED, SKIPPED, CUT_SHORT, NOT_RUN = "passed", "failed", "skipped", "cut short", "not run"


@dataclass
class Verdict:
    status: str
    details: Json = field(default_factory=dict)
    rest: "Step | None" = None  # What the process left undone.


def by_exit_code(outcome: Outcome) -> Verdict:
    return Verdict(PASSED if outcome.code == 0 else FAILED)


@dataclass
class Step:
    kind: str
    device: str
    subject: str  # With the two above, it names the step.
    command: list[str]
    environment: dict[str, str]  # Unless it names a disk cache, the step gets an empty one.
    limit: float  # In seconds. A step that exceeds it has failed.
    judge: Callable[[Outcome], Verdict] = by_exit_code


Record = Callable[[Step, Json], None]


def perform(step: Step, deadline: float) -> tuple[Json, Step | None]:
    """Returns the step's record, and what is still to do of it."""
    with tempfile.TemporaryDirectory(prefix="sarek-step-", ignore_cleanup_errors=True) as empty:
        environment = {"SAREK_CACHE_DIR": empty} | step.environment
        limit = min(step.limit, deadline - time.monotonic())
        outcome = processes.run(step.command, environment, limit)
    try:
        verdict = step.judge(outcome)
    except Exception:  # Output that nobody foresaw must not cost the other steps.
        verdict = Verdict(FAILED, {"problems": [traceback.format_exc()]})
    if outcome.code is None and outcome.seconds < step.limit:
        verdict = Verdict(CUT_SHORT, verdict.details, step)
    record: Json = {"status": verdict.status, "seconds": round(outcome.seconds, 2)}
    if verdict.status != PASSED:
        ending = "stopped" if outcome.code is None else outcome.code
        record |= {"exit": ending, "command": step.command, "output": outcome.excerpt()}
    return record | verdict.details, verdict.rest


def run_phase(steps: Iterable[Step], workers: int, deadline: float, record: Record) -> list[Step]:
    """Starts the steps in order. Returns those that the deadline has stopped or kept waiting."""
    waiting = deque(steps)
    running: dict[Future[tuple[Json, Step | None]], Step] = {}
    with ThreadPoolExecutor(workers) as pool:
        while True:
            has_time = time.monotonic() < deadline and not processes.stopping.is_set()
            while has_time and waiting and len(running) < workers:
                step = waiting.popleft()
                running[pool.submit(perform, step, deadline)] = step
            if not running:
                return list(waiting)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                step = running.pop(future)
                found, rest = future.result()
                record(step, found)
                if rest is not None:
                    waiting.appendleft(rest)
                    if rest is not step:
                        record(rest, {"status": NOT_RUN})
