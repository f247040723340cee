# SPDX-License-Identifier: MIT
"""Calls of the built-in functions: exact ones for any expression, and inexact ones for outputs."""

from dataclasses import dataclass, replace

from cltypes import CHAR, FLOAT, INT, INTEGERS, LANES, NUMBERS, REALS, SHORT, UCHAR, Number
from expressions import (
    Expression,
    Expressions,
    binary,
    bounded,
    call,
    constant,
    convertible,
    narrowed,
)

# The errors that section 7.4 of the specification allows, in ulps.
ULPS = {
    2: "rsqrt cbrt log1p degrees radians",
    3: "exp exp2 exp10 expm1 log log2 log10 sqrt",
    4: "sin cos asin acos sinh cosh asinh acosh hypot sinpi cospi",
    5: "tan atan tanh atanh asinpi acospi atanpi",
    6: "atan2 atan2pi tanpi",
    16: "erf erfc tgamma pow powr pown rootn",
}
ROUGH = "sin cos tan exp exp2 exp10 log log2 log10 sqrt rsqrt recip powr divide"
WITH_TWO = ("atan2", "atan2pi", "hypot", "pow", "powr", "divide", "distance")


@dataclass(frozen=True)
class Tolerance:
    """How far two results may be apart. Either bound will do."""

    ulps: int = 0
    absolute: float = 0


EXACT = Tolerance()


def exact(e: Expressions, kind: Number, depth: int) -> Expression:
    makers = [convert, reinterpret, choose, order] + [real if kind.real else integer] * 3
    if kind == INT or (kind.vector and kind.signed and kind.bits >= 32):
        makers += [predicate, comparison]
    if kind.vector and kind.lanes != 3:
        makers.append(shuffle)
    if not kind.real and kind.bits > 8:
        makers.append(upsample)
    return e.random.choice(makers)(e, kind, depth)


def without_nan(a: Expression) -> Expression:
    return call(a.type, "fmax", a, constant(a.type.scalar, "-INFINITY")) if a.type.real else a


def plus_zero(a: Expression) -> Expression:
    """Turns -0 into 0, after a function that may return either."""
    return binary(a, "+", constant(INT, 0), a.type) if a.type.real else a


def mixed(e: Expressions, kind: Number, depth: int) -> Expression:
    """A later argument, which overload resolution brings to the type of the first."""
    return e.scalar(depth, INTEGERS) if not kind.vector and e.chance(0.3) else e.of(kind, depth)


def convert(e: Expressions, kind: Number, depth: int) -> Expression:
    a = e.of(e.random.choice(NUMBERS).times(kind.lanes), depth)
    saturate = not kind.real and e.chance(0.5)
    rounding = e.pick("_rte _rtz _rtp _rtn") if e.chance(0.5) else ""
    if not saturate:
        a = convertible(a, kind)
    return call(kind, f"convert_{kind}{'_sat' * saturate}{rounding}", a)


def reinterpret(e: Expressions, kind: Number, depth: int) -> Expression:
    if kind.real:  # without the exponent's top bit, it is no NaN
        bits = kind.of("unsigned")
        mask = constant(bits.scalar, hex((1 << kind.bits) - 1 - (1 << kind.bits - 2)))
        return call(kind, f"as_{kind}", binary(e.of(bits, depth), "&", mask, bits))
    sources = [t.times(n) for t in NUMBERS for n in (1, *LANES) if (n == 3) == (kind.lanes == 3)]
    a = e.of(e.random.choice([t for t in sources if t.size == kind.size]), depth)
    return call(kind, f"as_{kind}", without_nan(a))


def choose(e: Expressions, kind: Number, depth: int) -> Expression:
    a, b = e.of(kind, depth), e.of(kind, depth - 1)
    if e.chance(0.7):
        return call(kind, "select", a, b, e.of(kind.of(e.pick("signed unsigned")), depth))
    if kind.real:  # a mask of the sign and some of the fraction, so that no NaN is made
        mask = constant(kind, "-0x1.5p-130f" if kind.bits == 32 else "-0x1.5p-1030")
        return call(kind, "bitselect", bounded(a, -9, 9), without_nan(b), mask)
    return call(kind, "bitselect", a, b, e.of(kind, depth - 1))


def order(e: Expressions, kind: Number, depth: int) -> Expression:
    a, b = e.of(kind, depth), e.of(e.random.choice([kind, kind.scalar]), depth - 1)
    if kind.real:
        a, b = bounded(a, -1e30, 1e30), bounded(b, -1e30, 1e30)
    elif b.type != kind and e.chance(0.5):
        b = e.scalar(depth, INTEGERS)
    if e.chance(0.7):
        return plus_zero(call(kind, e.pick("min max"), a, b))
    low = e.random.randint(-100 * (kind.family != "unsigned"), 100)
    limits = e.random.choice([kind, kind.scalar])
    high = constant(limits, e.random.randint(low, 127))
    return plus_zero(call(kind, "clamp", a, constant(limits, low), high))


def integer(e: Expressions, kind: Number, depth: int) -> Expression:
    names = "add_sat sub_sat hadd rhadd clz popcount rotate mul_hi mad_hi mad_sat"
    name = e.pick(names + " abs abs_diff" * (not kind.signed) + " mul24 mad24" * (kind.bits == 32))
    given = kind.of(e.pick("signed unsigned")) if name.startswith("abs") else kind
    if name.endswith("24") and kind == INT and e.chance(0.5):
        given = e.random.choice([CHAR, UCHAR, SHORT])
    count = 1 if name in ("abs", "clz", "popcount") else 3 if name.startswith("mad") else 2
    arguments = [e.of(given, depth - i) for i in range(count)]
    if name.endswith("24"):
        arguments = [narrowed(a, 24) for a in arguments]
    elif name == "mad_hi" and kind.signed and kind.bits >= 32:
        arguments[2] = narrowed(arguments[2], kind.bits - 2)
    return call(kind, name, *arguments)


def upsample(e: Expressions, kind: Number, depth: int) -> Expression:
    half = replace(kind, bits=kind.bits // 2)
    return call(kind, "upsample", e.of(half, depth), e.of(half.of("unsigned"), depth - 1))


def shuffle(e: Expressions, kind: Number, depth: int) -> Expression:
    source = kind.times(e.random.choice([2, 4, 8, 16]))
    vectors = [e.of(source, depth - i) for i in range(e.random.randint(1, 2))]
    name = "shuffle2" if len(vectors) == 2 else "shuffle"
    return call(kind, name, *vectors, e.of(kind.of("unsigned"), depth - 1))


def real(e: Expressions, kind: Number, depth: int) -> Expression:
    name = e.pick(
        "fabs ceil floor rint round trunc sign fmod fdim fmin fmax copysign fma ldexp step "
        "logb maxmag minmag nextafter remainder"
    )
    a = e.of(kind, depth)
    if name in ("fmin", "fmax"):
        return plus_zero(call(kind, name, a, mixed(e, e.random.choice([kind, kind.scalar]), depth)))
    if name in ("minmag", "maxmag"):
        return plus_zero(call(kind, name, a, e.of(kind, depth)))
    if name in ("fmod", "fdim", "nextafter", "remainder"):
        return call(kind, name, a, mixed(e, kind, depth))
    if name == "fma":
        return call(kind, name, a, mixed(e, kind, depth - 1), mixed(e, kind, depth - 1))
    if name == "copysign":
        return call(kind, name, a, without_nan(e.of(kind, depth)))
    if name == "ldexp":
        return call(
            kind, name, a, narrowed(e.of(INT.times(e.random.choice([1, kind.lanes])), 0), 9)
        )
    if name == "step":
        return call(kind, name, e.of(e.random.choice([kind, kind.scalar]), depth), a)
    return call(kind, name, a)


def predicate(e: Expressions, kind: Number, depth: int) -> Expression:
    if kind == INT and e.chance(0.4):
        tested = e.random.choice(INTEGERS).of("signed").times(e.random.choice([1, e.lanes()]))
        return call(kind, e.pick("any all"), e.of(tested, depth))
    name = e.pick("isnan isinf isfinite isnormal signbit")
    a = e.of(kind.of("real") if kind.vector else e.random.choice(REALS), depth)
    return call(kind, name, without_nan(a) if name == "signbit" else a)


def comparison(e: Expressions, kind: Number, depth: int) -> Expression:
    names = "equal notequal greater greaterequal less lessequal lessgreater ordered unordered"
    compared = kind.of("real") if kind.vector else e.random.choice(REALS)
    return call(kind, "is" + e.pick(names), e.of(compared, depth), e.of(compared, depth - 1))


def inexact(e: Expressions, depth: int) -> tuple[Expression, Tolerance]:
    """A call with exact arguments. Both sides may err, so the tolerance is twice the allowance."""
    kind = e.random.choice(REALS).times(e.random.choice([1, 1, e.lanes()]))
    return e.random.choices([elementary, rough, geometric, sums], [6, 2, 2, 2])[0](e, kind, depth)


def elementary(e: Expressions, kind: Number, depth: int) -> tuple[Expression, Tolerance]:
    ulps, name = e.random.choice([(n, name) for n, names in ULPS.items() for name in names.split()])
    arguments = [e.of(kind, depth)]
    if e.chance(0.05):
        return binary(arguments[0], "/", e.of(kind, depth), kind), Tolerance(5)
    if name in ("sin", "cos", "tan") and kind.vector:
        # One large lane spoils PoCL's results for the small ones.
        arguments = [bounded(arguments[0], -14, 14)]
    elif name == "tanpi":  # PoCL's infinities have the wrong signs
        arguments = [bounded(arguments[0], -0.49, 0.49)]
    elif name in ("pown", "rootn"):
        arguments.append(narrowed(e.of(INT.times(kind.lanes), 0), e.random.choice([4, 32])))
    elif name in WITH_TWO:
        arguments.append(mixed(e, kind, depth))
    return call(kind, name, *arguments), Tolerance(2 * ulps)


def rough(e: Expressions, kind: Number, depth: int) -> tuple[Expression, Tolerance]:
    name, kind = e.pick(ROUGH), FLOAT.times(kind.lanes)
    arguments = [bounded(e.of(kind, depth), 0.01, 20) for _ in range(1 + (name in WITH_TWO))]
    return call(kind, e.pick("native_ half_") + name, *arguments), Tolerance(2 * 8192)


def geometric(e: Expressions, kind: Number, depth: int) -> tuple[Expression, Tolerance]:
    name, kind = e.pick("length distance normalize"), kind.times(e.random.randint(1, 4))
    arguments = [e.of(kind, depth) for _ in range(1 + (name in WITH_TWO))]
    result = kind if name == "normalize" else kind.scalar
    if name == "normalize" and not kind.vector:
        arguments = [without_nan(arguments[0])]  # PoCL gives 0 for a NaN
    if kind.bits == 32 and e.chance(0.3):
        arguments = [bounded(a, 0.01, 1e6) for a in arguments]
        return call(result, "fast_" + name, *arguments), Tolerance(2 * 8192)
    return call(result, name, *arguments), Tolerance(12)


def sums(e: Expressions, kind: Number, depth: int) -> tuple[Expression, Tolerance]:
    """These may cancel, so their error is bounded only by the size of their arguments."""
    name = e.pick("mad mix smoothstep dot cross")
    if name in ("dot", "cross"):
        kind = kind.times(e.random.randint(1 if name == "dot" else 3, 4))
    a, b = (bounded(e.of(kind, depth), -8, 8) for _ in range(2))
    either = e.random.choice([kind, kind.scalar])
    arguments = [a, b]
    if name == "smoothstep":
        arguments = [constant(either, -2), constant(either, 5), a]
    elif name in ("mad", "mix"):
        arguments.append(bounded(e.of(either if name == "mix" else kind, depth), 0, 1))
    epsilon = 2.0 ** (-23 if kind.bits == 32 else -52)
    result = kind.scalar if name == "dot" else kind
    return call(result, name, *arguments), Tolerance(absolute=1024 * epsilon)
