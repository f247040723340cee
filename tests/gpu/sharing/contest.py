# SPDX-License-Identifier: MIT
"""Runs the same jobs under the driver's own time-slicing and under `hetsched-ctl run`."""

import contextlib
import json
import mmap
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

FIRST_UID = 61001
#: Starting PyTorch takes seconds, so tenants are kept. But each has a context on the card.
MOST_TENANTS = 16
START_SECONDS = 90
ANSWER_SECONDS = 30

#: What one job measured. tenant.py has the keys.
Figures = dict[str, float]


class Skip(Exception):
    """This machine cannot show the scene."""


@dataclass(frozen=True)
class Job:
    work: str
    user: int = 0
    #: The card of each rank.
    cards: tuple[int, ...] = (0,)


class JobKey(NamedTuple):
    """What is fixed when a job's processes start. Their work can change."""

    scheduled: bool
    user: int
    cards: tuple[int, ...]
    copy: int


class Tenant:
    """A process that runs tenant.py."""

    def __init__(self, command: list[str], log: Path, **options: Any) -> None:
        self.log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, **options
            )

    def send(self, **order: object) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # receive() says why
            os.write(self.process.stdin.fileno(), json.dumps(order).encode() + b"\n")

    def receive(self, deadline: float) -> Any:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
            raise TimeoutError("a tenant did not answer in time")
        if line := self.process.stdout.readline():
            return json.loads(line)
        last_words = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"a tenant ended: {last_words}")


class Contest:
    """Owns the tenants. HETSCHED_HOST must name a host that has scanned the cards."""

    def __init__(self, scratch: Path, seconds: float, scale: float, simulated: bool) -> None:
        """It gives up after `seconds`. `scale` multiplies the length of every measurement."""
        self.deadline = time.monotonic() + seconds
        self.scratch = scratch
        self.scale = scale
        self.simulated = simulated
        self.tenants: dict[JobKey, list[Tenant]] = {}
        self.jobs_started = 0
        self.cards: list[str] = []
        self.size = 0
        self.solo_rates: dict[Job, float] = {}
        self.warnings: set[str] = set()
        self.copy_programs()
        self.why_one_user = self.try_another_user()

    def copy_programs(self) -> None:
        """Other users may be unable to reach the kit where it lies."""
        self.scratch.chmod(0o755)
        kit = Path(shutil.which("hetsched-ctl") or "hetsched-ctl").resolve().parents[1]
        shutil.copytree(Path(__file__).parent, self.scratch / "tenant")
        shutil.copytree(kit / "lib/hetsched", self.scratch / "lib/hetsched")
        (self.scratch / "bin").mkdir()
        self.ctl_path = shutil.copy(kit / "bin/hetsched-ctl", self.scratch / "bin")
        # In a Slurm job or under `run`, all tenants would otherwise count as one job.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name != "SLURM_JOB_ID" and not name.startswith("HETSCHED_RUN_")
        }
        if (libraries := str(kit / "system")) in os.environ.get("LD_LIBRARY_PATH", ""):
            copy = shutil.copytree(libraries, str(self.scratch / "system"))
            self.environment["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"].replace(
                libraries, copy
            )
        subprocess.run(["chmod", "-R", "a+rX", self.scratch], check=True)

    def try_another_user(self) -> str:
        """Why tenants cannot run as several users; empty if they can."""
        if os.geteuid() != 0:
            return "it needs root, to run as several users"
        test = "pass" if self.simulated else "import torch; torch.ones(1, device='cuda')"
        try:
            self.why_one_user = ""
            subprocess.run(
                [sys.executable, "-c", test],
                check=True,
                capture_output=True,
                timeout=START_SECONDS,
                **self.as_user(0),
            )
        except (OSError, subprocess.SubprocessError):
            return f"other users cannot use the card with {sys.executable}"
        return ""

    def uid(self, user: int) -> int:
        return os.geteuid() if self.why_one_user else FIRST_UID + user

    def as_user(self, user: int) -> dict[str, Any]:
        """Arguments for Popen."""
        uid = self.uid(user)
        home = self.scratch / f"home-{uid}"
        home.mkdir(exist_ok=True)
        options: dict[str, Any] = {
            "cwd": home,
            "env": {**self.environment, "XDG_CACHE_HOME": str(home)},
        }
        if not self.why_one_user:
            os.chown(home, uid, uid)
            options["env"].update(HOME=str(home), USER=str(uid), LOGNAME=str(uid))
            options.update(user=uid, group=uid, extra_groups=[])
        return options

    def need_users(self) -> None:
        if self.why_one_user:
            raise Skip(self.why_one_user)

    def need_two_cards(self) -> None:
        if len(self.cards) < 2:
            raise Skip("it needs two cards")

    def within(self, seconds: float) -> float:
        """The deadline for something that may take that long."""
        if time.monotonic() >= self.deadline:
            raise TimeoutError("the check has run out of time")
        return min(self.deadline, time.monotonic() + seconds)

    def ctl(self, *words: object) -> str:
        command = [self.ctl_path, *map(str, words)]
        result = subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=ANSWER_SECONDS
        )
        if result.returncode != 0:
            raise RuntimeError(result.stderr.strip())
        return result.stdout

    def counter(self, name: str) -> int:
        """A key of `status --json`, summed over the units."""
        return sum(unit[name] for unit in json.loads(self.ctl("status", "--json"))["units"])

    @contextlib.contextmanager
    def rule(self, command: str, *value: object) -> Iterator[None]:
        """Sets a weight, priority or limit for user 0."""
        self.ctl(command, "--user", self.uid(0), *value)
        try:
            yield
        finally:
            self.ctl(command, "--user", self.uid(0), "--forget")

    def start_job(self, key: JobKey) -> None:
        self.jobs_started += 1
        options = self.as_user(key.user)
        options["env"]["HETSCHED_RUN_JOB"] = str(self.jobs_started)
        # The driver cannot pin the pages of a file on a disk.
        with tempfile.TemporaryFile(dir="/dev/shm") as page:
            page.truncate(mmap.PAGESIZE)
            for rank, card in enumerate(key.cards):
                command = [self.ctl_path, "run", "--"] if key.scheduled else []
                command += [sys.executable, "-B", str(self.scratch / "tenant/tenant.py")]
                command += [f"--card={card}", f"--rank={rank}", f"--job={self.jobs_started}"]
                command += [f"--page={page.fileno()}", f"--size={self.size}"]
                command += ["--simulated"] if self.simulated else []
                log = self.scratch / f"job-{self.jobs_started}-{rank}.log"
                tenant = Tenant(command, log, pass_fds=[page.fileno()], **options)
                self.tenants.setdefault(key, []).append(tenant)

    def start_script(self, run_options: list[str], script: str) -> Tenant:
        """Starts a shell script under `hetsched-ctl run`. It lasts until stop()."""
        self.jobs_started += 1
        command = [self.ctl_path, "run", *run_options, "--", "sh", "-c", script]
        tenant = Tenant(command, self.scratch / f"job-{self.jobs_started}.log", **self.as_user(0))
        self.tenants[JobKey(True, 0, (), self.jobs_started)] = [tenant]
        return tenant

    def start(self, keys: Sequence[JobKey]) -> None:
        """Starts those that are not running, side by side."""
        deadline = self.within(START_SECONDS)
        if sum(len(key.cards) for key in {*keys, *self.tenants}) > MOST_TENANTS:
            self.stop(keep=keys)
        new = [key for key in keys if key not in self.tenants]
        for key in new:
            self.start_job(key)
        for tenant in (tenant for key in new for tenant in self.tenants[key]):
            hello = tenant.receive(deadline)
            self.cards, self.size = hello["cards"], hello["size"]

    def stop(self, keep: Sequence[JobKey] = ()) -> None:
        keys = [key for key in self.tenants if key not in keep]
        leaving = [tenant for key in keys for tenant in self.tenants.pop(key)]
        for tenant in leaving:
            tenant.process.kill()
        deadline = time.monotonic() + 10  # a process can be stuck in the driver
        for tenant in leaving:
            with contextlib.suppress(subprocess.TimeoutExpired):
                tenant.process.communicate(timeout=max(0.1, deadline - time.monotonic()))
            lines = tenant.log.read_text(errors="replace").splitlines()
            self.warnings.update(line for line in lines if line.startswith("hetsched"))

    @staticmethod
    def keys_for(jobs: Sequence[Job], scheduled: bool) -> list[JobKey]:
        kinds = [(job.user, job.cards) for job in jobs]
        return [JobKey(scheduled, *kind, kinds[:i].count(kind)) for i, kind in enumerate(kinds)]

    def measure(self, jobs: Sequence[Job], scheduled: bool, seconds: float) -> list[Figures]:
        """Runs the jobs together. The figures of each are those of its first rank."""
        keys = self.keys_for(jobs, scheduled)
        self.start(keys)
        everyone = [tenant for key in keys for tenant in self.tenants[key]]
        deadline = self.within(ANSWER_SECONDS)
        for job, key in zip(jobs, keys, strict=True):
            for tenant in self.tenants[key]:
                tenant.send(work=job.work)
        for tenant in everyone:
            tenant.receive(deadline)

        # The jobs run for a while first, in which the gates learn them and credit is used up.
        charged = self.counter("busy_ns") if scheduled else 0
        start = time.monotonic() + seconds * self.scale / 4
        deadline = self.within(seconds * self.scale + ANSWER_SECONDS)
        for tenant in everyone:
            tenant.send(start=start, end=start + seconds * self.scale)
        answers = {tenant: tenant.receive(deadline) for tenant in everyone}
        if scheduled and self.counter("busy_ns") == charged:
            raise RuntimeError("the tenants ran unscheduled")
        return [answers[self.tenants[key][0]] for key in keys]

    def compare(
        self, jobs: Sequence[Job], seconds: float = 2.5
    ) -> tuple[list[Figures], list[Figures]]:
        """The figures under hetsched, and under the driver."""
        self.start(self.keys_for(jobs, True) + self.keys_for(jobs, False))
        return self.measure(jobs, True, seconds), self.measure(jobs, False, seconds)

    def solo_rate(self, job: Job) -> float:
        """Its steps in a second, alone and unscheduled."""
        job = Job(job.work, 0, job.cards)
        if job not in self.solo_rates:
            self.solo_rates[job] = self.measure([job], False, 1.5)[0]["rate"]
        return self.solo_rates[job]

    def shares(self, jobs: Sequence[Job], seconds: float = 2.5) -> tuple[list[float], list[float]]:
        """Each job's rate over its solo rate, under hetsched and under the driver."""
        ours, drivers = (
            [figures["rate"] / self.solo_rate(job) for job, figures in zip(jobs, side, strict=True)]
            for side in self.compare(jobs, seconds)
        )
        return ours, drivers
