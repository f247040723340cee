# SPDX-License-Identifier: MIT
"""The values in a state that are no arrays, and how each is taken apart and put together again."""

import base64
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import importlib
import inspect
import pathlib
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

Parts = dict[Any, Any]

JSON_TYPES = (type(None), bool, int, float, str)


def _base64(data: bytes | bytearray) -> str:
    return base64.b64encode(data).decode()


def _torch() -> Any:
    return importlib.import_module("torch")


def _torch_dtype(name: str) -> Any:
    dtype = getattr(_torch(), name)
    if not isinstance(dtype, _torch().dtype):
        raise ValueError(f"{name} is no dtype")
    return dtype


# Types that are saved as JSON values. Each has its name, and the functions there and back.
SCALARS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "builtins.bytes": (_base64, base64.b64decode),
    "builtins.complex": (lambda z: [z.real, z.imag], lambda parts: complex(*parts)),
    "builtins.int": (hex, lambda digits: int(digits, 16)),  # for those that are very long
    "builtins.range": (lambda r: [r.start, r.stop, r.step], lambda parts: range(*parts)),
    "datetime.date": (datetime.date.isoformat, datetime.date.fromisoformat),
    "datetime.datetime": (datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "datetime.timedelta": (
        lambda time: [time.days, time.seconds, time.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    "decimal.Decimal": (str, decimal.Decimal),
    "fractions.Fraction": (str, fractions.Fraction),
    f"{pathlib.PosixPath.__module__.partition('.')[0]}.PosixPath": (str, pathlib.Path),
    "torch.Size": (list, lambda sizes: _torch().Size(sizes)),
    "torch.device": (str, lambda name: _torch().device(name)),
    "torch.dtype": (lambda dtype: str(dtype).removeprefix("torch."), _torch_dtype),
}


def scalar_name(value: object) -> str | None:
    name = f"{type(value).__module__.partition('.')[0]}.{type(value).__qualname__}"
    return name if name in SCALARS else None


def is_code(value: object) -> bool:
    """Other things that can be called, such as a network, may have a state of their own."""
    return callable(value) and (
        inspect.isroutine(value)
        or isinstance(value, type | functools.partial)
        or type(value).__name__ == "ufunc"
        or hasattr(value, "__wrapped__")
    )


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def find_class(name: str) -> Any:
    """Looks only in modules that are loaded, so that a file cannot have code run."""
    module, _, qualified = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualified.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def _is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def _is_record(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) or class_name(cls) in (
        class_name(types.SimpleNamespace),
        "argparse:Namespace",
    )


_SEQUENCES = (list, tuple, set, frozenset, bytearray, collections.deque)


def is_container(cls: object) -> bool:
    return isinstance(cls, type) and (
        cls in _SEQUENCES
        or issubclass(cls, dict | enum.Enum)
        or _is_named_tuple(cls)
        or _is_record(cls)
    )


def parts_of(container: Any) -> tuple[Parts, Parts]:
    """A container's items by key or index, and its attributes by name."""
    cls = type(container)
    if isinstance(container, enum.Enum):
        return {0: container.value}, {}
    attributes = dict(getattr(container, "__dict__", {}))
    if dataclasses.is_dataclass(cls):
        names = (field.name for field in dataclasses.fields(cls))
        attributes |= {name: getattr(container, name) for name in names if hasattr(container, name)}
    if cls is collections.deque:
        attributes["maxlen"] = container.maxlen
    elif isinstance(container, collections.defaultdict):
        attributes["default_factory"] = container.default_factory
    if isinstance(container, dict):
        return dict(container), attributes
    if cls in _SEQUENCES or _is_named_tuple(cls):
        return dict(enumerate(container)), attributes
    return {}, attributes


def walk(
    state: object, opens: Callable[[object], bool] = lambda value: False
) -> Iterator[tuple[str, Any]]:
    """Each value but JSON's own, once, with its path. `opens` chooses other objects to look into."""
    pending: list[tuple[str, Any]] = [("state", state)]
    seen = set()
    for path, value in pending:  # breadth first, so that each has its shortest path
        if id(value) in seen:
            continue
        seen.add(id(value))
        yield path, value
        if is_container(type(value)) or opens(value):
            for parts, form in zip(parts_of(value), ("{}[{!r}]", "{}.{}"), strict=True):
                pending += (
                    (form.format(path, key), part)
                    for key, part in parts.items()
                    if type(part) not in JSON_TYPES
                )


def assemble(cls: Any, items: Parts, attributes: Parts, into: Any) -> Any:
    """The reverse of parts_of(). It refills `into`, if that is not None and can be changed.

    It calls no constructor of the program's own.
    """
    values = list(items.values())
    if issubclass(cls, enum.Enum):
        return cls(values[0])
    if cls is frozenset:
        return cls(values)
    if cls is collections.deque:
        maxlen = attributes.pop("maxlen")
        into = into if into is not None and into.maxlen == maxlen else cls(maxlen=maxlen)
    if issubclass(cls, tuple):
        into = tuple.__new__(cls, values)
    elif cls in _SEQUENCES:
        into = into if into is not None else cls()
        into.clear()
        (into.update if cls is set else into.extend)(values)
    elif issubclass(cls, dict):
        base: Any = collections.OrderedDict if issubclass(cls, collections.OrderedDict) else dict
        into = into if into is not None else base.__new__(cls)
        base.clear(into)
        for key, value in items.items():
            base.__setitem__(into, key, value)
    elif into is None:
        into = cls() if cls is types.SimpleNamespace else object.__new__(cls)
    getattr(into, "__dict__", {}).clear()
    for name, value in attributes.items():
        object.__setattr__(into, name, value)
    return into
