# SPDX-License-Identifier: MIT
"""hetsched.Task in the test's own process."""

import signal
import subprocess
import sys
import threading

import pytest

import hetsched


class Counting:
    """A task that records its calls, and fails as it is told to."""

    def __init__(self, fail=lambda call: None, state=None, **options):
        self.state = {"sum": 0, **(state or {})}
        self.calls = []
        self.fail = fail
        options = {"problem": "counting", "kinds": "cpu", **options}
        self.task = hetsched.Task(self.state, self.step, self.place, **options)

    def place(self, device):
        self.calls.append(f"place {device.kind}")
        self.fail(self.calls[-1])

    def step(self, i, device):
        self.calls.append(f"step {i} {device.kind}")
        self.state["sum"] += i + 1
        self.fail(self.calls[-1])


def raising(error, at):
    def fail(call):
        if call == at:
            raise error

    return fail


@pytest.fixture
def path(tmp_path):
    return tmp_path / "task.state"


def test_steps_count_earlier_runs(path):
    counting = Counting()
    assert counting.task.run(0).units == ()
    assert counting.task.run(2).steps == 2
    report = counting.task.run(4, state_file=path)
    assert (report.finished, report.steps, report.resumed_at) == (True, 4, None)
    assert [(unit.name, unit.kind, unit.steps) for unit in report.units] == [("cpu", "cpu", 2)]

    again = Counting()
    assert again.task.run(4, state_file=path).resumed_at == 4
    assert (again.state["sum"], again.calls) == (10, ["place cpu", "place cpu"])
    with pytest.raises(hetsched.Error, match="at step 4, beyond the 3"):
        Counting().task.run(3, state_file=path)


def test_a_later_run_keeps_what_the_program_has_changed(path):
    counting = Counting()
    counting.task.run(2)
    counting.task.run(2, state_file=path)
    assert path.exists()
    counting.state["sum"] *= 100
    counting.task.run(3, state_file=path)
    assert counting.state["sum"] == 303

    Counting().task.run(4, state_file=path)
    assert counting.task.run(4, state_file=path).resumed_at == 4
    assert counting.state["sum"] == 307


def test_a_step_that_restores_a_handler_does_not_prevent_the_save(path):
    def fail(call):
        if call == "step 0 cpu":
            signal.signal(signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        elif call == "step 1 cpu":
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Counting(fail).task.run(9, state_file=path)
    finally:
        signal.signal(signal.SIGINT, before)
    assert Counting().task.run(9, state_file=path).resumed_at == 2


def test_until_finishes_a_task_and_is_asked_again_on_resuming(path):
    for limit, steps in [(6, 3), (6, 3), (15, 5)]:
        counting = Counting()
        report = counting.task.run(
            100, until=lambda c=counting, limit=limit: c.state["sum"] >= limit, state_file=path
        )
        assert (report.finished, report.steps) == (True, steps)


def test_stop_saves_and_returns_unfinished(path):
    counting = Counting(lambda call: call == "step 2 cpu" and counting.task.stop())
    report = counting.task.run(100, state_file=path)
    assert (report.finished, report.steps) == (False, 3)
    assert Counting().task.run(5, state_file=path).resumed_at == 3


def test_stop_ends_a_wait_during_which_other_threads_run(serve, eventually):
    host = serve("cpu --kind cpu --slots 1 --overrun wait")
    may_end, reports = threading.Event(), []
    holder = threading.Thread(
        target=Counting(lambda c: c[0] == "s" and may_end.wait()).task.run, args=[1]
    )
    holder.start()
    try:
        eventually(host.tasks)
        waiting = Counting()
        waiter = threading.Thread(target=lambda: reports.append(waiting.task.run(1)))
        waiter.start()
        eventually(lambda: len(host.tasks()) == 2)
        with pytest.raises(hetsched.Error, match="running already"):
            waiting.task.run(1)
        waiting.task.stop()
        eventually(lambda: reports)
    finally:
        may_end.set()
        holder.join()
    assert (reports[0].finished, reports[0].steps) == (False, 0)


def test_an_exception_passes_through_and_half_a_step_is_never_saved(serve, path):
    host = serve("cpu --kind cpu")
    Counting().task.run(2, state_file=path)
    error = ZeroDivisionError()
    with pytest.raises(ZeroDivisionError) as raised:
        Counting(raising(error, "step 4 cpu")).task.run(6, state_file=path)
    assert raised.value is error and host.tasks() == []
    again = Counting()
    assert again.task.run(6, state_file=path).resumed_at in (2, 3, 4)
    assert again.state["sum"] == 21


def test_the_programs_own_handler_runs_after_the_save(path):
    saved = []
    before = signal.signal(signal.SIGTERM, lambda *_: saved.append(path.exists()))
    try:
        counting = Counting(lambda c: c == "step 1 cpu" and signal.raise_signal(signal.SIGTERM))
        report = counting.task.run(9, state_file=path)
        assert (report.finished, report.steps, saved) == (False, 2, [True])

        path.unlink()
        counting = Counting(lambda c: c == "step 1 cpu" and signal.raise_signal(signal.SIGTERM))
        assert counting.task.run(9, state_file=path, save_on_signals=False).finished
        assert saved == [True, False]
    finally:
        signal.signal(signal.SIGTERM, before)


class TestOnOpenCl:
    @pytest.fixture(autouse=True)
    def units(self, serve):
        serve("gpu0 --kind opencl", "cpu --kind cpu")

    KINDS = {"cpu": 1, "opencl": 10000}

    @pytest.mark.parametrize("at", ["place opencl", "step 2 opencl"])
    def test_another_unit_takes_over_from_one_with_no_memory(self, at, capfd):
        counting = Counting(raising(MemoryError(), at), kinds=self.KINDS)
        report = counting.task.run(4)
        assert (report.recoveries, counting.state["sum"]) == (1, 10)
        assert counting.calls[counting.calls.index(at) + 1] == "place cpu"
        assert counting.calls[-1] == "step 3 cpu"
        assert "unit gpu0 failed: out of memory" in capfd.readouterr().err

    def test_a_large_state_is_not_copied_so_its_step_fails(self):
        numpy = pytest.importorskip("numpy")
        large = {"large": numpy.zeros(20 << 20, "u1")}
        counting = Counting(raising(MemoryError("full"), "step 2 opencl"), large, kinds=self.KINDS)
        with pytest.raises(MemoryError, match="full"):
            counting.task.run(4)
        assert counting.calls[-1] == "place cpu"

    def test_children_of_the_first_step_get_their_signals(self):
        masks = []
        record = lambda call: masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, []))  # noqa: E731
        Counting(record, kinds="opencl").task.run(1)
        assert masks == [set()] * 4


@pytest.mark.parametrize(
    "task, run, error, words",
    [
        ({"problem": None}, {"state_file": "x"}, ValueError, "must name its problem"),
        ({"problem": ""}, {"state_file": "x"}, ValueError, "must name its problem"),
        ({}, {"state_file": ""}, ValueError, "name a file"),
        ({}, {"state_file": "/no/such/folder/x"}, hetsched.Error, "cannot be saved"),
        ({}, {"steps": -1}, ValueError, "steps cannot be -1"),
        ({}, {"steps": 1.5}, TypeError, "float"),
        ({}, {"save_every": float("nan")}, ValueError, "save_every"),
        ({}, {"on": []}, ValueError, "names nothing"),
        ({}, {"on": "gpu7"}, hetsched.Error, "gpu7"),
        ({}, {"on": "cuda"}, hetsched.Error, "no code for cuda"),
        ({"kinds": "fpga"}, {}, ValueError, "choose among"),
        ({"kinds": {"cpu": 0}}, {}, ValueError, "1 to 10000"),
    ],
)
def test_a_mistake_is_named(task, run, error, words):
    with pytest.raises(error, match=words):
        Counting(**task).task.run(**{"steps": 1, **run})


def test_a_program_may_end_while_a_daemon_thread_runs_a_task():
    program = """
import hetsched, threading, time
started = threading.Event()
def step(i, device):
    started.set()
    time.sleep(0.0001 * (i % 2))
threading.Thread(target=hetsched.Task({}, step).run, args=[10**12], daemon=True).start()
started.wait()
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)
time.keep = Slow()
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=200).returncode == 0
