# SPDX-License-Identifier: MIT
"""A task with 5 ms steps, alone, against a plain loop. Each time includes starting and saving."""

import functools
import os
import tempfile
import time
from collections.abc import Callable

import numpy
from _figures import add_unit, report

import hetsched

PAIRS = 9
STEPS = 400
STEP_SECONDS = 0.005


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    add_unit("cpu", "--kind", "cpu")
    cells = numpy.ones(4096)

    def work(rounds: int) -> None:
        for _ in range(rounds):
            numpy.cos(cells, out=cells)

    rounds = round(STEP_SECONDS * 100 / min(seconds(lambda: work(100)) for _ in range(20)))

    def step(i: int, device: str) -> None:
        work(rounds)

    def plain_loop() -> None:
        for i in range(STEPS):
            step(i, "cpu")

    def task(state_file: str) -> None:
        assert (
            hetsched.Task([cells], step, problem="bench")
            .run(STEPS, state_file=state_file)
            .scheduled
        )

    with tempfile.TemporaryDirectory() as folder:
        pairs = [
            (seconds(functools.partial(task, os.path.join(folder, str(n)))), seconds(plain_loop))
            for n in range(PAIRS)
        ]
    ours, plain = sorted(pairs, key=lambda pair: pair[0] / pair[1])[PAIRS // 2]
    report("", ours, plain, "plain loop", "s", ratio_at_most=1.01)


if __name__ == "__main__":
    main()
