# SPDX-License-Identifier: MIT
"""A task's state as bytes: a tree in JSON, and then the elements of its arrays.

The layout is in docs/reference/formats.md. JSON's own values stand for themselves. Any other is an
object with one of these members:

    scalar   the name of a type in _values.SCALARS, with its "value"
    array    the name of a family in _arrays.FAMILIES, with what its describe() gives
    class    a container's class, with "items" and "attributes" as lists of pairs
    object   the class of something with a state_dict(), which is in "state"
    code     a function or class, which is not saved: the program supplies it again
    same     the number of an earlier array, container or object, counted as they end

Restoring keeps to what an uninterrupted run would have done with the program's own variables. An
array, container or object that the task began with has its first path as its "origin", and is
refilled wherever it is now. A view of such an array becomes one again. Whatever else a step has made
is made again.
"""

import json
import struct
import sys
import weakref
from collections.abc import Generator, Iterator
from typing import Any

from . import _values
from ._arrays import FAMILIES, NUMPY, Description, Family, family_of
from ._random import accessors_of
from ._torch import TorchObjects

_HEADER = struct.Struct("<BQ")  # cereal's mark for little-endian, and the length of a string
_VERSION = 1
_BUILT_IN_FACTORIES = {cls.__name__: cls for cls in (dict, float, int, list, set, str, tuple)}

Filling = Generator[Any, None, Any]


class Start:
    """What the state held as the task began, by path."""

    def __init__(self, state: object) -> None:
        self.arrays: dict[str, weakref.ref[Any]] = {}
        self.ids: dict[str, int] = {}  # of containers and objects, so as to keep none alive
        self.object_classes: dict[str, type] = {}
        self.code: dict[str, object] = {}
        self.classes: dict[str, type] = {}
        self.model_bytes = 0  # of the arrays in objects
        self.entries = _entries(state)
        _Encoder(self, surveying=True).encode(state, "state")


def _entries(state: object) -> list[str]:
    if accessors_of(state) or not _values.is_container(type(state)) or isinstance(state, list):
        return []
    return sorted(repr(key) for parts in _values.parts_of(state) for key in parts)


def _is_json(value: Any) -> bool:
    return type(value) in _values.JSON_TYPES and (
        type(value) is not int or value.bit_length() < 999
    )


class _Encoder:
    def __init__(self, start: Start, surveying: bool = False) -> None:
        self.start = start
        self.surveying = surveying
        self.arrays: list[tuple[Family, Any, Description]] = []
        self.origins = {number: path for path, number in start.ids.items()}
        self.array_origins = {id(ref()): path for path, ref in start.arrays.items()}
        self.claimed: set[str] = set()  # the origins of the objects so far
        self.seen: dict[int, tuple[int, object]] = {}  # holds each, so that no id is reused
        self.in_object = False

    def encode(self, value: Any, path: str) -> Any:
        if _is_json(value):
            return value
        if id(value) in self.seen:
            return {"same": self.seen[id(value)][0]}
        if name := _values.scalar_name(value):
            return {"scalar": name, "value": _values.SCALARS[name][0](value)}
        if family := family_of(value):
            node = self._array(family, value, path)
        elif "numpy" in sys.modules and isinstance(value, NUMPY.module.generic):
            node = {**self._array(NUMPY, NUMPY.module.asarray(value), path), "element": True}
        elif accessors_of(value):
            node = self._object(value, path)
        elif _values.is_container(type(value)):
            node = self._container(value, path)
        elif isinstance(value, str):
            return str(value)
        elif _values.is_code(value):
            return self._code(value, path)
        elif type(value).__name__.startswith("Uninitialized"):
            raise TypeError(f"cannot save {path}: its module is lazy; call that once before run()")
        else:
            raise TypeError(
                f"cannot save {path}, of type {type(value).__module__}.{type(value).__qualname__}; "
                "a state holds numbers, text, containers, dataclasses, random generators, objects "
                'with state_dict() and load_state_dict(), and, after place("cpu"), the arrays of '
                "NumPy, PyTorch and JAX"
            )
        self.seen[id(value)] = len(self.seen), value
        return node

    def _array(self, family: Family, array: Any, path: str) -> dict[str, Any]:
        try:
            description = family.describe(array)
        except TypeError as error:
            raise TypeError(f"cannot save {path}: it is {error}") from None
        self.arrays.append((family, array, description))
        node = {"array": family.name, **description}
        if self.in_object:
            self.start.model_bytes += array.nbytes if self.surveying else 0
        elif self.surveying:
            self.start.arrays[path] = weakref.ref(array)
        elif id(array) in self.array_origins:
            node["origin"] = self.array_origins[id(array)]
        else:
            for origin, ref in self.start.arrays.items():
                if family.owns(whole := ref()) and (position := family.locate(array, whole)):
                    return {**node, "origin": origin, **position}
        return node

    def _origin(self, value: object, path: str) -> str | None:
        if self.surveying and not self.in_object:
            self.start.ids[path] = id(value)
        return None if self.in_object else self.origins.get(id(value))

    def _object(self, value: Any, path: str) -> dict[str, Any]:
        if self.surveying:
            self.start.object_classes[path] = type(value)
        origin = self._origin(value, path)
        if self.start.object_classes.get(origin or "") is not type(value):
            origin = None
        # One that a step has made is loaded into the one that it replaced.
        target = origin or path
        if self.start.object_classes.get(target) is not type(value) or target in self.claimed:
            raise TypeError(
                f"cannot save {path}: the task began with no {type(value).__name__} of its own "
                "there to load it into; make it before run(), or keep its state_dict() instead"
            )
        self.claimed.add(target)
        accessors = accessors_of(value)
        assert accessors
        # What load_state_dict() gets is its own, and shares nothing with the rest.
        outer = self.seen, self.in_object
        self.seen, self.in_object = {}, True
        state = self.encode(accessors.get(), f"{path}.state_dict()")
        self.seen, self.in_object = outer
        return {"object": type(value).__qualname__, "origin": origin, "state": state}

    def _container(self, value: Any, path: str) -> dict[str, Any]:
        cls = type(value)
        name = _values.class_name(cls)
        if self.surveying:
            self.start.classes[name] = cls
        elif cls is not self.start.classes.get(name) and cls is not _values.find_class(name):
            raise TypeError(f"cannot save {path}: define {cls.__name__} at the top of a module")
        items, attributes = _values.parts_of(value)
        return {
            "class": name,
            "origin": self._origin(value, path),
            "items": [
                [self.encode(key, f"a key of {path}"), self.encode(item, f"{path}[{key!r}]")]
                if not (_is_json(item) and _is_json(key))
                else [key, item]
                for key, item in items.items()
            ],
            "attributes": [
                [key, self.encode(item, f"{path}.{key}")] for key, item in attributes.items()
            ],
        }

    def _code(self, value: Any, path: str) -> dict[str, Any]:
        name = getattr(value, "__name__", "")
        if _BUILT_IN_FACTORIES.get(name) is value:
            return {"code": name}
        if self.surveying:
            self.start.code[path] = value
        for origin, code in self.start.code.items():
            if code == value:
                return {"code": origin}
        raise TypeError(f"cannot save {path}: it is code that the task did not begin with")


class _Decoder:
    def __init__(self, start: Start, state: object) -> None:
        self.start = start
        self.seen: list[object] = []
        present = {id(value): value for _, value in _values.walk(state)}
        self.originals = {path: present.get(number) for path, number in start.ids.items()}

    def decode(self, node: Any, live: Any, path: str) -> Filling:
        """`live` is what the state has there now, if anything."""
        if not isinstance(node, dict):
            return node
        if "same" in node:
            return self.seen[node["same"]]
        if "scalar" in node:
            return _values.SCALARS[node["scalar"]][1](node["value"])
        if "code" in node:
            return self._code(node["code"])
        if "array" in node:
            value = yield from self._array(node, path)
        elif "object" in node:
            value = yield from self._object(node, live, path)
        else:
            value = yield from self._container(node, live, path)
        self.seen.append(value)
        return value

    def _code(self, origin: str) -> object:
        if code := _BUILT_IN_FACTORIES.get(origin) or self.start.code.get(origin):
            return code
        raise ValueError(f"it has a function as {origin}, and the task has none")

    def _array(self, node: dict[str, Any], path: str) -> Filling:
        family = FAMILIES[node["array"]]
        original = self.start.arrays.get(node.get("origin", ""))
        into = original() if original else None
        if into is not None and "offset" in node:
            into = family.view(into, node)
        elif into is not None:
            now = json.loads(json.dumps(family.describe(into))) if family.owns(into) else {}
            if any(now.get(field) != node[field] for field in ("dtype", "shape")):
                raise ValueError(
                    f"its {path} is {node['dtype']} of shape {node['shape']}, and the task's is "
                    f"{into.dtype} of shape {list(into.shape)}"
                )
        array = yield from family.restore(node, into)
        return array[()] if "element" in node else array

    def _object(self, node: dict[str, Any], live: Any, path: str) -> Filling:
        original = self.originals.pop(node["origin"], None)
        live = original if type(original).__qualname__ == node["object"] else live
        accessors = accessors_of(live)
        if accessors is None or type(live).__qualname__ != node["object"]:
            raise ValueError(
                f"its {path} is a {node['object']}, and the task's is a {type(live).__qualname__}"
            )
        # Only objects inside this one need the present state, to be loaded into.
        inner = f"{path}.state_dict()"
        nested = any(other.startswith(inner) for other in self.start.object_classes)
        outer, self.seen = self.seen, []
        state = yield from self.decode(node["state"], accessors.get() if nested else None, inner)
        self.seen = outer
        accessors.set(state)
        return live

    def _container(self, node: dict[str, Any], live: Any, path: str) -> Filling:
        name = node["class"]
        cls = self.start.classes.get(name) or _values.find_class(name)
        if not _values.is_container(cls):
            raise ValueError(f"its {path} is a {name}, which this program does not have")
        original = self.originals.pop(node["origin"], None)
        into = original if type(original) is cls else None
        live = live if into is None else into
        live_items, live_attributes = _values.parts_of(live) if type(live) is cls else ({}, {})
        items, attributes = {}, {}
        for key, item in node["items"]:
            if isinstance(key, dict) or isinstance(item, dict):
                key = yield from self.decode(key, None, path)
                item = yield from self.decode(item, live_items.get(key), f"{path}[{key!r}]")
            items[key] = item
        for key, item in node["attributes"]:
            attributes[key] = yield from self.decode(
                item, live_attributes.get(key), f"{path}.{key}"
            )
        return _values.assemble(cls, items, attributes, into)


class State:
    """The program's state, with the count of its steps and the global random generators."""

    def __init__(self, value: object, generators: object) -> None:
        if family_of(value) is None and accessors_of(value) is None:
            if not _values.is_container(type(value)):
                raise TypeError(
                    f"a state cannot be a {type(value).__name__}; give a dict, a dataclass, an "
                    "array, or an object with state_dict() and load_state_dict()"
                )
        self.value = value
        self.generators = generators
        self.steps = 0
        self.start = Start(value)
        self.start.object_classes["generators"] = type(generators)

    def buffers_to_write(self) -> Iterator[Any]:
        encoder = _Encoder(self.start)
        torch = TorchObjects(self.value)
        tree = {
            "version": _VERSION,
            "steps": self.steps,
            "entries": [self.start.entries, _entries(self.value)],
            "groups": torch.groups(),
            "state": encoder.encode(self.value, "state"),
            "generators": encoder.encode(self.generators, "generators"),
            "autograd": encoder.encode(torch.autograd(), "autograd"),
        }
        text = json.dumps(tree, separators=(",", ":")).encode()
        yield _HEADER.pack(1, len(text))
        yield text
        for family, array, description in encoder.arrays:
            yield from family.buffers(array, description)

    def buffers_to_fill(self, may_keep: bool) -> Iterator[Any]:
        """`may_keep`: if the bytes are of this step, the state is as good, and is left alone."""
        header = bytearray(_HEADER.size)
        yield header
        text = bytearray(_HEADER.unpack(header)[1])
        yield text
        tree = json.loads(text)
        if tree["version"] != _VERSION:
            raise ValueError("it is from a newer release")
        if may_keep and tree["steps"] == self.steps:
            yield None
            return
        # A task may be made anew from a state to which steps have added, as in a notebook.
        if self.start.entries not in tree["entries"]:
            raise ValueError(
                f"its task began with {', '.join(tree['entries'][0]) or 'no entries'}, and this "
                f"one with {', '.join(self.start.entries) or 'none'}"
            )
        TorchObjects(self.value).set_groups(tree["groups"])
        decoder = _Decoder(self.start, self.value)
        restored = yield from decoder.decode(tree["state"], self.value, "state")
        if restored is not self.value and not isinstance(self.value, tuple):
            raise ValueError(f"its state is another {type(restored).__name__} than the task's")
        yield from decoder.decode(tree["generators"], self.generators, "generators")
        autograd = yield from decoder.decode(tree["autograd"], None, "autograd")
        TorchObjects(self.value).set_autograd(autograd)
        self.steps = tree["steps"]
