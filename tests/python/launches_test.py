"""Compiling, launching, and what is said of a wrong call."""

import ctypes
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import sarek

LINE = np.dtype([("slope", "i4"), ("start", "f8")], align=True)


def floats(*values):
    return sarek.asarray(values, "float32")


def test_two_launches_fuse_into_one(kernels, counts):
    n, host = 1000, np.linspace(0, 1, 1000, dtype="float32")
    x, y = sarek.asarray(host), sarek.empty(n, "float32")
    kernels.scale[4, 256](x, y, 2.1, n)
    kernels.scale[4, 256](y, y, 3.3, n)
    assert y.numpy().tobytes() == (host * np.float32(2.1) * np.float32(3.3)).tobytes()
    assert counts() == (2, 1)


@pytest.mark.parametrize("is_kept", [False, True])
def test_an_array_that_goes_out_of_scope_is_never_allocated(kernels, counts, is_kept):
    n = 1 << 16
    x, y = sarek.asarray(np.ones(n, "float32")), sarek.asarray(np.ones(n, "float32"))
    before = sarek.statistics().allocated_bytes
    between = sarek.empty(n, "float32")
    kernels.scale.forall(n)(x, between, 2.0, n)
    kernels.scale.forall(n)(between, y, 3.0, n)
    view = between[5:6] if is_kept else None
    del between
    assert (y.numpy() == 6).all()
    assert counts() == (2, 1)
    assert sarek.statistics().allocated_bytes - before == (4 * n if is_kept else 0)
    assert view is None or view.item() == 2


def test_explains_its_decisions(kernels):
    x = floats(1, 2, 3, 4)
    with sarek.explain() as decisions:
        kernels.scale[1, 4](x, x, 2.0, 4)
        kernels.scale[1, 4](x, x, 2.0, 4)
    assert [(each.kernels, each.fused) for each in decisions] == [(("scale", "scale"), True)]
    y = sarek.zeros(1 << 16, "float32")
    with sarek.explain() as decisions:
        kernels.scale[256, 256](y, y, 2.0, y.size)
        kernels.scale[256, 256](y[300:], y, 2.0, 200)
    assert not decisions[0].fused and decisions[0].reason in str(decisions[0])


def test_templates_by_name(kernels):
    out = sarek.empty(3, "int64")
    kernels["ramp<long long, 5>"][1, 3](out, 2**40)
    assert out.numpy().tolist() == [2**40, 2**40 + 5, 2**40 + 10]


def test_geometry_in_each_form(kernels):
    out = sarek.empty(6, "int32")
    kernels.extents[(2, 3), [4, np.int64(5), 6]](out)
    assert out.numpy().tolist() == [2, 3, 1, 4, 5, 6]
    kernels.extents((7,), (8, 2), (out,))
    assert out.numpy().tolist() == [7, 1, 1, 8, 2, 1]
    kernels.extents.forall(65, 32)(out)
    assert out.numpy().tolist() == [3, 1, 1, 32, 1, 1]


def test_shared_memory_in_the_order_of_cuda_numba_and_cupy(kernels):
    x, stream = floats(1, 2, 3), sarek.Stream()
    for options in ((12,), (12, stream), (stream, 12), (0, 12), (12, 0), (None, 12)):
        before = x.numpy()
        kernels.reverse[(1, 3, *options)](x)
        assert (x.numpy() == before[::-1]).all()
    kernels.reverse((1,), block=(3,), args=(x,), shared_mem=12, stream=stream)
    assert x.numpy().tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    "values",
    [
        (True, -3, 2**64 - 1, 0.5, 0.1),
        (np.True_, np.int8(-3), np.uint64(2**64 - 1), np.float16(0.5), np.float64(0.1)),
        (1, np.int64(-3), 2**64 - 2, ml_dtypes.bfloat16(0.5), 0.1),
    ],
)
def test_scalars(kernels, values):
    out = sarek.empty(6)
    kernels.scalars[1, 1](out, *values, None)
    assert out.numpy().tolist() == [1, -3, 2**32 - 1, 0.5, 0.1, 1]


class Line(ctypes.Structure):
    _fields_ = [("slope", ctypes.c_int), ("start", ctypes.c_double)]


@pytest.mark.parametrize(
    "line", [(2, 0.5), np.array((2, 0.5), LINE)[()], np.array([(2, 0.5)], LINE), Line(2, 0.5)]
)
def test_structs_by_value(kernels, line):
    out = sarek.empty(3)
    kernels.line[1, 3](out, line)
    assert out.numpy().tolist() == [0.5, 2.5, 4.5]


def test_structs_with_pointers_and_arrays_of_structs(kernels):
    x, y = floats(1, 2), np.zeros(2, "float32")
    kernels.job[1, 2]((x, y, (10, np.float32(1))))
    assert y.tolist() == [11, 21]
    layout = np.dtype([("from", "u8"), ("to", "u8"), ("affine", "f4", 2)])
    kernels.job[1, 1](np.array((x.data_ptr(), x[1:].data_ptr(), (5, 0)), layout))
    assert x.numpy().tolist() == [1, 5]
    out = sarek.empty(2)
    kernels.lines[1, 2](out, sarek.asarray(np.array([(1, 0.5), (2, 0.25)], LINE)))
    assert out.numpy().tolist() == [1.5, 2.25]


def test_complex_numbers_and_small_floats(kernels):
    z = sarek.asarray([1 + 2j], "complex64")
    kernels.shift[1, 1](z, 1j)
    kernels.shift[1, 1](z, np.complex64(3))
    assert z.item() == 4 + 3j
    halves, brains = sarek.full(2, 0.5, "float16"), sarek.full(2, 3, "bfloat16")
    out = sarek.empty(2, "float32")
    kernels.widen[1, 2](halves, brains, out)
    assert out.numpy().tolist() == [3.5, 3.5]
    with pytest.raises(TypeError, match=r"\('out'\).*holds bfloat16"):
        kernels.widen[1, 2](halves, brains, brains)
    with pytest.raises(TypeError, match="points to half, but .* holds bfloat16"):
        kernels.widen[1, 2](brains, brains, out)
    with pytest.raises(TypeError, match="points to bfloat16, but .* holds halves"):
        kernels.widen[1, 2](halves, halves, out)


def test_module_variables(kernels):
    kernels.variable("table", "float32").set([1, 2, 3, 4])
    out = sarek.empty(4, "float32")
    kernels.look_up[1, 4](out)
    assert out.numpy().tolist() == [4, 3, 2, 1]
    assert int(kernels.variable("calls", "int32", ())) == 4


def test_opencl_is_recognised_and_takes_local_memory():
    module = sarek.compile("""// Not __global__.
        kernel void turn(global int* x, local int* tile) {
          tile[get_local_id(0)] = x[get_global_id(0)];
          barrier(CLK_LOCAL_MEM_FENCE);
          x[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
        }
        kernel void variable(global int* x) { x[get_global_id(0)] = -1; }""")
    x = sarek.asarray(range(4), "int32")
    module.turn[1, 4](x, sarek.Local(16))
    module.variable.over(2, offset=1)(x)
    assert x.numpy().tolist() == [3, -1, -1, 0]
    assert list(module) == ["turn", "variable"] and module.turn.parameters == ("x", "tile")


def test_options_paths_and_ir(tmp_path):
    (tmp_path / "a.h").write_text("#define A 1\n")
    source = tmp_path / "with space.txt"
    source.write_text(
        '#include "a.h"\n#include "b.h"\n__global__ void f(int* x) { *x = A + B + C + D; }'
    )
    module = sarek.compile(
        source,
        language="cuda",
        include_dirs=[tmp_path],
        headers={"b.h": "#define B 20\n"},
        defines={"C": 300},
        options=["-DD=4000"],
    )
    for each in (module, sarek.compile(module.ir_text())):
        x = sarek.zeros((), "int32")
        each.f[1, 1](x)
        assert x.item() == 4321


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, np.ones(4), r"1 \('x'\): it points to .*holds 64-bit floats; Array.view\(\)"),
        (0, np.ones(8, "float32")[::2], r"1 \('x'\): .* is strided"),
        (0, np.ones((2, 2), "float32").T, r"1 \('x'\): .* is strided"),
        (0, np.ones(4, ">f4"), r"1 \('x'\): .* byte order"),
        (0, np.ones(4, object), r"1 \('x'\): .* dtype object"),
        (0, np.zeros(17, "uint8")[1:].view("float32"), r"1 \('x'\): .* not aligned"),
        (0, [1.0] * 4, r"1 \('x'\): .* of type list; sarek.asarray"),
        (0, 4096, r"1 \('x'\): .*array"),
        (1, np.frombuffer(bytes(16), "float32"), r"2 \('y'\): the array is read-only"),
        (1, np.ones(3, "float32"), "'y'"),
        (2, "2", r"3 \('factor'\): .* of type str"),
        (2, 1j, r"3 \('factor'\): .* of type complex"),
        (2, 1e300, r"3 \('factor'\): .* out of range"),
        (2, (1.0,), r"3 \('factor'\): .* no tuple"),
        (2, np.ones(1, "float32"), r"3 \('factor'\): .*number"),
        (2, None, r"3 \('factor'\): .*number"),
        (3, 4.0, r"4 \('n'\): it takes an integer"),
        (3, 2**31, r"4 \('n'\): .* out of range"),
        (3, 2**64, r"4 \('n'\): .* more than 64 bits"),
        (3, -(2**63) - 1, r"4 \('n'\): .* more than 64 bits"),
    ],
)
def test_a_wrong_argument_is_named(kernels, counts, position, value, message):
    arguments = [floats(1, 2, 3, 4), floats(1, 2, 3, 4), 2.0, 4]
    arguments[position] = value
    with pytest.raises(sarek.ArgumentError, match="cannot launch 'scale': .*" + message):
        kernels.scale[1, 4](*arguments)
    assert counts() == (0, 0)


def test_other_wrong_launches(kernels):
    x, other = floats(1), sarek.Device("interpreter")
    fixed = np.frombuffer(bytes(4), "float32")
    for call, message in [
        (lambda: kernels.scale[1, 1](x), r"takes 4 arguments \(x, y, factor, n\), but got 1"),
        (lambda: kernels.scale(x, x, 1.0, 1), r"is written scale\[groups, threads\]"),
        (lambda: kernels.scale[1], r"is written scale\[groups, threads\]"),
        (lambda: kernels.scale[1.5, 1], "the groups must be an integer"),
        (lambda: kernels.scale[1, (1, 1, 1, 1)], "the threads must be an integer"),
        (lambda: kernels.scale[1, 1, 8, 8], "one count of shared bytes"),
        (lambda: kernels.scale[-1, 1](x, x, 1.0, 1), "negative"),
        (lambda: kernels.line[1, 1](sarek.empty(1), b"12"), r"\('line'\): it has 16 bytes"),
        (lambda: kernels.job[1, 1]((x, fixed, (1, 1))), r"\('job'\): the array is read-only"),
        (
            lambda: kernels.scale[1, 1](x, sarek.empty(1, "float32", device=other), 1.0, 1),
            r"\('y'\): the array is on the device 'interpreter', and the kernel on another, 'cpu'",
        ),
        (lambda: kernels.scale[1, 1, sarek.Stream(other)](x, x, 1.0, 1), "the stream belongs to"),
    ]:
        with pytest.raises(sarek.ArgumentError, match=message):
            call()


def test_wrong_sources_and_names(kernels):
    with pytest.raises(sarek.CompileError, match="undeclared identifier 'y'"):
        sarek.compile("__global__ void f(int* x) { *x = y; }")
    with pytest.raises(sarek.CompileError, match="no complete kernel in 'void f"):
        sarek.compile("void f(int* x);")
    with pytest.raises(sarek.NotFoundError, match=r"absent\.cu"):
        sarek.compile("absent.cu")
    with pytest.raises(sarek.NotFoundError, match="sclae"):
        kernels["sclae"]
    with pytest.raises(AttributeError, match="sclae"):
        _ = kernels.sclae
    with pytest.raises(sarek.NotFoundError, match="no back end 'tpu'"):
        sarek.Device("tpu")


def test_a_failed_assertion_is_raised_once(kernels):
    kernels.spin[1, 1](sarek.zeros(2, "int32"), 0)
    with pytest.raises(sarek.KernelError, match="must_hold"):
        sarek.synchronize()
    sarek.synchronize()


def test_the_guides_code_runs(run):
    guide = (Path(__file__).parents[2] / "docs/python.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    assert len(blocks) > 3
    assert run("\n".join(blocks)).startswith("6.0 1\n")
