// SPDX-License-Identifier: MIT
// OpenCL C's built-in functions in C++17. It is included after vectors.hpp, and NVRTC reads it too.
// Its includer defines HS_LIBC(name) as the C library's function, and HS_LIBM(name) likewise for
// the functions that a CPU has in vector form.
#ifndef HETSCHED_PORTABLE_MATHS_HPP
#define HETSCHED_PORTABLE_MATHS_HPP

namespace hetsched::portable::language {

enum { CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE = 2 };

// Each of these lifts a scalar function to vectors. Any later argument may be a scalar.
#define HS_LIFT_1(name)                                                                            \
    template <typename T, int N> HS_FUNCTION auto name(Vector<T, N> a) {                           \
        using V = Vector<decltype(name(a[0])), N>;                                                 \
        HS_EACH(V, name(a[i]));                                                                    \
    }
#define HS_LIFT_2(name)                                                                            \
    template <typename T, int N> HS_FUNCTION auto name(Vector<T, N> a, As<Vector<T, N>> b) {       \
        using V = Vector<decltype(name(a[0], b[0])), N>;                                           \
        HS_EACH(V, name(a[i], b[i]));                                                              \
    }
#define HS_LIFT_3(name)                                                                            \
    template <typename T, int N>                                                                   \
    HS_FUNCTION auto name(Vector<T, N> a, As<Vector<T, N>> b, As<Vector<T, N>> c) {                \
        using V = Vector<T, N>;                                                                    \
        HS_EACH(V, name(a[i], b[i], c[i]));                                                        \
    }

#define HS_ARGUMENTS_1 a
#define HS_ARGUMENTS_2 a, b
#define HS_ARGUMENTS_3 a, b, c
#define HS_PARAMETERS_1(T) T a
#define HS_PARAMETERS_2(T) T a, T b
#define HS_PARAMETERS_3(T) T a, T b, T c

/// One overload, whose result is an expression in `a`, `b`, `c` and their type `T`.
#define HS_DEFINE(Type, Result, n, name, expression)                                               \
    HS_FUNCTION Result name(HS_PARAMETERS_##n(Type)) {                                             \
        using T = Type;                                                                            \
        static_cast<void>(sizeof(T));                                                              \
        return static_cast<Result>(expression);                                                    \
    }

#define HS_FROM(library, n, name)                                                                  \
    HS_DEFINE(float, float, n, name, library(name##f)(HS_ARGUMENTS_##n))                           \
    HS_DEFINE(double, double, n, name, library(name)(HS_ARGUMENTS_##n))                            \
    HS_LIFT_##n(name)

#define HS_REAL(n, name, expression)                                                               \
    HS_DEFINE(float, float, n, name, expression)                                                   \
    HS_DEFINE(double, double, n, name, expression)                                                 \
    HS_LIFT_##n(name)

#define HS_WHOLE(Result, n, name, expression)                                                      \
    HS_DEFINE(hs_char, Result<hs_char>, n, name, expression)                                       \
    HS_DEFINE(uchar, Result<uchar>, n, name, expression)                                           \
    HS_DEFINE(short, Result<short>, n, name, expression)                                           \
    HS_DEFINE(ushort, Result<ushort>, n, name, expression)                                         \
    HS_DEFINE(int, Result<int>, n, name, expression)                                               \
    HS_DEFINE(uint, Result<uint>, n, name, expression)                                             \
    HS_DEFINE(long, Result<long>, n, name, expression)                                             \
    HS_DEFINE(ulong, Result<ulong>, n, name, expression)
#define HS_INTEGER(Result, n, name, expression)                                                    \
    HS_WHOLE(Result, n, name, expression) HS_LIFT_##n(name)
#define HS_NUMBER(n, name, expression)                                                             \
    HS_WHOLE(As, n, name, expression) HS_REAL(n, name, expression)

template <typename T> constexpr int bits = 8 * sizeof(T);
template <typename T> constexpr bool has_sign = T(-1) < T(0);
template <typename T> constexpr T largest = T(~0UL >> (64 - bits<T> + has_sign<T>));
template <typename T> constexpr T smallest = T(~largest<T>);

template <typename T> HS_FUNCTION T infinity() {
    return hs_as<float>(0x7f800000);
}

/// NaN or 0. Adding it to a result takes no branch, so loops still vectorise.
template <typename T> HS_FUNCTION T nan_if(int invalid) {
    return hs_as<float>(invalid * 0x7fc00000);
}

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
HS_FROM(HS_LIBM, 1, sin)  HS_FROM(HS_LIBM, 1, cos)   HS_FROM(HS_LIBM, 1, exp)
HS_FROM(HS_LIBM, 1, log)  HS_FROM(HS_LIBM, 2, pow)
HS_FROM(HS_LIBC, 1, tan)  HS_FROM(HS_LIBC, 1, asin)  HS_FROM(HS_LIBC, 1, acos)
HS_FROM(HS_LIBC, 1, atan) HS_FROM(HS_LIBC, 2, atan2) HS_FROM(HS_LIBC, 1, sinh)
HS_FROM(HS_LIBC, 1, cosh) HS_FROM(HS_LIBC, 1, tanh)  HS_FROM(HS_LIBC, 1, asinh)
HS_FROM(HS_LIBC, 1, acosh) HS_FROM(HS_LIBC, 1, atanh) HS_FROM(HS_LIBC, 1, exp2)
HS_FROM(HS_LIBC, 1, expm1) HS_FROM(HS_LIBC, 1, log2)
HS_FROM(HS_LIBC, 1, log10) HS_FROM(HS_LIBC, 1, log1p) HS_FROM(HS_LIBC, 1, sqrt)
HS_FROM(HS_LIBC, 1, cbrt) HS_FROM(HS_LIBC, 2, hypot) HS_FROM(HS_LIBC, 1, erf)
HS_FROM(HS_LIBC, 1, erfc) HS_FROM(HS_LIBC, 1, tgamma) HS_FROM(HS_LIBC, 1, fabs)
HS_FROM(HS_LIBC, 1, ceil) HS_FROM(HS_LIBC, 1, floor) HS_FROM(HS_LIBC, 1, rint)
HS_FROM(HS_LIBC, 1, round) HS_FROM(HS_LIBC, 1, trunc) HS_FROM(HS_LIBC, 2, fmod)
HS_FROM(HS_LIBC, 2, fdim) HS_FROM(HS_LIBC, 2, copysign) HS_FROM(HS_LIBC, 3, fma)

HS_REAL(2, fmin, a < b || b != b ? a : b)
HS_REAL(2, fmax, a > b || b != b ? a : b)
HS_REAL(3, mad, a * b + c)
HS_REAL(1, rsqrt, 1 / sqrt(a))
HS_REAL(1, exp10, pow(T(10), a))
// powr is exp(b * log(a)), so 0^0, inf^0 and 1^inf are NaN, as is any power of a negative number.
HS_REAL(2, powr, pow(fabs(a), b) + nan_if<T>(!(a >= 0) | (b != b) |
    ((b == 0) & ((a == 0) | (a == infinity<T>()))) | ((a == 1) & (fabs(b) == infinity<T>()))))
HS_REAL(3, mix, a + (b - a) * c)
HS_REAL(1, sign, a > 0 ? 1 : a < 0 ? -1 : a == 0 ? a : 0)
HS_REAL(1, degrees, a * T(57.295779513082320877))
HS_REAL(1, radians, a * T(0.017453292519943295769))
HS_NUMBER(2, min, b < a ? b : a)
HS_NUMBER(2, max, a < b ? b : a)
HS_WHOLE(As, 3, clamp, min(max(a, b), c))
HS_REAL(3, clamp, fmin(fmax(a, b), c))

#define HS_ROUGH(n, name, expression) \
    HS_DEFINE(float, float, n, native_##name, expression) HS_LIFT_##n(native_##name) \
    HS_DEFINE(float, float, n, half_##name, expression) HS_LIFT_##n(half_##name)
HS_ROUGH(1, sin, sin(a))     HS_ROUGH(1, cos, cos(a))     HS_ROUGH(1, tan, tan(a))
HS_ROUGH(1, exp, exp(a))     HS_ROUGH(1, exp2, exp2(a))   HS_ROUGH(1, exp10, exp10(a))
HS_ROUGH(1, log, log(a))     HS_ROUGH(1, log2, log2(a))   HS_ROUGH(1, log10, log10(a))
HS_ROUGH(1, sqrt, sqrt(a))   HS_ROUGH(1, rsqrt, rsqrt(a)) HS_ROUGH(1, recip, 1 / a)
HS_ROUGH(2, powr, pow(a, b)) HS_ROUGH(2, divide, a / b)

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
HS_NUMBER(3, bitselect, hs_as<T>(Unsigned<T>(hs_as<Unsigned<T>>(a) ^
    ((hs_as<Unsigned<T>>(a) ^ hs_as<Unsigned<T>>(b)) & hs_as<Unsigned<T>>(c)))))

// True is 1 for a scalar, and -1 in a vector.
#define HS_PREDICATE(name, expression) \
    HS_DEFINE(float, int, 1, name, expression) HS_DEFINE(double, int, 1, name, expression) \
    template <typename T, int N> HS_FUNCTION auto name(Vector<T, N> a) { \
        using V = Vector<Signed<T>, N>; \
        HS_EACH(V, -name(a[i])); \
    }
HS_PREDICATE(isnan, a != a)
HS_PREDICATE(isfinite, a - a == 0)
HS_PREDICATE(isinf, a == a && a - a != 0)
HS_PREDICATE(signbit, hs_as<Signed<T>>(a) < 0)
    // clang-format on

    /// Lane `i` of a vector; a scalar is in every lane.
    template <typename T>
    HS_FUNCTION auto lane(T a, int i) {
    if constexpr (Shape<T>::lanes == 1) {
        return a;
    } else {
        return a[i];
    }
}

template <typename E, typename T> HS_FUNCTION T step(E edge, T a) {
    if constexpr (Shape<T>::lanes == 1) {
        return a < T(edge) ? 0 : 1;
    } else {
        HS_EACH(T, step(lane(edge, i), a[i]));
    }
}

template <typename T> HS_FUNCTION T smoothstep(As<T> low, As<T> high, T a) {
    const T t = clamp((a - low) / (high - low), T(0), T(1));
    return t * t * (T(3) - T(2) * t);
}

template <typename T, typename I> HS_FUNCTION T pown(T a, I exponent) {
    if constexpr (Shape<T>::lanes == 1) {
        return static_cast<T>(pow(double(a), double(exponent)));
    } else {
        HS_EACH(T, pown(a[i], lane(exponent, i)));
    }
}

template <typename T, typename I> HS_FUNCTION T ldexp(T a, I exponent) {
    if constexpr (Shape<T>::lanes == 1) {
        return static_cast<T>(HS_LIBC(ldexp)(double(a), exponent));
    } else {
        HS_EACH(T, ldexp(a[i], lane(exponent, i)));
    }
}

template <typename T, typename C> HS_FUNCTION T select(T no, As<T> yes, C choice) {
    static_assert(Shape<T>::lanes == Shape<C>::lanes, "select needs a choice for each component");
    if constexpr (Shape<T>::lanes == 1) {
        return choice != 0 ? yes : no;
    } else {
        HS_EACH(T, Signed<typename Shape<C>::Scalar>(choice[i]) < 0 ? yes[i] : no[i]);
    }
}

/// These test the top bits, even of a scalar.
template <typename T> HS_FUNCTION int any(T a) {
    int found = 0;
    HS_UNROLL for (int i = 0; i < Shape<T>::lanes; ++i) {
        found |= long(lane(a, i)) < 0;
    }
    return found;
}
template <typename T> HS_FUNCTION int all(T a) {
    return !any(~+a);
}

template <typename T> HS_FUNCTION auto dot(T a, As<T> b) {
    auto sum = lane(a, 0) * lane(b, 0);
    HS_UNROLL for (int i = 1; i < Shape<T>::lanes; ++i) {
        sum += lane(a, i) * lane(b, i);
    }
    return sum;
}

template <typename T, int N> HS_FUNCTION Vector<T, N> cross(Vector<T, N> a, Vector<T, N> b) {
    static_assert(N == 3 || N == 4, "cross needs vectors of 3 or 4");
    using V = Vector<T, N>;
    HS_EACH(V, i == 3 ? 0 : a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
}

template <typename T> HS_FUNCTION auto fast_length(T a) {
    return sqrt(dot(a, a));
}
template <typename T> HS_FUNCTION auto fast_distance(T a, As<T> b) {
    return fast_length(a - b);
}
template <typename T> HS_FUNCTION T fast_normalize(T a) {
    const auto size = fast_length(a);
    return a / (size == 0 ? 1 : size);
}

template <typename T> HS_FUNCTION T power_of_two(Signed<T> exponent) {
    return hs_as<T>(sizeof(T) == 4 ? Unsigned<T>(exponent + 127) << 23
                                   : Unsigned<T>(ulong(exponent + 1023) << 52));
}

/// The exponent of a factor that keeps a vector's sum of squares from overflowing or losing digits.
/// It is found without a branch, so loops still vectorise.
template <typename T> HS_FUNCTION Signed<T> rescaling(T squares) {
    constexpr bool single = sizeof(T) == 4;
    const Signed<T> small = squares < T(single ? 0x1p-100 : 0x1p-900);
    const Signed<T> large = squares == infinity<T>();
    return (-small & (single ? 100 : 600)) - (-large & (single ? 66 : 514));
}

template <typename T> HS_FUNCTION auto length(T a) {
    using Scalar = typename Shape<T>::Scalar;
    const auto exponent = rescaling(dot(a, a));
    return fast_length(a * power_of_two<Scalar>(exponent)) * power_of_two<Scalar>(-exponent);
}
template <typename T> HS_FUNCTION auto distance(T a, As<T> b) {
    return length(a - b);
}

/// If some components are infinite, they count as 1 or -1 and the others as 0.
template <typename T> HS_FUNCTION T normalize(T a) {
    using Scalar = typename Shape<T>::Scalar;
    if constexpr (Shape<T>::lanes == 1) {
        return a == 0 || a != a ? a : copysign(T(1), a);
    } else {
        T scaled = a * power_of_two<Scalar>(rescaling(dot(a, a)));
        const bool endless = dot(scaled, scaled) == infinity<Scalar>();
        HS_UNROLL for (int i = 0; i < Shape<T>::lanes; ++i) {
            scaled[i] = endless ? copysign(Scalar(isinf(a[i])), a[i]) : scaled[i];
        }
        return fast_normalize(scaled);
    }
}

/// convert_To. `Rounding` is the last letter of _rte, _rtz, _rtp or _rtn.
template <typename To, bool Saturate, char Rounding, typename From>
HS_FUNCTION To hs_convert(From a) {
    static_assert(Shape<To>::lanes == Shape<From>::lanes, "convert needs vectors of one length");
    if constexpr (Shape<To>::lanes > 1) {
        using Scalar = typename Shape<To>::Scalar;
        HS_EACH(To, (hs_convert<Scalar, Saturate, Rounding>(a[i])));
    } else if constexpr (is_real<To>) {
        return static_cast<To>(a);
    } else if constexpr (is_real<From>) {
        a = Rounding == 'e' ? rint(a) : Rounding == 'p' ? ceil(a) : Rounding == 'n' ? floor(a) : a;
        return !Saturate                 ? static_cast<To>(a)
               : a >= From(largest<To>)  ? largest<To>
               : a <= From(smallest<To>) ? smallest<To>
               : a == a                  ? static_cast<To>(a)
                                         : To(0);
    } else if (Saturate && has_sign<From> && long(a) < 0) {
        return long(a) < long(smallest<To>) ? smallest<To> : static_cast<To>(a);
    } else {
        return Saturate && ulong(a) > ulong(largest<To>) ? largest<To> : static_cast<To>(a);
    }
}

} // namespace hetsched::portable::language

#endif
