# SPDX-License-Identifier: MIT
"""A whole run that saves 1 GiB of arrays, against numpy.save() and fsync() of the same."""

import os
import pathlib
import re
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy
from _figures import add_unit, report

import hetsched

PAIRS = 7
ARRAYS = 64
MIB = 1 << 20


def with_numpy(arrays: list[Any], path: str) -> None:
    with open(path, "wb") as file:
        for array in arrays:
            numpy.save(file, array)
        file.flush()
        os.fsync(file.fileno())


def with_a_task(arrays: list[Any], path: str) -> None:
    hetsched.Task(arrays, lambda i, device: None, problem="bench").run(1, state_file=path)


def peak_mib() -> float:
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def measure(save: Callable[[list[Any], str], None], arrays: list[Any]) -> tuple[float, float]:
    """The seconds that it takes, and the most memory that it adds."""
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, start = peak_mib(), time.perf_counter()
        save(arrays, os.path.join(folder, "arrays"))
        figures = time.perf_counter() - start, peak_mib() - before
        assert os.path.getsize(os.path.join(folder, "arrays")) > 1024 * MIB
    os.sync()
    return figures


def main() -> None:
    add_unit("cpu", "--kind", "cpu")
    generator = numpy.random.default_rng(1)
    arrays = [generator.random(1024 * MIB // 8 // ARRAYS) for _ in range(ARRAYS)]
    pairs = [(measure(with_a_task, arrays), measure(with_numpy, arrays)) for _ in range(PAIRS)]
    ours, baseline = sorted(pairs, key=lambda pair: pair[0][0] / pair[1][0])[PAIRS // 2]
    report("time", ours[0], baseline[0], "numpy.save", "s", ratio_at_most=1.2)
    most = [max(figures[1] for figures in side) for side in zip(*pairs, strict=True)]
    report("memory", most[0], most[1], "numpy.save", "MiB", at_most=64)


if __name__ == "__main__":
    main()
