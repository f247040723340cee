# SPDX-License-Identifier: MIT
"""Random statements. Every variable is initialised, and every loop ends within a few rounds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random

import library
from cltypes import (
    BOOL,
    INT,
    INTEGERS,
    LONG,
    UCHAR,
    UINT,
    ULONG,
    Array,
    Number,
    Struct,
    Type,
    common,
    declaration,
    leaves,
)
from expressions import Expression, Expressions, Variable, narrowed
from library import EXACT, Tolerance

# Names that C leaves free, and C++ or CUDA does not.
AWKWARD_NAMES = "class new this template delete and not namespace operator try threadIdx x".split()


@dataclass(frozen=True)
class Output:
    """A value that each work-item stores. It is not compared if it has no tolerance."""

    text: str
    type: Number
    offset: int
    tolerance: Tolerance | None = EXACT


class Statements(Expressions):
    """Writes the body of a function."""

    def __init__(self, random: Random) -> None:
        super().__init__(random, library.exact)
        self.lines: list[str] = []
        self.indent = 0
        self.structs: list[Struct] = []
        self.outputs: list[Output] = []
        self.output_bytes = 0
        self.in_kernel = False
        self.exits: list[str] = []  # the statements that may leave this block
        self.names = 0
        self.awkward = random.sample(AWKWARD_NAMES, 2) if self.chance(0.1) else []

    def line(self, text: str) -> None:
        self.lines.append("    " * self.indent + text)
        self.counters = [Expression("ticks", UCHAR)] * self.in_kernel

    def name(self) -> str:
        self.names += 1
        return self.awkward.pop() if self.awkward else f"v{self.names}"

    @contextmanager
    def block(self, head: str, tail: str = "}", exits: str = "") -> Iterator[None]:
        outer = self.variables[:], self.exits[:]
        self.line(f"{head} {{".lstrip())
        self.indent += 1
        self.exits += exits.split()
        yield
        self.indent -= 1
        self.line(tail)
        self.variables, self.exits = outer

    def statements(self, count: int, nesting: int) -> None:
        simple: list[Callable[[], None]] = [self.declare, self.assign, self.assign, self.update]
        if self.in_kernel:
            simple += [self.store_exact] * 3 + [self.store_inexact, self.point]
        for _ in range(count):
            if nesting > 0 and self.chance(0.25):
                self.random.choice([self.branch, self.loop, self.switch])(nesting - 1)
            elif self.exits and self.chance(0.1):
                self.line(f"if ({self.scalar(1)}) {self.random.choice(self.exits)};")
            else:
                self.random.choice(simple)()

    def initialiser(self, kind: Type, value: Callable[[Number], object]) -> str:
        if isinstance(kind, Number):
            return str(value(kind))
        if isinstance(kind, Array):
            parts = [(f"[{i}]", kind.element) for i in range(kind.length)]
        else:
            parts = [("." + name, member) for name, member in kind.members]
        count = 1 if isinstance(kind, Struct) and kind.union else self.random.randint(1, len(parts))
        if self.chance(0.3):
            chosen = self.random.sample(parts, count)
            items = [f"{name} = {self.initialiser(part, value)}" for name, part in chosen]
        else:
            items = [self.initialiser(part, value) for _, part in parts[:count]]
        return "{" + ", ".join(items) + "}"

    def declare(self) -> None:
        kind: Type = self.random.choice(self.structs) if self.chance(0.2) else self.number()
        if self.chance(0.2):
            kind = Array(kind, self.random.randint(1, 3))
        depth = 2 * isinstance(kind, Number)
        value = self.initialiser(kind, lambda part: self.loose(part, depth))
        if isinstance(kind, Struct) and self.chance(0.4):
            same = [v.name for v in self.variables if v.type == kind]
            value = self.random.choice([f"({kind}){value}", *same])
        name = self.name()
        qualifier = self.random.choice(["const ", "private ", "volatile "] + [""] * 9)
        self.line(f"{qualifier}{declaration(kind, name)} = {value};")
        self.variables.append(Variable(name, kind, qualifier != "const "))

    def point(self) -> None:
        """Declares an array, and a pointer into it."""
        kind, array, pointer = self.number(), self.name(), self.name()
        self.line(f"{kind} {array}[] = {{{self.loose(kind, 1)}, {self.loose(kind, 0)}}};")
        target = self.random.choice(["{} + g % 2", "&{}[1]", "(void *){}"]).format(array)
        self.line(f"{kind} *{pointer} = {target};")
        self.store(Expression(f"{pointer} - {array}", LONG))
        self.variables += [Variable(array, Array(kind, 2)), Variable(f"(*{pointer})", kind)]

    def target(self) -> Expression:
        return self.place(writable=True) or Expression("state", UINT)

    def assign(self) -> None:
        structs = [v for v in self.variables if isinstance(v.type, Struct)]
        pairs = [(a, b) for a in structs for b in structs if a.type == b.type and a.writable]
        if pairs and self.chance(0.1):
            a, b = self.random.choice(pairs)
            self.line(f"{a.name} = {b.name};")
        else:
            target = self.target()
            self.change(target, f"{target} = {self.loose(target.type, 2)}")

    def update(self) -> None:
        target = self.target()
        kind = target.type
        wraps = not kind.real and not (kind.signed and kind.bits >= 32)
        if wraps and self.chance(0.2):
            self.change(target, self.pick("{}++ {}-- ++{} --{}").format(target))
            return
        if not kind.real and not kind.vector and self.chance(0.1):
            self.change(target, f"{target} *= {self.pick('0.75 .3f')}")
            return
        op = self.pick("+ - *" if kind.real else "+ - * / % & | ^ << >>")
        value = self.of(kind, 1) if kind.vector else self.scalar(1, [*INTEGERS, kind])
        result = kind if kind.vector else common(kind, value.type)
        if op in "/%":  # the divisor is positive, since the dividend may be the lowest integer
            value = Expression(f"({value}) & ({result.scalar})127 | ({result.scalar})1", result)
        elif op in "+-*" and result.signed and result.bits >= 32:
            if kind.bits < result.bits:
                value = narrowed(value, result.bits - kind.bits - 2)
            else:
                op = "^"
        self.change(target, f"{target} {op}= {value}")

    def change(self, target: Expression, text: str) -> None:
        if self.in_kernel and self.chance(0.3):
            self.store(Expression(text, target.type))
        else:
            self.line(text + ";")

    def branch(self, nesting: int) -> None:
        with self.block(f"if ({self.scalar(2)})"):
            self.statements(2, nesting)
        if self.chance(0.4):
            with self.block("else"):
                self.statements(1, nesting)

    def loop(self, nesting: int) -> None:
        kind, i = self.random.choice(INTEGERS), self.name()
        rounds = self.random.choice(["3", "g % 4", f"{self.next} % 4"])
        form = self.pick("for for while do")
        if form == "for":
            if rounds == "3" and self.chance(0.5):
                self.line("#pragma unroll")
            head, tail = f"for ({kind} {i} = 0; {i} < {rounds}; {i}++)", "}"
        else:
            self.line(f"{kind} {i} = {rounds};")
            test = f"while ({i}-- > 0)"
            head, tail = (test, "}") if form == "while" else ("do", f"}} {test};")
        with self.block(head, tail, "break continue"):
            self.variables.append(Variable(i, kind, False))
            self.statements(2, nesting)

    def switch(self, nesting: int) -> None:
        labels = ["case 0", "case 'b' - 'a'", "case 1 << 33 + 0u", "case -1", "default"]
        with self.block(f"switch (({self.scalar(1, INTEGERS)}) % 4)", exits="break"):
            for label in self.random.sample(labels, 3):
                self.line(label + ":;")
                outer = self.variables[:]  # a later label jumps over these declarations
                self.statements(1, nesting)
                self.variables = outer
                if self.chance(0.6):
                    self.line("break;")

    def store(self, value: Expression, tolerance: Tolerance | None = EXACT) -> None:
        """Scalars are widened, which shows their type's sign and precision."""
        kind, word = value.type, self.output_bytes // 8
        if kind.vector:
            self.line(f"vstore{kind.lanes}({value}, 0, (global {kind.scalar} *)(o + {word}));")
        elif kind.real:
            kind = kind if tolerance != EXACT else Number("real", 64)
            self.line(f"*(global {kind} *)(o + {word}) = {value};")
        else:
            kind = ULONG
            self.line(f"o[{word}] = {value};")
        self.outputs.append(Output(value.text, kind, self.output_bytes, tolerance))
        self.output_bytes += max(kind.size, 8)

    def store_exact(self) -> None:
        self.store(self.of(self.number(), self.random.randint(1, 3)))

    def store_inexact(self) -> None:
        self.store(*library.inexact(self, self.chance(0.3)))

    def store_variables(self) -> None:
        """Stores some of each variable that may have changed."""
        for variable in self.variables:
            if variable.writable and variable.name != "records[g]":
                found = list(leaves(variable.type, variable.name))
                for path, kind, _ in self.random.sample(found, min(len(found), 2)):
                    self.store(Expression(path, kind))

    def divide_by_anything(self) -> None:
        """Dividing by 0, or the lowest integer by -1, gives any value but must not trap."""
        kind = self.number()
        kind = INT if kind.real or kind == BOOL else kind
        divisor = f"({kind})(({kind.scalar})(in[g] % 3) - 1)"
        dividend = self.random.choice([str(self.load(kind)), f"({kind})(1UL << {kind.bits - 1})"])
        name = self.name()
        self.line(f"{kind} {name} = {dividend};")
        self.store(Expression(f"{name} {self.pick('/ % /= %=')} {divisor}", kind), None)
