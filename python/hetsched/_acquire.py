# SPDX-License-Identifier: MIT
"""Holding a unit for a block of code."""

import math
import os
import time
import weakref
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, final

from . import _core
from ._error import Error

if TYPE_CHECKING:
    import asyncio

__all__ = ["AsyncAcquire", "Grant", "acquire", "acquire_async"]

# In seconds: how soon a blocked thread handles a signal, and how soon a waiting coroutine notices
# that someone else has released its grant. A grant that arrives ends either wait at once.
_SIGNAL_INTERVAL = 0.05
_RELEASE_INTERVAL = 0.2


def _check_timeout(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    try:
        valid = timeout >= 0
    except TypeError:
        raise TypeError(f"timeout must be a number of seconds or None, not {timeout!r}") from None
    if not valid:
        raise ValueError(f"timeout is {timeout}; give 0 to try, or None for no limit")
    return float(min(timeout, 1e300))


@final
class Grant(_core.GrantBase):
    """A turn on one unit, from `acquire` or `acquire_async`.

    It covers the device work of every thread of the process. It ends with its `with` block, with
    `release()`, or when it is garbage. A forked child inherits none: there, `checkpoint` raises
    `Error`, and `release` leaves the parent's grant alone.
    """

    __module__ = "hetsched"
    __slots__ = ("__weakref__",)

    def __init__(self) -> None:
        raise TypeError("get a grant from hetsched.acquire() or hetsched.acquire_async()")

    def checkpoint(self, timeout: float | None = None) -> None:
        """Yields the unit if someone else is owed it, and returns holding the same unit again.

        Call it often, with nothing in flight on the device. If nobody waits, it costs about as
        much as an empty function.

        It raises as `acquire` does. After `TimeoutError` or `KeyboardInterrupt` the grant neither
        holds nor waits: keep off the device until another checkpoint returns.
        """
        _wait(self, _check_timeout(timeout))

    async def checkpoint_async(self, timeout: float | None = None) -> None:
        """Like `checkpoint`, but other coroutines run meanwhile, even if nobody waits for the unit.

        If it is cancelled while it waits for the unit, the grant neither holds nor waits.
        """
        import asyncio

        seconds = _check_timeout(timeout)
        await asyncio.sleep(0)
        await _wait_async(self, seconds)

    def __repr__(self) -> str:
        return f"<hetsched.Grant {self.unit!r}{' released' if self.released else ''}>"

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a grant cannot be copied or sent to another process; acquire one there")


# The method above is then called only if there is something to do.
_core.add_fast_checkpoint(Grant)


def _wait(grant: Grant, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    try:
        while not _core.poll_grant(grant, min(seconds, _SIGNAL_INTERVAL)):
            seconds = deadline - time.monotonic()
            if seconds <= 0:
                _core.time_out_grant(grant)
                return
    except BaseException:
        _core.leave_queue(grant)
        raise


async def _wait_async(grant: Grant, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    try:
        while not _core.poll_grant(grant, 0):
            seconds = deadline - time.monotonic()
            if seconds <= 0:
                _core.time_out_grant(grant)
                return
            await _readable(grant, min(seconds, _RELEASE_INTERVAL))
    except BaseException:
        _core.leave_queue(grant)
        raise


async def _readable(grant: Grant, seconds: float) -> None:
    """Waits until the grant's descriptor is readable, or the time is up."""
    import asyncio

    loop = asyncio.get_running_loop()
    woken = loop.create_future()

    def wake() -> None:
        if not woken.done():
            woken.set_result(None)

    # The loop watches a copy, since release() may close the original meanwhile.
    copy = _core.copy_grant_fd(grant)
    timer = loop.call_later(seconds, wake)
    try:
        loop.add_reader(copy, wake)
        await woken
    finally:
        timer.cancel()
        loop.remove_reader(copy)
        os.close(copy)


def _new_grant(unit: str) -> Grant:
    if not isinstance(unit, str):
        raise TypeError(f'unit must be a name or a kind, such as "gpu0" or "cuda", not {unit!r}')
    grant = Grant.__new__(Grant)
    _core.GrantBase.__init__(grant, unit)
    return grant


def acquire(unit: str, timeout: float | None = None) -> Grant:
    """Waits for a turn on the unit with this name, or else on any unit of this kind.

        with hetsched.acquire("gpu0", timeout=5) as grant:
            for batch in batches:
                train(batch)
                torch.cuda.synchronize()
                grant.checkpoint()

    The kinds are "cpu", "opencl", "cuda", "fpga" and "custom". `timeout` is in seconds: zero only
    tries, and None is no limit. Other threads run during the wait, and Ctrl-C ends it. If the host
    is missing or goes away, the program is warned once, runs unscheduled, and rejoins later.

    Whatever it raises, nothing is held or queued.

    TimeoutError     the time is up
    PermissionError  the unit is limited to a group that the user is not in
    OSError          the user is at the limit of tasks, or no descriptor is left
    Error            "no_unit": the host has no such unit; "usage": this thread has another grant
                     or request, so that blocking could deadlock
    """
    seconds = _check_timeout(timeout)
    grant = _new_grant(unit)
    try:
        _wait(grant, seconds)
    except BaseException:
        grant.release()
        raise
    return grant


# The grant of the `async with` block that each task is in.
_task_grants: "weakref.WeakKeyDictionary[asyncio.Task[Any], weakref.ref[Grant]]" = (
    weakref.WeakKeyDictionary()
)


@final
class AsyncAcquire:
    """What `acquire_async` returns: use it once, in `async with` or `await`."""

    __module__ = "hetsched"
    __slots__ = ("_grant", "_seconds", "_used")

    def __init__(self, unit: str, timeout: float | None) -> None:
        self._seconds = _check_timeout(timeout)
        self._grant: Grant | None = _new_grant(unit)
        self._used = False

    async def _acquire(self, for_block: bool) -> Grant:
        import asyncio

        grant = self._grant
        if grant is None or self._used:
            raise Error("usage", "this request has been used; call acquire_async again")
        self._used = True
        task = asyncio.current_task()
        outer = _task_grants[task]() if task is not None and task in _task_grants else None
        nested = outer is not None and not outer.released
        if nested and self._seconds != 0:
            raise Error(
                "usage",
                "this coroutine holds a grant already, and waiting for another could deadlock; "
                "release it first",
            )
        try:
            await _wait_async(grant, self._seconds)
            if not for_block:
                self._grant = None
            elif task is not None and not nested:
                _task_grants[task] = weakref.ref(grant)
        except BaseException:
            grant.release()
            raise
        return grant

    def __await__(self) -> Generator[Any, None, Grant]:
        return self._acquire(for_block=False).__await__()

    async def __aenter__(self) -> Grant:
        return await self._acquire(for_block=True)

    async def __aexit__(self, *exception: object) -> None:
        if self._grant is not None:
            self._grant.release()


def acquire_async(unit: str, timeout: float | None = None) -> AsyncAcquire:
    """Like `acquire`, for asyncio. It needs no thread.

        async with hetsched.acquire_async("gpu0") as grant:
            for batch in batches:
                await infer(batch)
                await grant.checkpoint_async()

    Each coroutine may hold or wait for one unit, the same as others or another. If it is
    cancelled, nothing is held or queued. A unit that has been granted idles until the loop runs, so
    do not block the loop for long.

    `await acquire_async(...)` gives the grant without a block, to be passed on. Such a grant, like
    one from `acquire`, belongs to no coroutine: a second request waits for it, as for a lock.
    """
    return AsyncAcquire(unit, timeout)
