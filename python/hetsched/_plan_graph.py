# SPDX-License-Identifier: MIT
"""A workload that is a NetworkX graph, turned into the planner's tables.

NetworkX itself is never imported.
"""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, Protocol, runtime_checkable

from . import _core
from ._error import Error

_NODE_TIMES = ("weight", "cost", "time", "runtime", "duration")
_EDGE_TIMES = ("transfer", "weight", "cost", "time")
_EDGE_SIZES = ("size", "bytes", "data")
_PARTS = ("init", "compute", "fini")
_CANNOT_RUN = (0.0, math.inf, 0.0)

Attributes = Mapping[Any, Any]


@runtime_checkable
class Graph(Protocol):
    """What is used of a networkx.DiGraph or MultiDiGraph."""

    @property
    def graph(self) -> Any: ...
    @property
    def nodes(self) -> Any: ...
    @property
    def edges(self) -> Any: ...
    def is_directed(self) -> bool: ...


class GraphWorkload:
    """`tasks` and `units` lead from the names in the plan back to the graph's own objects."""

    def __init__(
        self,
        graph: Graph,
        node_time: str | None,
        edge_time: str | None,
        edge_size: str | None,
        has_bandwidth: bool,
    ) -> None:
        if not graph.is_directed():
            _refuse("its edges have no direction; give a DiGraph")
        nodes: dict[Any, Attributes] = dict(graph.nodes(data=True))
        self.notes: list[str] = []
        self.tasks = _by_name(nodes)
        self.units: dict[str, Any] = {}
        self._times: list[float] = []
        self._costs: list[tuple[float, ...]] = []
        self._read_times(nodes, node_time, graph.graph.get("units"))
        self._checkpoints = [_checkpoints(node, data) for node, data in nodes.items()]
        self._edges: list[tuple[int, int, float, float]] = []
        self._read_edges(nodes, list(graph.edges(data=True)), edge_time, edge_size, has_bandwidth)

    def plan(self, options: dict[str, str]) -> tuple[str, str]:
        tables = self._times, self._costs, self._checkpoints, self._edges
        return _core.plan_graph("graph", list(self.tasks), list(self.units), *tables, options)

    def reword(self, message: str) -> str:
        return message

    def _read_times(self, nodes: dict[Any, Attributes], named: str | None, units: Any) -> None:
        key = _attribute("node", nodes.values(), _NODE_TIMES, named, "node_time")
        if key is None:
            self._note_unread("node", nodes.values(), "node_time")
            if units is None:
                return
            self.notes.append("graph: it has no times, so each task is given a time of 1")
        given = {node: 1 if key is None else data.get(key) for node, data in nodes.items()}
        for node, time in given.items():
            if time is None:
                _refuse(f"node {node!r} has no {key!r}, which others have; give it one, even 0")
            given[node] = time.tolist() if hasattr(time, "tolist") else time

        order = _units(given, units)
        if not order:
            self._times = [_amount(time, f"the {key} of node", n) for n, time in given.items()]
            return
        self.units = _by_name(order)
        for node, time in given.items():
            row = [_cost(one, node, unit) for unit, one in _on_each(order, node, time)]
            if all(cost is _CANNOT_RUN for cost in row):
                _refuse(f"node {node!r} can run nowhere; give it a time on some unit")
            self._costs += row

    def _read_edges(
        self,
        nodes: Iterable[Any],
        edges: list[tuple[Any, Any, Attributes]],
        time: str | None,
        size: str | None,
        has_bandwidth: bool,
    ) -> None:
        attributes = [data for _, _, data in edges]
        if time is None and size is None:
            time = _attribute("edge", attributes, _EDGE_TIMES, None, "edge_time")
            if time is None or has_bandwidth:
                size = _attribute("edge", attributes, _EDGE_SIZES, None, "edge_size")
            if time is not None and size is not None:
                _refuse(
                    f"its edges have both {time!r} and {size!r}; choose with "
                    f"edge_time={time!r} or edge_size={size!r}, or give both to add them"
                )
            if time is None and size is None:
                self._note_unread("edge", attributes, "edge_time or edge_size")
        else:
            _attribute("edge", attributes, (), time, "edge_time")
            _attribute("edge", attributes, (), size, "edge_size")

        def amount(key: str | None, data: Attributes, ends: tuple[Any, Any]) -> float:
            absent = key is None or key not in data
            return 0.0 if absent else _amount(data[key], f"the {key} of edge", ends)

        index = {node: number for number, node in enumerate(nodes)}
        self._edges = [
            (index[a], index[b], amount(time, data, (a, b)), amount(size, data, (a, b)))
            for a, b, data in edges
        ]

    def _note_unread(self, kind: str, attributes: Iterable[Attributes], keyword: str) -> None:
        """A time under a name that is not known would otherwise be left out silently."""
        unread = {
            repr(key)
            for data in attributes
            for key, value in data.items()
            if key != "checkpoints" and not isinstance(value, str | bool)
        }
        if unread:
            names = ", ".join(sorted(unread)[:5])
            self.notes.append(f"graph: the {kind}s' {names} went unused; {keyword} can name one")


def _refuse(problem: str) -> NoReturn:
    raise Error("usage", f"graph: {problem}")


def _by_name(objects: Iterable[Any]) -> dict[str, Any]:
    """Gives each a name of its own for messages and the chart, even 1 and "1"."""
    named: dict[str, Any] = {}
    for one in objects:
        name = text = str(one).encode("utf-8", "backslashreplace").decode()
        number = len(named)
        while name in named:
            name, number = f"{text} #{number}", number + 1
        named[name] = one
    return named


def _attribute(
    kind: str,
    attributes: Iterable[Attributes],
    usual: tuple[str, ...],
    named: str | None,
    keyword: str,
) -> str | None:
    """The attribute that the caller named, or else the only one of the usual that is used."""
    every = list(attributes)
    keys = {key for data in every for key in data}
    if named is not None:
        if every and named not in keys:
            _refuse(f"no {kind} has the attribute {named!r}; correct {keyword}")
        return named
    found = sorted(key for key in keys if isinstance(key, str) and key.lower() in usual)
    if len(found) > 1:
        _refuse(
            f"its {kind}s have both {found[0]!r} and {found[1]!r}; "
            f"choose one, as in {keyword}={found[0]!r}"
        )
    return found[0] if found else None


def _units(times: dict[Any, Any], declared: Any) -> dict[Any, None]:
    """The units, as an ordered set. It is empty if the options are to describe them."""
    if declared is not None:
        is_list = isinstance(declared, Iterable) and not isinstance(declared, str)
        listed = list(declared) if is_list else []
        if not listed or len(set(listed)) != len(listed):
            _refuse(f"its 'units' is {declared!r}; give a list that names each unit once")
        return dict.fromkeys(listed)
    lists = [time for time in times.values() if isinstance(time, list | tuple)]
    dicts = [time for time in times.values() if isinstance(time, Mapping)]
    if lists and dicts:
        _refuse("some nodes list their times, and others name units; set graph.graph['units']")
    if lists:
        return dict.fromkeys(map(str, range(len(lists[0]))))
    units = dict.fromkeys(unit for time in dicts for unit in time)
    if "compute" in units and all(unit in _PARTS for unit in units):
        _refuse("init, compute and fini belong to a unit, as in {'gpu': {'compute': 1}}")
    return units


def _on_each(units: dict[Any, None], node: Any, time: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(time, Mapping):
        for unit in time:
            if unit not in units:
                _refuse(f"node {node!r} has a time on {unit!r}; add that to graph.graph['units']")
        return ((unit, time.get(unit)) for unit in units)
    if isinstance(time, list | tuple):
        if len(time) != len(units):
            _refuse(
                f"node {node!r} lists {len(time)} times; give one for each of {len(units)} units"
            )
        return zip(units, time, strict=True)
    return ((unit, time) for unit in units)


def _cost(given: Any, node: Any, unit: Any) -> tuple[float, ...]:
    if isinstance(given, Mapping):
        if "compute" not in given or any(part not in _PARTS for part in given):
            _refuse(
                f"node {node!r} has {list(given)} on {unit!r}; "
                "give compute, and perhaps init and fini"
            )
        return tuple(
            _amount(given.get(p, 0), f"the {p} time on {unit!r} of node", node) for p in _PARTS
        )
    if given is None or (isinstance(given, numbers.Real) and float(given) == math.inf):
        return _CANNOT_RUN
    return 0.0, _amount(given, f"the time on {unit!r} of node", node), 0.0


def _number(value: Any) -> float:
    """NaN if it is none. Graphs that were read from DOT have strings, perhaps still in quotes."""
    try:
        return float(value.strip('"') if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _amount(value: Any, what: str, owner: Any) -> float:
    number = _number(value)
    if not 0 <= number <= _core.longest_time:
        _refuse(f"{what} {owner!r} is {value!r}; give a number from 0 to {_core.longest_time}")
    return number + 0.0  # without the sign of a zero


def _checkpoints(node: Any, data: Attributes) -> int:
    count = _number(data.get("checkpoints", 1))
    if not (1 <= count <= _core.most_checkpoints and count.is_integer()):
        _refuse(
            f"node {node!r} has {data['checkpoints']!r} checkpoints; "
            f"give a whole number from 1 to {_core.most_checkpoints}"
        )
    return int(count)
