"""The functions that make arrays."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core, _foreign, _layouts
from ._arrays import Array
from ._devices import Device, resolve
from ._errors import ArgumentError
from ._layouts import ShapeLike

DeviceLike = Device | str | None


def _allocate(shape: ShapeLike, dtype: DTypeLike, device: Device, may_be_temporary: bool) -> Array:
    extents, own = _layouts.to_extents(shape), _layouts.to_dtype(dtype)
    size = _layouts.size_bytes(extents, own.itemsize)
    return Array(_core.allocate(device._handle, size, may_be_temporary), device, extents, own)


def empty(shape: ShapeLike, dtype: DTypeLike = float, *, device: DeviceLike = None) -> Array:
    """A new array, whose contents are unspecified. It gets memory at its first real use."""
    return _allocate(shape, dtype, resolve(device), True)


def zeros(shape: ShapeLike, dtype: DTypeLike = float, *, device: DeviceLike = None) -> Array:
    """A new array of zeros. In a recording, each replay clears it."""
    array = empty(shape, dtype, device=device)
    if _core.is_recording():  # Fresh memory holds zeros, but only once.
        array._fill(0, array._word_bytes())
    return array


def full(
    shape: ShapeLike, value: Any, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Array:
    """A new array of one value, by default of that value's type."""
    array = empty(shape, np.asarray(value).dtype if dtype is None else dtype, device=device)
    array.fill(value)
    return array


def ones(shape: ShapeLike, dtype: DTypeLike = float, *, device: DeviceLike = None) -> Array:
    """A new array of ones."""
    return full(shape, 1, dtype, device=device)


def _like(model: Any, dtype: DTypeLike | None, device: DeviceLike) -> dict[str, Any]:
    if not isinstance(model, Array | np.ndarray):
        raise ArgumentError(f"the model is Sarek's or NumPy's array, not {type(model).__name__}")
    if device is None and isinstance(model, Array):
        device = model.device
    return {
        "shape": model.shape,
        "dtype": model.dtype if dtype is None else dtype,
        "device": device,
    }


def empty_like(model: Any, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """empty() with the shape, dtype and device of an array of Sarek's or NumPy's."""
    return empty(**_like(model, dtype, device))


def zeros_like(model: Any, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """zeros() with the shape, dtype and device of an array of Sarek's or NumPy's."""
    return zeros(**_like(model, dtype, device))


def from_dlpack(array: Any, *, device: DeviceLike = None) -> Array:
    """Shares the memory of another library's contiguous array, and keeps that alive.

    It takes what has __dlpack__ or __cuda_array_interface__. A launch on the result is done when
    the call returns, except inside `with sarek.fuse():`.
    """
    if isinstance(array, Array):
        return asarray(array, device=device, copy=False)
    if not _foreign.can_share(array):
        raise ArgumentError(f"{type(array).__name__} has no __dlpack__, so it needs a copy")
    device = _foreign.device_for(array) if device is None else resolve(device)
    memory, shape, dtype, _ = _foreign.adopt(array, device)
    return Array(memory, device, shape, _layouts.to_dtype(dtype))


def asarray(
    values: Any,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Array:
    """An array of Sarek's own with a copy of the values, as np.asarray() would read them.

    An Array that has the dtype and device already is returned as it is, unless `copy` is True.
    With `copy=False` this is from_dlpack(), and never copies.
    """
    asked = None if dtype is None else _layouts.to_dtype(dtype)
    if not isinstance(values, Array):
        if copy is False:
            values = from_dlpack(values, device=device)
        elif not isinstance(values, np.ndarray | np.generic) and _needs_adoption(values):
            values, device, copy = from_dlpack(values), resolve(device), True
    if isinstance(values, Array):
        device = values.device if device is None else resolve(device)
        if device is values.device and (asked is None or asked == values.dtype):
            return values.copy() if copy else values
        if copy is False:
            raise ArgumentError(f"{values!r} needs a copy to change its dtype or device")
    host = np.asarray(values, asked, order="C")
    if not host.dtype.isnative:
        host = host.astype(host.dtype.newbyteorder("="))
    array = _allocate(host.shape, host.dtype, resolve(device), False)
    array._transfer(host, True)
    # Each replay starts from these values, whatever the last one has done to them.
    return array.copy() if _core.is_recording() else array


def _needs_adoption(values: Any) -> bool:
    """NumPy reads what is on the host, strided or not, unless it has a type that NumPy lacks."""
    if not _foreign.can_share(values):
        return False
    if not _foreign.is_in_host_memory(values) or not hasattr(values, "__array__"):
        return True
    return "bfloat16" in str(getattr(values, "dtype", ""))
