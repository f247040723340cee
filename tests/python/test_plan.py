# SPDX-License-Identifier: MIT
"""hetsched.plan() on files, dicts and graphs, against `hetsched-ctl plan`."""

import json
import math
import os
import pickle
import random
import re
import subprocess
import sys
from xml.etree import ElementTree

import hetsched
import networkx as nx
import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")

SMALL = {
    "units": ["cpu", "gpu"],
    "tasks": [
        {"id": "a", "checkpoints": 20, "cost": {"cpu": 40, "gpu": {"init": 1, "compute": 10}}},
        {"id": "b", "cost": {"cpu": 3}},
        {"id": "ç", "checkpoints": 10, "cost": {"cpu": 25, "gpu": 20}},
    ],
    "edges": [{"from": "a", "to": "b", "transfer": 0.5}],
}
FILES = {
    "small.json": (json.dumps(SMALL), {"compare": True, "iterations": 300, "seed": 7}),
    "times.csv": ("task,cpu,gpu\na,4,1\nb,2,7\nc,3,3\n", {"algorithm": "sufferage"}),
    "graph.dot": (
        "digraph { a [Weight=2]; b [Weight=3]; c [Weight=4]; a -> b [size=2048]; a -> c }",
        {"algorithm": "heft", "speeds": "1,2.5", "bandwidth": "1K"},
    ),
    "graph.stg": ("2\n0 0 0\n1 3 1 0\n2 4 1 0\n3 0 2 1 2\n", {"processors": 2, "iterations": 9}),
    "flow.dax": (
        '<adag><job id="a" runtime="2"/><job id="b" runtime="1"/>'
        '<child ref="b"><parent ref="a"/></child></adag>',
        {"processors": 2, "algorithm": "peft"},
    ),
}


def command(path, **options):
    words = [f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items()]
    return json.loads(subprocess.check_output(["hetsched-ctl", "plan", path, "--json", *words]))


def assert_same(plan, printed):
    figures = ("algorithm", "makespan", "utilisation", "migrations", "device", "seed", "iterations")
    pairs = [(plan, printed), *zip(plan.compare, printed.get("compare", []), strict=True)]
    for ours, theirs in pairs:
        assert [getattr(ours, key) for key in figures] == [theirs.get(key) for key in figures]
    assert plan.lower_bound == printed["lower_bound"]
    assert plan.units == {unit["name"]: unit["utilisation"] for unit in printed["units"]}
    assert [piece._asdict() for piece in plan.schedule] == printed["schedule"]


def refusal(workload, **options):
    with pytest.raises(hetsched.Error) as caught:
        hetsched.plan(workload, **options)
    assert caught.value.code == "usage"
    return str(caught.value)


def graph(nodes, edges=(), kind=nx.DiGraph, **attributes):
    made = kind(**attributes)
    made.add_nodes_from(nodes.items())
    made.add_edges_from(edges)
    return made


@pytest.mark.parametrize("name", FILES)
def test_a_file_gets_the_commands_plan_and_chart(name, tmp_path):
    text, options = FILES[name]
    path = tmp_path / name
    path.write_text(text)
    printed = command(path, gantt=tmp_path / "theirs.svg", **options)
    for given in (path, str(path)):
        plan = hetsched.plan(given, gantt=tmp_path / "ours.svg", **options)
        assert_same(plan, printed)
        assert plan.format == printed["format"]
        assert (tmp_path / "ours.svg").read_bytes() == (tmp_path / "theirs.svg").read_bytes()


@pytest.mark.parametrize("algorithm", ["heft", "cpop", "peft", "migheft"])
def test_a_dict_and_a_graph_get_the_files_plan(algorithm, tmp_path):
    (tmp_path / "small.json").write_text(json.dumps(SMALL))
    printed = command(tmp_path / "small.json", algorithm=algorithm)
    assert_same(hetsched.plan(SMALL, algorithm=algorithm), printed)
    nodes = {task["id"]: task for task in SMALL["tasks"]}
    same = graph(nodes, [("a", "b", {"transfer": 0.5})])
    assert_same(hetsched.plan(same, algorithm=algorithm), printed)
    assert (printed["migrations"] > 0) == (algorithm == "migheft")


@pytest.mark.parametrize("time, edge", [("weight", "weight"), ("Cost", "size"), ("time", "bytes")])
def test_a_random_graph_gets_the_plan_of_its_dot_file(time, edge, tmp_path):
    rng = random.Random(time)
    times = {f"n{i}": rng.uniform(1, 9) for i in range(40)}
    edges = [(a, b, rng.randrange(9)) for a in times for b in times if a < b and rng.random() < 0.1]
    in_dot = "Weight" if edge == "weight" else "size"
    lines = [f"{node} [Weight={value}]" for node, value in times.items()]
    lines += [f"{a} -> {b} [{in_dot}={value}]" for a, b, value in edges]
    (tmp_path / "g.dot").write_text("digraph {" + "\n".join(lines) + "}")
    options = {"algorithm": "heft"} | ({} if edge == "weight" else {"bandwidth": 2.5})
    made = graph({n: {time: t} for n, t in times.items()}, [(a, b, {edge: v}) for a, b, v in edges])
    plan = hetsched.plan(made, speeds=np.array([1, 1, 2.5]), **options)
    assert_same(plan, command(tmp_path / "g.dot", speeds="1,1,2.5", **options))


def test_a_dict_may_hold_numpys_types_and_numbers_as_names():
    times = np.array([[4, 1], [2, 9]], dtype=np.float32)
    tasks = [
        {"id": i, "cost": dict(zip(np.arange(2), times[i], strict=True))} for i in np.arange(2)
    ]
    plan = hetsched.plan({"units": np.arange(2), "tasks": tuple(tasks)}, time=0.01)
    assert sorted(plan.schedule) == [(0, 1, 0, 1, 1), (1, 0, 0, 2, 1)]


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.MultiDiGraph])
def test_any_nodes_come_back_as_they_were(kind):
    nodes = [1, "1", (1, 2), object(), frozenset("ab"), "\udce9\x00\n<&", "", 2.5]
    made = kind()
    nx.add_path(made, nodes)
    nx.set_node_attributes(made, np.int64(2), "duration")
    plan = hetsched.plan(made, processors=2, algorithm="heft")
    assert all(piece.task is node for piece, node in zip(plan.schedule, nodes, strict=True))
    assert plan.makespan == 2 * len(nodes)
    ElementTree.fromstring(plan.svg)


def test_the_slowest_of_parallel_edges_counts():
    nodes = {"a": {"cost": {"x": 1}}, "b": {"cost": {"y": 1}}}
    edges = [("a", "b", {"weight": weight}) for weight in (2, 5, 3)]
    assert hetsched.plan(graph(nodes, edges, nx.MultiDiGraph)).makespan == 7


def test_times_may_be_listed_for_each_unit():
    nodes = {
        "a": {"time": np.array([9, 2])},
        "b": {"time": [3, None]},
        "c": {"time": (math.inf, 1)},
    }
    units = [("node", 0), ("node", 1)]
    for made, (first, second) in [(graph(nodes), "01"), (graph(nodes, units=units), units)]:
        plan = hetsched.plan(made)
        assert {p.task: p.unit for p in plan.schedule} == {"a": second, "b": first, "c": second}
        assert plan.units == {first: 1, second: 1}


def test_keywords_choose_among_attributes():
    nodes = {"a": {"weight": 1, "cost": {"x": 5}}, "b": {"weight": 1, "cost": {"y": "2"}}}
    made = graph(nodes, [("a", "b", {"weight": 1, "size": 20})])
    assert "node_time='cost'" in refusal(made)
    assert "edge_size='size'" in refusal(made, node_time="cost", bandwidth=10)
    assert hetsched.plan(made, node_time="cost").makespan == 8
    assert hetsched.plan(made, node_time="cost", edge_size="size", bandwidth=10).makespan == 9


def test_what_was_assumed_is_a_warning():
    made = graph({"a": {"flops": 5}, "b": {"flops": 7}}, [("a", "b")])
    with pytest.warns(UserWarning) as warned:
        plan = hetsched.plan(made, processors=1)
    assert [str(one.message) for one in warned] == plan.notes
    assert re.search("a time of 1.*'flops' went unused", " ".join(plan.notes))
    assert warned[0].filename == __file__
    assert plan.makespan == 2
    assert hetsched.plan(made, processors=1, node_time="flops").makespan == 12


ONE = {"weight": 1}


@pytest.mark.parametrize(
    "workload, options, message",
    [
        (graph({1: ONE, 2: ONE}, [(1, 2), (2, 1)]), {"processors": 2}, "cycle"),
        (graph({1: ONE}, [(1, 1)]), {"processors": 2}, "cycle"),
        (graph({1: ONE, 2: ONE}, [(1, 2)], nx.Graph), {}, "no direction"),
        (nx.DiGraph(), {"processors": 2}, "no tasks"),
        (graph({1: ONE}), {}, "give processors=N, or `speeds` as in [1, 1, 2.5]"),
        (graph({1: ONE, 2: {}}), {}, "node 2 has no 'weight'"),
        (graph({1: {"weight": math.nan}}), {}, "the weight of node 1 is nan"),
        (graph({1: {"weight": "slow"}}), {}, "the weight of node 1 is 'slow'"),
        (graph({1: ONE, 2: ONE}, [(1, 2, {"cost": -1})]), {}, "the cost of edge (1, 2) is -1"),
        (graph({1: {"cost": {"x": math.nan}}}), {}, "the time on 'x' of node 1 is nan"),
        (graph({1: {"cost": {"x": None}}}), {}, "node 1 can run nowhere"),
        (graph({1: {"cost": {"x": {"compute": 1, "int": 1}}}}), {}, "perhaps init and fini"),
        (graph({1: {"cost": {"x": 1}}}, units=["y"]), {}, "has a time on 'x'"),
        (graph({1: {"cost": {"x": 1}}}), {"processors": 2}, "leave out `processors`"),
        (graph({1: {"cost": [1]}, 2: {"cost": [1, 2]}}), {}, "node 2 lists 2 times"),
        (graph({1: {"weight": 1, "checkpoints": 1.5}}), {}, "1.5 checkpoints"),
        (graph({1: ONE}), {"node_time": "wieght"}, "no node has the attribute 'wieght'"),
        ({"tasks": [{"cost": {"x": np.nan}}]}, {}, "workload['tasks'][0]['cost']['x'] is nan"),
        ({"tasks": {1}}, {}, "workload['tasks'] is a set"),
        (SMALL | {"edges": [{"from": "a", "to": "z"}]}, {}, "workload: unknown task 'z'"),
        (SMALL, {"algorithm": "hefty"}, "there is no algorithm 'hefty'; `algorithm` takes"),
        (SMALL, {"algorithm": "minmin"}, "for independent tasks"),
        (SMALL, {"time": 1, "iterations": 5}, "`time` and `iterations` both"),
        (SMALL, {"time": -1}, "`time`"),
        (SMALL, {"seed": -1}, "`seed` cannot be '-1'"),
        (SMALL, {"node_time": "cost"}, "for a graph"),
    ],
)
def test_bad_input_is_named(workload, options, message):
    assert message in refusal(workload, **options)


def test_bad_files_are_named(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.csv")
    with pytest.raises(FileNotFoundError):
        hetsched.plan(path)
    path.write_text("task,cpu\na,1\nb,-3\n")
    assert "caf\\xe9.csv:3: " in refusal(path)
    assert "overwrite" in refusal(path, gantt=path)
    assert "Is a directory" in refusal(tmp_path)
    with pytest.raises(TypeError, match="not int"):
        hetsched.plan(0)


def test_a_notebook_gets_the_chart_and_a_terminal_the_figures():
    plan = hetsched.plan(SMALL, algorithm="heft")
    chart = ElementTree.fromstring(plan._repr_svg_())
    assert chart.tag == "{http://www.w3.org/2000/svg}svg"
    assert {"cpu", "gpu", "ç"} <= {text.strip() for text in chart.itertext()}
    assert f"makespan={plan.makespan}" in repr(plan) and len(repr(plan)) < 400
    assert pickle.loads(pickle.dumps(plan)) == plan


ENDLESS = """
import hetsched, os, random, signal, sys, threading, time
units = list("abcde")
tasks = [{"id": i, "cost": {u: random.uniform(1, 9) for u in units}} for i in range(99)]
def search():
    hetsched.plan({"units": units, "tasks": tasks}, time="1h")
def threads():
    return len(os.listdir("/proc/self/task"))
def wait_for_threads(count):
    while threads() != count:
        time.sleep(0.01)
def interrupt():  # it needs the GIL
    wait_for_threads(3)
    os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def run_script(text, *arguments):
    return subprocess.check_output([sys.executable, "-c", ENDLESS + text, *arguments], timeout=60)


def test_ctrl_c_ends_a_search():
    script = """
threading.Thread(target=interrupt).start()
try:
    search()
except KeyboardInterrupt:
    wait_for_threads(1)
    print("ended")
"""
    assert run_script(script) == b"ended\n"


def test_ctrl_c_ends_the_wait_for_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    script = """
threading.Thread(target=interrupt).start()
try:
    hetsched.plan(sys.argv[1])
except KeyboardInterrupt:
    print("ended")
"""
    assert run_script(script, tmp_path / "pipe") == b"ended\n"


def test_a_program_can_exit_while_a_daemon_thread_plans():
    script = """
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # while the interpreter shuts down
sys.slow = Slow()
threading.Thread(target=search, daemon=True).start()
wait_for_threads(3)
print("ended")
"""
    assert run_script(script) == b"ended\n"
