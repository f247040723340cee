# SPDX-License-Identifier: MIT
"""A PyOpenCL or CUDA program that calls acquire() and runs under `hetsched-ctl run` as well."""

import shutil
import textwrap
from pathlib import Path

import pytest
from acquiring import Program, hog, rival, states

UNIT = (
    "opencl0 --kind opencl --identity opencl:Portable-Computing-Language:0"
    " --slice 1ms --hold-limit 1h"
)
PRELUDE = """
import numpy, pyopencl as cl

context = cl.create_some_context(interactive=False)
source = "kernel void add(global int *n) { atomic_inc(n); }"
program = cl.Program(context, source).build()
count = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numpy.zeros(1, "i4"))
mine = threading.local()

def enqueue(items):
    if not hasattr(mine, "queue"):
        mine.queue, mine.kernel = cl.CommandQueue(context), cl.Kernel(program, "add")
        mine.kernel.set_args(count)
    return cl.enqueue_nd_range_kernel(mine.queue, mine.kernel, (items,), (1,))

def launch():
    enqueue(1).wait()

def in_thread(target):
    thread = threading.Thread(target=target)
    thread.start()
    return thread
"""


@pytest.fixture(params=["share", "wait"])
def host(request, serve, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", "pocl.icd")
    monkeypatch.setenv("POCL_DEVICES", "pthread")
    return serve(f"{UNIT} --overrun {request.param}")


def under_run(source):
    return Program(PRELUDE + textwrap.dedent(source), ["hetsched-ctl", "run", "--"])


def grants(host):
    return host.status()["units"][0]["grants"]


def test_a_grant_covers_every_thread_and_no_launch_after_it(host, eventually):
    source = """
        with hetsched.acquire("opencl") as grant:
            for _ in range(20):
                in_thread(launch).join()
                launch()
                grant.checkpoint()
            print("holding")
            input()
            launch()
        launch()
        print("launched")
    """
    with under_run(source) as program:
        program.expect("holding")
        assert grants(host) == 1
        with rival("opencl0") as other:
            eventually(lambda: states(host, other.pid) == ["waiting"])
            program.proceed()
            other.expect("holding")
            eventually(lambda: states(host, program.pid) == ["waiting"])
        assert program.finish() == ("launched\n", "")


@pytest.mark.parametrize("host", ["wait"], indirect=True)
def test_it_does_not_wait_for_a_launch_that_queued_meanwhile(host, eventually):
    source = """
        def late():
            input()
            launch()

        thread = in_thread(late)
        with hetsched.acquire("opencl"):
            launch()
            thread.join()
    """
    with hog("opencl0") as other, under_run(source) as program:
        eventually(lambda: states(host, program.pid) == ["waiting"])
        program.proceed()
        eventually(lambda: states(host, program.pid) == ["waiting", "waiting"])
        other.proceed()
        assert program.finish() == ("", "")


@pytest.mark.parametrize(
    ("host", "lose_host"), [("share", False), ("wait", False), ("wait", True)], indirect=["host"]
)
def test_it_acquires_again_and_again_beside_a_thread_that_never_stops(host, lose_host):
    source = """
        def background():
            while not done:
                launch()

        done = False
        launch()
        thread = in_thread(background)
        print("launching")
        input()
        for _ in range(10):
            with hetsched.acquire("opencl0"):
                launch()
            time.sleep(0.02)
        done = True
        thread.join()
    """
    with under_run(source) as program:
        program.expect("launching")
        if lose_host:
            host.stop()
        program.proceed()
        program.finish()


@pytest.mark.parametrize("host", ["wait"], indirect=True)
def test_with_a_second_slot_the_gate_gives_its_own_back(host, eventually):
    source = """
        def background():
            # The device is never idle, which would end the gate's grant anyway.
            queued = [enqueue(1 << 20) for _ in range(4)]
            queued.pop(0).wait()
            print("busy")
            while True:
                queued.append(enqueue(1 << 20))
                queued.pop(0).wait()

        threading.Thread(target=background, daemon=True).start()
        input()
        with hetsched.acquire("opencl0"):
            print("holding")
            input()
    """
    host.ctl("unit", "set", "opencl0", "--slots", "2")
    with under_run(source) as program:
        program.expect("busy")
        program.proceed()
        program.expect("holding")
        eventually(lambda: states(host, program.pid) == ["running"])


def test_cuda_launches_from_another_thread_on_an_enabled_machine(serve, monkeypatch, eventually):
    driver = Path(shutil.which("hetsched-ctl")).parent.parent / "tests/tiny"
    if not (driver / "libcuda.so.1").exists():
        pytest.skip("the CUDA double is missing; build the target tiny-cuda")
    source = """
        import ctypes

        cuda = ctypes.CDLL("libcuda.so.1")
        cuda.cuInit(0)

        def late():
            input()
            for _ in range(10):
                cuda.cuLaunch(ctypes.c_void_p(1))

        thread = threading.Thread(target=late)
        thread.start()
        with hetsched.acquire("card"):
            thread.join()
        print(cuda.cuTinyLaunches())
    """
    host = serve("card --kind cuda --hold-limit 1h")
    # As after `enable`, the program finds the shim, and has none of `run`'s other variables.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver))
    path = host.ctl("run", "--", "printenv", "LD_LIBRARY_PATH").strip()
    with hog("card") as other, Program(source, ["env", f"LD_LIBRARY_PATH={path}"]) as program:
        eventually(lambda: states(host, program.pid) == ["waiting"])
        program.proceed()
        eventually(lambda: states(host, program.pid) == ["waiting", "waiting"])
        other.proceed()
        assert program.finish() == ("10\n", "")
    assert grants(host) == 2
