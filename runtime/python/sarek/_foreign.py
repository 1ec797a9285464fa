"""Memory that is shared with other libraries: NumPy's own, DLPack and CUDA's array interface."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core, _layouts
from ._devices import Device, current_device
from ._errors import ArgumentError
from ._layouts import BFLOAT16_CODE, DLPACK_CODES, Element, Shape
from ._streams import current_stream

if TYPE_CHECKING:
    from ._arrays import Array

# DLPack's device types.
_TYPES = {"cpu": 1, "interpreter": 1, "cuda": 2, "hip": 10}
_BACKENDS = {1: "cpu", 2: "cuda", 3: "cpu", 10: "hip", 11: "cpu", 13: "cuda"}
HOST = (1, 0)
_KINDS = {code: kind for kind, code in DLPACK_CODES.items()}


class Adopted(NamedTuple):
    """Another library's array. Its memory keeps the owner alive until no work needs it."""

    memory: _core.View
    shape: Shape
    # A name if NumPy may lack it.
    dtype: np.dtype[Any] | str
    element: Element


def is_on_host(device: Device) -> bool:
    return _TYPES.get(device._backend) == HOST[0]


def dlpack_device(device: Device) -> tuple[int, int]:
    if device._backend not in _TYPES:
        raise BufferError(f"arrays on {device.name!r} cannot be shared; numpy() copies one")
    return HOST if is_on_host(device) else (_TYPES[device._backend], device._handle.ordinal())


def export(
    array: Array, version: tuple[int, int] | None, asked: tuple[int, int] | None, is_copy: bool
) -> Any:
    place = dlpack_device(array.device)
    if asked is not None and tuple(asked) != place:
        raise BufferError(f"the array is on DLPack's device {place}, and not on {asked}")
    dtype = array.dtype
    code = BFLOAT16_CODE if dtype.name == "bfloat16" else DLPACK_CODES.get(dtype.kind)
    if code is None or (dtype.isbuiltin == 2 and code != BFLOAT16_CODE):
        raise BufferError(f"DLPack has no type for {dtype}; share the array's view('uint8')")
    is_versioned = version is not None and version[0] >= 1
    if array._is_read_only() and not is_versioned:
        raise BufferError("the array is read-only, which only DLPack 1 can tell its consumer")
    return _core.export_tensor(
        array, array.shape, code, 8 * dtype.itemsize, *place, is_versioned, is_copy
    )


def can_share(value: object) -> bool:
    return hasattr(value, "__dlpack_device__") or hasattr(value, "__cuda_array_interface__")


def _place_of(value: Any) -> tuple[str, int | None]:
    """Its back end, and its GPU's ordinal if it tells that."""
    if not hasattr(value, "__dlpack_device__"):
        return "cuda", None
    kind, ordinal = value.__dlpack_device__()
    if kind not in _BACKENDS:
        raise ArgumentError(f"the array is on a device of DLPack's type {kind}, which Sarek lacks")
    return _BACKENDS[kind], None if _BACKENDS[kind] == "cpu" else ordinal


def _reaches(device: Device, backend: str, ordinal: int | None) -> bool:
    if backend == "cpu":
        return is_on_host(device)
    return device._backend == backend and ordinal in (None, device._handle.ordinal())


def is_in_host_memory(value: Any) -> bool:
    return _place_of(value)[0] == "cpu"


def device_for(value: Any) -> Device:
    """The current one if that reaches the array's memory, or else the one where it lies."""
    backend, ordinal = _place_of(value)
    if _reaches(current := current_device(), backend, ordinal):
        return current
    return Device(f"{backend}:{ordinal or 0}")


def adopt(value: Any, device: Device) -> Adopted:
    """Shares the memory of something that can_share(), and never copies it."""
    backend, ordinal = _place_of(value)
    if not _reaches(device, backend, ordinal):
        place = backend if ordinal is None else f"{backend}:{ordinal}"
        raise ArgumentError(
            f"the array is on the device {place!r}, and not on {device.name!r}"
            + ("; sarek.asarray() copies it there" if backend == "cpu" else "")
        )
    if isinstance(value, np.ndarray):
        return _adopt_numpy(value, device)
    if hasattr(value, "__dlpack_device__"):
        return _adopt_dlpack(value, device)
    return _adopt_cuda_array(value, device)


def _strided(shape: Shape) -> ArgumentError:
    return ArgumentError(
        f"the array of shape {shape} is strided, and a kernel takes only contiguous memory in C's "
        "order; np.ascontiguousarray() or Tensor.contiguous() makes a copy that is"
    )


def _adopt_numpy(array: np.ndarray[Any, Any], device: Device) -> Adopted:
    """DLPack would refuse structs and bfloat16, and takes longer."""
    element = _layouts.element_of(array.dtype)
    flags = array.flags
    if not flags.c_contiguous:
        raise _strided(array.shape)
    if not flags.aligned:
        raise ArgumentError(f"the array's memory is not aligned for {array.dtype}")
    address = _core.address_of(array)
    memory = _core.adopt(device._handle, address, array.nbytes, array, not flags.writeable)
    return Adopted(memory, array.shape, array.dtype, element)


def _ask_for_capsule(value: Any, device: Device) -> object:
    options = {}
    if not is_on_host(device):
        # The producer has that stream wait for its own. In CUDA, 1 stands for the default one.
        options["stream"] = current_stream(device).native or int(device._backend == "cuda")
    try:
        try:
            return value.__dlpack__(max_version=(1, 0), copy=False, **options)
        except TypeError:
            return value.__dlpack__(**options)  # It knows only DLPack 0.
    except (BufferError, RuntimeError) as error:
        raise ArgumentError(f"{type(value).__name__} does not share its memory: {error}") from error


def _adopt_dlpack(value: Any, device: Device) -> Adopted:
    capsule = _ask_for_capsule(value, device)
    owner, address, (code, bits, lanes), extents, strides, is_read_only = _core.import_tensor(
        capsule
    )
    shape = tuple(extents)
    if strides and not _layouts.is_contiguous(shape, strides):
        raise _strided(shape)
    dtype: np.dtype[Any] | str
    if (code, bits, lanes) == (BFLOAT16_CODE, 16, 1):
        dtype, element = "bfloat16", ("b", 2)
    elif code in _KINDS and bits % 8 == 0 and lanes == 1:
        dtype = _layouts.to_dtype(f"{_KINDS[code]}{bits // 8}")
        element = _layouts.element_of(dtype)
    else:
        raise ArgumentError(
            f"Sarek lacks DLPack's type {code} of {lanes} x {bits} bits; view the array as integers"
        )
    size = _layouts.size_bytes(shape, bits // 8)
    memory = _core.adopt(device._handle, address, size, owner, is_read_only)
    return Adopted(memory, shape, dtype, element)


def _adopt_cuda_array(value: Any, device: Device) -> Adopted:
    described = value.__cuda_array_interface__
    shape, dtype = tuple(described["shape"]), _layouts.to_dtype(described["typestr"])
    if dtype.kind == "V" and "descr" in described:
        dtype = _layouts.to_dtype(described["descr"])
    if described.get("mask") is not None:
        raise ArgumentError("the array has a mask, which a kernel would not see")
    strides = described.get("strides")
    if strides and not _layouts.is_contiguous(shape, [step / dtype.itemsize for step in strides]):
        raise _strided(shape)
    if (stream := described.get("stream")) is not None:
        _core.finish_native_stream(device._handle, 0 if stream == 1 else stream)
    address, is_read_only = described["data"]
    size = math.prod(shape) * dtype.itemsize
    memory = _core.adopt(device._handle, address or 0, size, value, bool(is_read_only))
    return Adopted(memory, shape, dtype, _layouts.element_of(dtype))
