# SPDX-License-Identifier: MIT
"""What PyTorch, JAX and CuPy need when a task moves. Nothing here imports one of them."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from . import _core
from ._device import Device
from ._random import GlobalGenerators


@contextlib.contextmanager
def visit(device: Device, generators: GlobalGenerators) -> Iterator[None]:
    """Makes a card the current one, brings the random state to it, and leaves no cache on it."""
    with contextlib.ExitStack() as stack:
        if device.kind == "cuda" and (cupy := sys.modules.get("cupy")):
            stack.enter_context(cupy.cuda.Device(device.ordinal))
            stack.callback(cupy.get_default_memory_pool().free_all_blocks)
        torch: Any = sys.modules.get("torch")
        uses_torch = device.kind == "cuda" and torch and torch.cuda.is_available()
        if uses_torch:
            stack.enter_context(torch.cuda.device(device.ordinal))
            stack.callback(torch.cuda.empty_cache)
            if generators.torch_cuda is not None:
                torch.cuda.set_rng_state(generators.torch_cuda, device.ordinal)
        yield
        if uses_torch:
            generators.torch_cuda = torch.cuda.get_rng_state(device.ordinal)


def await_dispatch(device: Device) -> None:
    """JAX launches from threads of its own, so a step's work may not have reached the card."""
    if device.kind == "cuda" and (jax := sys.modules.get("jax")):
        jax.block_until_ready(jax.live_arrays())


def is_out_of_memory(error: BaseException) -> bool:
    names = {cls.__name__ for cls in type(error).__mro__}
    signs = ("RESOURCE_EXHAUSTED", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED")
    return bool(names & {"MemoryError", "OutOfMemoryError"}) or (
        isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
    )


class QuietWorkers:
    """Keeps the death of a DataLoader's workers from spoiling the last step and the save.

    Slurm sends SIGTERM to every process of a job. PyTorch's handler for SIGCHLD then raises an
    exception, wherever the program is.
    """

    def __init__(self) -> None:
        self._inner: Any = None
        self._applies = threading.current_thread() is threading.main_thread()

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if not _core.signal_is_held():
            self._inner(number, frame)

    def watch(self) -> None:
        """Call it often: the first DataLoader with workers sets the handler, and it then stays."""
        if self._applies and "torch" in sys.modules:
            handler = signal.getsignal(signal.SIGCHLD)
            if getattr(handler, "__module__", "").startswith("torch."):
                self._inner, self._applies = handler, False
                signal.signal(signal.SIGCHLD, self)

    def close(self) -> None:
        handler: object = signal.getsignal(signal.SIGCHLD)
        if handler is self:
            signal.signal(signal.SIGCHLD, self._inner)
