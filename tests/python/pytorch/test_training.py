# SPDX-License-Identifier: MIT
"""Tasks with real PyTorch: on the CPU, and between card and CPU where there is a card."""

import json
import os
import pathlib
import random
import signal
import subprocess
import sys
import time

import pytest
import torch
import training
from training import Training

import hetsched

needs_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_a_card)]
EXAMPLE = pathlib.Path(__file__).parents[3] / "examples/train.py"


def start(steps, prefix=(), **options):
    command = [sys.executable, training.__file__, str(steps), json.dumps(options, default=str)]
    return subprocess.Popen(
        [*prefix, *command], stdout=subprocess.PIPE, text=True, start_new_session=True
    )


def report_of(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return json.loads(output.splitlines()[-1])


def assert_trained_as_plainly(weights, steps, device):
    """A card's convolutions need not add in the same order twice."""
    plain = Training().plain_weights(steps, device)
    assert weights == (plain if device == "cpu" else pytest.approx(plain, abs=1e-3))


@pytest.fixture(autouse=True)
def host(serve, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    torch.set_num_threads(1)
    return serve(scan=True)


@pytest.mark.parametrize("device", DEVICES)
def test_saving_and_loading_at_every_step_changes_nothing(device):
    trained = Training()
    trained.task().run(12, on=device, force_migration=True)
    assert_trained_as_plainly(trained.weights(), 12, device)


@pytest.mark.parametrize("device", DEVICES)
def test_kills_at_random_moments_change_nothing(device, tmp_path):
    options = {"on": device, "state_file": tmp_path / "state", "save_every": 0}
    for _ in range(3):
        with start(10**9, **options) as process:
            process.stdout.readline(), process.stdout.readline()
            time.sleep(random.SystemRandom().uniform(0, 0.03))
            process.kill()
    with start(10**9, **options) as process:
        steps = int(process.stdout.readline().split()[1]) + 10
        process.terminate()
        steps += len(process.stdout.readlines())
    report = report_of(start(steps, **options))
    assert 3 <= report["resumed_at"] < steps
    assert_trained_as_plainly(report["weights"], steps, device)


def test_sigterm_to_a_loaders_workers_too_loses_no_step(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKERS", "1")
    with start(10**9, on="cpu", state_file=tmp_path / "state") as process:
        process.stdout.readline(), process.stdout.readline()
        os.killpg(process.pid, signal.SIGTERM)
        steps = 2 + len(process.stdout.readlines())
    assert process.returncode == -signal.SIGTERM
    monkeypatch.delenv("WORKERS")
    report = report_of(start(steps + 2, on="cpu", state_file=tmp_path / "state"))
    assert report["resumed_at"] == steps
    assert_trained_as_plainly(report["weights"], steps + 2, "cpu")


TENSORS = {
    "bfloat16": lambda: torch.randn(3, 2).bfloat16(),
    "no axes": lambda: torch.tensor(True),
    "empty": lambda: torch.ones(0, 2),
    "channels last": lambda: torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
    "conjugate": lambda: torch.randn(3, dtype=torch.complex64).conj(),
    "needs a gradient": lambda: torch.ones(2, requires_grad=True),
    "parameter": lambda: torch.nn.Parameter(torch.ones(2)),
    "large": lambda: torch.randn(3000, 1000).t(),
}


@pytest.mark.parametrize("name", TENSORS)
@pytest.mark.parametrize("in_place", [False, True])
def test_tensors_come_back_as_they_were(name, in_place, tmp_path):
    tensor, others = TENSORS[name](), [torch.float16, torch.device("cpu"), torch.Size([2, 3])]
    blank = torch.zeros_like(tensor)
    saved, restored = [tensor if in_place else None, None], [blank, None]

    def step(i, device):
        saved[:] = tensor, others

    for state in saved, restored:
        hetsched.Task(state, step, problem="tensor").run(1, state_file=tmp_path / "state")
    back = restored[0]
    assert torch.equal(back, tensor) and restored[1] == others and (back is blank) == in_place
    assert (back.dtype, back.requires_grad) == (tensor.dtype, tensor.requires_grad)
    assert back.stride() == tensor.stride() and (in_place or type(back) is type(tensor))


def test_a_sparse_tensor_is_refused_before_any_step():
    with pytest.raises(TypeError, match=r"state\[0\]: it is a sparse"):
        hetsched.Task([torch.eye(2).to_sparse()], lambda i, device: pytest.fail()).run(1)


class Trainer:
    def __init__(self, **parts):
        self.parts = parts

    def state_dict(self):
        return {name: part.state_dict() for name, part in self.parts.items()}

    def load_state_dict(self, state):
        for name, part in self.parts.items():
            part.load_state_dict(state[name])


@pytest.mark.parametrize("wrapped", [False, True])
def test_what_no_state_dict_holds_is_resumed_too(wrapped, tmp_path):
    def program(steps, **options):
        torch.manual_seed(0)
        model = torch.nn.Sequential(
            torch.nn.Embedding(5, 3, sparse=True), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 1)
        )
        model[1].requires_grad_(False)
        optimizer = torch.optim.SGD([*model[0].parameters(), *model[2].parameters()], lr=0.1)
        grid, table = torch.arange(5).expand(4, 5), torch.zeros(9)
        state = {"grid": grid, "table": table, "cell": table[0]}
        parts = {"model": model, "optimizer": optimizer}
        state |= {"trainer": Trainer(**parts)} if wrapped else parts

        def step(i, device):
            if i == 1:
                model[1].requires_grad_(True).eval()
                optimizer.add_param_group({"params": list(model[1].parameters()), "lr": 0.05})
            loss = model(state["grid"][:, i % 5] * torch.arange(4) % 5).square().mean()
            loss.backward()
            state["cell"] += loss.item()
            state["cell"] = table[i + 1]
            if i % 2:
                optimizer.step(), optimizer.zero_grad()

        hetsched.Task(state, step, problem="hard").run(steps, **options)
        return [tensor.tolist() for tensor in (table, *model.state_dict().values())]

    program(3, state_file=tmp_path / "state")
    assert program(8, state_file=tmp_path / "state") == program(8)


@pytest.mark.parametrize("capturable", [False, True])
def test_optimisers_follow_their_parameters(capturable):
    """With no card, "meta" stands for another device."""
    weight = torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16, device="meta"))
    optimizer = torch.optim.Adam([weight], capturable=capturable)
    state = {"step": torch.tensor(1.0), "exp_avg": torch.ones(2), "past": [torch.ones(2)]}
    optimizer.state[weight] = state
    scaler = torch.amp.GradScaler("cpu")
    scaler.scale(torch.ones(1))
    hetsched._torch.TorchObjects([Trainer(optimizer=optimizer), scaler]).follow_parameters()
    assert scaler._scale.is_meta
    assert state["exp_avg"].is_meta and state["exp_avg"].dtype == torch.float32
    assert state["past"][0].is_meta and state["step"].is_meta == capturable


@pytest.mark.skipif(not EXAMPLE.exists(), reason="the examples are not here")
def test_the_example_learns_and_keeps_its_result(tmp_path):
    def run():
        return subprocess.check_output([sys.executable, EXAMPLE], cwd=tmp_path, text=True)

    losses = [float(line.split()[-1]) for line in run().splitlines()]
    assert len(losses) == 5 and losses[-1] < losses[0] / 20
    assert run() == ""


@needs_a_card
def test_moving_between_card_and_cpu_at_every_step():
    """Dropout draws other numbers on a card, so it is left out."""
    trained = Training(dropout=0, dtype=torch.float64)
    report = trained.task().run(24, force_migration=True)
    weights = trained.weights()
    assert {unit.kind for unit in report.units} == {"cpu", "cuda"} and report.migrations == 23
    assert weights == pytest.approx(Training(0, torch.float64).plain_weights(24), abs=1e-8)


@needs_a_card
def test_a_run_leaves_no_memory_on_the_card():
    model = torch.nn.Linear(8192, 8192)
    before = torch.cuda.memory_reserved()
    hetsched.Task(model, lambda i, device: None, model.to).run(1, on="cuda")
    assert torch.cuda.memory_reserved() <= before


@needs_a_card
def test_a_task_under_run_is_scheduled_once(host):
    with start(10**9, prefix=["hetsched-ctl", "run", "--"], on="cuda") as process:
        try:
            for _ in range(20):
                assert process.stdout.readline().startswith("step")
                assert [task["name"] for task in host.tasks()] == ["training.py"]
        finally:
            os.killpg(process.pid, signal.SIGKILL)
