# SPDX-License-Identifier: MIT
"""What a tenant needs of a card, and the little of the CUDA driver that Python calls directly."""

import ctypes
import functools
import mmap
from abc import ABC, abstractmethod
from collections.abc import Callable

Action = Callable[[], object]

HOST_WAIT_SECONDS = 0.1
PEER_WAIT_SECONDS = 10.0


class JobPage(ctypes.Structure):
    """Memory that a job's ranks share, with each other and with their kernels."""

    _fields_ = (
        ("arrived", ctypes.c_uint32 * 2),  # the step that each rank's kernel has reached
        ("released", ctypes.c_uint32),  # the last wait that the host has ended
        ("expired", ctypes.c_uint32),  # waits that timed out
        ("last_step", ctypes.c_uint32),  # after which both ranks stop
    )

    @staticmethod
    def from_descriptor(descriptor: int) -> "JobPage":
        return JobPage.from_buffer(mmap.mmap(descriptor, mmap.PAGESIZE))


class Device(ABC):
    """One card. Only synchronize(), and the actions that say so, wait for it."""

    #: The name of each visible card.
    cards: list[str]
    #: What makes long_kernel() take 1 ms. Measured by the first tenant, and given to the others.
    size: int

    @abstractmethod
    def long_kernel(self) -> Action:
        """Launches one kernel of about 1 ms."""

    @abstractmethod
    def short_kernel(self) -> Action:
        """Launches one kernel that takes less time than its launch."""

    @abstractmethod
    def trainer(self) -> Action:
        """A step that keeps the card busy with kernels of up to 1 ms, and waits for them."""

    @abstractmethod
    def light_trainer(self) -> Action:
        """A step that the CPU limits. It waits for its kernels."""

    @abstractmethod
    def request(self) -> Action:
        """A short inference. It waits for its answer."""

    @abstractmethod
    def wait_for_host(self, number: int) -> None:
        """Launches a kernel that spins until release(number), or counts as expired."""

    @abstractmethod
    def release(self, number: int) -> None: ...

    @abstractmethod
    def meet(self, rank: int, step: int) -> None:
        """Launches a kernel that spins until the other rank's has reached the step."""

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def free_unused_memory(self) -> None: ...


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call(function: str, *arguments: object) -> None:
    if status := getattr(driver(), function)(*arguments):
        raise RuntimeError(f"{function} gave error {status}")


def load_kernel(image: bytes, name: bytes) -> ctypes.c_void_p:
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    call("cuModuleLoadData", ctypes.byref(module), image)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, name)
    return kernel


def launch(kernel: ctypes.c_void_p, stream: int, *addresses: int) -> None:
    """Launches one thread. `addresses` are those of its arguments."""
    arguments = (ctypes.c_void_p * len(addresses))(*addresses)
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, ctypes.c_void_p(stream), arguments, None)
