// SPDX-License-Identifier: MIT
// The functions that take a real apart, or make one from its bits. All are exact.
#ifndef HETSCHED_PORTABLE_BUILTINS_PARTS_HPP
#define HETSCHED_PORTABLE_BUILTINS_PARTS_HPP

namespace hetsched::portable::language {

/// The result is below 1, even where the difference rounds to 1.
template <typename T> HS_FUNCTION IfScalar<T> fract(T a, T *whole) {
    *whole = floor(a);
    const T below_one = 1 - power_of_two<T>(-fraction_bits<T> - 1);
    return a == 0 || isinf(a) ? copysign(T(0), a) : min(max(a - floor(a), T(0)), below_one);
}
HS_LIFT_SECOND_RESULT(fract)

template <typename T> HS_FUNCTION IfScalar<T> modf(T a, T *whole) {
    *whole = trunc(a);
    return copysign(isinf(a) ? T(0) : a - trunc(a), a);
}
HS_LIFT_SECOND_RESULT(modf)

template <typename T> HS_FUNCTION IfScalar<T> frexp(T a, int *exponent) {
    using Bits = Unsigned<T>;
    const int shift = isnormal(a) ? 0 : fraction_bits<T>;
    const Bits normal = hs_as<Bits>(a * power_of_two<T>(shift));
    const Bits field = normal & hs_as<Bits>(infinity<T>());
    const bool is_special = a == 0 || !isfinite(a);
    *exponent = is_special ? 0 : int(field >> fraction_bits<T>) - exponent_bias<T> - shift + 1;
    return is_special ? a : hs_as<T>(Bits((normal ^ field) | hs_as<Bits>(T(0.5))));
}
HS_LIFT_SECOND_RESULT(frexp)

/// FP_ILOGB0 is INT_MIN, and FP_ILOGBNAN is INT_MAX.
template <typename T> HS_FUNCTION IfScalar<T, int> ilogb(T a) {
    int exponent = 0;
    frexp(a, &exponent);
    return a == 0 ? smallest<int> : isfinite(a) ? exponent - 1 : largest<int>;
}
HS_LIFT_1(ilogb)

template <typename T> HS_FUNCTION IfScalar<T> logb(T a) {
    return a == 0 ? -infinity<T>() : isfinite(a) ? T(ilogb(a)) : fabs(a);
}
HS_LIFT_1(logb)

HS_FUNCTION float nan(uint code) {
    return hs_as<float>(code | 0x7fc00000U);
}
HS_FUNCTION double nan(ulong code) {
    return hs_as<double>(code | 0x7ff8000000000000UL);
}
HS_LIFT_1(nan)

template <typename T> HS_FUNCTION IfScalar<T> nextafter(T a, T towards) {
    using Bits = Unsigned<T>;
    const Bits size = hs_as<Bits>(fabs(a));
    const bool grows = a == 0 || (a < towards) == (a > 0);
    const T next = copysign(hs_as<T>(Bits(grows ? size + 1 : size - 1)), a == 0 ? towards : a);
    return isunordered(a, towards) ? a + towards : a == towards ? towards : next;
}
HS_LIFT_2(nextafter)

/// OpenCL wants seven bits of the quotient, and C's function gives three. So this is long division
/// of what is left modulo 128 * b.
template <typename T> HS_FUNCTION IfScalar<T> remquo(T a, T b, int *quotient) {
    const T divisor = fabs(b);
    T rest = fmod(fabs(a), 128 * divisor);
    int count = 0;
    HS_UNROLL for (int bit = 64; bit != 0; bit /= 2) {
        if (rest >= T(bit) * divisor) {
            rest -= T(bit) * divisor;
            count += bit;
        }
    }
    if (rest > divisor - rest || (rest == divisor - rest && (count & 1) != 0)) {
        rest -= divisor;
        count = (count + 1) & 127;
    }
    *quotient = signbit(a) == signbit(b) ? count : -count;
    return signbit(a) ? -rest : rest;
}
template <typename T, int N>
HS_FUNCTION Vector<T, N> remquo(Vector<T, N> a, Vector<T, N> b, Vector<int, N> *quotient) {
    using V = Vector<T, N>;
    HS_EACH(V, remquo(a[i], b[i], &(*quotient)[i]));
}

template <typename T> HS_FUNCTION IfScalar<T> remainder(T a, T b) {
    int quotient = 0;
    return remquo(a, b, &quotient);
}
HS_LIFT_2(remainder)

} // namespace hetsched::portable::language

#endif
