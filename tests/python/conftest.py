# SPDX-License-Identifier: MIT
"""What the Python tests share: a private host, a clean environment, and results as TAP."""

import json
import os
import socket
import subprocess
import time

import pytest

PATIENCE = 60  # seconds; only a failing test waits for so long


def wait_until(condition):
    """Returns the condition's first true value, or fails the test."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value


class Host:
    """A `hetsched-ctl serve` of the test's own."""

    def __init__(self, address, scan):
        self.address = str(address)
        command = ["hetsched-ctl", "serve", "--socket", self.address]
        command += [] if scan else ["--no-scan"]
        # setpriv has it end with pytest, even if that is killed.
        self.process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        wait_until(self._answers)

    def _answers(self):
        assert self.process.poll() is None, "hetsched-ctl serve did not start"
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as probe:
            return probe.connect_ex(self.address) == 0

    def ctl(self, *arguments):
        """Runs hetsched-ctl against this host, which must succeed, and returns its output."""
        result = subprocess.run(
            ["hetsched-ctl", *map(str, arguments)],
            env={**os.environ, "HETSCHED_HOST": self.address},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def status(self):
        return json.loads(self.ctl("status", "--json"))

    def tasks(self, pid=None):
        """The tasks that hold or wait, of one process or of all, each with "unit" added."""
        return [
            {**task, "unit": unit["name"]}
            for unit in self.status()["units"]
            for task in unit["tasks"]
            if pid in (None, task["pid"])
        ]

    def stop(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """One folder serves all tests, so that PoCL compiles each kernel once."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        patch.setenv("POCL_CACHE_DIR", str(folder / "pocl"))
        yield


@pytest.fixture(autouse=True)
def no_host(monkeypatch, tmp_path):
    """Keeps a test away from the machine's own host, and from the caller's settings."""
    for name in list(os.environ):
        if name.startswith(("HETSCHED_", "SLURM_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HETSCHED_HOST", str(tmp_path / "no-host"))


@pytest.fixture
def serve(no_host, monkeypatch, tmp_path_factory):
    """serve("gpu0 --kind cuda", ...) starts a host, and points HETSCHED_HOST at it.

    Each argument holds the words of one `hetsched-ctl unit add`. With scan=True, the host also
    finds the machine's devices.
    """
    hosts = []

    def start(*units, scan=False):
        hosts.append(Host(tmp_path_factory.mktemp("host") / "socket", scan))
        monkeypatch.setenv("HETSCHED_HOST", hosts[-1].address)
        for unit in units:
            hosts[-1].ctl("unit", "add", *unit.split())
        return hosts[-1]

    yield start
    for host in hosts:
        host.stop()


@pytest.fixture
def eventually():
    """eventually(lambda: ...) waits until that is true, and returns its value."""
    return wait_until


def pytest_terminal_summary(terminalreporter):
    """Prints a line of TAP for each test, which scripts/count-results reads."""
    lines = {}
    for outcome in ("passed", "xfailed", "skipped", "xpassed", "failed", "error"):
        for report in terminalreporter.stats.get(outcome, []):
            if outcome == "skipped":
                reason = report.longrepr[2].removeprefix("Skipped: ")
                lines[report.nodeid] = "ok", f" # SKIP {reason}"
            else:
                lines[report.nodeid] = "ok" if outcome in ("passed", "xfailed") else "not ok", ""
    for number, (name, (verdict, remark)) in enumerate(sorted(lines.items()), 1):
        terminalreporter.write_line(f"{verdict} {number} {name}{remark}")
