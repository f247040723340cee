# SPDX-License-Identifier: MIT
"""Tasks in processes of their own, on the CPU, two PoCL devices and simulated cards."""

import json
import os
import pathlib
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
import stirring

BUILD = pathlib.Path(shutil.which("hetsched-ctl")).parent.parent
ENDLESS = 10**9


class Job:
    def __init__(self, folder, steps, prefix=(), task=None, step_seconds=0, **options):
        self.log = folder / "log"
        self.stop_file = folder / "stop"
        arguments = [str(steps), json.dumps(options, default=str), json.dumps(task or {})]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*prefix, sys.executable, stirring.__file__, *arguments],
                env={**os.environ, "STEP_SECONDS": str(step_seconds), "STOP_FILE": self.stop_file},
                stdout=log,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def steps(self):
        """The number and the unit of each step that it has begun."""
        lines = self.log.read_text().split("\n")[:-1]
        return [(int(line.split()[1]), line.split()[2]) for line in lines if line[:4] == "step"]

    def wait(self):
        self.errors = self.process.communicate(timeout=200)[1]
        return self.process.returncode

    def report(self):
        assert self.wait() == 0, self.errors
        report = json.loads(self.log.read_text().splitlines()[-1])
        assert report["result"] == stirring.plain_result(report["steps"])
        return report

    def stop(self):
        self.stop_file.touch()
        return self.report()


@pytest.fixture(autouse=True)
def two_devices(monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd")
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")


@pytest.fixture
def start(tmp_path_factory):
    jobs = []

    def start_job(*arguments, **options):
        jobs.append(Job(tmp_path_factory.mktemp("job"), *arguments, **options))
        return jobs[-1]

    yield start_job
    for job in jobs:
        job.process.kill()
        job.process.wait()


@pytest.mark.parametrize("with_host", [True, False])
def test_moving_at_every_step_gives_the_plain_result(serve, start, with_host):
    if with_host:
        serve(scan=True)
    report = start(30, force_migration=True).report()
    assert [unit["steps"] for unit in report["units"]] == [10, 10, 10]
    assert sorted(unit["kind"] for unit in report["units"]) == ["cpu", "opencl", "opencl"]
    assert (report["migrations"], report["scheduled"]) == (29, with_host)


def test_kills_at_random_moments_give_the_plain_result(serve, start, eventually, tmp_path):
    serve(scan=True)
    options = {"state_file": tmp_path / "state", "save_every": 0, "force_migration": True}
    for _ in range(8):
        job = start(ENDLESS, **options)
        eventually(lambda job=job: len(job.steps()) > 1)
        time.sleep(random.SystemRandom().uniform(0, 0.05))
        job.process.kill()
        job.wait()
    last = job.steps()[-1][0]
    report = start(last + 10, **options).report()
    assert report["resumed_at"] in (last, last + 1) and last >= 8
    assert os.listdir(tmp_path) == ["state"]


@pytest.mark.parametrize("on", ["cpu", "opencl"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_then_acts(serve, start, eventually, tmp_path, number, on):
    serve(scan=True)
    job = start(ENDLESS, state_file=tmp_path / "state", on=on, step_seconds=0.002)
    eventually(lambda: len(job.steps()) > 3)
    job.process.send_signal(number)
    assert job.wait() == -number
    assert ("KeyboardInterrupt" in job.errors) == (number == signal.SIGINT)
    done = job.steps()[-1][0] + 1
    assert start(done + 5, state_file=tmp_path / "state").report()["resumed_at"] == done


def test_ctrl_c_ends_a_wait_for_a_unit(serve, start, eventually):
    host = serve("cpu --kind cpu --slots 1 --overrun wait")
    holder = start(1, on="cpu", step_seconds=1000)
    eventually(holder.steps)
    waiter = start(1, on="cpu")
    eventually(lambda: host.tasks(waiter.process.pid))
    waiter.process.send_signal(signal.SIGINT)
    assert waiter.wait() == -signal.SIGINT
    assert waiter.steps() == []


def test_two_tasks_take_turns(serve, start, eventually):
    host = serve("cpu --kind cpu --slots 1")
    first = start(ENDLESS, on="cpu", step_seconds=0.002, task={"name": "first"})
    eventually(first.steps)
    assert [task["name"] for task in host.tasks()] == ["first"]
    assert start(100, on="cpu", step_seconds=0.002).report()["waited"] > 0.05
    assert first.stop()["waited"] > 0.05


def test_tasks_that_do_not_fit_together_are_evicted(serve, start, eventually):
    serve("gpu0 --kind opencl --memory 1G")
    options = {"on": "gpu0", "step_seconds": 0.002, "task": {"memory": 700 << 20}}
    first = start(ENDLESS, **options)
    eventually(first.steps)
    start(20, **options).report()
    assert first.stop()["evictions"] >= 1


def test_the_administrator_moves_a_task(serve, start, eventually):
    host = serve("gpu0 --kind opencl", "cpu --kind cpu")
    job = start(ENDLESS, step_seconds=0.002, task={"kinds": {"cpu": 1, "opencl": 10}})
    eventually(job.steps)
    assert job.steps()[0] == (0, "gpu0")
    host.ctl("migrate", job.process.pid, "cpu")
    eventually(lambda: job.steps()[-1][1] == "cpu")
    assert job.stop()["migrations"] >= 1


def test_a_task_under_run_is_scheduled_once(serve, start, eventually):
    host = serve("gpu0 --kind opencl --overrun wait")
    job = start(ENDLESS, prefix=["hetsched-ctl", "run", "--"], on="gpu0", step_seconds=0.002)
    for steps in range(5, 50, 5):
        eventually(lambda steps=steps: len(job.steps()) > steps)
        assert [task["name"] for task in host.tasks()] == ["stirring.py"]
    assert job.stop()["scheduled"]


ON_CARDS = """
import ctypes, hetsched
cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuDoubleCalls.restype = ctypes.c_long
def place(device):
    print(device, end=" ")
    if device.kind == "cuda":
        assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), device.ordinal) == 0
def step(i, device):
    print(f"{i}:{device}:{cuda.cuDoubleCalls(b'cuCtxSynchronize')}", end=" ")
hetsched.Task({}, step, place).run(3, on="cuda", force_migration=True)
"""


@pytest.mark.skipif(not (BUILD / "tests/cuda-double").exists(), reason="no CUDA toolkit")
def test_simulated_cards_are_named_as_the_process_sees_them(serve, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/cuda-double"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    serve(scan=True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
    printed = subprocess.check_output([sys.executable, "-c", ON_CARDS], text=True, timeout=200)
    # The task waits for the card after each load, step and save.
    assert printed.split() == (
        "cpu cuda:1 0:cuda:1:1 cpu  cpu cuda:0 1:cuda:0:4 cpu  cpu cuda:1 2:cuda:1:7 cpu".split()
    )
