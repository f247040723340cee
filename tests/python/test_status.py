# SPDX-License-Identifier: MIT
"""hetsched.status() against `hetsched-ctl status --json`."""

import os
import signal
import subprocess
import threading
import types
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hetsched
import pytest


def without_clocks(value):
    """What two readings of a host with the same holders agree on."""
    if isinstance(value, list):
        return [without_clocks(item) for item in value]
    if isinstance(value, dict):
        moving = ("state_ns", "runtime_ns", "vruntime_ns", "wait_ns", "busy_ns", "ago_ns", "got")
        return {k: None if k in moving else without_clocks(v) for k, v in value.items()}
    return value


def check_type(value, hint, seen):
    """Fails unless the value has the type. Adds each TypedDict that it meets to `seen`."""
    if isinstance(hint, types.UnionType):
        if value is not None:
            check_type(value, typing.get_args(hint)[0], seen)
    elif typing.is_typeddict(hint):
        seen.add(hint.__name__)
        members = typing.get_type_hints(hint)
        assert hint.__required_keys__ <= value.keys() <= members.keys()
        for key, member in value.items():
            check_type(member, members[key], seen)
    elif typing.get_origin(hint) is list:
        assert type(value) is list
        for item in value:
            check_type(item, typing.get_args(hint)[0], seen)
    else:
        assert type(value) is hint or (hint is float and type(value) is int), (value, hint)


def test_it_is_what_the_command_prints(serve):
    host = serve("gpu0 --kind cuda --memory 8G", "cpu --kind cpu --slots 2")
    host.ctl("weight", "--user", 12345, 300)
    host.ctl("limit", "--group", 0, "--unit", "gpu0", "--time", "30%")
    host.ctl("weight", "--group", 54321, 200)
    Path(host.address + ".pending").write_text("a line waits\n")
    status = hetsched.status()
    assert status == host.status()
    assert [unit["name"] for unit in status["units"]] == ["gpu0", "cpu"]
    assert "pending since start-up: a line waits" in status["warnings"]


def test_holders_and_rules_have_the_declared_types(serve):
    host = serve("gpu0 --kind cuda --memory 8G")
    host.ctl("weight", "--user", 12345, 300)
    host.ctl("weight", "--group", os.getgid(), 200)
    host.ctl("weight", "--cgroup", "/lab", 200)
    host.ctl("limit", "--user", 12345, "--time", "30%", "--memory", "1G")
    seen = set()
    with hetsched.acquire("gpu0"):
        status = hetsched.status()
        assert [task["pid"] for task in status["units"][0]["tasks"]] == [os.getpid()]
        assert without_clocks(status) == without_clocks(host.status())
        check_type(status, hetsched.Status, seen)
        host.ctl("revoke", "--unit", "gpu0")
        check_type(hetsched.status(), hetsched.Status, seen)
    assert seen >= {"TaskStatus", "RevokedTask", "Revocation", "GroupShare", "Weight", "Rule"}


def test_without_a_host_it_gives_the_commands_reason():
    printed = subprocess.run(["hetsched-ctl", "status"], capture_output=True, text=True).stderr
    with pytest.raises(hetsched.Error, match="no-host") as caught:
        hetsched.status()
    assert caught.value.code == "host"
    assert str(caught.value) in printed


def test_threads_can_ask_at_once(serve):
    host = serve("gpu0 --kind cuda")
    for uid in range(20):
        host.ctl("weight", "--user", uid, 200)
    descriptors = len(os.listdir("/proc/self/fd"))
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: hetsched.status(), range(100)))
    assert answers == [host.status()] * 100
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_ctrl_c_ends_the_wait_for_a_stopped_host(serve):
    host = serve()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    host.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            # The timer's thread needs the GIL.
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            hetsched.status()
        assert caught.value.__context__ is None
    finally:
        signal.signal(signal.SIGINT, before)
        host.process.send_signal(signal.SIGCONT)
    assert hetsched.status()["host"] == "serve"
