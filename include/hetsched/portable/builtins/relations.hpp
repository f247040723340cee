// SPDX-License-Identifier: MIT
// The relational functions, and those that pick bits or components.
#ifndef HETSCHED_PORTABLE_BUILTINS_RELATIONS_HPP
#define HETSCHED_PORTABLE_BUILTINS_RELATIONS_HPP

namespace hetsched::portable::language {

// clang-format off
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
HS_PREDICATE(isfinite, fabs(a) < infinity<T>())
HS_PREDICATE(isinf, fabs(a) == infinity<T>())
HS_PREDICATE(isnormal, (fabs(a) >= power_of_two<T>(1 - exponent_bias<T>)) & isfinite(a))
HS_PREDICATE(signbit, hs_as<Signed<T>>(a) < 0)

// The operators already give -1 in a vector.
#define HS_COMPARISON(name, expression) \
    template <typename T> HS_FUNCTION auto name(T a, T b) { return expression; }
HS_COMPARISON(isequal, a == b)
HS_COMPARISON(isnotequal, a != b)
HS_COMPARISON(isgreater, a > b)
HS_COMPARISON(isgreaterequal, a >= b)
HS_COMPARISON(isless, a < b)
HS_COMPARISON(islessequal, a <= b)
HS_COMPARISON(islessgreater, (a < b) | (a > b))
HS_COMPARISON(isordered, (a == a) & (b == b))
HS_COMPARISON(isunordered, (a != a) | (b != b))
// clang-format on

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

/// Only the mask's low bits count, as many as are needed to number the components.
template <typename T, int M, typename U, int N>
HS_FUNCTION Vector<T, N> shuffle(Vector<T, M> a, Vector<U, N> mask) {
    using V = Vector<T, N>;
    HS_EACH(V, a[int(mask[i] & (M - 1))]);
}
template <typename T, int M, typename U, int N>
HS_FUNCTION Vector<T, N> shuffle2(Vector<T, M> a, Vector<T, M> b, Vector<U, N> mask) {
    using V = Vector<T, N>;
    HS_EACH(V, ((mask[i] & M) != 0 ? b : a)[int(mask[i] & (M - 1))]);
}

} // namespace hetsched::portable::language

#endif
