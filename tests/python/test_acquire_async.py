# SPDX-License-Identifier: MIT
"""hetsched.acquire_async() and Grant.checkpoint_async()."""

import asyncio
import os
import signal
import time

import hetsched
import pytest
from acquiring import GPU0, GPU1, PATIENCE, Program, hog, rival, states


@pytest.fixture
def host(serve):
    return serve(GPU0, GPU1)


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


async def reaches(host, wanted):
    while states(host) != wanted:
        await asyncio.sleep(0.005)


async def hold(unit, timeout=None):
    async with hetsched.acquire_async(unit, timeout) as grant:
        while True:
            await grant.checkpoint_async(timeout)


def test_coroutines_of_one_thread_share_two_units_with_no_thread(host):
    holders = {"gpu0": [], "gpu1": []}
    turns = {"gpu0": [], "gpu1": []}
    threads = set(os.listdir("/proc/self/task"))

    async def work(unit, name):
        async with hetsched.acquire_async(unit) as grant:
            while min(turns[unit].count(other) for other in "abc") < 3:
                holders[unit].append(name)
                await asyncio.sleep(0.001)
                assert holders[unit] == [name]
                assert set(os.listdir("/proc/self/task")) <= threads
                holders[unit].clear()
                if turns[unit][-1:] != [name]:
                    turns[unit].append(name)
                await grant.checkpoint_async()

    async def main():
        await asyncio.gather(*(work(unit, name) for unit in holders for name in "abc"))

    run(main())
    assert states(host) == []


def test_the_descriptor_ends_the_wait(host, monkeypatch):
    monkeypatch.setattr("hetsched._acquire._RELEASE_INTERVAL", 10 * PATIENCE)

    async def main():
        with hog() as other:
            request = asyncio.ensure_future(hetsched.acquire_async("gpu0"))
            await reaches(host, ["waiting"])
            other.proceed()
            with await request as grant:
                assert grant.unit == "gpu0"
                assert states(host) == ["running"]

    run(main())


def test_timeouts_leave_nothing_queued_or_open(host):
    async def main():
        with hog():
            with pytest.raises(TimeoutError, match="gpu0"):
                await hold("gpu0", 0)
            files = len(os.listdir("/proc/self/fd"))
            began = time.monotonic()
            with pytest.raises(TimeoutError, match="gpu0"):
                await hold("gpu0", 0.05)
            assert time.monotonic() - began >= 0.05
            assert len(os.listdir("/proc/self/fd")) <= files
        async with hetsched.acquire_async("gpu0") as grant:
            with rival(), pytest.raises(TimeoutError):
                while True:
                    await grant.checkpoint_async(0.02)
                    await asyncio.sleep(0.001)
            assert states(host) == []

    run(main())


@pytest.mark.parametrize("granted_meanwhile", [False, True])
def test_a_cancelled_request_holds_nothing(host, eventually, granted_meanwhile):
    async def main():
        with hog() as other:
            task = asyncio.create_task(hold("gpu0"))
            await reaches(host, ["waiting"])
            if granted_meanwhile:
                other.proceed()
                eventually(lambda: states(host) == ["running"])
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert states(host) == []

    run(main())


@pytest.mark.parametrize("end", ["cancel", "release"])
def test_a_waiting_checkpoint_can_be_ended(host, end):
    async def checkpoints(grant):
        while True:
            await grant.checkpoint_async()

    async def main():
        grant = await hetsched.acquire_async("gpu0")
        task = asyncio.create_task(checkpoints(grant))
        with rival():
            await reaches(host, ["waiting"])
            task.cancel() if end == "cancel" else grant.release()
            with pytest.raises(asyncio.CancelledError if end == "cancel" else hetsched.Error):
                await task
            assert states(host) == []

    run(main())


def test_waits_that_could_never_end_are_errors(host):
    async def main():
        request = hetsched.acquire_async("gpu0")
        async with request as grant:
            with pytest.raises(hetsched.Error, match="this coroutine holds"):
                await hetsched.acquire_async("gpu0")
            with pytest.raises(hetsched.Error, match="has been used"):
                await request
            other = asyncio.create_task(hold("gpu0"))
            await reaches(host, ["running", "waiting"])
            # Blocking would keep the loop from running the coroutine that gets the unit.
            with pytest.raises(hetsched.Error, match="event loop"):
                while True:
                    grant.checkpoint()
                    await asyncio.sleep(0.001)
            assert states(host) == ["running", "waiting"]
        async with hetsched.acquire_async("gpu1"):
            other.cancel()

    run(main())


def test_a_wait_goes_on_unscheduled_if_the_host_dies(host):
    async def main():
        with hog():
            request = asyncio.ensure_future(hetsched.acquire_async("gpu0"))
            await reaches(host, ["waiting"])
            host.stop()
            with await request as grant:
                await grant.checkpoint_async()

    run(main())


def test_ctrl_c_ends_the_loop(host, eventually):
    source = """
        import asyncio, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)

        async def main():
            await hetsched.acquire_async("gpu0")

        try:
            asyncio.run(main())
        except KeyboardInterrupt:
            print("interrupted")
            input()
    """
    with hog(), Program(source) as program:
        eventually(lambda: states(host, program.pid) == ["waiting"])
        program.send_signal(signal.SIGINT)
        program.expect("interrupted")
        assert states(host, program.pid) == []
