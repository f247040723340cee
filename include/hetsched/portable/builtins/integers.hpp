// SPDX-License-Identifier: MIT
// The integer functions. min, max and clamp are in reals.hpp.
#ifndef HETSCHED_PORTABLE_BUILTINS_INTEGERS_HPP
#define HETSCHED_PORTABLE_BUILTINS_INTEGERS_HPP

namespace hetsched::portable::language {

/// The bits of `a`, with no sign extended.
template <typename T> HS_FUNCTION ulong widened(T a) {
    return static_cast<Unsigned<T>>(a);
}

template <typename T> HS_FUNCTION T high_product(T a, T b) {
    if constexpr (sizeof(T) < 8) {
        return static_cast<T>(ulong(a) * ulong(b) >> bits<T>);
    } else {
        return high_product_64(a, b) - (has_sign<T> && long(a) < 0 ? ulong(b) : 0) -
               (has_sign<T> && long(b) < 0 ? ulong(a) : 0);
    }
}

// clang-format off
HS_INTEGER(Unsigned, 2, abs_diff, a > b ? ulong(a) - ulong(b) : ulong(b) - ulong(a))
HS_INTEGER(Unsigned, 1, abs, abs_diff(a, T(0)))
HS_INTEGER(As, 2, add_sat, b > 0 ? (a > largest<T> - b ? largest<T> : a + b)
                                 : (a < smallest<T> - b ? smallest<T> : a + b))
HS_INTEGER(As, 2, sub_sat, b > 0 ? (a < smallest<T> + b ? smallest<T> : a - b)
                                 : (a > largest<T> + b ? largest<T> : a - b))
HS_INTEGER(As, 2, hadd, (a >> 1) + (b >> 1) + (a & b & 1))
HS_INTEGER(As, 2, rhadd, (a >> 1) + (b >> 1) + ((a | b) & 1))
HS_INTEGER(As, 1, clz, leading_zeros(widened(a)) - (64 - bits<T>))
HS_INTEGER(As, 1, popcount, set_bits(widened(a)))
HS_INTEGER(As, 2, rotate, Unsigned<T>(a) << (b & (bits<T> - 1)) |
                          Unsigned<T>(a) >> (-Unsigned<T>(b) & (bits<T> - 1)))
HS_INTEGER(As, 2, mul_hi, high_product(a, b))
HS_INTEGER(As, 3, mad_hi, ulong(high_product(a, b)) + ulong(c))
// These have no narrow forms, and their results wrap.
#define HS_32_BITS(n, name, expression) \
    HS_DEFINE(int, int, n, name, expression) HS_DEFINE(uint, uint, n, name, expression) \
    HS_LIFT_##n(name)
HS_32_BITS(2, mul24, uint(a) * uint(b))
HS_32_BITS(3, mad24, uint(a) * uint(b) + uint(c))
// clang-format on

/// The sum is worked out in twice the width, as a high and a low half.
template <typename T> HS_FUNCTION IfScalar<T> mad_sat(T a, T b, T c) {
    const auto product = Unsigned<T>(ulong(a) * ulong(b));
    const auto low = Unsigned<T>(product + Unsigned<T>(c));
    const auto high = T(ulong(high_product(a, b)) + (low < product) - (has_sign<T> && long(c) < 0));
    if constexpr (has_sign<T>) {
        return high == -(T(low) < 0) ? T(low) : high < 0 ? smallest<T> : largest<T>;
    } else {
        return high == 0 ? low : largest<T>;
    }
}
HS_LIFT_3(mad_sat)

template <typename T, typename U, typename = IfScalar<T>> HS_FUNCTION auto upsample(T high, U low) {
    using Wide = Integers<2 * sizeof(T)>;
    const ulong both = ulong(high) << bits<T> | low;
    if constexpr (has_sign<T>) {
        return static_cast<typename Wide::Signed>(both);
    } else {
        return static_cast<typename Wide::Unsigned>(both);
    }
}
HS_LIFT_MIXED(upsample)

} // namespace hetsched::portable::language

#endif
