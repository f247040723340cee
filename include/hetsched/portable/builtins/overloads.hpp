// SPDX-License-Identifier: MIT
// What the other headers here use to define a function for many types.
#ifndef HETSCHED_PORTABLE_BUILTINS_OVERLOADS_HPP
#define HETSCHED_PORTABLE_BUILTINS_OVERLOADS_HPP

namespace hetsched::portable::language {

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

/// As HS_LIFT_2, for a second argument that is a vector of another type.
#define HS_LIFT_MIXED(name)                                                                        \
    template <typename T, typename U, int N>                                                       \
    HS_FUNCTION auto name(Vector<T, N> a, Vector<U, N> b) {                                        \
        using V = Vector<decltype(name(a[0], b[0])), N>;                                           \
        HS_EACH(V, name(a[i], b[i]));                                                              \
    }
/// As HS_LIFT_1, for a function that stores a second result through a pointer.
#define HS_LIFT_SECOND_RESULT(name)                                                                \
    template <typename T, typename U, int N>                                                       \
    HS_FUNCTION Vector<T, N> name(Vector<T, N> a, Vector<U, N> *second) {                          \
        using V = Vector<T, N>;                                                                    \
        HS_EACH(V, name(a[i], &(*second)[i]));                                                     \
    }

template <bool Condition, typename Result> struct EnableIf {};
template <typename Result> struct EnableIf<true, Result> : Same<Result> {};

/// The result of a template that leaves vectors to another overload.
template <typename T, typename Result = T>
using IfScalar = typename EnableIf<Shape<T>::lanes == 1, Result>::type;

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

template <typename T> constexpr int fraction_bits = sizeof(T) == 4 ? 23 : 52;
template <typename T> constexpr int exponent_bias = sizeof(T) == 4 ? 127 : 1023;

template <typename T> HS_FUNCTION T infinity() {
    return hs_as<float>(0x7f800000);
}

/// NaN or 0. Adding it to a result takes no branch, so loops still vectorise.
template <typename T> HS_FUNCTION T nan_if(int invalid) {
    return hs_as<float>(invalid * 0x7fc00000);
}

/// The exponent must be that of a normal number.
template <typename T> HS_FUNCTION T power_of_two(Signed<T> exponent) {
    return hs_as<T>(Unsigned<T>(exponent + exponent_bias<T>) << fraction_bits<T>);
}

/// Lane `i` of a vector; a scalar is in every lane.
template <typename T> HS_FUNCTION auto lane(T a, int i) {
    if constexpr (Shape<T>::lanes == 1) {
        return a;
    } else {
        return a[i];
    }
}

} // namespace hetsched::portable::language

#endif
