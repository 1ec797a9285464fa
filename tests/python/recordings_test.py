"""Recording and replay."""

import numpy as np
import pytest

import sarek

N = 1 << 14


def filled(value):
    return sarek.asarray(np.full(N, value, "float32"))


def test_a_replay_fuses_and_its_temporary_is_never_allocated(kernels, counts):
    x, y = filled(1), filled(0)
    before = sarek.statistics().allocated_bytes
    with sarek.record() as step:
        between = sarek.empty_like(x)
        kernels.scale.forall(N)(x, between, 2.0, N)
        kernels.accumulate.forall(N)(between, y, N)
        del between
    step.prepare()
    assert not y.numpy().any() and counts() == (0, 0)
    step.replay()
    step.replay(factor=np.float32(10))
    step.replay()
    assert (y.numpy() == 22).all()
    assert counts() == (6, 3)
    assert sarek.statistics().allocated_bytes == before


def test_each_replay_starts_the_blocks_arrays_anew(kernels):
    with sarek.record() as step:
        total = sarek.zeros(N, "float32")
        start = filled(1.5)
        kernels.accumulate.forall(N)(start, start, N)
        kernels.accumulate.forall(N)(start, total, N)
    step.replay()
    step.replay(count=5)
    assert total.numpy().tolist() == [3] * 5 + [0] * (N - 5)


def test_inputs_are_replaced_for_one_replay(kernels):
    x, y, host = filled(1), filled(0), np.zeros(N, "float32")
    with sarek.record(x, y) as step:
        kernels.scale.forall(N)(x[1:], y[1:], 2.0, N - 1)
    step.replay(filled(5), host)
    assert host[:2].tolist() == [0, 10] and not y.numpy().any()
    step.replay()
    assert y.numpy()[:2].tolist() == [0, 2]
    host.flags.writeable = False
    step.replay(host, y)
    assert y[1].item() == 20
    with pytest.raises(sarek.ArgumentError, match="array 2 is read-only"):
        step.replay(x, host)


def test_another_librarys_arrays_are_recorded(kernels):
    first, second = np.ones(N, "float32"), np.full(N, 5, "float32")
    with sarek.record(first) as step:
        kernels.scale.forall(N)(first, first, 2.0, N)
    step.replay()
    step.replay(second)
    assert (first == 2).all() and (second == 10).all()


def test_one_launch_is_changed(kernels):
    x, cache = sarek.ones(4, "float32"), sarek.zeros((3, 4), "float32")
    with sarek.record() as step:
        kernels.scale[1, 4](x, cache, 1.0, 4)
    (launch,) = step.launches
    for row in range(3):
        launch.set(factor=row + 1)
        launch.set_offset("y", 4 * row)
        launch.set_geometry(1, row + 1)
        step.replay()
    assert cache.numpy().tolist() == [[1, 0, 0, 0], [2, 2, 0, 0], [3, 3, 3, 0]]


def test_wrong_calls(kernels):
    x = filled(1)
    with sarek.record(x) as step:
        kernels.scale.forall(N)(x, x, 2.0, N)
        for call in (x.numpy, sarek.synchronize, x.__dlpack__, lambda: x.set(np.ones(N))):
            with pytest.raises(sarek.ArgumentError, match=r"inside `with sarek.record\(\)`"):
                call()
        with pytest.raises(sarek.ArgumentError, match="not complete"):
            step.replay()
        with pytest.raises(sarek.ArgumentError, match="the recording belongs to the device 'cpu'"):
            sarek.ones(1, device="interpreter")
    for call, message in [
        (lambda: step.replay(fator=1), "fator"),
        (lambda: step.replay(n=0.5), "takes an integer"),
        (lambda: step.replay(n="1"), "'n' takes a number"),
        (lambda: step.replay(x, x), "was given 1 arrays"),
        (lambda: step.replay(x[1:]), "array 1 is .* in place of"),
    ]:
        with pytest.raises(sarek.ArgumentError, match=message):
            call()
    assert (x.numpy() == 1).all()
