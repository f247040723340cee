// SPDX-License-Identifier: MIT
// sincos, and the functions whose angles are in units of pi.
#ifndef HETSCHED_PORTABLE_BUILTINS_ANGLES_HPP
#define HETSCHED_PORTABLE_BUILTINS_ANGLES_HPP

namespace hetsched::portable::language {

template <typename T> HS_FUNCTION IfScalar<T> sincos(T a, T *cosine) {
    *cosine = cos(a);
    return sin(a);
}
HS_LIFT_SECOND_RESULT(sincos)

template <typename T> constexpr T pi = T(3.14159265358979323846);

/// The sine or the cosine of pi * a, for |a| up to 1/4, by Taylor's series. It calls no library, so
/// loops still vectorise.
template <bool Sine, typename T> HS_FUNCTION T near_zero(T a) {
    const T angle = pi<T> * a;
    const T square = angle * angle;
    T sum = 1;
    HS_UNROLL for (int n = (sizeof(T) == 4 ? 10 : 16) + Sine; n > 1; n -= 2) {
        sum = 1 - square * (T(1) / T(n * (n - 1))) * sum;
    }
    return Sine ? angle * sum : sum;
}

/// The same angle, from -1 to 1. This and the callers' differences are exact, so the zeros of sinpi
/// and cospi are too.
template <typename T> HS_FUNCTION T within_one_turn(T a) {
    return a - 2 * rint(a / 2);
}

template <typename T> HS_FUNCTION IfScalar<T> sinpi(T a) {
    const T angle = within_one_turn(a);
    const T acute = min(fabs(angle), 1 - fabs(angle));
    const T size = acute > T(0.25) ? near_zero<false>(T(0.5) - acute) : near_zero<true>(acute);
    return copysign(size, acute == 0 ? a : angle);
}
HS_LIFT_1(sinpi)

template <typename T> HS_FUNCTION IfScalar<T> cospi(T a) {
    const T angle = fabs(within_one_turn(a));
    const T acute = min(angle, 1 - angle);
    const T size = acute > T(0.25) ? near_zero<true>(T(0.5) - acute) : near_zero<false>(acute);
    return angle > T(0.5) ? -size : size;
}
HS_LIFT_1(cospi)

/// The signs of the other two's zeros give this its specified zeros and infinities.
template <typename T> HS_FUNCTION IfScalar<T> tanpi(T a) {
    return sinpi(a) / cospi(a);
}
HS_LIFT_1(tanpi)

template <typename T> HS_FUNCTION T asinpi(T a) {
    return asin(a) / pi<typename Shape<T>::Scalar>;
}
template <typename T> HS_FUNCTION T acospi(T a) {
    return acos(a) / pi<typename Shape<T>::Scalar>;
}
template <typename T> HS_FUNCTION T atanpi(T a) {
    return atan(a) / pi<typename Shape<T>::Scalar>;
}
template <typename T> HS_FUNCTION T atan2pi(T a, T b) {
    return atan2(a, b) / pi<typename Shape<T>::Scalar>;
}

} // namespace hetsched::portable::language

#endif
