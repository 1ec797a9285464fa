"""Streams, threads, signals, fork and exit."""

import asyncio
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sarek


def test_streams_that_share_an_array_keep_the_order_of_the_calls(kernels, counts):
    x, first, second = sarek.asarray(np.ones(64, "float32")), sarek.Stream(), sarek.Stream()
    start = first.record()
    with first:
        assert sarek.current_stream() is first
        kernels.scale[1, 64](x, x, 2.0, 64)
        middle = sarek.Event().record()
        kernels.scale[1, 64](x, x, 3.0, 64)
    second.wait_event(start)
    kernels.accumulate[1, 64, second](x, x, 64)
    end = second.record()
    assert (x.numpy() == 12).all()
    assert counts() == (3, 2)
    assert start.elapsed_time(end) >= start.elapsed_time(middle) >= 0 and end.done()


def test_the_work_of_dropped_streams_is_done_and_counted(kernels, counts):
    x = sarek.asarray(np.ones(4, "float32"))
    for _ in range(20):
        kernels.scale[1, 4, sarek.Stream()](x, x, 2.0, 4)
    sarek.synchronize()
    assert counts() == (20, 20) and (x.numpy() == 2**20).all()


def test_choosing_a_device():
    assert sarek.Device() is sarek.Device("cpu") is sarek.Device("cpu:0") is sarek.current_device()
    with sarek.Device("interpreter"):
        assert sarek.empty(1).device.name == "interpreter"
    assert sarek.empty(1).device.name == "cpu"
    assert sarek.Device("cpu", cpu_threads=3).info.multiprocessors == 3


def test_threads_share_a_stream(kernels):
    def work(factor):
        x, host = sarek.full(64, factor, "float32"), np.zeros(64, "float32")
        total = sarek.zeros_like(x)
        for _ in range(300):
            kernels.accumulate[1, 64](x, total, 64)
        kernels.accumulate[1, 64](total, host, 64)
        return host[-1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [300 * factor for factor in range(8)]


def test_one_tasks_fuse_does_not_hold_back_anothers_launch(kernels):
    async def launch(host):
        kernels.scale[1, 4](host, host, 2.0, 4)
        return host.tolist()

    async def main():
        outside = asyncio.create_task(launch(np.ones(4, "float32")))
        with sarek.fuse():
            await outside
            outliving = asyncio.create_task(launch(np.ones(4, "float32")))
        return await outside + await outliving

    assert asyncio.run(main()) == [2] * 8


@pytest.mark.parametrize("main_waits", [False, True])
def test_a_wait_releases_the_gil(kernels, main_waits):
    flag = np.array([1, 0], "int32")

    def wait():
        kernels.spin[1, 1](flag, 1)

    def end_the_kernel():
        while flag[1] == 0:
            time.sleep(0.001)
        flag[0] = 0

    other = threading.Thread(target=end_the_kernel if main_waits else wait)
    other.start()
    wait() if main_waits else end_the_kernel()
    other.join()
    assert flag.tolist() == [0, 1]


def test_an_interrupted_wait_loses_no_error(kernels):
    flag = np.array([1, 0], "int32")

    def interrupt():
        while flag[1] == 0:
            time.sleep(0.001)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        kernels.spin[1, 1](flag, 0)
    flag[0] = 0
    with pytest.raises(sarek.KernelError, match="must_hold"):
        sarek.synchronize()
    assert sarek.ones(1).item() == 1


@pytest.mark.parametrize(
    "wait",
    [
        "kernels.spin[1, 1](flag, 1); flag.numpy()",
        "kernels.spin[1, 1](flag, 1); sarek.Event().record().synchronize()",
        "step.replay()",
        "[kernels.spin[256, 256](flag, 1) for _ in range(1000)]",
    ],
)
def test_ctrl_c_leaves_a_kernel_that_never_ends(run, wait):
    program = f"""
        import signal, sys
        flag = sarek.asarray([1, 0], "int32")
        with sarek.record() as step:
            kernels.spin[1, 1](flag, 1)
        kernels.spin[1, 1](sarek.zeros(2, "int32"), 1)  # This has it compiled.
        sarek.synchronize()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
            sys.exit(7)
    """
    assert run(program, status=7) == "interrupted\n"


def test_exit_finishes_pending_work_beside_daemon_threads(run):
    program = """
        import threading
        busy = threading.Event()
        def work():
            x = np.ones(4, "float32")
            while True:
                kernels.scale[1, 4](x, x, 1.0, 4)
                busy.set()
        threading.Thread(target=work, daemon=True).start()
        busy.wait()
        seen = np.from_dlpack(sarek.ones(4))
        kernels.greet[1, 1, sarek.Stream()]()
    """
    assert run(program, SAREK_COMPILE="background") == "hello\n"


def test_a_forked_child_starts_anew(run):
    program = """
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        x = sarek.ones(4, "float32")
        x.numpy()
        kernels.scale[1, 4](x, x, 2.0, 4)
        if os.fork() == 0:
            for call in (x.numpy, lambda: kernels.scale[1, 4](x, x, 2.0, 4)):
                try:
                    call()
                except sarek.UnsupportedError as error:
                    print("forked" in str(error))
            y = sarek.zeros(1, "int32")
            sarek.compile("__global__ void f(int* y) { *y = 5; }").f[1, 1](y)
            print(y.item())
            sys.exit()
        print(os.wait()[1], x.numpy())
    """
    assert run(program) == "True\nTrue\n5\n0 [2. 2. 2. 2.]\n"


def test_the_command_offers_the_opencl_platform():
    command = [sys.executable, "-m", "sarek", "exec", "--", "printenv", "OCL_ICD_VENDORS"]
    assert sarek.opencl_platform().samefile(subprocess.check_output(command, text=True).strip())
