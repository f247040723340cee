# SPDX-License-Identifier: MIT
"""Random values, with many at the edges: as literals, and as the bytes of a kernel's input."""

import math
import struct
from random import Random

from cltypes import BOOL, DOUBLE, FLOAT, INT, LONG, UINT, ULONG, Number

# The input has this many 64-bit words of integers, then of floats, and then of doubles.
SECTION_WORDS = 128

NAMED = {
    BOOL: "true false",
    INT: r"'a' '\n' '\0' '\377' '\x80' '\'' '\\' 'ab' INT_MAX INT_MIN CHAR_MIN UCHAR_MAX SHRT_MIN "
    "USHRT_MAX CHAR_BIT",
    UINT: "UINT_MAX 0x80000000 0xFFFFFFFF 037777777777",
    LONG: "LONG_MAX LONG_MIN 2147483648 4294967295 0x100000000",
    ULONG: "ULONG_MAX 0x8000000000000000 0xffffffffffffffffL",
    FLOAT: "FLT_MAX FLT_MIN FLT_EPSILON MAXFLOAT M_PI_F M_LN2_F INFINITY NAN .5f 1.F 1e3f 0.1f "
    "16777217.0f",
    DOUBLE: "DBL_MAX DBL_MIN DBL_EPSILON M_PI M_E M_SQRT2 .1 2. 1E-3 0x1.8p1",
}


def integer(random: Random, bits: int) -> int:
    """The bits of an integer."""
    near = random.choice([0, 0, 1 << (bits - 1), 1 << random.randrange(bits)])
    choices = [near + random.randint(-1, 1), random.randint(-70, 70), random.getrandbits(bits)]
    return random.choice(choices) % (1 << bits)


def finite(random: Random, bits: int) -> float:
    """A real that is not negative, and may be subnormal."""
    lowest, highest = (-149, 127) if bits == 32 else (-1074, 1023)
    return random.choice(
        [
            random.randint(0, 8) / 2,
            random.random(),
            random.uniform(0, 300),
            2.0 ** random.choice([7, 8, 15, 16, 24, 31, 32, 53, 63, 64, lowest, highest]),
            math.ldexp(random.uniform(1, 1.99), random.randint(lowest, highest)),
        ]
    )


def real(random: Random, bits: int) -> float:
    size = (
        random.choice([0.0, math.inf, math.nan]) if random.random() < 0.1 else finite(random, bits)
    )
    return random.choice([size, size, -size])


def literal(random: Random, kind: Number) -> str:
    """A literal whose type is exactly `kind`, which is one of NAMED's keys."""
    if kind == BOOL or random.random() < 0.3:
        return random.choice(NAMED[kind].split())
    if kind.real:
        size = finite(random, kind.bits)
        return random.choice([repr(size), size.hex()]) + "f" * (kind == FLOAT)
    value = integer(random, kind.bits - kind.signed)
    suffixes = {INT: [""], UINT: ["u", "U"], LONG: ["l", "L"], ULONG: ["ul", "UL", "LU"]}[kind]
    return random.choice([f"{value}", f"{value:#x}", f"0{value:o}"]) + random.choice(suffixes)


def input_bytes(random: Random) -> bytes:
    data = b""
    for _ in range(SECTION_WORDS):
        bits = random.choice([8, 16, 32, 64])
        for _ in range(64 // bits):
            data += integer(random, bits).to_bytes(bits // 8, "little")
    data += b"".join(struct.pack("f", real(random, 32)) for _ in range(2 * SECTION_WORDS))
    return data + b"".join(struct.pack("d", real(random, 64)) for _ in range(SECTION_WORDS))
