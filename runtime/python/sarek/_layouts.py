"""Shapes, strides and element types. Every array is contiguous, in C's order."""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from ._errors import ArgumentError, OutOfMemoryError

Shape = tuple[int, ...]
ShapeLike = SupportsIndex | Sequence[SupportsIndex]
# What a launch compares with a pointer's type: "f", "i", "b" for bfloat16 or "o" for unchecked,
# and a size in bytes.
Element = tuple[str, int]

BFLOAT16_CODE = 4
# DLPack's code for each of NumPy's kinds.
DLPACK_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


def to_dtype(given: DTypeLike) -> np.dtype[Any]:
    if isinstance(given, str) and given == "bfloat16":
        try:
            from ml_dtypes import bfloat16
        except ImportError:
            raise ArgumentError("NumPy has bfloat16 only with the package ml_dtypes") from None
        given = bfloat16
    try:
        dtype = np.dtype(given)
    except TypeError:
        raise ArgumentError(f"{given!r} is no dtype of NumPy's") from None
    element_of(dtype)
    return dtype


@lru_cache(maxsize=256)
def element_of(dtype: np.dtype[Any]) -> Element:
    """Refuses what no kernel could read."""
    if (
        dtype.hasobject
        or dtype.kind not in "biufcVS"
        or dtype.itemsize == 0
        or dtype.shape
        or dtype.char in "gG"
    ):
        raise ArgumentError(f"a device cannot hold elements of dtype {dtype}")
    if not dtype.isnative:
        raise ArgumentError(f"the dtype {dtype} has another byte order than the machine")
    if dtype.name == "bfloat16":
        return "b", 2
    if dtype.kind in "fc":
        return "f", dtype.itemsize // (2 if dtype.kind == "c" else 1)
    return ("i", dtype.itemsize) if dtype.kind in "biu" else ("o", 1)


def to_extents(given: ShapeLike) -> Shape:
    try:
        if isinstance(given, Sequence):
            return tuple(map(operator.index, given))
        return (operator.index(given),)
    except TypeError:
        raise ArgumentError(f"a shape is an integer or a tuple of them, not {given!r}") from None


def size_bytes(shape: Shape, itemsize: int) -> int:
    if any(extent < 0 for extent in shape):
        raise ArgumentError(f"the shape {shape} has a negative extent")
    if math.prod(filter(None, shape)) * itemsize >= 2**63:
        raise OutOfMemoryError(f"no device can hold an array of shape {shape}")
    return math.prod(shape) * itemsize


def strides_of(shape: Shape) -> Shape:
    """In elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def is_contiguous(shape: Shape, strides: Sequence[int]) -> bool:
    return 0 in shape or all(
        extent == 1 or stride == usual
        for extent, stride, usual in zip(shape, strides, strides_of(shape), strict=True)
    )


def select(shape: Shape, key: Any) -> tuple[int, Shape]:
    """The first element and the shape of array[key]."""
    parts = list(key) if isinstance(key, tuple) else [key]
    free = len(shape) - sum(part is not None and part is not ... for part in parts)
    if free < 0:
        raise IndexError(f"there are too many indices for an array of shape {shape}")
    gap = next((at for at, part in enumerate(parts) if part is ...), len(parts))
    parts[gap : gap + 1] = [slice(None)] * free
    axes = zip(shape, strides_of(shape), strict=True)
    first, extents, strides = 0, [], []
    for part in parts:
        if part is None:
            extents.append(1)
            strides.append(0)
            continue
        if isinstance(part, bool) or not isinstance(part, int | np.integer | slice):
            raise ArgumentError(f"an array takes integers and slices as indices, not {part!r}")
        extent, stride = next(axes)
        if isinstance(part, slice):
            chosen = range(extent)[part]
            first += chosen.start * stride
            extents.append(len(chosen))
            strides.append(chosen.step * stride)
        elif -extent <= int(part) < extent:
            first += int(part) % extent * stride
        else:
            raise IndexError(f"the index {part} is outside an axis of {extent} elements")
    if not is_contiguous(tuple(extents), strides):
        raise ArgumentError(
            f"[{key!r}] of an array of shape {shape} would be strided, and arrays are contiguous"
        )
    return 0 if 0 in extents else first, tuple(extents)
