# SPDX-License-Identifier: MIT
"""Builds a batch of kernels in a folder, and runs it through plain OpenCL or through hetsched."""

import os
import shlex
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from kernels import PARAMETERS, Kernel

CHECKOUT = Path(__file__).resolve().parents[3]
ARGUMENTS = "in, out, records, cells, scratch, a, b, c, d"
KERNELS_PER_CALLER = 4  # PoCL's time grows faster than a kernel's size

# A kernel's buffers after a run, or why there are none.
Result = bytes | str


class BuildError(Exception):
    """Some kernel of the batch was not built. The text is the compiler's."""


@dataclass(frozen=True)
class Tools:
    build: Path
    cxx: str
    flags: str  # these follow lib/portable/kernel-flags


class Batch:
    def __init__(self, tools: Tools, kernels: list[Kernel], folder: Path) -> None:
        self.tools = tools
        self.kernels = kernels
        self.folder = folder
        self.runner = str(tools.build / "tests/differential-runner")
        for kernel in kernels:
            (folder / f"{kernel.name}.in").write_bytes(b"".join(kernel.buffers))

    def execute(
        self, command: list[str], text: str = "", **environment: str
    ) -> subprocess.CompletedProcess[str]:
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("HETSCHED_", "POCL_"))
        }
        ours = {
            "HETSCHED_HOST": "embedded",
            "OCL_ICD_VENDORS": "pocl.icd",
            "CUDA_VISIBLE_DEVICES": "",
            "POCL_CACHE_DIR": str(self.folder / "pocl"),
            "POCL_MAX_PTHREAD_COUNT": "1",
            "POCL_WORK_GROUP_SPECIALIZATION": "0",  # one compilation serves every range
            "POCL_WORK_GROUP_METHOD": "loops",  # the vectoriser only adds time
        }
        return subprocess.run(
            command,
            input=text,
            capture_output=True,
            text=True,
            errors="replace",
            cwd=self.folder,
            env=inherited | ours | environment,
        )

    def write(self, name: str, kernels: list[Kernel], tail: str = "") -> None:
        """Each kernel keeps a file name of its own, so that a diagnostic shows which is meant."""
        parts = [f'#line 1 "{kernel.name}.cl"\n{kernel.source}' for kernel in kernels]
        (self.folder / name).write_text("".join(parts) + tail)

    def compile(self) -> None:
        self.write("batch.cl", self.kernels)
        clc = self.execute([str(self.tools.build / "bin/hetsched-clc"), "batch.cl"])
        if clc.returncode != 0:
            raise BuildError(f"hetsched-clc {ending(clc.returncode)}\n{clc.stderr}")
        lines = (CHECKOUT / "lib/portable/kernel-flags").read_text().splitlines()
        flags = [line for line in lines if line.startswith("-")] + shlex.split(self.tools.flags)
        cxx = self.execute(
            [*shlex.split(self.tools.cxx), f"-I{CHECKOUT}/include", *flags, "-w", "-pipe", "-fPIC"]
            + ["-shared", "batch.cl.cpp", "-o", "batch.so", "-lm"]
        )
        if cxx.returncode != 0:
            raise BuildError(f"{self.tools.cxx} {ending(cxx.returncode)}\n{cxx.stderr}")

    def launch(
        self, command: list[str], launches: list[tuple[Kernel, str, str, int]], **environment: str
    ) -> list[Result]:
        """Starts the runner again after each launch that kills it."""
        lines = []
        for kernel, way, entry, choice in launches:
            sizes = [n for pair in zip(kernel.items, kernel.group, strict=True) for n in pair]
            words = [kernel.name, way, entry, choice, len(kernel.items), *sizes]
            lines.append(" ".join(map(str, words + [len(one) for one in kernel.buffers])) + "\n")
        results: list[Result] = []
        while len(results) < len(lines):
            ran = self.execute(command, "".join(lines[len(results) :]), **environment)
            if ran.returncode == 2:
                raise BuildError(ran.stderr)
            for answer in ran.stdout.splitlines():
                kernel, way, _, _ = launches[len(results)]
                saved = self.folder / f"{kernel.name}.{way}"
                results.append(saved.read_bytes() if answer == "ok" else answer.replace("\t", "\n"))
            if len(results) < len(lines):
                results.append(f"the run {ending(ran.returncode)}\n{ran.stderr}")
        return results

    def run_plain(self, kernels: list[Kernel], options: str) -> list[Result]:
        """PoCL compiles and links each kernel that is launched, so most share a caller."""
        called = [kernel.seed for kernel in kernels if kernel.callable and len(kernels) > 1]
        callers, entries = '#line 1 "callers.cl"\n', {}
        for first in range(0, len(called), KERNELS_PER_CALLER):
            callers += f"kernel void caller{first}({PARAMETERS.format('void')}, int choice) {{\n"
            for i, seed in enumerate(called[first : first + KERNELS_PER_CALLER]):
                callers += f"if (choice == {i}) k{seed}({ARGUMENTS});\n"
                entries[seed] = f"caller{first}", i
            callers += "}\n"
        self.write("plain.cl", kernels, callers)
        launches = [(k, "plain", *entries.get(k.seed, (k.name, -1))) for k in kernels]
        return self.launch([self.runner, "plain", "plain.cl", f"-w {options}"], launches)

    def run_jobs(self, unit: str) -> list[tuple[Kernel, str, Result]]:
        """The CPU runs each kernel in every form that it has."""
        launches = []
        for kernel in self.kernels:
            symbol = f"_ZN8batch_cl{len(kernel.name)}{kernel.name}E"
            more = ["baseline"] + ["threads"] * (not kernel.callable) if unit == "cpu" else []
            launches += [(kernel, way, symbol, -1) for way in [unit, *more]]
        environment = {} if unit == "opencl" else {"OCL_ICD_VENDORS": "none.icd"}
        if unit == "cuda":
            double = str(self.tools.build / "tests/cuda-double")
            environment |= {"CUDA_VISIBLE_DEVICES": "0", "LD_LIBRARY_PATH": double}
        results = self.launch([self.runner, "job", "./batch.so"], launches, **environment)
        return [(one[0], one[1], result) for one, result in zip(launches, results, strict=True)]


def ending(status: int) -> str:
    return f"was killed by {signal.Signals(-status).name}" if status < 0 else f"ended with {status}"
