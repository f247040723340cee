# SPDX-License-Identifier: MIT
"""Planning a workload, with the code of `hetsched-ctl plan`."""

import json
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _core
from ._error import Error
from ._plan_dict import DictWorkload
from ._plan_graph import Graph, GraphWorkload

__all__ = ["Piece", "Plan", "PlanFigures", "plan"]


class Piece(NamedTuple):
    """One uninterrupted run of a task on a unit. A task that migrates has several."""

    task: Any
    unit: Any
    start: float
    finish: float
    checkpoints: int


@dataclass(frozen=True, kw_only=True)
class PlanFigures:
    """What one algorithm achieved. The names are those of `hetsched-ctl plan --json`."""

    algorithm: str
    makespan: float
    utilisation: float
    """The share of the makespan for which the units are occupied."""
    migrations: int
    seconds: float
    """How long planning took."""
    device: str | None = None
    """Where a batch planner ran."""
    seed: int | None = None
    iterations: int | None = None
    """With `seed`, this repeats the search of "best" exactly."""


@dataclass(frozen=True, kw_only=True)
class Plan(PlanFigures):
    """Where and when each task runs. A notebook shows it as a Gantt chart."""

    lower_bound: float
    """No plan has a shorter makespan."""
    format: str
    notes: list[str]
    """What was assumed about the workload."""
    units: dict[Any, float] = field(repr=False)
    """Each unit's utilisation."""
    schedule: list[Piece] = field(repr=False)
    """A piece comes after all that it waits for."""
    compare: list[PlanFigures] = field(repr=False)
    """With compare=True, one for each algorithm."""
    svg: str = field(repr=False)
    """The Gantt chart."""

    def _repr_svg_(self) -> str:
        return self.svg[self.svg.index("<svg") :]


def plan(
    workload: str | os.PathLike[str] | Mapping[str, Any] | Graph,
    *,
    algorithm: str | None = None,
    compare: bool = False,
    processors: int | None = None,
    speeds: Iterable[float] | str | None = None,
    bandwidth: float | str | None = None,
    time: float | str | None = None,
    iterations: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    gantt: str | os.PathLike[str] | None = None,
    node_time: str | None = None,
    edge_time: str | None = None,
    edge_size: str | None = None,
) -> Plan:
    """Decides where and when a workload's tasks should run. It needs no host, and runs no task.

    The workload is the path of a file in any format that `hetsched-ctl plan` reads, a dict in the
    shape of its JSON, or a directed NetworkX graph. The schedule names tasks and units by the
    objects that the dict or the graph has for them.

    A node's time is its attribute weight, cost, time, runtime or duration, in any case. That is a
    number; or a dict from units to numbers or to dicts of init, compute and fini; or a list of
    those, for the units in graph.graph["units"] or numbered ones. A unit that is left out, None or
    infinite cannot run the task. A node may also have checkpoints. An edge's transfer time is its
    transfer, weight, cost or time; or its size, bytes or data divided by the bandwidth.

    algorithm    best (the default), heft, cpop, peft or migheft; without edges also minmin, maxmin
                 or sufferage
    compare      run them all, and list their figures in Plan.compare
    processors   the number of equal units, if the workload names none
    speeds       instead, a unit for each speed, which divides the times
    bandwidth    bytes a second, as in 1e9 or "100M"
    time         how long best searches, in seconds or as in "250ms" (the default)
    iterations   instead of time, for a search that repeats exactly
    seed         for the search
    device       where the batch planners run: auto, cpu, opencl, cuda or a unit
    gantt        a file to write the chart to, as SVG
    node_time, edge_time, edge_size
                 a graph's attributes, if they have other names or several of those above

    A bad workload or option raises `Error` with the code "usage". Each of Plan.notes is also given
    as a warning. Other threads run meanwhile, and Ctrl-C works.
    """
    if speeds is not None and not isinstance(speeds, str):
        speeds = ",".join(map(str, speeds))
    if time is not None and not isinstance(time, str):
        time = f"{time:.9f}s"
    given = {
        "algorithm": algorithm,
        "compare": compare or None,
        "processors": processors,
        "speeds": speeds,
        "bandwidth": bandwidth,
        "time": time,
        "iterations": iterations,
        "seed": seed,
        "device": device,
    }
    options = {f"--{name}": str(value) for name, value in given.items() if value is not None}

    source: _FileWorkload | DictWorkload | GraphWorkload
    if isinstance(workload, Graph):
        source = GraphWorkload(workload, node_time, edge_time, edge_size, bandwidth is not None)
    elif (node_time, edge_time, edge_size) != (None, None, None):
        raise Error("usage", "node_time, edge_time and edge_size are for a graph; leave them out")
    elif isinstance(workload, Mapping):
        source = DictWorkload(workload)
    elif isinstance(workload, str | os.PathLike):
        source = _FileWorkload(workload, gantt)
    else:
        raise TypeError(
            f"a workload is a path, a dict or a NetworkX graph, not {type(workload).__name__}"
        )

    def reword(message: str) -> str:
        return _with_keywords(source.reword(message))

    try:
        text, svg = source.plan(options)
    except Error as error:
        raise Error(error.code, reword(str(error))) from None
    parsed = json.loads(text)
    tasks, units = source.tasks, source.units
    result = Plan(
        **_figures(parsed),
        lower_bound=float(parsed["lower_bound"]),
        format=parsed["format"],
        notes=[*map(reword, parsed["notes"]), *source.notes],
        units={
            units.get(unit["name"], unit["name"]): float(unit["utilisation"])
            for unit in parsed["units"]
        },
        schedule=[
            Piece(
                tasks.get(row["task"], row["task"]),
                units.get(row["unit"], row["unit"]),
                float(row["start"]),
                float(row["finish"]),
                row["checkpoints"],
            )
            for row in parsed["schedule"]
        ],
        compare=[PlanFigures(**_figures(one)) for one in parsed.get("compare", [])],
        svg=svg,
    )
    for note in result.notes:
        warnings.warn(note, stacklevel=2)
    if gantt is not None:
        with open(os.fspath(gantt), "w", encoding="utf-8") as file:
            file.write(svg)
    return result


class _FileWorkload:
    def __init__(self, path: str | os.PathLike[str], gantt: str | os.PathLike[str] | None) -> None:
        self.tasks: dict[str, Any] = {}
        self.units: dict[str, Any] = {}
        self.notes: list[str] = []
        status = os.stat(path)  # raises what open() would, but leaves a pipe unread
        if gantt is not None and os.path.isfile(gantt) and os.path.samestat(status, os.stat(gantt)):
            raise Error("usage", f"gantt would overwrite the workload {path}; name another file")
        name = os.fsencode(path)
        self._path = b"./-" if name == b"-" else name  # not standard input

    def plan(self, options: dict[str, str]) -> tuple[str, str]:
        return _core.plan_file(self._path, options)

    def reword(self, message: str) -> str:
        return message.replace(", or - for standard input", "")


def _figures(parsed: dict[str, Any]) -> dict[str, Any]:
    floats = {key: float(parsed[key]) for key in ("makespan", "utilisation", "seconds")}
    others = ("algorithm", "migrations", "device", "seed", "iterations")
    return floats | {key: parsed.get(key) for key in others}


def _with_keywords(message: str) -> str:
    """Names the keyword where a message names the command's option."""
    options = "algorithm|bandwidth|compare|device|iterations|processors|seed|speeds|time"
    message = message.replace(" --processors N", " processors=N")
    message = message.replace(" --algorithm best", ' algorithm="best"')
    message = message.replace(" as in 1,1,2.5", " as in [1, 1, 2.5]")
    return re.sub(rf"(?<!\S)--({options})(?![\w.-])", r"`\1`", message)
