#!/usr/bin/env python3
"""Checks and times Sarek on this machine's GPU, and writes all that it finds to one JSON file.

The exit status is 0 if every step passed and every target is met, 3 if only a target is missed, and
1 otherwise.
"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kit import machine, processes
from kit.plan import Planner
from kit.results import EXIT_CODES, Results, summarise
from kit.steps import Step, run_phase

KIT = Path(__file__).resolve().parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("sarek-gpu.json"), help="%(default)s")
    parser.add_argument("--seconds", type=float, default=460, help="the time allowed; %(default)s")
    parser.add_argument(
        "--devices",
        default=os.environ.get("SAREK_DEVICE", ""),
        help="such as cuda,vulkan:1, each of which must be a GPU; SAREK_DEVICE, or else all",
    )
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="take devices that are no GPUs, with small programs and few tests; proves nothing",
    )
    return parser.parse_args()


def choose_devices(
    options: argparse.Namespace, work: Path, results: Results
) -> list[machine.Device]:
    named = list(dict.fromkeys(options.devices.replace(",", " ").split()))
    with ThreadPoolExecutor() as pool:
        facts = pool.submit(machine.describe_machine)
        found = list(
            pool.map(
                lambda name: machine.open_device(name, KIT, work, options.rehearse),
                named or machine.BACKENDS,
            )
        )
    results.facts |= {"machine": facts.result(), "devices": [each.record() for each in found]}
    # Its other back ends may open without CUDA, and must not make up for it.
    needed = named or (["cuda"] if Path("/dev/nvidiactl").exists() else [])
    chosen = []
    for device in found:
        state = "a GPU" if device.is_gpu else "no GPU" if device.opens else "unavailable"
        print(f"{device.name} is {state}: {device.description}")
        if device.is_gpu or (device.opens and options.rehearse):
            chosen.append(device)
        elif device.name in needed:
            results.problems.append(f"{device.name} is {state}")
    return chosen


def run(options: argparse.Namespace, work: Path, results: Results, start: float) -> None:
    devices = choose_devices(options, work, results)
    if not devices:
        results.problems.append("There is no device to run on. --rehearse takes any that opens.")
        return
    programs = work / "programs"
    shutil.copytree(KIT / "programs" / ("small" if options.rehearse else "full"), programs)
    phases = Planner(KIT, programs, devices, options.rehearse).phases()
    for phase in phases:
        for step in phase.steps:
            results.expect(step)
    results.write()
    left: dict[bool, list[Step]] = {False: [], True: []}
    for phase in phases:
        steps = left[phase.is_exclusive] + phase.steps
        if steps:
            print(
                f"{time.monotonic() - start:4.0f} s  {phase.title}: {len(steps)} steps", flush=True
            )
        workers = 1 if phase.is_exclusive else len(os.sched_getaffinity(0))
        deadline = start + options.seconds * phase.ends_by
        left[phase.is_exclusive] = run_phase(steps, workers, deadline, results.record)


def main() -> int:
    start = time.monotonic()
    options = parse_arguments()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: processes.stopping.set())
    facts = {"format": 1, "rehearsal": options.rehearse}
    facts |= {"date": time.strftime("%Y-%m-%d"), "sarek": (KIT / "version").read_text().split()}
    results = Results(options.out, facts)
    try:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        results.write()  # A path that cannot be written must not cost a run.
    except OSError as error:
        raise SystemExit(f"cannot write {options.out}: {error.strerror}") from None
    with tempfile.TemporaryDirectory(prefix="sarek-kit-", ignore_cleanup_errors=True) as work:
        run(options, Path(work).resolve(), results, start)
        results.facts["seconds"] = round(time.monotonic() - start, 1)
        whole = results.write()
    print(f"\nThe results are in {options.out}", *summarise(whole), sep="\n")
    return EXIT_CODES[whole["verdict"]]


if __name__ == "__main__":
    sys.exit(main())
