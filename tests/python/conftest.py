import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import sarek

HERE = Path(__file__).parent

# So that launch counts repeat, however the tests are started.
os.environ["SAREK_COMPILE"] = "synchronous"
os.environ["SAREK_DEVICE"] = "cpu"


@pytest.fixture(scope="session")
def kernels():
    return sarek.compile(HERE / "kernels.cu")


@pytest.fixture
def counts():
    """A function that gives the launches submitted and issued since its last call."""
    sarek.synchronize()
    last = sarek.statistics()

    def since():
        nonlocal last
        before, last = last, sarek.statistics()
        return last.submitted - before.submitted, last.issued - before.issued

    return since


@pytest.fixture
def run():
    """Runs a program in a process of its own, with `np`, `sarek` and `kernels` at hand."""

    def run_program(program, status=0, **environment):
        prelude = (
            f"import numpy as np, sarek\nkernels = sarek.compile({str(HERE / 'kernels.cu')!r})\n"
        )
        done = subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(program)],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == status, done.stderr
        assert status != 0 or done.stderr == ""
        return done.stdout

    return run_program
