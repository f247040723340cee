# SPDX-License-Identifier: MIT
"""What a state may hold, and that it comes back from its file as it was."""

import argparse
import collections
import dataclasses
import datetime
import enum
import pathlib
import random
import shutil
import sys
import tracemalloc
import types

import numpy
import pytest

import hetsched

Pair = collections.namedtuple("Pair", "left right")
Phase = enum.Enum("Phase", "WARM COOL")


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    loss: float
    notes: list


class Momentum:
    def __init__(self):
        self.velocity = numpy.zeros(3)

    def state_dict(self):
        return {"velocity": self.velocity}

    def load_state_dict(self, state):
        self.velocity = state["velocity"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "task.state"


def run(state, path, step=lambda i, device: None, steps=1, problem="test"):
    return hetsched.Task(state, step, problem=problem).run(steps, state_file=path)


def round_trip(value, path):
    saved, restored = {"value": None}, {"value": None}
    run(saved, path, lambda i, device: saved.update(value=value))
    assert run(restored, path).resumed_at == 1
    return restored["value"]


VALUES = [
    [None, True, -(2**200), 0.1, -0.0, float("inf"), float("nan"), "é\udcff\0", b"\xff", 1j],
    {1: "number", "1": "text", (1, "a"): {"same": 0, "class": "builtins:list"}, None: ()},
    [{1, 2}, frozenset({3}), bytearray(b"ab"), range(1, 9, 2), collections.deque([1], 5)],
    [collections.OrderedDict(b=1, a=2), collections.Counter("abb"), collections.defaultdict(list)],
    [Pair(1, [2]), Record(0.5, ["a"]), types.SimpleNamespace(a=1), argparse.Namespace(b=2)],
    [Phase.COOL, pathlib.Path("/a/b"), datetime.datetime(2020, 1, 2), datetime.timedelta(1, 2)],
    [numpy.float32(0.1), numpy.float64(0.1), numpy.int8(-3), numpy.bool_(True), numpy.str_("a")],
]


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_values_come_back_with_their_types(value, path):
    assert repr(round_trip(value, path)) == repr(value)


ARRAYS = {
    "plain": lambda: numpy.arange(24.0).reshape(2, 3, 4),
    "fortran": lambda: numpy.asfortranarray(numpy.arange(24).reshape(2, 3, 4)),
    "permuted": lambda: numpy.arange(24).reshape(2, 3, 4).transpose(1, 2, 0),
    "no axes": lambda: numpy.array(7, numpy.float16),
    "big-endian": lambda: numpy.arange(5, dtype=">i4"),
    "dates": lambda: numpy.array(["2020-01-02", "NaT"], "datetime64[D]"),
    "text": lambda: numpy.array(["a", "bcd"]),
    "records": lambda: numpy.ones(
        3, numpy.dtype([("a", "u1"), ("b", "f8", (2,)), ("c", [("d", "i2")])], align=True)
    ),
    "long rows": lambda: numpy.arange(2 * 1_200_000.0).reshape(2, -1),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_come_back_with_their_layout(name, path):
    array = ARRAYS[name]()
    restored = round_trip(array, path)
    assert (restored.dtype, restored.shape) == (array.dtype, array.shape)
    assert restored.strides == array.strides and restored.flags.writeable
    numpy.testing.assert_array_equal(restored, array)


@pytest.mark.parametrize(
    "array", [numpy.arange(20)[::-3], numpy.broadcast_to([1, 2], (3, 2)), numpy.ones((2, 0, 3))]
)
def test_views_come_back_as_their_elements(array, path):
    numpy.testing.assert_array_equal(round_trip(array, path), array, strict=True)


def test_an_array_that_changes_in_place_is_refilled(path):
    def program(steps):
        flat, history = numpy.zeros(10), []

        def step(i, device):
            flat[::2] += i + 1
            history.append(i)

        run({"evens": flat[::2], "history": history}, path, step, steps)
        return list(flat[:2]), history

    program(2)
    assert program(3) == ([6, 0], [0, 1, 2])


def test_an_input_that_the_state_began_as_is_left_alone(path):
    def program(steps):
        ones, defaults = numpy.ones(2), {"rate": 1}
        state = {"a": ones, "b": ones, "settings": defaults}

        def step(i, device):
            rate = state["settings"]["rate"] + defaults["rate"]
            state.update(a=state["a"] + ones, b=state["b"] * 3, settings={"rate": rate})

        run(state, path, step, steps)
        return state["a"][0], state["b"][0], state["settings"]["rate"]

    program(2)
    assert program(3) == (4, 27, 4)


def test_swapped_arrays_stay_swapped(path):
    def program(steps):
        first, second = numpy.zeros(1), numpy.zeros(1)
        state = {"from": first, "to": second}

        def step(i, device):
            state["to"][:] = state["from"] + 1
            state["from"], state["to"] = state["to"], state["from"]

        run(state, path, step, steps)
        return first[0], second[0]

    program(1)
    assert program(4) == (4, 3)


def test_swapped_objects_and_views_stay_attached(path):
    def program(steps):
        first, log, table = Momentum(), [], numpy.zeros((4, 2))
        state = {"objects": [first, Momentum()], "logs": [log, []], "table": table, "row": table[0]}

        def step(i, device):
            state["objects"][0].velocity += i + 1
            state["logs"][0].append(i)
            state["row"] += i + 1
            state["objects"].reverse(), state["logs"].reverse()
            state["row"] = table[i + 1]

        run(state, path, step, steps)
        return first.velocity[0], log, list(table[:, 1])

    program(1)
    assert program(3) == (4, [0, 2], [1, 2, 3, 0])


def test_a_task_may_be_made_again_from_a_state_that_steps_have_added_to(path):
    state = {"x": 0}
    for steps in 1, 2:
        run(state, path, lambda i, device: state.update(x=state["x"] + 1, loss=i), steps)
    assert state == {"x": 2, "loss": 1}


class AttributeDict(dict):
    __getattr__ = dict.__getitem__


def test_a_dict_that_answers_for_attributes_and_a_very_long_number(path):
    restored = round_trip(AttributeDict(number=-(10**5000)), path)
    assert restored.number + 10**5000 == 0


def test_one_array_under_two_names_stays_one(path):
    tied = numpy.ones(2)
    restored = round_trip([tied, {"again": tied}], path)
    assert restored[0] is restored[1]["again"]


def test_objects_and_generators_carry_on(path):
    def program(steps, file):
        random.seed(1), numpy.random.seed(2)
        state = types.SimpleNamespace(
            momentum=Momentum(),
            python=random.Random(3),
            new=numpy.random.Generator(numpy.random.MT19937(4)),
            old=numpy.random.RandomState(5),
            scale=lambda number: 2 * number,
        )

        def step(i, device):
            draws = [
                random.gauss(0, 1) + numpy.random.normal(),
                state.python.gauss(0, 1) + state.old.normal(),
                state.new.random() + state.new.spawn(1)[0].random(),
            ]
            state.momentum.velocity = state.scale(state.momentum.velocity) + draws

        run(state, file, step, steps)
        return list(state.momentum.velocity)

    program(3, path)
    assert program(6, path) == program(6, None)


@pytest.mark.parametrize(
    "value, words",
    [
        (object(), r"state\['a'\]\[0\], of type builtins.object"),
        (type("Network", (), {"__call__": print})(), "Network"),
        (iter([1]), "list_iterator"),
        (numpy.array([{}]), "Python objects"),
        (numpy.ma.masked_array([1]), "MaskedArray"),
    ],
)
def test_what_cannot_be_saved_is_named_before_any_step(value, words, path):
    with pytest.raises(TypeError, match=words):
        run({"a": [value]}, path, lambda i, device: pytest.fail("it made a step"))
    assert not path.exists()


@pytest.mark.parametrize(
    "value, words",
    [
        (Momentum(), "make it before run"),
        (lambda: 1, "code that the task did not begin with"),
        (collections.namedtuple("Local", "a")(1), "top of a module"),
    ],
)
def test_what_could_not_be_restored_is_never_saved(value, words, path):
    state = {"a": 1}
    run(state, path)
    before = path.read_bytes()
    with pytest.raises(TypeError, match=words):
        run(state, path, lambda i, device: state.update(a=value), steps=2)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "other, words",
    [
        ({"w": numpy.zeros(3), "m": Momentum()}, r"state\['w'\] is <f8 of shape \[2\]"),
        ({"w": numpy.zeros(2, "i8"), "m": Momentum()}, "the task's is int64"),
        ({"w": numpy.zeros(2), "m": 0}, "is a Momentum, and the task's is a int"),
        ({"w": numpy.zeros(2), "m": Momentum(), "more": 0}, "this one with 'm', 'more', 'w'"),
    ],
)
def test_another_shape_of_state_is_refused(other, words, path):
    run({"w": numpy.zeros(2), "m": Momentum()}, path)
    before = path.read_bytes()
    with pytest.raises(hetsched.Error, match=words) as raised:
        run(other, path, steps=2)
    assert raised.value.code == "state_file" and path.read_bytes() == before


def test_another_problem_or_a_damaged_file_is_refused(path):
    run([numpy.ones(100)], path, problem={"rate": 0.1, "data": "a"})
    assert run([numpy.ones(100)], path, problem={"data": "a", "rate": 0.1}).resumed_at == 1
    with pytest.raises(hetsched.Error, match="another problem"):
        run([numpy.ones(100)], path, problem={"rate": 0.2, "data": "a"})

    damaged = bytearray(path.read_bytes())
    damaged[-100] ^= 1
    path.write_bytes(damaged)
    state = [numpy.zeros(100)]
    with pytest.raises(hetsched.Error, match="checksum"):
        run(state, path, problem={"rate": 0.1, "data": "a"})
    assert not state[0].any()


def test_resuming_unpickles_nothing(path):
    events = []
    sys.addaudithook(lambda event, _: event.startswith("pickle.") and events.append(event))
    assert round_trip(VALUES[4], path) == VALUES[4]
    assert events == []


@pytest.mark.parametrize("stride", [1, 2])
def test_arrays_are_saved_and_resumed_without_a_copy(stride, path):
    array = numpy.ones((stride * 64 << 20) // 8)[::stride]
    tracemalloc.start()
    try:
        run([array], path)
        array[:] = 0
        run([array], path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert array.all() and peak < 20 << 20


def first_version_state():
    return {"w": numpy.zeros((2, 3), "f4"), "m": Momentum(), "rng": random.Random(), "seen": None}


def test_a_file_of_the_first_version_opens(path):
    shutil.copy(pathlib.Path(__file__).with_name("version-1.state"), path)
    state = first_version_state()
    assert run(state, path, steps=3).resumed_at == 3
    assert state["w"].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert state["m"].velocity.tolist() == [7, 8, 9]
    assert state["rng"].random() == random.Random(5).random()
    assert state["seen"] == {(1, "a"): collections.deque([b"x", 2j], 4), 2: numpy.int16(3)}
