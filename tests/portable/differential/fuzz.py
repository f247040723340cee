#!/usr/bin/env -S python3 -B
# SPDX-License-Identifier: MIT
"""Checks that random portable kernels compute what PoCL computes from their original source."""

import argparse
import os
import shlex
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from checking import Failure, check
from kernels import generate
from running import Tools

UNITS = ["cpu", "opencl", "cuda", "pocl"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), help="the build folder")
    add(
        "--seed",
        type=int,
        default=1,
        help="the first kernel's seed; the others count up from it. From 1000000 on, all have barriers",
    )
    add("--kernels", type=int, default=1, help="how many to check")
    add("--batch", type=int, default=100, help="how many go in one file")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="batches at a time")
    add(
        "--on",
        nargs="+",
        choices=UNITS,
        default=["cpu"],
        help="what to check; cuda is the CUDA double, and pocl is the original source with "
        "optimisation, which checks the generator",
    )
    add("--cxx", default=os.environ.get("CXX", "c++"), help="the C++ compiler")
    add("--flags", default="", help="more flags for it")
    add(
        "--optimise",
        type=int,
        default=1,
        metavar="N",
        help="optimise only every Nth batch, since that takes most of the time; 0 for none",
    )
    add("--print", action="store_true", help="print the kernels, and run nothing")
    arguments = parser.parse_args()
    if min(arguments.kernels, arguments.batch, arguments.jobs) < 1:
        parser.error("--kernels, --batch and --jobs must be positive")
    if min(arguments.seed, arguments.optimise) < 0:
        parser.error("--seed and --optimise must not be negative")
    if not arguments.print and not (arguments.build / "tests/differential-runner").exists():
        parser.error(f"build the target differential-runner in {arguments.build} first")
    return arguments


def report(failure: Failure, tools: Tools, units: list[str]) -> str:
    seed = failure.kernel.seed
    command = [
        os.path.relpath(__file__),
        "--build",
        str(tools.build),
        "--seed",
        str(seed),
        "--on",
        *units,
    ]
    command += [f"--cxx={tools.cxx}"] + [f"--flags={tools.flags}"] * bool(tools.flags)
    reason = "\n".join(failure.reason.splitlines()[:20])
    verdict = "UNDECIDED" if failure.undecided else "FAILED"
    return f"{failure.kernel.source}{verdict} seed {seed}, {reason}\nAlone: {shlex.join(command)}\n"


def check_seeds(tools: Tools, units: list[str], seeds: range) -> list[str]:
    failures = check(tools, units, [generate(seed) for seed in seeds])
    return [report(failure, tools, units) for failure in failures]


def main() -> int:
    arguments = parse_arguments()
    seeds = range(arguments.seed, arguments.seed + arguments.kernels)
    if arguments.print:
        print("\n".join(generate(seed).source for seed in seeds))
        return 0
    full = Tools(arguments.build.resolve(), arguments.cxx, arguments.flags)
    quick = replace(full, flags=f"-O0 {full.flags}".strip())
    done = optimised = failed = undecided = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        batches = []
        for index, start in enumerate(range(0, len(seeds), arguments.batch)):
            part = seeds[start : start + arguments.batch]
            tools = full if arguments.optimise and index % arguments.optimise == 0 else quick
            batches.append((len(part), tools, pool.submit(check_seeds, tools, arguments.on, part)))
        try:
            for count, tools, future in batches:
                for text in future.result():
                    is_undecided = "\nUNDECIDED seed" in text
                    undecided += is_undecided
                    failed += not is_undecided
                    print(text)
                done += count
                optimised += count * (tools is full)
                verdicts = f"{failed} failed, {undecided} undecided by PoCL"
                print(f"{done} kernels, {optimised} of them optimised: {verdicts}", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
