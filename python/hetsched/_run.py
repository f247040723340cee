# SPDX-License-Identifier: MIT
"""One run of a task: what the runtime's loop, in python/src/task.cpp, calls."""

import contextlib
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from . import _core, _frameworks
from ._device import Device, Kind, finish
from ._error import Error
from ._random import GlobalGenerators
from ._state import State
from ._torch import TorchObjects

HOST_MEMORY = Device()


@dataclass
class Run:
    state: State
    generators: GlobalGenerators
    run_step: Callable[[int, Device], object]
    place: Callable[[Device], object] | None
    steps: int
    until: Callable[[], object] | None
    stopping: threading.Event
    # The last run ended well, with the same file. The program may have changed the state since.
    follows_on: bool
    resumed_at: int | None = None
    device: Device = HOST_MEMORY
    visit: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    workers: _frameworks.QuietWorkers = field(default_factory=_frameworks.QuietWorkers)

    def put_on(self, device: Device) -> None:
        if self.place:
            self.place(device)
            TorchObjects(self.state.value).follow_parameters()

    def _finish(self) -> None:
        _frameworks.await_dispatch(self.device)
        finish(self.device)

    def progress(self) -> tuple[int, int]:
        done = self.state.steps
        return done, done if done and self.until and self.until() else self.steps

    def must_stop(self) -> bool:
        return self.stopping.is_set()

    def load(self, kind: Kind, unit: str, handle: int) -> None:
        self.follows_on = False
        self.workers.watch()
        self.save()  # in case the state could not be brought back from a unit that failed
        self.device = Device(kind, unit, handle)
        if kind != "cpu":
            try:
                self.visit.enter_context(_frameworks.visit(self.device, self.generators))
                self.put_on(self.device)
                self._finish()
            except BaseException as error:
                self.unit_failure(error)
                self.save()
                raise

    def step(self) -> tuple[int, int]:
        self.run_step(self.state.steps, self.device)
        self.state.steps += 1
        progress = self.progress()
        self._finish()
        self.workers.watch()
        return progress

    def save(self) -> None:
        """Brings the state to host memory."""
        if self.device.kind != "cpu":
            self.put_on(HOST_MEMORY)
            self._finish()
            self.visit.close()
        self.device = HOST_MEMORY

    def abandon(self) -> None:
        """Frees the device after an exception, as far as it still can be."""
        with self.visit:
            self.save()

    def unit_failure(self, error: BaseException) -> str | None:
        """The cause, if another unit might do better."""
        if not _frameworks.is_out_of_memory(error):
            return str(error) if isinstance(error, Error) and error.code == "device" else None
        traceback.clear_frames(error.__traceback__)  # their variables hold the device's memory
        return "out of memory"

    def resumed(self) -> tuple[int, int]:
        self.resumed_at = self.state.steps
        if self.resumed_at > self.steps:
            raise Error(
                "state_file",
                f"the state file is at step {self.resumed_at}, beyond the {self.steps} asked for; "
                "it is untouched: ask for as many, or name another file. What a loop does between "
                "calls of run() cannot be resumed; do that in a step",
            )
        return self.progress()

    def buffers_to_write(self) -> Iterator[Any]:
        # The signal will end the process, and the steps that printed these lines are not repeated.
        if _core.signal_is_held():
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(AttributeError, OSError, ValueError):
                    stream.flush()
        return self.state.buffers_to_write()

    def buffers_to_fill(self) -> Iterator[Any]:
        yield from self.state.buffers_to_fill(self.follows_on)
        self.put_on(HOST_MEMORY)
