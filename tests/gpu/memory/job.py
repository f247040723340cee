# SPDX-License-Identifier: MIT
"""A program that knows nothing of hetsched. Usage: job.py driver|pytorch|jax

It answers each line of its input, a method's name and its arguments, with a line of JSON.
"""

import ctypes
import json
import os
import select
import sys
import time
from typing import Any

OUT_OF_MEMORY = 2


class Job:
    """A job has one buffer. Each step adds one to the numbers in it."""

    steps = 0
    buffer: Any = None

    def allocate(self, size: int) -> bool:
        """Replaces the buffer with one of zeros. False if there is no room."""
        raise NotImplementedError

    def step(self) -> None:
        raise NotImplementedError

    def is_right(self) -> bool:
        raise NotImplementedError

    def pid(self) -> int:
        return os.getpid()

    def work(self, steps: int) -> int:
        """With no steps, goes on until there is input."""
        goal = self.steps + steps
        while self.steps < goal if steps else not select.select([0], [], [], 0)[0]:
            self.step()
            self.steps += 1
        return self.steps

    def result(self) -> object:
        """The same in any run that makes the same steps."""
        return self.steps


class DriverJob(Job):
    """It uses only copies, and a few words all over its buffer, so it runs on the double too."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.address = ctypes.c_uint64()
        self.words: list[ctypes.c_uint64] = []
        context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.driver, function)(*arguments):
            raise RuntimeError(f"{function} gave error {status}")

    def memory(self) -> tuple[int, int]:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value, total.value

    def pool_size(self) -> int:
        """What JAX would take."""
        return self.memory()[1] * 3 // 4

    def allocate(self, size: int) -> bool:
        if self.words:
            self.call("cuMemFree_v2", self.address)
        self.words, self.steps = [], 0
        for _ in range(2):  # as PyTorch does
            status = self.driver.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(size))
            if status != OUT_OF_MEMORY:
                break
        else:
            return False
        if status:
            raise RuntimeError(f"cuMemAlloc gave error {status}")
        self.words = [ctypes.c_uint64(self.address.value + size // 256 * 4 * i) for i in range(64)]
        for index, word in enumerate(self.words):
            self.write(word, index)
        return True

    def read(self, word: ctypes.c_uint64) -> int:
        value = ctypes.c_uint32()
        self.call("cuMemcpyDtoH_v2", ctypes.byref(value), word, ctypes.c_size_t(4))
        return value.value

    def write(self, word: ctypes.c_uint64, value: int) -> None:
        self.call("cuMemcpyHtoD_v2", word, ctypes.byref(ctypes.c_uint32(value)), ctypes.c_size_t(4))

    def step(self) -> None:
        for word in self.words:
            self.write(word, self.read(word) + 1)
        time.sleep(0.001)

    def is_right(self) -> bool:
        return all(self.read(word) == index + self.steps for index, word in enumerate(self.words))


class TorchJob(Job):
    """Each step is a replay of a captured graph, which also runs a layer through cuBLAS."""

    def __init__(self) -> None:
        import torch

        self.torch = torch
        self.graph: Any = None
        torch.manual_seed(1)
        self.weights = torch.randn(1024, 1024, device="cuda") / 16
        self.x = torch.randn(256, 1024, device="cuda")
        # cuBLAS must have started, on the stream that will be captured.
        self.stream = torch.cuda.Stream()
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            for _ in range(3):
                self.layer()
        torch.cuda.synchronize()

    def layer(self) -> None:
        self.x.copy_(self.torch.sin(self.x @ self.weights))

    def allocate(self, size: int) -> bool:
        torch = self.torch
        self.graph = self.buffer = None
        self.steps = 0
        try:
            self.buffer = torch.zeros(size // 4, dtype=torch.int32, device="cuda")
        except torch.cuda.OutOfMemoryError:
            return False
        self.buffer.add_(0)  # loads the kernel, which a capture may not do
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=self.stream):
            self.layer()
            self.buffer.add_(1)
        return True

    def step(self) -> None:
        self.graph.replay()
        self.torch.cuda.synchronize()

    def is_right(self) -> bool:
        return int(self.buffer.min()) == int(self.buffer.max()) == self.steps

    def result(self) -> object:
        return self.x.cpu().double().sum().item()


class JaxJob(Job):
    def __init__(self) -> None:
        import jax

        self.jax = jax
        self.device = jax.devices("gpu")[0]
        # The step writes over its argument, so it needs no second buffer.
        self.add_one = jax.jit(lambda numbers: numbers + 1, donate_argnums=0)

    def pool_size(self) -> int:
        return int(self.device.memory_stats()["bytes_limit"])

    def allocate(self, size: int) -> bool:
        self.buffer, self.steps = None, 0
        try:
            self.buffer = self.jax.numpy.zeros(size // 4, dtype="int32").block_until_ready()
        except (RuntimeError, ValueError) as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
        return self.buffer is not None

    def step(self) -> None:
        self.buffer = self.add_one(self.buffer).block_until_ready()

    def is_right(self) -> bool:
        return int(self.buffer.min()) == int(self.buffer.max()) == self.steps


def main() -> None:
    # Libraries print too.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    job = {"driver": DriverJob, "pytorch": TorchJob, "jax": JaxJob}[sys.argv[1]]()
    # Unbuffered, so that select() sees the next line.
    for line in os.fdopen(0, "rb", buffering=0):
        name, *arguments = line.decode().split()
        print(json.dumps(getattr(job, name)(*map(int, arguments))), file=answers, flush=True)


if __name__ == "__main__":
    main()
