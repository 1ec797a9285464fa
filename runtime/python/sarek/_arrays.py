"""The array type."""

from __future__ import annotations

import math
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core, _foreign, _layouts, _scopes
from ._devices import Device
from ._errors import ArgumentError
from ._layouts import Shape, ShapeLike


class Array(_core.View):
    """A contiguous array on a device. empty(), zeros(), asarray() and from_dlpack() make them.

    Slices, reshape() and view() share its memory. Once the last of those has gone out of scope,
    the memory is a temporary: launches that fuse neither store to it nor allocate it.
    """

    __slots__ = ("__weakref__", "_device", "_dtype", "_shape")

    def __init__(
        self, of: _core.View, device: Device, shape: Shape, dtype: np.dtype[Any], offset: int = 0
    ) -> None:
        """Not for programs to call."""
        super().__init__(of, offset, math.prod(shape) * dtype.itemsize, *_layouts.element_of(dtype))
        self._device = device
        self._shape = shape
        self._dtype = dtype

    @property
    def device(self) -> Device:
        """Where its memory is."""
        return self._device

    @property
    def shape(self) -> Shape:
        """Its extents, in C's order."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's type for its elements."""
        return self._dtype

    @property
    def ndim(self) -> int:
        """The number of its axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of its elements."""
        return math.prod(self._shape)

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self._dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all its elements."""
        return self._size_bytes()

    def numpy(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """A copy on the host, in `out` if that is given. Waits for the launches that it needs."""
        _scopes.refuse_in_recording("read an array")
        if out is None:
            out = np.empty(self._shape, self._dtype)
        elif not (
            isinstance(out, np.ndarray)
            and (out.shape, out.dtype) == (self._shape, self._dtype)
            and out.flags.c_contiguous
            and out.flags.writeable
        ):
            raise ArgumentError(
                f"`out` must be a contiguous and writable NumPy array of shape {self._shape} and "
                f"dtype {self._dtype}"
            )
        self._transfer(out, False)
        return out

    def item(self) -> Any:
        """Its only element, as a Python value. Waits for the launches that it needs."""
        if self.size != 1:
            raise ArgumentError(f"an array of shape {self._shape} is not one element")
        return self.numpy().item()

    def set(self, values: Array | ArrayLike) -> None:
        """Copies an Array of its shape and dtype into it, or host values, which are broadcast."""
        if self._is_read_only():
            raise ArgumentError("the array is read-only")
        if isinstance(values, Array):
            self._copy(values)
            return
        host = np.asarray(values, self._dtype)
        if host.ndim == 0 and self._fill_with(host.tobytes()):
            return
        _scopes.refuse_in_recording("copy from the host")
        try:
            host = np.broadcast_to(host, self._shape)
        except ValueError:
            raise ArgumentError(
                f"values of shape {host.shape} do not fit an array of shape {self._shape}"
            ) from None
        self._transfer(np.ascontiguousarray(host), True)

    def fill(self, value: Any) -> None:
        """Sets every element. For a real number this is a launch, which can fuse."""
        if isinstance(value, Array) or np.asarray(value, self._dtype).ndim != 0:
            raise ArgumentError(f"fill() takes one value on the host, not {type(value).__name__}")
        self.set(value)

    def copy(self) -> Array:
        """A new array with its contents. This is a launch, which can fuse and be recorded."""
        memory = _core.allocate(self._device._handle, self.nbytes, True)
        result = Array(memory, self._device, self._shape, self._dtype)
        result._copy(self)
        return result

    def reshape(self, shape: ShapeLike, *more: SupportsIndex) -> Array:
        """The same elements in another shape, in which one extent may be -1."""
        asked = extents = _layouts.to_extents(shape) + _layouts.to_extents(more)
        if asked.count(-1) == 1 and (others := -math.prod(asked)) > 0:
            extents = tuple(self.size // others if extent == -1 else extent for extent in asked)
        if math.prod(extents) != self.size or min(extents, default=0) < 0:
            raise ArgumentError(f"an array of shape {self._shape} cannot take the shape {asked}")
        return Array(self, self._device, extents, self._dtype)

    def ravel(self) -> Array:
        """The same elements along one axis."""
        return self.reshape(self.size)

    def view(self, dtype: DTypeLike) -> Array:
        """The same bytes as other elements. The last extent changes with their size."""
        new, shape = _layouts.to_dtype(dtype), self._shape
        if new.itemsize != self.itemsize:
            if not shape or shape[-1] * self.itemsize % new.itemsize != 0:
                raise ArgumentError(f"the last axis of {self!r} is no whole number of {new}")
            shape = (*shape[:-1], shape[-1] * self.itemsize // new.itemsize)
        return Array(self, self._device, shape, new)

    def data_ptr(self) -> int:
        """Its address, after its pending work. From now on it counts as another library's array."""
        _foreign.dlpack_device(self._device)
        _scopes.refuse_in_recording("export an array")
        return self._address()

    def __len__(self) -> int:
        if not self._shape:
            raise ArgumentError("an array of no axes has no length")
        return self._shape[0]

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __eq__(self, other: object) -> bool:
        # Comparing identities would make `x[0] == 1` false without a word.
        raise ArgumentError("arrays have no operators; compare their numpy() or item()")

    def __getitem__(self, key: Any) -> Array:
        """A view, by integers and slices. It must be contiguous."""
        first, shape = _layouts.select(self._shape, key)
        return Array(self, self._device, shape, self._dtype, first * self.itemsize)

    def __setitem__(self, key: Any, values: Array | ArrayLike) -> None:
        self[key].set(values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """np.asarray() gives a copy, unless `copy` is False."""
        if copy is not False:
            return np.asarray(self.numpy(), dtype)
        if not _foreign.is_on_host(self._device):
            raise ArgumentError(f"NumPy needs a copy of an array on {self._device.name!r}")
        shared = np.from_dlpack(self.ravel().view("uint8"))
        return shared.view(self._dtype).reshape(self._shape)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _foreign.dlpack_device(self._device)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Shares its memory. It waits for its pending work, so the consumer's stream need not."""
        _scopes.refuse_in_recording("export an array")
        if dl_device == _foreign.HOST and not _foreign.is_on_host(self._device):
            if copy is False:
                raise BufferError(f"the host needs a copy of an array on {self._device.name!r}")
            host: Any = self.numpy()
            return host.__dlpack__(max_version=max_version)
        return _foreign.export(self.copy() if copy else self, max_version, dl_device, bool(copy))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._device._backend != "cuda":
            raise AttributeError(f"an array on {self._device.name!r} is no CUDA array")
        return {
            "version": 3,
            "shape": self._shape,
            "typestr": self._dtype.str,
            "descr": self._dtype.descr,
            "data": (self.data_ptr() if self.size else 0, self._is_read_only()),
            "strides": None,
            "stream": None,
        }

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def __repr__(self) -> str:
        """It shows no values, since reading them would end a fusion."""
        return f"<sarek.Array of {self._dtype}, shape {self._shape}, on {self._device.name!r}>"

    def _word_bytes(self) -> int:
        """The widest word for which it is known to be aligned."""
        return _layouts.element_of(self._dtype)[1]

    def _fill_with(self, pattern: bytes) -> bool:
        """False if the pattern is no repetition of one word."""
        width = self._word_bytes()
        if pattern != pattern[:width] * (len(pattern) // width):
            return False
        self._fill(int.from_bytes(pattern[:width], "little"), width)
        return True

    def _copy(self, source: Array) -> None:
        alike = source._shape == self._shape and source._dtype == self._dtype
        if not alike or source._device is not self._device:
            raise ArgumentError(
                f"cannot copy {source!r} into {self!r}: shape, dtype and device must agree"
            )
        self._copy_from(source.copy() if self._may_overlap(source) else source, self._word_bytes())
