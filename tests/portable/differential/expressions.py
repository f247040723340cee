# SPDX-License-Identifier: MIT
"""Random expressions of a given type, whose values OpenCL C fixes to the last bit.

None has undefined behaviour: operands are narrowed before signed arithmetic, divisors are made odd,
and reals are bounded before they become integers. The bits of a NaN are never seen. Calls with side
effects may come in any order that C allows, and must come in Clang's.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import values
from cltypes import (
    BOOL,
    INT,
    INTEGERS,
    LANES,
    NUMBERS,
    SCALARS,
    UINT,
    ULONG,
    Array,
    Number,
    Struct,
    Type,
    common,
)

LEVELS = [",", "=", "?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"]
PRECEDENCE = {op: level for level, ops in enumerate(LEVELS) for op in ops.split()}
ASSIGNMENT, UNARY, POSTFIX = 1, len(LEVELS), len(LEVELS) + 1
QUERIES = "global_id local_id group_id global_size local_size num_groups global_offset".split()


@dataclass(frozen=True)
class Expression:
    text: str
    type: Number
    precedence: int = POSTFIX

    def at(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"

    def __str__(self) -> str:
        return self.at(ASSIGNMENT)


@dataclass(frozen=True)
class Variable:
    name: str
    type: Type
    writable: bool = True


def binary(a: Expression, op: str, b: Expression, result: Number) -> Expression:
    level = PRECEDENCE[op]
    return Expression(f"{a.at(level)} {op} {b.at(level + 1)}", result, level)


def cast(kind: Number, a: Expression) -> Expression:
    # Without the parentheses, a vector's cast could be read as the start of a literal.
    return Expression(f"({kind}){a.at(POSTFIX + kind.vector)}", kind, UNARY)


def call(result: Number, name: str, *arguments: object) -> Expression:
    return Expression(f"{name}({', '.join(map(str, arguments))})", result)


def constant(kind: Number, value: object) -> Expression:
    plain = Expression(str(value), INT, UNARY)
    return plain if kind == INT else cast(kind, plain)


def narrowed(a: Expression, bits: int) -> Expression:
    """An integer that has at most `bits` bits, with its sign."""
    if a.type.bits <= bits:
        return a
    return binary(a, ">>", constant(INT, a.type.bits - bits), a.type.promoted)


def bounded(a: Expression, low: object, high: object) -> Expression:
    """A real within these bounds, so neither infinite nor NaN. A zero's sign is not fixed."""
    above = call(a.type, "fmax", a, constant(a.type.scalar, low))
    return call(a.type, "fmin", above, constant(a.type.scalar, high))


def convertible(a: Expression, to: Number) -> Expression:
    """A value that may be converted to `to`."""
    if not a.type.real or to.real or to == BOOL:
        return a
    limit = 3 << (to.bits - 3)
    return bounded(a, -limit if to.signed else 0, limit)


def divisible(a: Expression, b: Expression, result: Number) -> tuple[Expression, Expression]:
    odd = binary(b, "|", constant(b.type.scalar, 1), b.type.promoted)
    return narrowed(a, result.bits - 1) if result.signed else a, odd


class Expressions:
    """Makes expressions from the variables in scope."""

    def __init__(
        self, random: Random, builtin: Callable[[Expressions, Number, int], Expression]
    ) -> None:
        self.random = random
        self.builtin = builtin
        self.variables: list[Variable] = []
        self.functions: list[tuple[str, Number, list[Number]]] = []
        self.enumerators: list[str] = []
        self.next = ""  # a call that changes the variable `state`
        self.counters: list[Expression] = []  # each may be changed once in this full expression
        # Few vector types in a kernel make its variables meet more often.
        self.vectors = [random.choice(NUMBERS).times(self.lanes()) for _ in range(2)]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, words: str) -> str:
        return self.random.choice(words.split())

    def lanes(self) -> int:
        return self.random.choices(LANES, [5, 4, 5, 2, 1])[0]

    def number(self) -> Number:
        return self.random.choice(self.vectors if self.chance(0.35) else SCALARS)

    def scalar(self, depth: int, among: list[Number] = SCALARS) -> Expression:
        return self.of(self.random.choice([*among, INT, INT]), depth)

    def loose(self, kind: Number, depth: int) -> Expression:
        """An expression that converts implicitly to `kind`."""
        if self.chance(0.85 if kind.vector else 0.5):
            return self.of(kind, depth)
        return convertible(self.scalar(depth, NUMBERS if kind.vector else SCALARS), kind)

    def of(self, kind: Number, depth: int) -> Expression:
        if depth <= 0:
            return self.leaf(kind)
        makers = [self.conversion, self.conversion, self.part, self.comma, self.invocation]
        if kind != BOOL:
            makers += [self.library] * 4
        if kind == kind.promoted:
            makers += [self.arithmetic] * 5 + [self.unary, self.conditional]
        if kind == INT or (kind.vector and kind.signed):
            makers += [self.test] * 3
        if kind.vector:
            makers += [self.vector_literal] * 3
        if kind == ULONG:
            makers += [self.size] * 2
        return self.random.choice(makers)(kind, depth - 1)

    def library(self, kind: Number, depth: int) -> Expression:
        return self.builtin(self, kind, depth)

    def leaf(self, kind: Number) -> Expression:
        if kind == UINT and self.chance(0.4):
            return Expression(self.next, UINT)
        if self.chance(0.7) and (found := self.place(kind)):
            return found
        if kind.vector:
            return self.vector_literal(kind, 0) if self.chance(0.3) else self.load(kind)
        if kind == INT and self.chance(0.15):
            return Expression(self.random.choice(self.enumerators), INT)
        if kind == ULONG and self.chance(0.4):
            return call(ULONG, "get_" + self.random.choice(QUERIES), self.pick("0 0 1 2 g%3"))
        if kind == UINT and self.chance(0.1):
            return call(UINT, "get_work_dim")
        if kind in values.NAMED and self.chance(0.7):
            return Expression(values.literal(self.random, kind), kind)
        if not kind.real and self.chance(0.5):
            return cast(kind, self.effect())
        return cast(kind, self.load(UINT)) if kind == BOOL else self.load(kind)

    def effect(self) -> Expression:
        if not self.counters or self.chance(0.5):
            return Expression(self.next, UINT)
        counter = self.counters.pop()
        form = self.pick("{}++ {}-- (++{}) (--{}) ({}*=3u) ({}^=g)")
        return Expression(form.format(counter), counter.type)

    def load(self, kind: Number) -> Expression:
        start = values.SECTION_WORDS * (kind.bits // 32 * kind.real) + self.random.randrange(64)
        pointer = f"(global const {kind.scalar} *)(in + {start})"
        if kind.vector:
            return call(kind, f"vload{kind.lanes}", self.pick("0 1"), pointer + " + g")
        return Expression(f"({pointer})[g]", kind)

    def place(self, kind: Number | None = None, writable: bool = False) -> Expression | None:
        """A variable or a part of one, of this type or of any."""

        def holds(whole: Type) -> bool:
            if isinstance(whole, Array):
                return holds(whole.element)
            if isinstance(whole, Struct):
                return any(holds(member) for _, member in whole.members)
            return kind is None or (whole.scalar == kind.scalar and whole.lanes >= kind.lanes)

        found = [v for v in self.variables if holds(v.type) and v.writable >= writable]
        if not found:
            return None
        variable = self.random.choice(found)
        text, whole = variable.name, variable.type
        while not isinstance(whole, Number):
            if isinstance(whole, Array):
                index = self.pick(
                    f"0 {whole.length - 1} g%{whole.length} {self.next}%{whole.length}"
                )
                text, whole = f"{text}[{index}]", whole.element
            else:
                name, whole = self.random.choice([m for m in whole.members if holds(m[1])])
                text += "." + name
        result = Expression(text, whole)
        lanes = kind.lanes if kind else self.random.choice([1, 2, 3, whole.lanes, whole.lanes])
        if whole.vector and (lanes < whole.lanes or (lanes == whole.lanes and self.chance(0.3))):
            return self.swizzle(result, lanes, writable)
        return result

    def swizzle(self, a: Expression, lanes: int, distinct: bool = False) -> Expression:
        have = a.type.lanes
        if have > 2 * lanes and have != 3 and self.chance(0.3):
            return self.swizzle(self.swizzle(a, have // 2, distinct), lanes, distinct)
        if have == 2 * lanes and self.chance(0.6):
            name = self.pick("lo hi even odd")
        elif (have, lanes) == (3, 2) and self.chance(0.3):
            name = self.pick("lo even")
        else:
            letters = have <= 4 and lanes <= 4 and self.chance(0.7)
            names = ("xyzw" if letters else self.pick("0123456789abcdef 0123456789ABCDEF"))[:have]
            chosen = (
                self.random.sample(names, lanes)
                if distinct
                else self.random.choices(names, k=lanes)
            )
            name = ("" if letters else self.pick("s S")) + "".join(chosen)
        return Expression(f"{a.at(POSTFIX)}.{name}", a.type.times(lanes))

    def part(self, kind: Number, depth: int) -> Expression:
        if kind == BOOL:
            return self.conversion(kind, depth)
        return self.swizzle(self.of(kind.times(self.lanes()), depth), kind.lanes)

    def vector_literal(self, kind: Number, depth: int) -> Expression:
        parts, left = [], kind.lanes
        while left > 0:
            fitting = [n for n in (1, 1, *LANES) if left / 4 <= n <= left and n < kind.lanes]
            lanes = self.random.choice(fitting)
            part = kind.times(lanes)
            parts.append(self.of(part, depth - 1) if lanes > 1 else self.loose(part, depth - 1))
            left -= lanes
        return Expression(f"({kind})({', '.join(map(str, parts))})", kind, UNARY)

    def conversion(self, kind: Number, depth: int) -> Expression:
        # Clang spreads a bool over a vector as -1 or as 1, by its version.
        a = self.scalar(depth, NUMBERS if kind.vector else SCALARS)
        return cast(kind, convertible(a, kind))

    def comma(self, kind: Number, depth: int) -> Expression:
        # In parentheses after a vector's cast, a bare comma would part a literal.
        return Expression(f"({self.effect()}, {self.of(kind, depth)})", kind)

    def invocation(self, kind: Number, depth: int) -> Expression:
        found = [function for function in self.functions if function[1] == kind]
        if not found:
            return self.of(kind, depth + 1)
        name, _, parameters = self.random.choice(found)
        return call(kind, name, "in", "g", *(self.loose(one, depth) for one in parameters))

    def size(self, kind: Number, depth: int) -> Expression:
        if self.chance(0.3):
            return call(kind, "sizeof", self.random.choice(self.variables).name)
        return call(kind, "sizeof", self.of(self.number(), depth + self.chance(0.5)))

    def operands(self, kind: Number, depth: int) -> tuple[Expression, Expression]:
        """Two expressions that the usual conversions bring to `kind`."""
        if kind.vector:
            lower = [t for t in INTEGERS if kind.real or t.bits < kind.bits]
            other = kind if self.chance(0.6) else self.random.choice([*lower, kind.scalar])
            a, b = self.random.sample([kind, other], 2)
        else:
            a, b = self.random.choice(
                [(a, b) for a in SCALARS for b in SCALARS if common(a, b) == kind]
            )
        return self.of(a, depth), self.of(b, depth - self.chance(0.5))

    def arithmetic(self, kind: Number, depth: int) -> Expression:
        if kind.real:
            op = self.pick("+ - * /" if kind.bits == 64 else "+ - *")
        else:
            op = self.pick("+ - * / % & | ^ << >>")
        if op in ("<<", ">>"):
            left = self.random.choice([kind] + [t for t in SCALARS if t.promoted == kind])
            count = self.of(kind, 0) if self.chance(0.5) else self.scalar(depth, INTEGERS)
            return binary(self.of(left, depth), op, count, kind)
        a, b = self.operands(kind, depth)
        if op in "/%" and not kind.real:
            if kind.vector:  # so that no promotion outranks the vector
                a, b = (one if one.type.vector else cast(kind, one) for one in (a, b))
            a, b = divisible(a, b, kind)
        elif op in "+-*" and kind.signed and kind.bits >= 32:
            bits = kind.bits // 2 - 1 if op == "*" else kind.bits - 2
            a, b = narrowed(a, bits), narrowed(b, bits)
        return binary(a, op, b, kind)

    def unary(self, kind: Number, depth: int) -> Expression:
        op = self.pick("+ -" if kind.real else "+ - ~")
        a = self.of(self.random.choice([kind] + [t for t in SCALARS if t.promoted == kind]), depth)
        if op == "-" and kind.signed and kind.bits >= 32:
            a = narrowed(a, kind.bits - 1)
        return Expression(op + a.at(POSTFIX), kind, UNARY)

    def test(self, kind: Number, depth: int) -> Expression:
        op = self.pick("== != < <= > >= && || !")
        if kind.vector:
            same = [t.times(kind.lanes) for t in NUMBERS if t.bits == kind.bits]
            a, b = self.operands(self.random.choice(same), depth)
        else:
            a, b = self.scalar(depth), self.scalar(depth)
        if op == "!":
            return Expression("!" + (b if b.type.vector else a).at(UNARY), kind, UNARY)
        return binary(a, op, b, kind)

    def conditional(self, kind: Number, depth: int) -> Expression:
        level = PRECEDENCE["?"]
        condition = self.scalar(depth, [*INTEGERS, BOOL]).at(level + 1)
        a, b = self.operands(kind, depth)
        if kind.vector and self.chance(0.5):
            condition = self.of(kind.of(self.pick("signed unsigned")), depth).at(level + 1)
        return Expression(f"{condition} ? {a} : {b.at(level)}", kind, level)
