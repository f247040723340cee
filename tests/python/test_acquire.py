# SPDX-License-Identifier: MIT
"""hetsched.acquire() and Grant."""

import copy
import gc
import inspect
import math
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import hetsched
import pytest
from acquiring import GPU0, GPU1, PATIENCE, Program, hog, rival, states


@pytest.fixture
def host(serve):
    return serve(GPU0, GPU1)


def checkpoint_for_ever(grant, timeout=None):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        grant.checkpoint(timeout=timeout)
        time.sleep(0.001)


def test_a_block_holds_the_unit(host):
    with hetsched.acquire("cuda", timeout=5) as grant:
        assert isinstance(grant, hetsched.Grant)
        assert (grant.unit, grant.identity) == ("gpu0", "pci:0000:01:00.0")
        assert grant.checkpoint() is None
        assert states(host) == ["running"]
    assert states(host) == []
    assert grant.released and grant.unit == "gpu0"
    grant.release()
    with pytest.raises(hetsched.Error, match="released"):
        grant.checkpoint()
    with pytest.raises(hetsched.Error, match="released"), grant:
        pass


def test_an_exception_or_garbage_collection_releases(host):
    with pytest.raises(KeyError), hetsched.acquire("gpu0"):
        raise KeyError
    assert states(host) == []
    cycle = [hetsched.acquire("gpu0", 0)]
    cycle.append(cycle)
    assert states(host) == ["running"]
    del cycle
    gc.collect()
    assert states(host) == []


@pytest.mark.parametrize("timeout", [0, 1e-12, 0.12])
def test_a_timeout_leaves_nothing_queued(host, timeout):
    with hog():
        began = time.monotonic()
        with pytest.raises(TimeoutError, match="timed out waiting for gpu0"):
            hetsched.acquire("gpu0", timeout=timeout)
        assert time.monotonic() - began >= timeout
        assert states(host) == []


def test_a_timeout_holds_while_the_host_is_stopped(host):
    host.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(TimeoutError, match="stopped or stalled"):
            hetsched.acquire("gpu0", timeout=0.1)
    finally:
        host.process.send_signal(signal.SIGCONT)
    assert states(host) == []


def test_a_checkpoint_times_out_and_can_be_repeated(host):
    with hetsched.acquire("gpu0") as grant, rival() as other:
        with pytest.raises(TimeoutError):
            checkpoint_for_ever(grant, timeout=0.05)
        assert states(host) == []
        other.proceed()
        grant.checkpoint()
        assert states(host) == ["running"]


def test_bad_requests_name_their_cause(host):
    for unit, error in [("", ValueError), ("gpu0\0", ValueError), (0, TypeError)]:
        with pytest.raises(error, match="gpu0"):
            hetsched.acquire(unit)
    with pytest.raises(hetsched.Error, match="has gpu0, gpu1") as caught:
        hetsched.acquire("gpu9")
    assert caught.value.code == "no_unit"

    with hetsched.acquire("gpu0", timeout=math.inf) as grant:
        for timeout, error in [(-1, ValueError), (math.nan, ValueError), ("5", TypeError)]:
            with pytest.raises(error, match="timeout"):
                hetsched.acquire("gpu1", timeout)
            with pytest.raises(error, match="timeout"):
                grant.checkpoint(timeout)
        with pytest.raises(TypeError):
            grant.checkpoint(time=1)
        grant.checkpoint(10**400)
        for duplicate in (pickle.dumps, copy.copy):
            with pytest.raises(TypeError, match="acquire one there"):
                duplicate(grant)
        with pytest.raises(hetsched.Error, match="deadlock"):
            hetsched.acquire("gpu1")
        assert states(host) == ["running"]


def test_the_native_checkpoint_keeps_its_documentation():
    assert list(inspect.signature(hetsched.Grant.checkpoint).parameters) == ["self", "timeout"]
    assert "Yields the unit" in hetsched.Grant.checkpoint.__doc__


def test_threads_take_turns(host):
    holders, turns = [], []

    def work(name):
        with hetsched.acquire("gpu0") as grant:
            while min(turns.count(other) for other in "abc") < 3:
                holders.append(name)
                time.sleep(0.001)
                assert holders == [name]
                holders.clear()
                if turns[-1:] != [name]:
                    turns.append(name)
                grant.checkpoint(PATIENCE)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, "abc"))


def test_another_thread_can_release_a_grant_that_waits(host, eventually):
    grant = hetsched.acquire("gpu0")
    with rival() as other, ThreadPoolExecutor(2) as pool:
        waits = [pool.submit(checkpoint_for_ever, grant) for _ in range(2)]
        other.expect("holding")
        eventually(lambda: states(host) == ["waiting"])
        grant.release()
        assert states(host) == []
        for wait in waits:
            with pytest.raises(hetsched.Error, match="released"):
                wait.result(PATIENCE)


def test_a_timeout_holds_beside_a_thread_that_waits_for_ever(host, eventually):
    with hetsched.acquire("gpu0") as grant, rival() as other, ThreadPoolExecutor(2) as pool:
        pool.submit(checkpoint_for_ever, grant)
        other.expect("holding")
        eventually(lambda: states(host) == ["waiting"])
        try:
            for _ in range(3):
                assert isinstance(pool.submit(grant.checkpoint, 0.01).exception(5), TimeoutError)
        finally:
            grant.release()


def test_ctrl_c_ends_the_wait_of_acquire(host, eventually):
    source = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            hetsched.acquire("gpu0")
        except KeyboardInterrupt:
            print("interrupted")
            input()
    """
    with hog(), Program(source) as program:
        eventually(lambda: states(host, program.pid) == ["waiting"])
        program.send_signal(signal.SIGINT)
        program.expect("interrupted")
        assert states(host, program.pid) == []


def test_ctrl_c_ends_the_wait_of_a_checkpoint_whichever_thread_takes_it(host):
    source = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        grant = hetsched.acquire("gpu0")
        try:
            print("holding")
            while True:
                grant.checkpoint()
                time.sleep(0.001)
        except KeyboardInterrupt:
            print("interrupted")
            input()
    """
    with Program(source) as program:
        program.expect("holding")
        with hog():
            program.send_signal(signal.SIGINT)
            program.expect("interrupted")
            assert states(host, program.pid) == []


def test_forked_children_leave_the_parents_grants_alone(host):
    source = """
        import multiprocessing

        def child():
            for inherited in (grant, waiting):
                try:
                    inherited.checkpoint()
                except hetsched.Error as error:
                    print("after a fork" in str(error))
                inherited.release()
            with hetsched.acquire("gpu0", 0) as own:
                print(own.unit)

        def wait():
            while True:
                waiting.checkpoint()
                time.sleep(0.001)

        waiting = hetsched.acquire("gpu1")
        threading.Thread(target=wait, daemon=True).start()
        print("holding")
        input()
        with hetsched.acquire("gpu0") as grant:
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join()
            grant.checkpoint()
            print(process.exitcode)
            input()
    """
    host.ctl("unit", "set", "gpu0", "--slots", "2")
    with Program(source) as program:
        program.expect("holding")
        with hog("gpu1"):
            program.proceed()
            for line in ["True", "True", "gpu0", "0"]:
                program.expect(line)
            assert states(host, program.pid) == ["running", "waiting"]


def test_the_interpreter_exits_while_daemon_threads_wait(host, eventually):
    source = """
        class SlowToGo:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)  # the waits end meanwhile, and ask for the GIL

        def checkpoint():
            grant = hetsched.acquire("gpu1")
            while True:
                grant.checkpoint()

        sys.modules["slow"] = SlowToGo()
        for target in [checkpoint, checkpoint, lambda: hetsched.acquire("gpu0")]:
            threading.Thread(target=target, daemon=True).start()
        input()
    """
    with hog(), Program(source) as program:
        eventually(lambda: len(states(host, program.pid)) == 3)
        program.proceed()
        assert program.finish() == ("", "")


def test_a_full_table_of_files_is_an_os_error(host):
    source = """
        import errno, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
        try:
            hetsched.acquire("gpu0")
        except OSError as error:
            print(error.errno == errno.EMFILE, "ulimit -n" in str(error))
    """
    with Program(source) as program:
        assert program.finish() == ("True True\n", "")


def test_a_host_inside_the_process_schedules_its_threads_and_coroutines(monkeypatch):
    source = """
        import asyncio

        async def take():
            async with hetsched.acquire_async("cpu") as grant:
                print(grant.unit)

        async def main():
            grants = []
            try:
                while True:
                    grants.append(hetsched.acquire("cpu", timeout=0))
            except TimeoutError:
                waiter = asyncio.create_task(take())
            await asyncio.sleep(0.05)
            print(waiter.done())
            grants.pop().release()
            await waiter

        asyncio.run(main())
    """
    monkeypatch.setenv("HETSCHED_HOST", "embedded")
    monkeypatch.setenv("OCL_ICD_VENDORS", "none.icd")
    with Program(source) as program:
        assert program.finish() == ("False\ncpu\n", "")


def test_with_no_host_it_warns_once_and_runs():
    source = """
        for _ in range(2):
            with hetsched.acquire("gpu0", timeout=0) as grant:
                grant.checkpoint()
                print(grant.unit, repr(grant.identity))
    """
    with Program(source) as program:
        out, err = program.finish()
    assert out == "gpu0 ''\n" * 2
    assert err.count("\n") == 1 and "unscheduled" in err
