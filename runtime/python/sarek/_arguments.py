"""The arguments that the extension does not convert by itself."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _foreign, _layouts
from ._devices import Device
from ._errors import ArgumentError

if TYPE_CHECKING:
    from ._kernels import Kernel


class Local(_core.Local):
    """The argument for OpenCL's __local pointer: so many bytes for each group."""

    def __init__(self, size_bytes: int) -> None:
        if not isinstance(size_bytes, int | np.integer) or not 0 < size_bytes < 2**63:
            raise ArgumentError(f"Local takes a positive number of bytes, not {size_bytes!r}")
        super().__init__(int(size_bytes))


def simplify(value: Any, kernel: Kernel, is_struct: bool, place: str) -> object:
    """A view, number or tuple that stands for the value, or else all the bytes of a struct."""
    try:
        return _struct(value) if is_struct else _field(value, kernel.device)
    except ArgumentError as error:
        raise ArgumentError(f"{place}: {error}") from error.__cause__


def _struct(value: Any) -> object:
    if isinstance(value, np.ndarray | np.generic):
        _layouts.element_of(value.dtype)
        return value.tobytes()
    if isinstance(value, ctypes.Structure | ctypes.Union | ctypes.Array | bytes | bytearray):
        return bytes(value)
    if isinstance(value, complex):
        return value.real, value.imag
    raise ArgumentError(
        "it is a struct or vector, which takes a tuple of its fields, or the bytes of a NumPy or "
        f"ctypes value, but not {type(value).__name__}"
    )


def _field(value: Any, device: Device) -> object:
    if isinstance(value, np.ndarray) or _foreign.can_share(value):
        memory, _, _, element = _foreign.adopt(value, device)
        return _core.View(memory, 0, memory._size_bytes(), *element)
    if isinstance(value, np.bool_):
        return int(value)
    if isinstance(value, np.generic) and value.dtype.name == "bfloat16":
        return float(value)
    if isinstance(value, int):
        raise ArgumentError("the integer has more than 64 bits")
    advice = "; sarek.asarray() makes an array of one" if isinstance(value, list) else ""
    raise ArgumentError(f"a kernel cannot take an object of type {type(value).__name__}{advice}")
