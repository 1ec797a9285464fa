"""Shapes, views and transfers, against NumPy's."""

import itertools

import numpy as np
import pytest

import sarek

HOST = np.arange(24, dtype="int32").reshape(2, 3, 4)
PAIR = np.dtype([("a", "i2"), ("b", "f8")], align=True)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "float16", "float32", "int64", "complex64", "complex128"]
)
def test_each_dtype_is_copied_and_filled(dtype):
    x = sarek.asarray(HOST, dtype)
    assert (x.shape, x.dtype, x.nbytes) == (HOST.shape, dtype, HOST.astype(dtype).nbytes)
    assert x.copy().numpy().tobytes() == HOST.astype(dtype).tobytes()
    assert sarek.ones((2, 3), dtype).numpy().tobytes() == np.ones(6, dtype).tobytes()
    assert not sarek.zeros_like(x).numpy().any()


def test_structs_are_filled():
    x = sarek.zeros(3, PAIR)
    x[1:] = (1, 0.5)
    assert x.copy().numpy().tolist() == [(0, 0), (1, 0.5), (1, 0.5)]


@pytest.mark.parametrize("host", [HOST.T, HOST[:, ::2], HOST.astype(">i4"), HOST[:0], np.int8(3)])
def test_asarray_copies_any_layout(host):
    back = np.asarray(sarek.asarray(host))
    assert back.shape == host.shape and (back == host).all()


def test_asarray_copies_only_what_it_must():
    host = np.ones(2)
    x = sarek.asarray(host)
    host[0] = 5
    assert x.numpy().tolist() == [1, 1]
    assert sarek.asarray(x) is x and sarek.asarray(x, copy=True) is not x
    moved = sarek.asarray(x, "int8", device="interpreter")
    assert (moved.device.name, moved.dtype, moved.numpy().tolist()) == ("interpreter", "i1", [1, 1])


def test_an_index_gives_numpys_view_or_is_refused_as_strided():
    x = sarek.asarray(HOST)
    parts = [0, -1, slice(None), slice(1, None), slice(1, 2), slice(None, None, -1), slice(9, 3)]
    keys = [*itertools.product(parts, repeat=3), *itertools.product([*parts, None], [..., None, 1])]
    for key in keys:
        expected = HOST[key]
        if expected.flags.c_contiguous:
            got = x[key].numpy()
            assert got.shape == expected.shape and (got == expected).all(), key
        else:
            with pytest.raises(sarek.ArgumentError, match="strided"):
                x[key]


def test_views_share_memory_and_outlive_their_array():
    x = sarek.asarray(HOST)
    flat, row = x.reshape(-1, 2).ravel(), x[1, 0].view("uint8")
    x[1] = [7, 8, 9, 10]
    del x
    assert flat[11:14].numpy().tolist() == [11, 7, 8]
    assert row.shape == (16,) and row[4].item() == 8
    assert [int(each) for each in flat[:3]] == [0, 1, 2]


def test_overlapping_copies_read_first():
    x = sarek.asarray(range(5))
    x[1:] = x[:-1]
    assert x.numpy(out=np.empty(5, int)).tolist() == [0, 0, 1, 2, 3]


def test_a_fill_and_a_copy_fuse_with_a_launch(kernels, counts):
    x = sarek.full(256, 2, "float32")
    kernels.scale[1, 256](x, x, 3.0, 256)
    assert (x.copy().numpy() == 6).all()
    assert counts() == (3, 1)


def test_wrong_calls():
    x = sarek.asarray(HOST)
    for call, error, message in [
        (lambda: sarek.empty(-1), sarek.ArgumentError, "negative"),
        (lambda: sarek.empty(1.5), sarek.ArgumentError, "a shape is"),
        (lambda: sarek.empty(1, "flaot"), sarek.ArgumentError, "no dtype"),
        (lambda: sarek.empty(2**40), MemoryError, "512 GiB"),
        (lambda: sarek.empty((2**40, 2**40)), MemoryError, "no device can hold"),
        (lambda: sarek.asarray(["text"]), sarek.ArgumentError, "cannot hold"),
        (lambda: x[2], IndexError, "outside an axis of 2"),
        (lambda: x[0, 0, 0, 0], IndexError, "too many"),
        (lambda: x[[0, 1]], sarek.ArgumentError, "integers and slices"),
        (lambda: x.reshape(5, -1), sarek.ArgumentError, "cannot take the shape"),
        (lambda: x[0, 0, :3].view("int64"), sarek.ArgumentError, "no whole number"),
        (lambda: x.set([1, 2]), sarek.ArgumentError, "do not fit"),
        (lambda: x.set(x.view("float32")), sarek.ArgumentError, "must agree"),
        (lambda: x.numpy(np.empty(24, "int32")), sarek.ArgumentError, "`out` must be"),
        (lambda: x == 1, sarek.ArgumentError, "no operators"),
    ]:
        with pytest.raises(error, match=message):
            call()
