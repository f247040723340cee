# SPDX-License-Identifier: MIT
"""Random generators, and the libraries' global ones, as objects with a state_dict()."""

import array
import importlib
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Accessors:
    """How to get an object's state, and to set it."""

    get: Callable[[], Any]
    set: Callable[[Any], object]


def _of_python(generator: Any) -> Accessors:
    # As bytes, the 625 words cost a small part of what they would as numbers.
    def get() -> tuple[int, bytes, float | None]:
        version, words, gauss = generator.getstate()
        return version, array.array("I", words).tobytes(), gauss

    return Accessors(
        get, lambda state: generator.setstate((state[0], (*array.array("I", state[1]),), state[2]))
    )


def _of_numpy(bits: Any) -> Accessors:
    """Generator.spawn() depends on the seed sequence, which the bits' own state leaves out."""
    seeds_type = sys.modules["numpy.random"].SeedSequence

    def get() -> tuple[Any, Any]:
        return bits.state, bits.seed_seq.state if isinstance(bits.seed_seq, seeds_type) else None

    def set_state(state: tuple[Any, Any]) -> None:
        bits.state = state[0]
        if state[1] is not None:
            seeds_type.__init__(bits.seed_seq, **state[1])

    return Accessors(get, set_state)


def accessors_of(value: Any) -> Accessors | None:
    """For a generator, or for anything with state_dict() and load_state_dict(); else None."""
    # A dict may answer for any attribute. A wrapper, such as a compiled model, may pass these on.
    holder = type(value) if isinstance(value, dict | type) else value
    if hasattr(holder, "state_dict") and hasattr(holder, "load_state_dict"):
        return Accessors(value.state_dict, value.load_state_dict)
    if type(value) is random.Random:
        return _of_python(value)
    if numpy_random := sys.modules.get("numpy.random"):
        if isinstance(value, numpy_random.Generator):
            return _of_numpy(value.bit_generator)
        if isinstance(value, numpy_random.BitGenerator):
            return _of_numpy(value)
        if isinstance(value, numpy_random.RandomState):
            return Accessors(lambda: value.get_state(legacy=False), value.set_state)
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Generator):
        return Accessors(value.get_state, value.set_state)
    return None


_GLOBAL: dict[str, Callable[[Any], Accessors]] = {
    "random": _of_python,
    "numpy.random": lambda module: Accessors(
        lambda: module.get_state(legacy=False), module.set_state
    ),
    "torch": lambda module: Accessors(module.get_rng_state, module.set_rng_state),
}


class GlobalGenerators:
    """Those of Python, NumPy and PyTorch, as far as the program has imported them."""

    def __init__(self) -> None:
        # PyTorch has a generator for each card. One state follows the task from card to card.
        self.torch_cuda: Any = None

    def state_dict(self) -> dict[str, Any]:
        state = {
            name: accessors(sys.modules[name]).get()
            for name, accessors in _GLOBAL.items()
            if name in sys.modules
        }
        return {**state, "torch.cuda": self.torch_cuda}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, accessors in _GLOBAL.items():
            if name in state:
                accessors(importlib.import_module(name)).set(state[name])
        self.torch_cuda = state["torch.cuda"]
