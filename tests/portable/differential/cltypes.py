# SPDX-License-Identifier: MIT
"""OpenCL C's types, with its rules for conversions and layout."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

LANES = (2, 3, 4, 8, 16)


@dataclass(frozen=True)
class Number:
    """A scalar or a vector. Its family is "signed", "unsigned", "real" or "bool"."""

    family: str
    bits: int
    lanes: int = 1

    def __str__(self) -> str:
        if self.family == "bool":
            return "bool"
        if self.real:
            name = {32: "float", 64: "double"}[self.bits]
        else:
            name = {8: "char", 16: "short", 32: "int", 64: "long"}[self.bits]
        return "u" * (self.family == "unsigned") + name + str(self.lanes) * self.vector

    @property
    def real(self) -> bool:
        return self.family == "real"

    @property
    def signed(self) -> bool:
        return self.family == "signed"

    @property
    def vector(self) -> bool:
        return self.lanes > 1

    @property
    def scalar(self) -> Number:
        return self.times(1)

    @property
    def size(self) -> int:
        return self.bits // 8 * (4 if self.lanes == 3 else self.lanes)

    @property
    def alignment(self) -> int:
        return self.size

    @property
    def promoted(self) -> Number:
        return INT if self.bits < 32 and not self.vector else self

    def times(self, lanes: int) -> Number:
        return replace(self, lanes=lanes)

    def of(self, family: str) -> Number:
        return replace(self, family=family)


INTEGERS = [Number(family, bits) for bits in (8, 16, 32, 64) for family in ("signed", "unsigned")]
CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG = INTEGERS
FLOAT, DOUBLE = REALS = [Number("real", 32), Number("real", 64)]
BOOL = Number("bool", 8)
NUMBERS = INTEGERS + REALS
SCALARS = [*NUMBERS, BOOL]


def common(a: Number, b: Number) -> Number:
    """The usual arithmetic conversions of two scalars."""
    return max(a.promoted, b.promoted, key=lambda t: (t.real, t.bits, not t.signed))


@dataclass(frozen=True)
class Array:
    element: Type
    length: int

    @property
    def size(self) -> int:
        return self.element.size * self.length

    @property
    def alignment(self) -> int:
        return self.element.alignment


@dataclass(frozen=True)
class Struct:
    """A struct, or a union of members that all have one size."""

    name: str
    members: tuple[tuple[str, Type], ...]
    union: bool = False

    def __str__(self) -> str:
        return self.name

    @property
    def offsets(self) -> list[int]:
        found, end = [], 0
        for _, member in self.members:
            found.append(0 if self.union else round_up(end, member.alignment))
            end = found[-1] + member.size
        return found

    @property
    def size(self) -> int:
        return round_up(self.offsets[-1] + self.members[-1][1].size, self.alignment)

    @property
    def alignment(self) -> int:
        return max(member.alignment for _, member in self.members)


Type = Number | Array | Struct


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def declaration(kind: Type, name: str) -> str:
    if isinstance(kind, Array):
        return declaration(kind.element, f"{name}[{kind.length}]")
    return f"{kind} {name}"


def leaves(kind: Type, path: str, offset: int = 0) -> Iterator[tuple[str, Number, int]]:
    """The path, type and offset of each number in an object."""
    if isinstance(kind, Number):
        yield path, kind, offset
    elif isinstance(kind, Array):
        for i in range(kind.length):
            yield from leaves(kind.element, f"{path}[{i}]", offset + i * kind.element.size)
    else:
        for (name, member), start in zip(kind.members, kind.offsets, strict=True):
            yield from leaves(member, f"{path}.{name}", offset + start)
