"""Runs a command apart from the kit, so that neither its crash nor its hang can end the run."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# Set once the whole run is to end. Every process is then stopped as at its limit.
stopping = threading.Event()


@dataclass
class Outcome:
    code: int | None  # None if it was stopped. A signal's number is negative.
    output: str  # Both streams.
    seconds: float

    def excerpt(self, size: int = 16_000) -> str:
        """The start and the end, since a cause and its report lie there."""
        if len(self.output) <= size:
            return self.output
        return f"{self.output[: size // 2]}\n[...]\n{self.output[-size // 2 :]}"


def run(command: Sequence[str], environment: Mapping[str, str], limit: float) -> Outcome:
    """Whatever the command has started ends with it. One that cannot start has the code 127."""
    start = time.monotonic()
    # A file, because a pipe stays open for as long as any grandchild lives.
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            return Outcome(127, str(error), 0)
        while process.poll() is None and time.monotonic() - start < limit:
            if stopping.wait(0.02):
                break
        code = process.poll()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        # A process that is stuck in a driver may outlast even that.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(2)
        log.seek(0)
        return Outcome(code, log.read(1 << 26).decode(errors="replace"), time.monotonic() - start)
