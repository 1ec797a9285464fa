"""Runs CUDA C++ and OpenCL C kernels, and fuses their launches. Results keep their bytes.

kernels = sarek.compile(source)
x = sarek.asarray(np.ones(n, "float32"))
y = sarek.empty(n, "float32")
kernels.scale[groups, threads](x, y, 2.0, n)
kernels.scale[groups, threads](y, y, 3.0, n)
y.numpy()  # Once warm, one launch runs.
"""

# In a conda environment this brings the newer C++ library that PyTorch will need. The extension
# would load the system's.
import numpy as _numpy  # noqa: F401

try:
    from ._core import Launcher
    from ._core import version as __version__
except ImportError as _error:
    if "cannot open shared object" not in str(_error):
        raise
    raise ImportError(
        f"{_error}. Sarek needs the system's libraries that it was built with. On Debian 12: "
        "apt-get install libabsl20220623 libisl23 libsleef3 libzstd1 zlib1g"
    ) from None

from ._arguments import Local
from ._arrays import Array
from ._commands import opencl_platform
from ._creation import asarray, empty, empty_like, from_dlpack, full, ones, zeros, zeros_like
from ._devices import Device, DeviceInfo, current_device, devices, synchronize
from ._errors import (
    ArgumentError,
    CompileError,
    Error,
    KernelError,
    NotFoundError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._kernels import Kernel, Module, compile
from ._recordings import RecordedLaunch, Recording, record
from ._reports import Decision, Statistics, explain, statistics
from ._streams import Event, Stream, current_stream, fuse

__all__ = [
    "ArgumentError", "Array", "CompileError", "Decision", "Device", "DeviceInfo", "Error", "Event",
    "Kernel", "KernelError", "Launcher", "Local", "Module", "NotFoundError", "OutOfMemoryError",
    "RecordedLaunch", "Recording", "Statistics", "Stream", "UnsupportedError", "__version__",
    "asarray", "compile", "current_device", "current_stream", "devices", "empty", "empty_like",
    "explain", "from_dlpack", "full", "fuse", "ones", "opencl_platform", "record", "statistics",
    "synchronize", "zeros", "zeros_like",
]  # fmt: skip
