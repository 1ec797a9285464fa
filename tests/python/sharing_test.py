"""Memory that another library sees."""

import os
import weakref

import numpy as np
import pytest

import sarek

N = 256


class Foreign:
    """Shows nothing of an array but DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class OldForeign(Foreign):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)


def ones():
    return np.ones(N, "float32")


WAYS = pytest.mark.parametrize("wrap", [lambda a: a, Foreign, OldForeign, sarek.from_dlpack])


@WAYS
def test_a_launch_on_anothers_array_is_done_at_once(kernels, counts, wrap):
    host = ones()
    shared = wrap(host)
    kernels.scale[1, N](shared, shared, 2.0, N)
    assert (host == 2).all()
    host += 1
    kernels.scale[1, N](shared, shared, 3.0, N)
    assert (host == 9).all()
    assert counts() == (2, 2)


@WAYS
def test_they_fuse_inside_fuse(kernels, counts, wrap):
    x, y = ones(), ones()
    with sarek.fuse():
        kernels.scale[1, N](wrap(x), wrap(y), 2.0, N)
        kernels.scale[1, N](wrap(y), wrap(y), 3.0, N)
        assert counts() == (2, 0)
    assert (y == 6).all() and (x == 1).all()
    assert counts() == (0, 1)


def test_fuse_finishes_every_stream_even_after_an_exception(kernels):
    x, y = ones(), ones()
    with pytest.raises(ZeroDivisionError), sarek.fuse():
        kernels.scale[1, N](x, x, 2.0, N)
        kernels.scale[1, N, sarek.Stream()](y, y, 3.0, N)
        _ = 1 / 0
    assert (x == 2).all() and (y == 3).all()


def test_overlapping_slices_keep_their_order(kernels):
    def run(host):
        kernels.accumulate[1, 100](host[100:200], host[:100], 100)
        kernels.accumulate[1, 100](host[1:101], host[150:250], 100)
        return sarek.asarray(host)

    alone, fused = np.arange(N, dtype="float32"), np.arange(N, dtype="float32")
    run(alone)
    with sarek.fuse():
        copied = run(fused)
    assert fused.tobytes() == alone.tobytes() == copied.numpy().tobytes()


@WAYS
def test_an_owner_lives_just_as_long_as_it_is_needed(kernels, wrap):
    host, y = ones(), sarek.empty(N, "float32")
    alive = weakref.ref(host)
    with sarek.fuse():
        kernels.scale[1, N](wrap(host), y, 2.0, N)
        del host
        assert alive() is not None
    assert alive() is None
    assert (y.numpy() == 2).all()


def test_dropping_an_import_releases_its_owner():
    host = ones()
    alive, view = weakref.ref(host), sarek.from_dlpack(host)[1:]
    del host
    assert alive() is not None
    del view
    assert alive() is None


def test_an_export_sees_every_launch(kernels, counts):
    x = sarek.asarray(ones())
    kernels.scale[1, N](x, x, 2.0, N)
    seen = np.from_dlpack(x[128:].reshape(2, 64))
    assert seen.shape == (2, 64) and (seen == 2).all()
    kernels.scale[1, N](x, x, 2.0, N)
    assert (seen == 4).all()
    x.fill(1)
    assert (seen == 1).all()
    np.asarray(x, copy=False)[0] = 10
    assert counts() == (3, 3)
    assert x.numpy()[:2].tolist() == [10, 1]


def test_a_launch_is_no_longer_waited_for_once_the_export_has_ended(kernels):
    flag = sarek.zeros(2, "int32")
    seen = np.from_dlpack(flag)
    with pytest.raises(sarek.KernelError):
        kernels.spin[1, 1](flag, 0)
    del seen
    kernels.spin[1, 1](flag, 0)
    with pytest.raises(sarek.KernelError):
        sarek.synchronize()


def test_an_export_outlives_its_array_and_is_no_temporary(kernels, counts):
    between, y = sarek.empty(N, "float32"), sarek.empty(N, "float32")
    seen = np.from_dlpack(between)
    with sarek.fuse():
        kernels.scale[1, N](ones(), between, 2.0, N)
        kernels.scale[1, N](between, y, 3.0, N)
        del between
    assert (seen == 2).all() and (y.numpy() == 6).all()
    assert counts() == (2, 1)


def test_an_export_that_comes_back_is_the_same_memory(kernels):
    x, y = sarek.asarray(ones()), sarek.empty(N, "float32")
    with sarek.fuse():
        kernels.scale[1, N](x, np.from_dlpack(x), 2.0, N)
        kernels.scale[1, N](x, y, 3.0, N)
    kernels.scale[1, N](x, x, 5.0, N)
    kernels.accumulate[1, N](x, y, N)
    assert (y.numpy() == 16).all() and (x.numpy() == 10).all()


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "complex128"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 1, 3)])
def test_round_trips_keep_type_shape_and_address(dtype, shape):
    host = np.ones(shape, dtype)
    back = np.from_dlpack(sarek.from_dlpack(Foreign(host)))
    assert (back.shape, back.dtype) == (shape, dtype)
    assert host.size == 0 or back.ctypes.data == host.ctypes.data
    assert np.from_dlpack(sarek.zeros(shape, dtype)).shape == shape


def test_read_only_memory_stays_so(kernels):
    host = ones()
    host.flags.writeable = False
    x, y = sarek.from_dlpack(Foreign(host)), sarek.empty(N, "float32")
    kernels.scale[1, N](x, y, 2.0, N)
    assert (y.numpy() == 2).all() and not np.from_dlpack(x).flags.writeable
    for write in (lambda: x[1:].fill(0), lambda: kernels.scale[1, N](y, x, 2.0, N)):
        with pytest.raises(sarek.ArgumentError, match="read-only"):
            write()


def test_what_cannot_be_shared(kernels):
    with pytest.raises(sarek.ArgumentError, match="strided"):
        sarek.from_dlpack(Foreign(ones()[::2]))
    with pytest.raises(sarek.ArgumentError, match="needs a copy"):
        sarek.asarray(ones(), "float64", copy=False)
    with pytest.raises(BufferError, match="no type for"):
        np.from_dlpack(sarek.zeros(1, "i4,f4"))
    elsewhere = Foreign(ones())
    elsewhere.__dlpack_device__ = lambda: (2, 1)
    with pytest.raises(
        sarek.ArgumentError, match=r"\('x'\): .* on the device 'cuda:1', and not on"
    ):
        kernels.scale[1, N](elsewhere, ones(), 2.0, N)


def test_a_device_without_addresses_copies(run):
    if not any(each.name == "opencl" and each.available for each in sarek.devices()):
        pytest.skip("there is no OpenCL device")
    program = """
        import pytest
        x = sarek.asarray(np.ones(4, "float32"))
        kernels.scale[1, 4](x, x, 2.0, 4)
        kernels.scale[1, 4](x, x, 3.0, 4)
        print(np.from_dlpack(x, device="cpu"), sarek.statistics().issued)
        with pytest.raises(BufferError, match="cannot be shared"):
            np.from_dlpack(x)
        with pytest.raises(TypeError, match="'x'.* on the device 'cpu', and not on 'opencl'"):
            kernels.scale[1, 4](np.ones(4, "float32"), x, 2.0, 4)
    """
    assert run(program, SAREK_DEVICE="opencl") == "[6. 6. 6. 6.] 1\n"


def test_cuda_arrays_on_the_drivers_double(run):
    doubles = os.environ.get("SAREK_DOUBLES", "")
    if not os.path.exists(f"{doubles}/libcuda.so.1"):
        pytest.skip("the build has no double of CUDA's driver")
    program = """
        from types import SimpleNamespace as Other
        x = sarek.asarray(np.ones(4, "float32"))
        packed = Other(__dlpack__=x.__dlpack__, __dlpack_device__=x.__dlpack_device__)
        kernels.scale[1, 4](packed, packed, 2.0, 4)
        described = x[2:].__cuda_array_interface__ | {"stream": sarek.Stream().native}
        with sarek.Stream(native=0):
            kernels.scale[1, 4](x, Other(__cuda_array_interface__=described), 3.0, 2)
        print(x.__dlpack_device__(), sarek.asarray(packed, device="cpu").numpy())
        # Devices last to the end, which the double would take for a leak.
        import os, sys
        sys.stdout.flush()
        os._exit(0)
    """
    assert run(program, SAREK_DEVICE="cuda", LD_LIBRARY_PATH=doubles) == "(2, 0) [2. 2. 6. 6.]\n"


def test_pytorch(kernels, counts):
    torch = pytest.importorskip("torch", reason="PyTorch is too large to install for a test")
    x, y = torch.ones(N), sarek.empty(N, "float32")
    seen = torch.from_dlpack(y)
    with sarek.fuse():
        kernels.scale[1, N](x, y, 2.0, N)
        kernels.scale[1, N](y, x, 3.0, N)
    assert (seen == 2).all() and (x == 6).all()
    assert counts() == (2, 1)
    assert sarek.from_dlpack(x).data_ptr() == x.data_ptr() and seen.data_ptr() == y.data_ptr()
    kernels.widen[1, N](x.half(), x.bfloat16(), x)
    assert (x == 12).all()
    assert torch.from_dlpack(sarek.asarray(x.bfloat16())).dtype == torch.bfloat16
    assert sarek.asarray(x[::2]).shape == (N // 2,)
    for wrong, message in ((x[::2], "strided"), (torch.ones(N, requires_grad=True), "detach")):
        with pytest.raises(sarek.ArgumentError, match=rf"\('x'\): .*{message}"):
            kernels.scale[1, 1](wrong, y, 2.0, 1)
