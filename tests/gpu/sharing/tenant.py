# SPDX-License-Identifier: MIT
"""One process on a card, which knows nothing of hetsched.

It reads orders and writes answers, a line of JSON each. The first answer describes the cards.

    {"work": NAME}               builds the work and warms it up
    {"start": T0, "end": T1}     runs it now, and measures from T0 to T1 on the monotonic clock
"""

import argparse
import bisect
import json
import os
import random
import sys
import time

from device import Action, Device, JobPage

REQUESTS_PER_SECOND = 50
WARM_UP_STEPS = 3


def steps_until(moment: float, ends: list[float]) -> float:
    """Counts the step in progress in proportion. `ends` begins with the start of the first step."""
    done = bisect.bisect_right(ends, moment)
    if done in (0, len(ends)):
        return max(done - 1, 0)
    return done - 1 + (moment - ends[done - 1]) / (ends[done] - ends[done - 1])


class Tenant:
    def __init__(self, device: Device, page: JobPage, rank: int) -> None:
        self.device = device
        self.page = page
        self.rank = rank
        self.work = ""
        self.step: Action = lambda: None
        self.meetings = 0

    def burst(self, kernel: Action, count: int, pause: float = 0) -> Action:
        def step() -> None:
            for _ in range(count):
                kernel()
            self.device.synchronize()
            if pause:
                time.sleep(pause)

        return step

    def behind_host_wait(self) -> Action:
        """Queues launches behind a kernel that waits for the host, as XLA's autotuner does."""
        kernel = self.device.short_kernel()
        kernel()  # loading a kernel at its first launch waits for the one that spins

        def step() -> None:
            number = self.page.released + 1
            self.device.wait_for_host(number)
            for _ in range(200):
                kernel()
            self.device.release(number)
            self.page.released = number
            self.device.synchronize()

        return step

    def rank_step(self) -> Action:
        kernel = self.device.long_kernel()

        def step() -> None:
            for _ in range(10):
                kernel()
            self.meetings += 1
            self.device.meet(self.rank, self.meetings)
            self.device.synchronize()

        return step

    def build(self, work: str) -> Action:
        device = self.device
        return {
            "train": device.trainer,
            "light": device.light_trainer,
            "requests": device.request,
            "launches": lambda: self.burst(device.short_kernel(), 1000),
            "4 ms": lambda: self.burst(device.long_kernel(), 4),
            "4 ms and a pause": lambda: self.burst(device.long_kernel(), 4, 0.003),
            "20 ms": lambda: self.burst(device.long_kernel(), 20),
            "100 ms": lambda: self.burst(device.long_kernel(), 100),
            "200 ms": lambda: self.burst(device.long_kernel(), 200),
            "host wait": self.behind_host_wait,
            "rank": self.rank_step,
        }[work]()

    def prepare(self, work: str) -> None:
        if work != self.work:
            self.work, self.step = work, lambda: None
            self.device.free_unused_memory()
            self.step = self.build(work)
            for _ in range(WARM_UP_STEPS):
                self.step()

    def is_finished(self, end: float) -> bool:
        if self.work != "rank":
            return time.monotonic() >= end
        # Both ranks must stop after the same step. The other may have begun the next one already.
        if self.page.last_step == self.meetings:
            return True
        if self.rank == 0 and time.monotonic() >= end:
            self.page.last_step = self.meetings + 1
        return False

    def run_flat_out(self, start: float, end: float) -> dict[str, float]:
        ends = [time.monotonic()]
        expired = self.page.expired
        while len(ends) == 1 or not self.is_finished(end):
            self.step()
            ends.append(time.monotonic())
        return {
            "rate": (steps_until(end, ends) - steps_until(start, ends)) / (end - start),
            "expired": self.page.expired - expired,
        }

    def serve_requests(self, start: float, end: float) -> dict[str, float]:
        """Arrivals are Poisson, and the same in each run. A time counts from the request's start."""
        arrivals, due = random.Random(1), time.monotonic()
        times: list[float] = []
        while not times or time.monotonic() < end:
            due += arrivals.expovariate(REQUESTS_PER_SECOND)
            time.sleep(max(0, due - time.monotonic()))
            began = time.monotonic()
            self.step()
            if began >= start:
                times.append(time.monotonic() - began)
        times.sort()
        return {
            "rate": len(times) / (end - start),
            "p50": times[len(times) // 2],
            "p99": times[len(times) * 99 // 100],
        }


def open_device(options: argparse.Namespace, page: JobPage) -> Device:
    if options.simulated:
        from simulated_device import SimulatedDevice

        return SimulatedDevice(options.card, options.job, page)
    from torch_device import TorchDevice

    return TorchDevice(options.card, options.size, page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--card", "--job", "--page", "--rank", "--size"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--simulated", action="store_true")
    options = parser.parse_args()

    # What a library prints must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    page = JobPage.from_descriptor(options.page)
    device = open_device(options, page)
    tenant = Tenant(device, page, options.rank)
    print(json.dumps({"cards": device.cards, "size": device.size}), file=answers)
    for order in map(json.loads, sys.stdin):
        answer: dict[str, float] = {}
        if "work" in order:
            tenant.prepare(order["work"])
        elif tenant.work == "requests":
            answer = tenant.serve_requests(order["start"], order["end"])
        else:
            answer = tenant.run_flat_out(order["start"], order["end"])
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
