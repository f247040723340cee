# SPDX-License-Identifier: MIT
"""What `grant.checkpoint()` costs when nobody waits, against an empty Python function."""

import statistics
import timeit

import hetsched
from _figures import add_unit, report

ROUNDS = 31
LOOPS = 10_000
CALLS_IN_A_LOOP = 20  # so that the loop's own time, which would flatter the ratio, is negligible


def empty() -> None:
    pass


def main() -> None:
    add_unit("bench", "--kind", "custom")
    with hetsched.acquire("bench") as grant:
        timers = [
            timeit.Timer(
                "; ".join([statement] * CALLS_IN_A_LOOP),
                setup="grant, empty = subjects",
                globals={"subjects": (grant, empty)},
            )
            for statement in ("empty()", "grant.checkpoint()", "grant.checkpoint(timeout=5)")
        ]
        rounds = [[timer.timeit(LOOPS) for timer in timers] for _ in range(ROUNDS)]
    baseline, plain, timed = (
        statistics.median(seconds) * 1e9 / (LOOPS * CALLS_IN_A_LOOP)
        for seconds in zip(*rounds, strict=True)
    )
    report("", plain, baseline, "empty Python call", "ns", ratio_at_most=2)
    report("timeout", timed, baseline, "empty Python call", "ns")


if __name__ == "__main__":
    main()
