// SPDX-License-Identifier: MIT
// The geometric functions.
#ifndef HETSCHED_PORTABLE_BUILTINS_GEOMETRY_HPP
#define HETSCHED_PORTABLE_BUILTINS_GEOMETRY_HPP

namespace hetsched::portable::language {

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

} // namespace hetsched::portable::language

#endif
