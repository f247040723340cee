// SPDX-License-Identifier: MIT
// The maths functions and the common functions.
#ifndef HETSCHED_PORTABLE_BUILTINS_REALS_HPP
#define HETSCHED_PORTABLE_BUILTINS_REALS_HPP

namespace hetsched::portable::language {

// clang-format off
HS_FROM(HS_LIBM, 1, sin)  HS_FROM(HS_LIBM, 1, cos)   HS_FROM(HS_LIBM, 1, exp)
HS_FROM(HS_LIBM, 1, log)  HS_FROM(HS_LIBM, 2, pow)
HS_FROM(HS_LIBC, 1, tan)  HS_FROM(HS_LIBC, 1, asin)  HS_FROM(HS_LIBC, 1, acos)
HS_FROM(HS_LIBC, 1, atan) HS_FROM(HS_LIBC, 2, atan2) HS_FROM(HS_LIBC, 1, sinh)
HS_FROM(HS_LIBC, 1, cosh) HS_FROM(HS_LIBC, 1, tanh)  HS_FROM(HS_LIBC, 1, asinh)
HS_FROM(HS_LIBC, 1, acosh) HS_FROM(HS_LIBC, 1, atanh) HS_FROM(HS_LIBC, 1, exp2)
HS_FROM(HS_LIBC, 1, expm1) HS_FROM(HS_LIBC, 1, log2)
HS_FROM(HS_LIBC, 1, log10) HS_FROM(HS_LIBC, 1, log1p) HS_FROM(HS_LIBC, 1, sqrt)
HS_FROM(HS_LIBC, 2, hypot) HS_FROM(HS_LIBC, 1, erf)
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
HS_ROUGH(2, divide, a / b)
// Only the half_ forms must keep to the special values.
HS_DEFINE(float, float, 2, native_powr, pow(a, b)) HS_LIFT_2(native_powr)
HS_DEFINE(float, float, 2, half_powr, powr(a, b))  HS_LIFT_2(half_powr)

template <typename E, typename T> HS_FUNCTION T step(E edge, T a) {
    if constexpr (Shape<T>::lanes == 1) {
        return a < T(edge) ? 0 : 1;
    } else {
        HS_EACH(T, step(lane(edge, i), a[i]));
    }
}
// clang-format on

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

HS_DEFINE(float, float, 1, cbrt, HS_LIBC(cbrtf)(a))
/// glibc's may err by more than the 2 ulps that are allowed, so a step of Newton's method follows.
HS_FUNCTION double cbrt(double a) {
    const double root = HS_LIBC(cbrt)(a);
    const double excess = root - a / (root * root);
    return excess == excess ? root - excess / 3 : root;
}
HS_LIFT_1(cbrt)

template <typename T> HS_FUNCTION IfScalar<T> maxmag(T a, T b) {
    return fabs(a) > fabs(b) ? a : fabs(b) > fabs(a) ? b : fmax(a, b);
}
HS_LIFT_2(maxmag)

template <typename T> HS_FUNCTION IfScalar<T> minmag(T a, T b) {
    return fabs(a) < fabs(b) ? a : fabs(b) < fabs(a) ? b : fmin(a, b);
}
HS_LIFT_2(minmag)

template <typename T> HS_FUNCTION IfScalar<T> rootn(T a, int n) {
    const double size = fabs(a);
    const double exponent = 1.0 / n;
    double root = pow(size, exponent);
    if constexpr (sizeof(T) == 8) {
        // The power magnifies the exponent's rounding error by log(size), to over 100 ulps.
        const double correction = fma(-exponent, double(n), 1.0) * exponent * log(size);
        root *= fabs(correction) < 1 ? 1 + correction : 1;
    }
    const bool is_odd = (n & 1) != 0;
    return n == 0 || (a < 0 && !is_odd) ? nan_if<T>(1) : copysign(T(root), is_odd ? a : T(1));
}
HS_LIFT_MIXED(rootn)

template <typename T> HS_FUNCTION IfScalar<T> lgamma(T a) {
    return static_cast<T>(log_gamma(a));
}
HS_LIFT_1(lgamma)

/// The sign is 0 at the poles, where C's is 1 or -1.
template <typename T> HS_FUNCTION IfScalar<T> lgamma_r(T a, int *sign) {
    const T whole = floor(a);
    *sign = a > 0 ? 1 : a == whole || a != a ? 0 : whole == 2 * floor(a / 2) ? 1 : -1;
    return lgamma(a);
}
HS_LIFT_SECOND_RESULT(lgamma_r)

} // namespace hetsched::portable::language

#endif
