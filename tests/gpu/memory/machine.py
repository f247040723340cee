# SPDX-License-Identifier: MIT
"""The check's host, its unit gpu0, and jobs on that card."""

import json
import os
import select
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ON_DOUBLE = bool(os.environ.get("HETSCHED_GPU_DOUBLE"))
PATIENCE_SECONDS = 120
#: Variables that change how frameworks take memory. With some, they would take managed memory.
ALLOCATOR_SETTINGS = ("XLA_", "TF_", "JAX_PLATFORM", "PYTORCH_")


class Failure(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def wait_until(condition: Callable[[], object], complaint: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        require(time.monotonic() < deadline, complaint)
        time.sleep(0.02)


def ctl(*arguments: object) -> str:
    command = ["hetsched-ctl", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    require(result.returncode == 0, f"{' '.join(command)}: {result.stderr.strip()}")
    return result.stdout


def unit() -> Any:
    return next(
        one for one in json.loads(ctl("status", "--json"))["units"] if one["name"] == "gpu0"
    )


def card_uuid() -> str:
    return str(unit()["identity"]).removeprefix("uuid:")


class RemoteJob:
    """A running job.py, in a `with` statement. It sees only the card gpu0."""

    def __init__(self, api: str, *run_options: str, scheduled: bool = True) -> None:
        command = [sys.executable, "-B", str(Path(__file__).with_name("job.py")), api]
        if scheduled:
            command = ["hetsched-ctl", "run", *run_options, "--", *command]
        environment = {k: v for k, v in os.environ.items() if not k.startswith(ALLOCATOR_SETTINGS)}
        if not ON_DOUBLE:
            environment["CUDA_VISIBLE_DEVICES"] = f"GPU-{card_uuid()}"
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, bufsize=0
        )
        assert self.process.stdin and self.process.stdout
        self.commands, self.answers = self.process.stdin, self.process.stdout

    def __enter__(self) -> "RemoteJob":
        self.pid = self.ask("pid")
        return self

    def __exit__(self, *_: object) -> None:
        self.commands.close()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def send(self, *words: object) -> None:
        self.commands.write(" ".join(map(str, words)).encode() + b"\n")

    def answer(self) -> Any:
        ready = select.select([self.answers], [], [], PATIENCE_SECONDS)[0]
        require(ready, "a job does not answer")
        line = self.answers.readline()
        require(line, "a job has ended")
        return json.loads(line)

    def ask(self, *words: object) -> Any:
        self.send(*words)
        return self.answer()

    def status(self) -> Any:
        """As `status --json` lists it."""
        listed = unit()
        tasks = listed["tasks"] + listed["idle_with_memory"]
        unlisted = {"memory_bytes": 0, "parked": False, "parks": 0}
        return next((task for task in tasks if task["pid"] == self.pid), unlisted)
