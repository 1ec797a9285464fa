"""The native programs and the OpenCL platform that the package brings."""

import os
import signal
import sys
from pathlib import Path

from ._errors import NotFoundError

_PREFIX = Path(__file__).absolute().parent / "native"


def opencl_platform() -> Path:
    """Sarek's OpenCL driver, for an .icd file or OCL_ICD_VENDORS. `sarek exec` needs neither."""
    driver = _PREFIX / "lib" / "libsarek_opencl.so"
    if not driver.exists():
        raise NotFoundError("this package was built without the OpenCL platform")
    return driver


def _become(name: str) -> None:
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    program = str(_PREFIX / "bin" / name)
    os.execv(program, [program, *sys.argv[1:]])


def sarek() -> None:
    _become("sarek")


def nvcc() -> None:
    _become("sarek-nvcc")
