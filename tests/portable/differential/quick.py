# SPDX-License-Identifier: MIT
"""The fuzzer's short run, and a check that it reports what it should. It prints TAP."""

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from checking import check
from fuzz import check_seeds
from kernels import PARAMETERS, Kernel, generate
from running import Tools

# A compiler that turns three numbers into a wrong value, a crash and an error.
FAULTS = "s/111111/7/; s/222222[UL]*/(__builtin_trap(), 0)/i; s/333333/undeclared/"


def storing(seed: int, value: str) -> Kernel:
    head = f"kernel void k{seed}({PARAMETERS.format('uint')})"
    body = f"if (get_global_id(0) + get_global_id(1) + get_global_id(2) == 0) out[0] = {value};"
    kernel = generate(seed)
    first = replace(kernel.outputs[0], type=replace(kernel.outputs[0].type, family="signed"))
    return replace(kernel, source=f"{head} {{ {body} }}\n", outputs=[first])


def missed_faults(tools: Tools) -> list[str]:
    script = f'sed -i {shlex.quote(FAULTS)} batch.cl.cpp && exec {tools.cxx} "$@"'
    faulty = replace(tools, cxx=shlex.join(["sh", "-c", script, "sh"]))
    kernels = [storing(*one) for one in enumerate(["222222", "333333", "1 +", "5", "111111"])]
    found = {failure.kernel.seed: failure.reason for failure in check(faulty, ["cpu"], kernels)}
    expected = {0: "killed by SIG", 1: "undeclared", 2: "hetsched-clc", 4: "lane 0 is 0x7"}
    if found.keys() == expected.keys() and all(expected[seed] in found[seed] for seed in found):
        return []
    return [f"expected {expected}, but found {found}"]


def main() -> int:
    full = Tools(Path(sys.argv[1]).resolve(), os.environ.get("CXX", "c++"), "")
    quick = replace(full, flags="-O0")
    has_cuda = (full.build / "tests/cuda-double/libcuda.so.1").exists()
    cases = {
        "planted faults are each traced to their kernel": missed_faults(quick),
        "kernels on the CPU": check_seeds(quick, ["cpu"], range(40)),
        "barriers on the CPU": check_seeds(quick, ["cpu"], range(1_000_000, 1_000_008)),
        "optimised kernels on the CPU and OpenCL": check_seeds(
            full, ["cpu", "opencl"], range(40, 48)
        ),
        "kernels on the CUDA double": check_seeds(quick, ["cuda"], range(48, 58))
        if has_cuda
        else None,
    }
    print(f"1..{len(cases)}")
    for number, (name, failures) in enumerate(cases.items(), 1):
        skip = " # SKIP there is no CUDA toolkit here" * (failures is None)
        print(f"{'not ok' if failures else 'ok'} {number} {name}{skip}")
        for line in "\n".join(failures or []).splitlines():
            print("#", line)
    return int(any(cases.values()))


if __name__ == "__main__":
    sys.exit(main())
