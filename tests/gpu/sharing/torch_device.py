# SPDX-License-Identifier: MIT
"""A real card, through plain PyTorch. Untested on hardware."""

import ctypes
import functools
import mmap
import time
from pathlib import Path

import torch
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

WIDTH = 4096
PORTABLE_AND_MAPPED = 3  # for cuMemHostRegister


def network(width: int, depth: int) -> torch.nn.Module:
    blocks = (
        (torch.nn.LayerNorm(width), torch.nn.Linear(width, width), torch.nn.GELU())
        for _ in range(depth)
    )
    return torch.nn.Sequential(*(layer for block in blocks for layer in block)).half()


def random_matrix(rows: int, columns: int) -> torch.Tensor:
    return torch.randn(rows, columns, dtype=torch.half)


def training_step(width: int, rows: int) -> Action:
    model = network(width, 4)
    inputs, targets = random_matrix(rows, width), random_matrix(rows, width)
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step() -> object:
        optimiser.zero_grad()
        loss = torch.nn.functional.mse_loss(model(inputs).float(), targets.float())
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


class TorchDevice(Device):
    def __init__(self, card: int, size: int, page: JobPage) -> None:
        torch.set_num_threads(1)
        torch.cuda.set_device(card)
        self.device = torch.device("cuda", card)
        self.page = page
        self.cards = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
        self.size = size or self.rows_for_a_millisecond()

    def rows_for_a_millisecond(self) -> int:
        self.size = WIDTH
        for _ in range(3):
            kernel = self.long_kernel()
            kernel()
            self.synchronize()
            began = time.perf_counter()
            for _ in range(50):
                kernel()
            self.synchronize()
            milliseconds = (time.perf_counter() - began) * 1e3 / 50
            self.size = max(1, round(self.size / milliseconds / 128)) * 128
        return self.size

    def long_kernel(self) -> Action:
        with self.device:
            left, right = random_matrix(self.size, WIDTH), random_matrix(WIDTH, WIDTH)
        product = torch.empty_like(left)
        return lambda: torch.mm(left, right, out=product)

    def short_kernel(self) -> Action:
        counters = torch.zeros(256, device=self.device)
        return lambda: counters.add_(1)

    def trainer(self) -> Action:
        with self.device:
            return training_step(WIDTH, self.size)

    def light_trainer(self) -> Action:
        with self.device:
            return training_step(256, 128)

    def request(self) -> Action:
        with self.device:
            model, inputs = network(1024, 12).requires_grad_(False), random_matrix(16, 1024)
        return lambda: model(inputs).argmax().item()

    @functools.cached_property
    def spin_kernel(self) -> ctypes.c_void_p:
        return load_kernel(Path(__file__).with_name("spin.ptx").read_bytes(), b"spin")

    @functools.cached_property
    def page_on_card(self) -> int:
        on_host, on_card = ctypes.byref(self.page), ctypes.c_uint64()
        call("cuMemHostRegister_v2", on_host, ctypes.c_size_t(mmap.PAGESIZE), PORTABLE_AND_MAPPED)
        call("cuMemHostGetDevicePointer_v2", ctypes.byref(on_card), on_host, 0)
        return on_card.value

    def spin(self, posted: int, watched: int, value: int, seconds: float) -> None:
        """`posted` and `watched` are offsets in the job's page."""
        offsets = (posted, watched, JobPage.expired.offset)
        arguments = (
            *(ctypes.c_uint64(self.page_on_card + offset) for offset in offsets),
            ctypes.c_uint64(round(seconds * 1e9)),
            ctypes.c_uint32(value),
        )
        stream = torch.cuda.current_stream().cuda_stream
        launch(self.spin_kernel, stream, *map(ctypes.addressof, arguments))

    def wait_for_host(self, number: int) -> None:
        self.spin(JobPage.arrived.offset, JobPage.released.offset, number, HOST_WAIT_SECONDS)

    def release(self, number: int) -> None:
        self.page.released = number

    def meet(self, rank: int, step: int) -> None:
        own, other = (JobPage.arrived.offset + 4 * index for index in (rank, 1 - rank))
        self.spin(own, other, step, PEER_WAIT_SECONDS)

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def free_unused_memory(self) -> None:
        torch.cuda.empty_cache()
