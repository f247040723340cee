# SPDX-License-Identifier: MIT
"""Compares a batch's results with PoCL's, and traces each failure to its own kernel."""

import math
import re
import struct
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from kernels import Kernel
from library import EXACT, Tolerance
from running import Batch, BuildError, Result, Tools


@dataclass(frozen=True)
class Failure:
    kernel: Kernel
    reason: str
    undecided: bool = False  # PoCL fails or contradicts itself, so there is nothing to compare with


def to_real(data: bytes) -> float:
    return float(struct.unpack("f" if len(data) == 4 else "d", data)[0])


def rank(data: bytes) -> int:
    """Numbers the reals in order, so that neighbours differ by 1."""
    size, sign = int.from_bytes(data, "little"), 1 << (8 * len(data) - 1)
    return sign - size if size & sign else size


def close(a: bytes, b: bytes, tolerance: Tolerance) -> bool:
    x, y = to_real(a), to_real(b)
    if math.isnan(x) or math.isnan(y):
        return math.isnan(x) and math.isnan(y)
    if tolerance == EXACT:
        return a == b
    return abs(rank(a) - rank(b)) <= tolerance.ulps or abs(x - y) <= tolerance.absolute


def difference(kernel: Kernel, got: Result, expected: Result) -> str | None:
    """Describes the first value that differs."""
    if isinstance(expected, str):
        return f"PoCL failed on the original source: {expected}"
    if isinstance(got, str):
        return got
    if got == expected:
        return None
    for output in kernel.outputs:
        width = output.type.bits // 8
        for lane in range(output.type.lanes):
            start = output.offset + lane * width
            a, b = got[start : start + width], expected[start : start + width]
            if a == b or output.tolerance is None:
                continue
            if not output.type.real:
                shown = [hex(int.from_bytes(one, "little")) for one in (a, b)]
            elif close(a, b, output.tolerance):
                continue
            else:
                shown = [repr(to_real(one)) for one in (a, b)]
            return f"{output.text}\nlane {lane} is {shown[0]}, and {shown[1]} on PoCL"
    return None


def reference(batch: Batch) -> dict[int, Result]:
    """PoCL is twice as quick without optimisation, but then cannot link a few kernels."""
    results = batch.run_plain(batch.kernels, "-cl-opt-disable")
    return {
        kernel.seed: batch.run_plain([kernel], "")[0] if isinstance(result, str) else result
        for kernel, result in zip(batch.kernels, results, strict=True)
    }


def judge(batch: Batch, kernel: Kernel, way: str, got: Result, expected: Result) -> Failure | None:
    """PoCL has faults too, so a value that differs gets a second opinion, with optimisation."""
    reason = difference(kernel, got, expected)
    if reason is None:
        return None
    failure = Failure(kernel, f"on {way}: {reason}")
    if way == "pocl" or isinstance(got, str):
        return failure
    if isinstance(expected, str):
        return replace(failure, undecided=True)
    second = batch.run_plain([kernel], "")[0]
    if difference(kernel, got, second) is None:
        return None
    return replace(failure, undecided=difference(kernel, second, expected) is not None)


def compare(batch: Batch, units: list[str]) -> list[Failure]:
    kernels = batch.kernels
    runs: list[tuple[Kernel, str, Result]] = []
    if units != ["pocl"]:
        batch.compile()
    for unit in units:
        if unit == "pocl":
            optimised = zip(kernels, batch.run_plain(kernels, ""), strict=True)
            runs += [(kernel, unit, result) for kernel, result in optimised]
        else:
            runs += batch.run_jobs(unit)
    expected = reference(batch)

    # A device builds the whole file at once, so its error may be any kernel's.
    for _, way, result in runs:
        if way in ("opencl", "cuda") and isinstance(result, str) and len(kernels) > 1:
            raise BuildError(result)

    failures: dict[int, Failure] = {}
    on_threads = {kernel.seed: result for kernel, way, result in runs if way == "threads"}
    for kernel, way, result in runs:
        if failure := judge(batch, kernel, way, result, expected[kernel.seed]):
            # PoCL mishandles some branches near a helper's barriers. Threads need no inlining.
            second = on_threads.get(kernel.seed)
            if kernel.has_helpers and isinstance(second, bytes):
                failure = replace(failure, undecided=difference(kernel, result, second) is None)
            if kernel.seed not in failures or failures[kernel.seed].undecided:
                failures[kernel.seed] = failure
    return list(failures.values())


def check(tools: Tools, units: list[str], kernels: list[Kernel]) -> list[Failure]:
    """If the batch cannot be built, it is divided until each kernel at fault is alone."""
    if not kernels:
        return []
    try:
        with tempfile.TemporaryDirectory(prefix="hetsched-fuzz-") as folder:
            return compare(Batch(tools, kernels, Path(folder)), units)
    except BuildError as error:
        if len(kernels) == 1:
            return [Failure(kernels[0], str(error))]
        named = set(re.findall(r"\b(k\d+)\.cl:\d+[^\n]*(?:error|required)", str(error)))
    parts = [[kernel] for kernel in kernels if kernel.name in named]
    if parts:
        parts.append([kernel for kernel in kernels if kernel.name not in named])
    else:
        parts = [kernels[: len(kernels) // 2], kernels[len(kernels) // 2 :]]
    return [failure for part in parts for failure in check(tools, units, part)]
