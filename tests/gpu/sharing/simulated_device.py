# SPDX-License-Identifier: MIT
"""A simulated card of the CUDA double, with which the tests exercise this check."""

import ctypes
import time

from device import (
    HOST_WAIT_SECONDS,
    PEER_WAIT_SECONDS,
    Action,
    Device,
    JobPage,
    call,
    launch,
    load_kernel,
)

SPIN_FOR_HOST = 1
SPIN_FOR_PEERS = 2


class Kernel(ctypes.Structure):
    """As in tests/cuda/double/card/model.hpp."""

    _fields_ = (
        ("length_ns", ctypes.c_int64),
        ("spin", ctypes.c_uint),
        ("key", ctypes.c_uint),
        ("peers", ctypes.c_uint),
        ("timeout_ns", ctypes.c_int64),
    )


class SimulatedDevice(Device):
    def __init__(self, card: int, job: int, page: JobPage) -> None:
        count, context = ctypes.c_int(), ctypes.c_void_p()
        call("cuInit", 0)
        call("cuDeviceGetCount", ctypes.byref(count))
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), card)
        call("cuCtxSetCurrent", context)
        self.function = load_kernel(b"CUDA double, simulated", b"kernel")
        self.cards = ["simulated"] * count.value
        self.size = 1
        self.job = job
        self.page = page
        self.wait_began = 0.0

    def launch(self, kernel: Kernel) -> None:
        launch(self.function, 0, ctypes.addressof(kernel))

    def step(self, kernels: int, length_ns: int, cpu_seconds: float) -> Action:
        def run() -> None:
            time.sleep(cpu_seconds)
            for _ in range(kernels):
                self.launch(Kernel(length_ns))
            self.synchronize()

        return run

    def long_kernel(self) -> Action:
        return lambda: self.launch(Kernel(1_000_000))

    def short_kernel(self) -> Action:
        return lambda: self.launch(Kernel(3_000))

    def trainer(self) -> Action:
        return self.step(15, 1_000_000, 0)

    def light_trainer(self) -> Action:
        return self.step(10, 30_000, 0.003)

    def request(self) -> Action:
        return self.step(10, 50_000, 0)

    def wait_for_host(self, number: int) -> None:
        self.launch(Kernel(0, SPIN_FOR_HOST, number, 0, round(HOST_WAIT_SECONDS * 1e9)))
        self.wait_began = time.monotonic()

    def release(self, number: int) -> None:
        call("cuDoubleSetFlag", number)
        self.page.expired += time.monotonic() - self.wait_began > HOST_WAIT_SECONDS

    def meet(self, rank: int, step: int) -> None:
        self.launch(Kernel(0, SPIN_FOR_PEERS, self.job % 64, 2, round(PEER_WAIT_SECONDS * 1e9)))

    def synchronize(self) -> None:
        call("cuCtxSynchronize")

    def free_unused_memory(self) -> None:
        """Simulated kernels use none."""
