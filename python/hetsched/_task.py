# SPDX-License-Identifier: MIT
"""Tasks that save, resume and migrate."""

import datetime
import json
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from . import _core
from ._device import Device, Kind
from ._error import Error
from ._random import GlobalGenerators
from ._run import HOST_MEMORY, Run
from ._state import State
from ._torch import TorchObjects

__all__ = ["Device", "Report", "Task", "UnitReport"]


@dataclass(frozen=True)
class UnitReport:
    """A run's work on one unit. `visits` counts its arrivals, and `seconds` the time it held it."""

    name: str
    kind: Kind
    visits: int
    steps: int
    seconds: float


@dataclass(frozen=True)
class Report:
    """What happened in one run of a task. Times are in seconds.

    finished     false if stop(), or a signal that the program handles, ended it early
    steps        made since the task began, in this run or in earlier ones
    resumed_at   the steps that the state file held; None if the state did not come from one
    units        in order of first use
    evictions    times that it freed a device's memory for another task
    recoveries   times that a device failed, and another unit took over
    scheduled    whether a host granted every step
    """

    finished: bool
    steps: int
    resumed_at: int | None
    units: tuple[UnitReport, ...]
    migrations: int
    evictions: int
    recoveries: int
    waited: float
    elapsed: float
    scheduled: bool


def _names(names: str | Iterable[str]) -> list[str]:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else list(names)


def _count(name: str, value: int) -> int:
    if not 0 <= (count := operator.index(value)) < 2**63:
        raise ValueError(f"{name} cannot be {value}; give a whole number from 0")
    return count


def _speeds(kinds: str | Iterable[str] | Mapping[str, int]) -> dict[str, int]:
    """Zero stands for the runtime's default."""
    speeds = dict(kinds) if isinstance(kinds, Mapping) else dict.fromkeys(_names(kinds), 0)
    if not speeds or not set(speeds) <= set(get_args(Kind)):
        raise ValueError(f"kinds cannot be {kinds!r}; choose among cpu, cuda and opencl")
    if isinstance(kinds, Mapping):
        for kind, speed in speeds.items():
            if not 1 <= operator.index(speed) <= _core.MAX_AFFINITY:
                raise ValueError(f"a speed of {speed} on {kind}; use 1 to {_core.MAX_AFFINITY}")
    return speeds


class Task:
    """A loop that yields between steps, saves, resumes, and moves between cards and the CPU.

    state    All that a step needs to know of the steps before it: a dict, a dataclass, or one
             object. It may hold numbers, text, containers, dataclasses, the arrays of NumPy,
             PyTorch and JAX, random generators, and anything with state_dict() and
             load_state_dict(). The global generators of Python, NumPy and PyTorch are saved too,
             and PyTorch's gradients and modes. An iterator with no state_dict() cannot be.
    step     step(i, device) makes step i, from 0. Others wait for it to end, and for the device to
             finish its work. After a failure it may be repeated, from the last saved state.
    place    place(device) puts the state on a Device, as `model.to` does. It is given "cpu" at the
             start, on resuming, and before every save or move. PyTorch's optimisers follow their
             parameters. JAX frees a card's memory only with XLA_PYTHON_CLIENT_ALLOCATOR=platform.
             Without `place`, the task stays on the CPU.
    problem  All that the result depends on, as text or as anything that json.dumps() takes. A state
             file needs it, and is refused for any other.
    kinds    Those that the code can run on: "cpu,cuda" unless it says otherwise, as "cpu,opencl"
             does. {"cpu": 1, "cuda": 50} also gives speeds, which guide placement until they have
             been measured.
    name     Shown in status(); the script's by default.
    memory   The bytes that it needs on a device, so that tasks which do not fit together take
             turns. By default, the size of the state's models and optimisers as it begins.
    """

    __module__ = "hetsched"

    def __init__(
        self,
        state: object,
        step: Callable[[int, Device], object],
        place: Callable[[Device], object] | None = None,
        *,
        problem: Any = None,
        kinds: str | Iterable[str] | Mapping[str, int] | None = None,
        name: str | None = None,
        memory: int | None = None,
    ) -> None:
        if not callable(step) or not (place is None or callable(place)):
            raise TypeError("a task takes its state, step(i, device), and place(device) or None")
        self._speeds = None if kinds is None else _speeds(kinds)
        if place is None and set(self._speeds or ()) - {"cpu"}:
            raise ValueError("a task that leaves the CPU needs place(device), to move its state")
        self._value, self._step, self._place = state, step, place
        self._problem = (
            problem
            if problem is None or isinstance(problem, str)
            else json.dumps(problem, sort_keys=True)
        )
        self._name = name
        self._memory = None if memory is None else _count("memory", memory)
        self._generators = GlobalGenerators()
        self._state: State | None = None
        self._last_file: bytes | None = None
        self._running = threading.Lock()
        self._stopping = threading.Event()

    def stop(self) -> None:
        """Has the present run save and return unfinished. Any thread may call it, and a step."""
        self._stopping.set()

    def run(
        self,
        steps: int,
        *,
        until: Callable[[], object] | None = None,
        on: str | Iterable[str] | None = None,
        state_file: str | os.PathLike[str] | None = None,
        save_every: float | datetime.timedelta = 60,
        save_on_signals: bool = True,
        force_migration: bool = False,
    ) -> Report:
        """Runs in this thread until the task has made `steps` in all, counting earlier runs'.

        The state is then on the CPU. If a device runs out of memory while the state is put on it,
        another unit takes over; in a step, that needs a state of at most 16 MiB, of which a copy is
        kept. Any other exception of the task's code passes through.

        until            Asked after each step, and on resuming. If true, the task has finished.
        on               Only these kinds and units, as in "cpu,gpu0".
        state_file       Resumes from it if it exists. Saves to it every `save_every` seconds, when
                         stopped, and at the end; after an exception, only the copy that was kept.
        save_on_signals  With a state file, SIGTERM and Ctrl-C act only once the step has ended and
                         the state is saved. Another Ctrl-C, 2 s later, acts at once. If the signal
                         also ends a DataLoader's workers while a step waits for them, that step
                         fails; `sbatch --signal=B:TERM@60`, with exec, spares them.
        force_migration  For testing: saves and moves after every step, as
                         HETSCHED_FORCE_MIGRATION=1 does.
        """
        steps = _count("steps", steps)
        if isinstance(save_every, datetime.timedelta):
            save_every = save_every.total_seconds()
        if not save_every >= 0:
            raise ValueError(f"save_every cannot be {save_every}; give seconds, from 0")
        path = b"" if state_file is None else os.fsencode(state_file)
        if state_file is not None and (not path or b"\0" in path):
            raise ValueError(f"state_file cannot be {state_file!r}; name a file, or give None")
        if on is not None and not (on := ",".join(_names(on))):
            raise ValueError("`on` names nothing; give kinds or units, or None for any")
        if path and not self._problem:
            raise ValueError(
                "a task with a state file must name its problem, so that another experiment's file "
                'is not taken for its own: Task(..., problem="data set, model, learning rate")'
            )
        if not self._running.acquire(blocking=False):
            raise Error("usage", "this task is running already; make another, with its own state")
        try:
            self._stopping.clear()
            return self._run(
                steps,
                until,
                on=on or "",
                state_file=path,
                save_every_ns=int(min(save_every, 1e9) * 1e9),
                save_on_signals=bool(save_on_signals),
                force_migration=bool(force_migration),
            )
        finally:
            self._running.release()

    def _run(self, steps: int, until: Callable[[], object] | None, **options: Any) -> Report:
        if self._place:
            self._place(HOST_MEMORY)
        state = self._state = self._state or State(self._value, self._generators)
        torch = TorchObjects(self._value)
        on_cards = self._place and not torch.cannot_use_cards()
        if self._place:
            torch.follow_parameters()
        del torch  # it must not keep alive what steps replace
        script = os.path.basename(sys.argv[0]) if sys.argv and sys.argv[0][:1] != "-" else ""

        path = os.path.realpath(options["state_file"]) if options["state_file"] else None
        follows_on = path is not None and path == self._last_file
        self._last_file = None
        run = Run(
            state,
            self._generators,
            self._step,
            self._place,
            steps,
            until,
            self._stopping,
            follows_on,
        )
        try:
            fields = _core.run_task(
                run,
                speeds=self._speeds or _speeds("cpu,cuda" if on_cards else "cpu"),
                name=os.fsencode(self._name or script or "python").decode(errors="replace"),
                memory=state.start.model_bytes if self._memory is None else self._memory,
                problem=self._problem or "",
                **options,
            )
        finally:
            run.workers.close()
        self._last_file = path
        fields["units"] = tuple(UnitReport(*unit) for unit in fields["units"])
        return Report(steps=state.steps, resumed_at=run.resumed_at, **fields)
