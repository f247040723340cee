# SPDX-License-Identifier: MIT
"""A whole random kernel, with its types, functions and launch. It depends only on its seed."""

import math
from dataclasses import dataclass
from random import Random

import values
from cltypes import (
    CHAR,
    FLOAT,
    INT,
    INTEGERS,
    LONG,
    NUMBERS,
    UCHAR,
    UINT,
    ULONG,
    USHORT,
    Array,
    Number,
    Struct,
    Type,
    declaration,
    leaves,
)
from expressions import Expression, Variable
from helpers import Helpers
from statements import Output

# Every kernel has these, with its own type of record. runner.cpp passes them.
PARAMETERS = (
    "global const ulong *in, global ulong *out, global {} *records, global uint *cells, "
    "local uint *scratch, char a, ushort b, long c, float d"
)
# The items of each dimension, and those of a group.
RANGES = [((16,), (8,)), ((18,), (6,)), ((4, 4), (2, 4)), ((6, 2), (3, 1)), ((2, 4, 2), (2, 2, 2))]
LONG_ATOMICS = ["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]
FIRST_WITH_BARRIERS = 1_000_000  # from this seed on, every kernel has some
COMMUTING = ["add", "sub", "min", "max", "and", "or", "xor", "inc", "dec"]


@dataclass(frozen=True)
class Kernel:
    seed: int
    source: str
    items: tuple[int, ...]
    group: tuple[int, ...]
    buffers: list[bytes]  # in, out, records and cells
    outputs: list[Output]  # with offsets from the start of the first buffer
    callable: bool  # another kernel may call it, since it has no barrier or local variable
    has_helpers: bool  # some of its barriers are in functions

    @property
    def name(self) -> str:
        return f"k{self.seed}"


class Writer(Helpers):
    def __init__(self, seed: int, barriers: bool) -> None:
        super().__init__(Random(seed))
        self.seed = seed
        self.items, self.group = self.random.choice(RANGES)
        self.group_items = math.prod(self.group)
        self.barriers = self.chance(0.12) or barriers
        self.next = f"next{seed}(&state)"

    def member(self) -> Type:
        kind: Type = self.random.choice(NUMBERS + [v for v in self.vectors if v.size <= 16] * 3)
        if self.structs and self.chance(0.25):
            return self.random.choice(self.structs)
        return Array(kind, self.random.randint(1, 3)) if self.chance(0.2) else kind

    def define_struct(self, wide: bool = False) -> None:
        name = f"S{self.seed}_{len(self.structs)}"
        union = not wide and self.chance(0.25)
        kinds = [self.member() for _ in range(self.random.randint(1, 4))]
        if union:
            kinds = self.random.sample([ULONG, CHAR.times(8), Array(USHORT, 4), INT.times(2)], 3)
        if wide:
            kinds += [self.random.choice([LONG.times(3), FLOAT.times(8), INT.times(16)]), CHAR]
        names = self.random.sample("x y w lo s0 odd id mass".split(), len(kinds))
        body = ""
        for member, kind in zip(names, kinds, strict=True):
            if wide or self.chance(0.3):
                self.line(f"typedef {declaration(kind, f'{name}_{member}')};")
                body += f" {name}_{member} {member};"
            else:
                body += f" {declaration(kind, member)};"
        keyword = "union" if union else "struct"
        if self.chance(0.6):
            self.line(f"typedef {keyword} {{{body} }} {name};")
        else:
            name = f"{keyword} {name}"
            self.line(f"{name} {{{body} }};")
        self.structs.append(Struct(name, tuple(zip(names, kinds, strict=True)), union))

    def define_constants(self) -> None:
        self.enumerators = [f"{letter}{self.seed}" for letter in "ABC"]
        first, second, third = self.enumerators
        start = self.pick("0 -3 1<<30 'x' 1<<35 sizeof('a')")
        self.line(f"enum E{self.seed} {{ {first} = {start}, {second}, {third} = {second} / 2 }};")

        def literal(kind: Number) -> str:
            source = kind.scalar if kind.real else self.random.choice([INT, UINT, LONG, ULONG])
            # PoCL does not take its own NAN for a constant.
            return f"({kind})({values.literal(self.random, source)})".replace("NAN", "0")

        table = Array(self.member(), self.random.randint(1, 3))
        name = f"table{self.seed}"
        self.line(f"constant {declaration(table, name)} = {self.initialiser(table, literal)};")
        self.variables.append(Variable(name, table, False))

    def define_function(self) -> None:
        name, result = f"f{self.seed}_{len(self.functions)}", self.number()
        parameters = [
            Variable(self.name(), self.number()) for _ in range(self.random.randint(1, 3))
        ]
        listed = ", ".join(declaration(p.type, p.name) for p in parameters)
        prefix = self.random.choice(["", "", "static ", "static inline "])
        with self.block(f"{prefix}{result} {name}(global const ulong *in, uint g, {listed})"):
            self.line("uint state = g;")
            self.variables += parameters
            self.statements(self.random.randint(0, 2), 1)
            self.line(f"return {self.loose(result, 2)};")
        kinds = [p.type for p in parameters if isinstance(p.type, Number)]
        self.functions.append((name, result, kinds))

    def exchange(self, tile: Number, in_function: bool) -> None:
        """Each work-item takes a value from another of its group."""
        array, kind = self.random.choice([("tile", tile), ("scratch", UINT)])
        other = f"(l + {self.random.randint(1, 5)}) % {self.group_items}"
        name = self.name()
        if in_function:
            kind = UINT
            self.use_helpers(name, "b")
        else:
            self.line(f"{array}[l] = {self.loose(kind, 1)};")
            self.barrier()
            self.line(f"{kind} {name} = {array}[{other}];")
            self.barrier()
        self.variables.append(Variable(name, kind))
        self.store(Expression(name, kind))

    def atomic(self, pointer: str, names: list[str]) -> Expression:
        name, kind = self.random.choice(names), self.random.choice([INT, UINT])
        space = "local" if pointer == "scratch" else "global"
        arguments = [f"(volatile {space} {kind} *)({pointer})"]
        count = {"inc": 0, "dec": 0, "cmpxchg": 2}.get(name, 1)
        arguments += [str(self.scalar(1, INTEGERS)) for _ in range(count)]
        return Expression(f"atomic_{name}({', '.join(arguments)})", kind)

    def atomics(self) -> None:
        """All items change one cell, in any order; each sees only what happens to its own."""
        self.line(f"{self.atomic('cells', COMMUTING)};")
        self.line(f"{self.pick('mem_fence read_mem_fence write_mem_fence')}(CLK_GLOBAL_MEM_FENCE);")
        self.store(self.atomic("cells + 1 + g", [*COMMUTING, "xchg", "cmpxchg"]))
        kind, name = self.random.choice([LONG, ULONG]), self.pick("add sub xchg min max and or xor")
        self.store(self.of(kind, 1))
        cell = f"(volatile global {kind} *)(o + {self.output_bytes // 8 - 1})"
        self.store(Expression(f"atom_{name}({cell}, {self.of(kind, 1)})", kind))

    def cooperate(self, in_function: bool) -> None:
        tile = self.random.choice(NUMBERS + self.vectors)
        self.line(f"local {tile} tile[{self.group_items}];")
        self.line(
            "const int l = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * "
            "get_local_size(0) + get_local_id(0);"
        )
        if self.chance(0.15):
            self.line("typedef short own; own unsized[] = {a, b};")
            self.variables.append(Variable("unsized", Array(Number("signed", 16), 2)))
        self.statements(2, 1)
        head = self.random.choice(
            ["", "for (int i = 0; i < 2 + b % 2; i++)", "if (get_group_id(0) != b % 3)"]
        )
        with self.block(head):
            self.statements(1, 0)
            self.exchange(tile, in_function)
            self.statements(1, 0)
        if self.chance(0.4):
            self.line("if (l == 0) scratch[0] = c;")
            self.barrier()
            self.line(f"{self.atomic('scratch', COMMUTING)};")
            self.barrier()
            self.store(Expression("scratch[0]", UINT))

    def body(self, record: Struct, in_function: bool) -> None:
        self.line(
            "const uint g = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * "
            "get_global_size(0) + get_global_id(0);"
        )
        self.line(f"global ulong *o = out + g * WORDS{self.seed};")
        self.in_kernel = True
        self.line("uint state = in[g]; uchar ticks = g;")
        scalars = zip("abcdg", [CHAR, USHORT, LONG, FLOAT, UINT], strict=True)
        self.variables += [Variable(name, kind, name == "a") for name, kind in scalars]
        self.variables += [Variable("state", UINT), Variable("records[g]", record)]
        if self.chance(0.15):
            self.line(f"enum E{self.seed} choice = {self.scalar(0, INTEGERS)};")
            self.store(Expression(self.pick("choice++ choice>>1 choice<0 sizeof(choice)"), LONG))
        if self.barriers:
            self.cooperate(in_function)
        elif self.chance(0.3):
            self.line(f"if ({self.pick('g get_global_id(0)')} >= {self.pick('5 13 b%16')}) return;")
        self.statements(2 if self.barriers else self.random.randint(3, 6), 2)
        if self.chance(0.15):
            self.atomics()
        if self.chance(0.08):
            self.divide_by_anything()
        if self.chance(0.1):
            self.store(Expression(f"sizeof({record})", ULONG))
        self.store_variables()
        self.store(Expression("ticks", UCHAR))

    def write(self) -> Kernel:
        seed = self.seed
        self.line(
            f"uint next{seed}(uint *s) {{ *s = *s * 1664525u + 1013904223u; return *s >> 8; }}"
        )
        for _ in range(self.random.randint(1, 2)):
            self.define_struct()
        if self.chance(0.15):
            self.define_struct(wide=True)
        self.define_constants()
        if self.chance(0.35):
            self.define_function()
        in_function = self.barriers and self.chance(0.6)
        for _ in range(self.random.randint(1, 3) * in_function):
            self.define_helper(seed, self.group_items)
        group = ", ".join(map(str, (*self.group, 1, 1)[:3]))
        hints = ["vec_type_hint(float4)", f"work_group_size_hint({group})"]
        if self.chance(0.5 if self.barriers else 0.05):
            hints += [f"reqd_work_group_size({group})"] * 2 * self.barriers
            self.line(f"__attribute__(({self.random.choice(hints)}))")
        record = self.structs[-1]
        with self.block(
            f"{self.pick('kernel __kernel')} void k{seed}({PARAMETERS.format(record)})"
        ):
            self.body(record, in_function)
        head = ["#pragma OPENCL FP_CONTRACT OFF", f"#define WORDS{seed} {self.output_bytes // 8}"]
        if any("atom_" in line for line in self.lines):
            head += [f"#pragma OPENCL EXTENSION {name} : enable" for name in LONG_ATOMICS]
        source = "\n".join([*head, *self.lines, ""])
        buffers, outputs = self.memory(record)
        return Kernel(
            seed, source, self.items, self.group, buffers, outputs, not self.barriers, in_function
        )

    def memory(self, record: Struct) -> tuple[list[bytes], list[Output]]:
        items = math.prod(self.items)
        # With a bit clear in each byte, no real in a record is a NaN. The spare half keeps a
        # wrong layout within the buffer.
        records = bytes(byte & 0xBF for byte in self.random.randbytes(2 * items * record.size))
        cells = self.random.randbytes(4 * (items + 1))
        buffers = [
            values.input_bytes(self.random),
            bytes(items * self.output_bytes),
            records,
            cells,
        ]
        out, first_record, first_cell = (sum(map(len, buffers[:n])) for n in (1, 2, 3))
        outputs = []
        for g in range(items):
            start = out + g * self.output_bytes
            outputs += [
                Output(f"item {g}: {o.text}", o.type, start + o.offset, o.tolerance)
                for o in self.outputs
            ]
        found = [
            *leaves(Array(record, items), "records", first_record),
            *leaves(Array(UINT, items + 1), "cells", first_cell),
        ]
        return buffers, outputs + [Output(*leaf) for leaf in found]


def generate(seed: int) -> Kernel:
    return Writer(seed, seed >= FIRST_WITH_BARRIERS).write()
