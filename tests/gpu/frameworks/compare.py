# SPDX-License-Identifier: MIT
"""Runs each of programs.py by itself and under `hetsched-ctl run`, and compares the results.

Many run at once, so the gates meter them. This has not yet run on a real card. Exit status: 77 if
no framework is here.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import PROGRAMS

SKIPPED = 77
PATIENCE_SECONDS = 100


def run(name: str, prefix: list[str]) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", str(Path(__file__).with_name("programs.py")), name]
    # With caches of its own, each compiles and tunes its kernels.
    with tempfile.TemporaryDirectory() as cache:
        caches = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR")
        return subprocess.run(
            ["timeout", "-k", "2", str(PATIENCE_SECONDS), *prefix, *command],
            env=os.environ | dict.fromkeys(caches, cache),
            capture_output=True,
            text=True,
            check=False,
        )


def compare(name: str) -> tuple[str, str]:
    """A verdict, and the reason for it."""
    with ThreadPoolExecutor() as pool:
        alone, ours = pool.map(run, [name] * 2, ([], ["hetsched-ctl", "run", "--stats", "--"]))
    if alone.returncode != 0:
        return "SKIP", "by itself: " + (alone.stdout + alone.stderr).strip().rpartition("\n")[2]
    said = [line for line in ours.stderr.splitlines() if line.startswith("hetsched")]
    if (ours.returncode, ours.stdout) != (0, alone.stdout):
        return "FAILED", (
            f"{alone.stdout!r} by itself, but {ours.stdout!r} and status {ours.returncode}\n"
            + ours.stderr[-1500:]
        )
    if len(said) != 1 or "unscheduled" in said[0] or not re.search(r" [1-9]\d* launch", said[0]):
        return "FAILED", "\n".join(said)
    return "ok", said[0]


def main() -> int:
    names = sys.argv[1:] or list(PROGRAMS)
    verdicts = set()
    with ThreadPoolExecutor(max(2, len(os.sched_getaffinity(0)) // 2)) as pool:
        for name, (verdict, reason) in zip(names, pool.map(compare, names), strict=True):
            print(f"{name}: {verdict} {reason}", flush=True)
            verdicts.add(verdict)
    return 1 if "FAILED" in verdicts else 0 if "ok" in verdicts else SKIPPED


if __name__ == "__main__":
    sys.exit(main())
