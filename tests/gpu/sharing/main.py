# SPDX-License-Identifier: MIT
"""Shares a card among PyTorch programs, under hetsched and under the driver's own time-slicing.

This has not yet run on a real card. Exit status: 0 if all targets are met, 77 with no PyTorch.
"""

import argparse
import importlib.util
import math
import os
import signal
import sys
import tempfile
from pathlib import Path

from contest import Contest, Job, Skip
from scenes import SCENES, Row

SKIPPED = 77


def target_text(row: Row) -> str:
    if row.least == -math.inf:
        return f"at most {row.most:.3f}"
    if row.most == math.inf:
        return f"at least {row.least:.3f}"
    return f"{row.least:.3f} to {row.most:.3f}"


def print_line(what: str, ours: str, driver: str, rest: str) -> None:
    print(f"{what:<48}{ours:>9}{driver:>9}  {rest}", flush=True)


def run_scene(contest: Contest, name: str) -> bool:
    """Prints its rows. False if it fails or misses a target; simulated figures are not judged."""
    passed = True
    try:
        for row in SCENES[name](contest):
            met = row.least <= row.hetsched <= row.most
            passed &= met or contest.simulated
            driver = "" if row.driver is None else f"{row.driver:.3f}"
            verdict = "" if met else "  MISSED"
            print_line(row.what, f"{row.hetsched:.3f}", driver, target_text(row) + verdict)
    except Skip as reason:
        print(f"{name}: SKIP {reason}", flush=True)
    except Exception as error:  # whatever it is, the other scenes are still worth running
        print(f"{name}: FAILED {type(error).__name__}: {error}", flush=True)
        contest.stop()
        return False
    return passed


def run_scenes(contest: Contest, names: list[str]) -> bool:
    try:
        contest.start(contest.keys_for([Job("")], False))  # it finds the cards and the work's size
    except (RuntimeError, TimeoutError) as error:
        print(f"A tenant cannot use the card, even unscheduled: {error}")
        return False
    title = "simulated, and not judged" if contest.simulated else contest.cards[0]
    print_line(title, "hetsched", "driver", "target")
    if contest.why_one_user:
        print("All jobs belong to one user.")
    results = [run_scene(contest, name) for name in names]
    return all(results)


def why_no_pytorch() -> str:
    if importlib.util.find_spec("torch") is None:
        return "python3 has no PyTorch"
    import torch

    return "" if torch.version.cuda else "python3's PyTorch was built without CUDA"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=", ".join(SCENES))
    parser.add_argument("--seconds", type=float, default=400, help="give up after this long")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each measurement's time")
    parser.add_argument("--simulated", action="store_true", help="use the card in CUDA_DOUBLE_CARD")
    options = parser.parse_args()
    if unknown := set(options.scenes) - set(SCENES):
        parser.error(f"there is no scene {min(unknown)}; --help lists them")
    if not options.simulated and (reason := why_no_pytorch()):
        print(reason)
        return SKIPPED

    os.umask(0o022)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory() as scratch:
        contest = Contest(Path(scratch), options.seconds, options.scale, options.simulated)
        try:
            return 0 if run_scenes(contest, options.scenes or list(SCENES)) else 1
        finally:
            contest.stop()
            for warning in sorted(contest.warnings):
                print(warning)


if __name__ == "__main__":
    sys.exit(main())
