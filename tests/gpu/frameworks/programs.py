# SPDX-License-Identifier: MIT
"""Programs as people write them, which know nothing of hetsched. Usage: programs.py NAME

Each prints a result that is the same in every run. Exit status: 77 if its framework is missing.
"""

import importlib.util
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

#: Each program, and the module that it needs.
PROGRAMS: dict[str, tuple[Callable[[], object], str]] = {}


def program(module: str) -> Callable[[Callable[[], object]], Callable[[], object]]:
    def register(function: Callable[[], object]) -> Callable[[], object]:
        PROGRAMS[function.__name__] = (function, module)
        return function

    return register


def seeded_torch() -> Any:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(1)
    torch.use_deterministic_algorithms(True)
    return torch


def convnet(torch: Any) -> Any:
    nn = torch.nn
    layers = (nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3, 2))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * 14 * 14, 10)).cuda()


def train(torch: Any, model: Any, workers: int = 0) -> float:
    data = torch.utils.data.TensorDataset(torch.randn(2048, 3, 32, 32), torch.randn(2048, 10))
    loader = torch.utils.data.DataLoader(data, 64, num_workers=workers, pin_memory=True)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(2):
        for images, targets in loader:
            with torch.autocast("cuda", torch.bfloat16):
                loss = (model(images.cuda(non_blocking=True)) - targets.cuda()).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return float(loss.item())


@program("torch")
def cudnn_and_forked_workers() -> object:
    torch = seeded_torch()
    return train(torch, convnet(torch), workers=2)


@program("torch")
def expandable_segments() -> object:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    torch = seeded_torch()
    return train(torch, convnet(torch))


@program("torch")
def stream_ordered_allocator() -> object:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"
    torch = seeded_torch()
    return train(torch, convnet(torch))


@program("torch")
def nccl() -> object:
    torch = seeded_torch()
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", f"file://{folder}/store", world_size=1, rank=0)
        loss = train(torch, torch.nn.parallel.DistributedDataParallel(convnet(torch)))
        torch.distributed.destroy_process_group()
    return loss


@program("torch")
def profiler() -> object:
    torch = seeded_torch()
    x = torch.zeros(256, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(100):
            x.add_(1)
        torch.cuda.synchronize()
    return sum("elementwise" in event.name for event in profile.events())


@program("triton")
def compiled_with_graphs() -> object:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    torch = seeded_torch()
    step = torch.compile(lambda x, w: torch.sin(x @ w) + 1, mode="reduce-overhead")
    x, weights = torch.randn(256, 256, device="cuda"), torch.randn(256, 256, device="cuda") / 16
    for _ in range(200):
        x = step(x, weights).clone()
    return x.sum().item()


@program("torch")
def side_stream_and_graph() -> object:
    torch = seeded_torch()
    x, weights = torch.randn(256, 1024, device="cuda"), torch.randn(1024, 1024, device="cuda") / 32
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(100):
            x = torch.sin(x @ weights)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.copy_(torch.sin(x @ weights))
    for _ in range(100):
        graph.replay()
    return x.cpu().double().sum().item()


@program("torch")
def threads_and_streams() -> object:
    torch = seeded_torch()

    def work(seed: int) -> float:
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.full((512, 512), seed / 1000, device="cuda")
            for _ in range(500):
                x = torch.sin(x @ x)
            return float(torch.fft.rfft(x).abs().sum() + torch.linalg.qr(x)[1].trace())

    torch.linalg.qr(torch.ones(2, 2, device="cuda"))  # PyTorch loads the solver on one thread only
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(work, range(1, 5)))


def add_one(inbox: Any, outbox: Any) -> None:
    shared = inbox.get()
    outbox.put(shared.add_(1).sum().item())


@program("torch")
def tensor_shared_between_processes() -> object:
    torch = seeded_torch()
    context = torch.multiprocessing.get_context("spawn")
    inbox, outbox = context.SimpleQueue(), context.SimpleQueue()
    child = context.Process(target=add_one, args=(inbox, outbox))
    child.start()
    shared = torch.ones(1 << 20, device="cuda")
    inbox.put(shared)
    child.join()
    return child.exitcode == 0 and (outbox.get(), shared.sum().item())


@program("torch")
def out_of_memory() -> object:
    torch = seeded_torch()
    try:
        torch.empty(1 << 42, device="cuda")
    except torch.cuda.OutOfMemoryError:
        return torch.ones(8, device="cuda").sum().item()
    return "there was room"


@program("jax")
def jax_autotuned() -> object:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    # Small whole numbers give the same sums whichever algorithm the autotuner chooses.
    def step(x: Any) -> Any:
        for _ in range(4):
            x = jax.numpy.dot(x, x.T, preferred_element_type="float32") % 3
            x = x.astype("bfloat16")
        return jax.lax.fori_loop(0, 10, lambda _, y: (y + 1) % 3, x)

    x = jax.random.randint(jax.random.key(1), (1024, 1024), 0, 3).astype("bfloat16")
    compiled = jax.jit(step)
    for _ in range(200):
        x = compiled(x)
    return int(x.astype("int32").sum()), x.device.platform


@program("cupy")
def cupy_kernels() -> object:
    import cupy

    square = cupy.ElementwiseKernel("int64 x", "int64 y", "y = x * x % 1009", "square")
    x = cupy.arange(1 << 20)
    for _ in range(100):
        x = cupy.sort(square(x) + 1)
    return int(x.sum())


@program("numba_cuda")
def numba_kernel() -> object:
    import numpy
    from numba import cuda

    def count(values: Any) -> None:
        values[cuda.grid(1)] += 1

    kernel, values = cuda.jit(count), cuda.to_device(numpy.zeros(1 << 16, "int32"))
    for _ in range(100):
        kernel[256, 256](values)
    return int(values.copy_to_host().sum())


if __name__ == "__main__":
    function, module = PROGRAMS[sys.argv[1]]
    if importlib.util.find_spec(module) is None:
        print(f"python3 has no {module}")
        sys.exit(77)
    print(function())
