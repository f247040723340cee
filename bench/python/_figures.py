# SPDX-License-Identifier: MIT
"""What the Python benchmarks share. scripts.cpp runs them."""

import json
import subprocess


def add_unit(*words: str) -> None:
    """Runs `hetsched-ctl unit add` on the benchmark's host."""
    subprocess.run(["hetsched-ctl", "unit", "add", *words], check=True, stdout=subprocess.DEVNULL)


def report(
    detail: str,
    ours: float,
    baseline: float,
    baseline_name: str,
    unit: str,
    *,
    ratio_at_most: float | None = None,
    at_most: float | None = None,
) -> None:
    """Records a figure, and its target if it has one. `detail` may be empty."""
    row = {
        "detail": detail,
        "ours": ours,
        "baseline": baseline,
        "baseline_name": baseline_name,
        "unit": unit,
        "ratio_at_most": ratio_at_most,
        "at_most": at_most,
    }
    print(json.dumps(row), flush=True)
