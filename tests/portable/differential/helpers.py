# SPDX-License-Identifier: MIT
"""Random functions with barriers, and calls to them wherever an expression can stand.

Whatever decides if a barrier is reached is the same for a whole group. Each function has its
caller's names for its own variables.
"""

from random import Random

from cltypes import UINT
from expressions import Variable
from statements import Statements


class Helpers(Statements):
    def __init__(self, random: Random) -> None:
        super().__init__(random)
        self.helpers: list[str] = []

    def barrier(self) -> None:
        both = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
        self.line(f"barrier({self.random.choice(['CLK_LOCAL_MEM_FENCE', both])});")

    def call_helper(self, shared: str, carry: str, value: str) -> str:
        turns = self.random.choice([shared, f"{shared} / 2", "get_group_id(0)", "1"])
        carry = self.random.choice([f"&{carry}", f"&{carry}", "&state"])
        return f"{self.random.choice(self.helpers)}(in, g, scratch, l, {turns}, {carry}, {value})"

    def agree(self, name: str, shared: str, in_loop: bool = True) -> str:
        """Changes a variable, in a way on which a group may or may not agree."""
        parts = [f"{name} *= 3;", f"if ({shared}) {name} += 2;", f"if (l < 3) {name} += 5;"]
        if in_loop:
            parts += [
                f"if ({self.random.choice([shared, 'i == l'])}) {self.pick('break continue')};"
            ]
        return " ".join(self.random.sample(parts, 2))

    def use_helpers(self, name: str, shared: str) -> None:
        """Declares a variable, and gives it a value. `shared` is the same in the whole group."""
        carry, other = self.name(), self.name()
        self.line(f"uint {carry} = g, {name} = {self.loose(UINT, 1)};")

        def call(value: str = "") -> str:
            value = value or self.random.choice([name, carry, f"{name}++", self.next, "7"])
            return self.call_helper(shared, carry, value)

        a, b, test = call(carry), call(self.next), f"{shared} % {self.random.randint(2, 3)}"
        forms = [
            f"{name} = {call(name)};",
            f"{name} ^= {a};",
            f"{name} = {carry} * 3 + {a} - {carry};",
            f"{name} = {self.next} - {a} * 5 + {b};",
            f"{name} = {call(b)};",
            f"{name} += {test} {self.pick('&& ||')} {a} % 2;",
            f"{name} += {test} ? {a} : {self.random.choice([b, carry])};",
            f"{name} += ((void){call()}, {carry});",
            f"uint {other}[] = {{{carry}, {a}, {carry}}}; {name} = {other}[g % 3];",
            f"uint {other}[2] = {{0}}; {other}[{a} % 2] = {carry}; {name} = {other}[1];",
            f"{name} = ((uint4)({carry}, {a}, (uint2)({b})))[g % 4];",
            f"{name} += ({{ uint {other} = {a}; {other} + {carry}; }});",
            f"for (uint i = 0; {name} += {a}, i < {test}; ++i) {{ if (g % 2) continue; ++{name}; }}",
            f"for (uint i = 0; i < {test}; {name} += {a}, ++i) {{ if (g % 2) continue; ++{name}; }}",
            f"for (uint i = {test}, j = 1; i < 3; ++i, j *= 2) {name} += {call('j + l')};",
            f"uint {other} = {test}; do {name} += {carry}; while ({call()}, {other}--);",
            f"switch ({test}) {{ case 0: {name} = {a}; case 1: {name} += {b}; }}",
            f"uint {other} = {test} + 1; while ({other} > 0) {{ {name} += {call(other)}; --{other}; }}",
            f"uint {other} = 1; for (uint i = 0; i < 3; ++i) {{ {self.agree(other, test)} }} "
            f"{name} += {a}; {self.agree(other, test, False)} {name} += {b} + (l < {other} % 8);",
            f"uint {other}; for ({other} = 4; {other} > {test}; {other} /= 2) "
            f"{{ if (l < {other}) ++{name}; {name} += {a}; }}",
            f"if ({a} % 2) ++{name};",
            f"uint {other} = {test}; {other}: {name} += {a}; if ({other}--) goto {other};",
        ]
        self.line(self.random.choice(forms))
        self.line(f"{name} += {carry};")

    def define_helper(self, seed: int, items: int) -> None:
        name = f"pass{seed}_{len(self.helpers)}"
        with self.block(
            f"uint {name}(global const ulong *in, uint g, local uint *scratch, int l, uint turns, "
            "uint *carry, uint value)"
        ):
            self.line("uint state = g;")
            self.variables += [
                Variable("(*carry)", UINT),
                Variable("value", UINT, self.chance(0.5)),
            ]
            self.statements(self.random.randint(0, 1), 1)
            if self.chance(0.3):
                self.line("if (turns % 3 == 0) return ++*carry;")
            result = self.name()
            self.line(f"uint {result} = value;")
            with self.block(self.random.choice(["", "for (int i = 0; i <= turns % 2; i++)"])):
                if self.helpers and self.chance(0.7):
                    inner = self.name()
                    self.use_helpers(inner, "turns")
                    self.line(f"{result} += {inner};")
                else:
                    self.line(f"scratch[l] = {result} + *carry;")
                    self.barrier()
                    self.line(f"{result} = scratch[(l + {self.random.randint(1, 5)}) % {items}];")
                    self.barrier()
                if self.chance(0.2):
                    self.line(f"if (turns % 4 == 1) return {result};")
            if self.chance(0.3):
                self.line(f"if ({result} % 2) return value;")
            self.line(f"*carry += {result};")
            self.line(f"return {result} ^ ({self.of(UINT, 1)});")
        self.helpers.append(name)
