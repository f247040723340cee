# SPDX-License-Identifier: MIT
"""Counts, limits and parks the memory of programs on a card.

Usage: check_memory.py driver|pytorch|jax

This has not yet run on a real card. Nothing here takes managed memory. Exit status: 0 if all is
right, 77 if the framework is missing or nothing could be checked.
"""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from machine import ON_DOUBLE, Failure, RemoteJob, card_uuid, ctl, require, unit, wait_until
from nvml import NvmlCard

SKIPPED = 77
#: What the ballast leaves of the card. The other sizes follow from it.
ROOM = 768 << 20 if ON_DOUBLE else 8_000_000_000
STEPS = 20

FRAMEWORK_TESTS = {
    "pytorch": "import torch; assert torch.version.cuda and torch.cuda.is_available()",
    "jax": "import jax; jax.devices('gpu')",
}


class Skip(Exception):
    pass


def report(what: str, figure: str) -> None:
    print(f"{what:<44} {figure}", flush=True)


def has_framework(api: str) -> bool:
    command = [sys.executable, "-c", FRAMEWORK_TESTS[api]]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def card_with_room(size: int) -> NvmlCard:
    try:
        card = NvmlCard(card_uuid())
    except OSError as error:
        raise Skip(f"NVML cannot measure gpu0: {error}") from error
    if card.free() < size:
        raise Skip(f"gpu0 has less than {size / 1e9:.1f} GB free")
    return card


def need_parking() -> None:
    """`doctor` runs the probe, so that programs may be parked automatically from their start."""
    said = " ".join(ctl("doctor").split())
    if "ok parking: " not in said:
        why = re.search(r"missing parking[^:]*: (.*?)( ok | missing |$)", said)
        reason = why[1] if why else "`doctor` says nothing of parking"
        raise (
            Skip(reason)
            if re.search("checkpoint calls|not support|MIG", reason)
            else Failure(reason)
        )


def count(api: str) -> None:
    """The count is within 2% of NVML's figure, context included."""
    card = card_with_room(ROOM // 4)
    with RemoteJob(api) as job:
        require(job.ask("allocate", ROOM // 8), "the job cannot allocate")
        job.ask("work", STEPS)
        if card.used_by(job.pid) is None:
            wait_until(lambda: job.status()["memory_bytes"] >= ROOM // 8, "too little is counted")
            raise Skip("NVML does not list the job's pid, as in a container")

        def ratio() -> float:
            return float(job.status()["memory_bytes"] / card.used_by(job.pid))

        try:
            wait_until(lambda: abs(ratio() - 1) <= 0.02, "the count is not within 2% of NVML's", 10)
        finally:
            report("counted / NVML", f"{ratio():.3f}  (0.98 to 1.02)")


def timed_move(job: RemoteJob, command: str, parked: bool) -> float:
    """The time until `status` shows it, since the command itself lingers to see that it lasts."""
    start = time.monotonic()
    with ThreadPoolExecutor() as pool:
        order = pool.submit(ctl, command, job.pid)
        while not order.done() and job.status()["parked"] != parked:
            time.sleep(0.005)
        seconds = time.monotonic() - start
        order.result()
    require(job.status()["parked"] == parked, f"`{command}` has no effect")
    return seconds


def park(api: str) -> None:
    """A job that is parked twice gives the result of one that runs without hetsched."""
    size = ROOM // 2
    card = card_with_room(ROOM)
    need_parking()
    with RemoteJob(api, scheduled=False) as job:
        require(job.ask("allocate", size), "the job cannot allocate by itself")
        job.ask("work", 3 * STEPS)
        expected = job.ask("result")

    with RemoteJob(api) as job:
        require(job.ask("allocate", size), "the job cannot allocate")
        job.ask("work", STEPS)
        free = card.free()
        with_start = timed_move(job, "park", parked=True)
        require(card.free() - free >= size, "a parked job's memory is still on the card")
        job.ask("work", STEPS)  # which brings it back
        wait_until(lambda: not job.status()["parked"], "a job that works is listed as parked")

        moved = job.status()["memory_bytes"]
        out = timed_move(job, "park", parked=True)
        back = timed_move(job, "unpark", parked=False)
        job.ask("work", STEPS)
        report(
            f"first park of {moved / 1e9:.2f} GB", f"{with_start:.2f} s, with the helper's start"
        )
        report("park", f"{out:.2f} s, {moved / out / 1e9:.2f} GB/s")
        report("restore", f"{back:.2f} s, {moved / back / 1e9:.2f} GB/s")
        require(job.ask("is_right"), "the job's buffer is wrong after parking")
        result = job.ask("result")
        require(result == expected, f"the job gives {result} if parked, and {expected} by itself")


def take_turns(api: str, size: int) -> None:
    with RemoteJob(api) as first, RemoteJob(api) as second:
        require(first.ask("allocate", size), "the first job cannot allocate")
        first.ask("work", STEPS)
        first.send("work", 0)
        start = time.monotonic()
        require(second.ask("allocate", size), "the second job does not wait for its turn")
        report("wait behind a busy job", f"{time.monotonic() - start:.2f} s")
        second.ask("work", STEPS)
        first.send("is_right")
        first.answer()
        require(first.answer(), "the first job's buffer is wrong")
        start = time.monotonic()
        require(second.ask("is_right"), "the second job's buffer is wrong")
        report("return behind an idle job", f"{time.monotonic() - start:.2f} s")
        require(first.status()["parks"] and second.status()["parks"], "the jobs fitted together")


def turns(api: str) -> None:
    """Two jobs of 60% each, behind an outsider that holds the rest of the card, are both right."""
    card = card_with_room(ROOM * 9 // 8)
    need_parking()
    before = unit()
    ctl("unit", "set", "gpu0", "--park-after", "100ms" if ON_DOUBLE else "1s")
    try:
        with RemoteJob("driver", scheduled=False) as ballast:
            require(ballast.ask("allocate", card.free() - ROOM), "the ballast cannot allocate")
            take_turns(api, ROOM * 6 // 10)
    finally:
        ctl("unit", "set", "gpu0", "--park-after", f"{before['park_after_ns'] // 1_000_000}ms")


def limit(api: str) -> None:
    """A job that takes three quarters of what it is told of stays within its limit."""
    mib = ROOM // 2 >> 20
    most = mib << 20
    card = card_with_room(ROOM)
    with RemoteJob(api, "--memory", f"{mib}M") as job:
        pool = job.ask("pool_size")
        report("pool / limit", f"{pool / most:.3f}  (0.5 to 0.76)")
        require(0.5 <= pool / most <= 0.76, "the job does not size itself from its limit")
        require(not job.ask("allocate", most * 5 // 4), "the job can allocate beyond its limit")
        require(job.ask("allocate", pool // 3), "the job cannot allocate within its limit")
        job.ask("work", STEPS)
        require(job.ask("is_right"), "the job's buffer is wrong")
        wait_until(lambda: job.status()["memory_bytes"] >= pool // 3, "too little is counted")
        require(job.status()["memory_bytes"] <= most, "the count is beyond the limit")
        require((card.used_by(job.pid) or 0) <= most * 1.02, "NVML's figure is beyond the limit")


def scenes_for(api: str) -> Sequence[Callable[[str], None]]:
    if api == "jax":
        return [limit]
    if api == "pytorch":
        return [count, park, turns]
    # Turns are long on a card, so they are taken once, by PyTorch if it is here.
    return [count, limit, park] + ([turns] if ON_DOUBLE or not has_framework("pytorch") else [])


def main() -> int:
    api = sys.argv[1]
    if api in FRAMEWORK_TESTS and not has_framework(api):
        print(f"python3 has no {'JAX' if api == 'jax' else 'PyTorch'} that can use the card")
        return SKIPPED
    passed = failed = False
    for scene in scenes_for(api):
        try:
            scene(api)
            passed = True
        except Skip as reason:
            # The double has all that the scenes need.
            failed |= ON_DOUBLE
            print(f"{scene.__name__}: SKIP {reason}", flush=True)
        except (Failure, OSError) as error:
            failed = True
            print(f"{scene.__name__}: FAILED {error}", flush=True)
    return 1 if failed else 0 if passed else SKIPPED


if __name__ == "__main__":
    sys.exit(main())
