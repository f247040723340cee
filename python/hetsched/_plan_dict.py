# SPDX-License-Identifier: MIT
"""A workload that is a dict, turned into the JSON that the planner reads."""

import json
import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any

from . import _core
from ._error import Error

_DEEPEST = 64  # as for a file; it also stops at a dict that contains itself


class DictWorkload:
    """`tasks` and `units` lead from the names in the plan back to ids that are not strings."""

    def __init__(self, workload: Mapping[str, Any]) -> None:
        self._plain = _plain(workload, ())
        self.notes: list[str] = []
        self.tasks = _by_name(
            task.get("id") for task in self._list("tasks") if isinstance(task, dict)
        )
        self.units = _by_name(self._list("units"))

    def plan(self, options: dict[str, str]) -> tuple[str, str]:
        return _core.plan_text("workload", json.dumps(self._plain), options)

    def reword(self, message: str) -> str:
        """The text has one line, which the caller never saw."""
        return re.sub(r"^workload:1:", "workload:", message).replace(", first on line 1", "")

    def _list(self, key: str) -> list[Any]:
        items = self._plain.get(key)
        return items if isinstance(items, list) else []


def _by_name(ids: Iterable[Any]) -> dict[str, Any]:
    return {json.dumps(one): one for one in ids if isinstance(one, int | float)}


def _plain(value: Any, path: tuple[Any, ...]) -> Any:
    """The value in JSON's types. `path` has the keys that lead to it."""
    if isinstance(value, str) or value is None or type(value) in (int, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float | numbers.Real):
        if not math.isfinite(value):
            raise _refusal(path, f"is {value}; give a finite number, or leave it out")
        return float(value)
    if len(path) > _DEEPEST:
        raise _refusal(path[:4], f"has over {_DEEPEST} levels; does it contain itself?")
    if isinstance(value, Mapping):
        return {_key(key, path): _plain(item, (*path, key)) for key, item in value.items()}
    if hasattr(value, "tolist"):  # an array or a scalar of NumPy's, PyTorch's or the like
        return _plain(value.tolist(), path)
    if isinstance(value, Iterable) and not isinstance(value, bytes | set | frozenset):
        return [_plain(item, (*path, index)) for index, item in enumerate(value)]
    raise _refusal(path, f"is a {type(value).__name__}; give a string, number, list or dict")


def _key(key: Any, path: tuple[Any, ...]) -> Any:
    if not isinstance(key, str | numbers.Real):
        raise _refusal(path, f"has the key {key!r}; give a string or a number")
    return _plain(key, path)


def _refusal(path: tuple[Any, ...], problem: str) -> Error:
    return Error("usage", "workload" + "".join(f"[{key!r}]" for key in path) + " " + problem)
