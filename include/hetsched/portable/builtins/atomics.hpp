// SPDX-License-Identifier: MIT
// Atomic functions on reals, from the target's compare-and-exchange on integers. A target's own
// overload is preferred to these templates. lib/portable/compiler/atomics.cpp has OpenCL's forms.
#ifndef HETSCHED_PORTABLE_BUILTINS_ATOMICS_HPP
#define HETSCHED_PORTABLE_BUILTINS_ATOMICS_HPP

namespace hetsched::portable::language {

template <typename T> using IfReal = typename EnableIf<is_real<T>, T>::type;

template <typename T> HS_FUNCTION volatile Unsigned<T> *bits_at(volatile T *p) {
    return reinterpret_cast<volatile Unsigned<T> *>(p);
}

/// It compares bits, so a NaN equals itself, and 0 differs from -0.
template <typename T>
HS_FUNCTION IfReal<T> atomic_cmpxchg(volatile T *p, As<T> expected, As<T> value) {
    return hs_as<T>(
        atomic_cmpxchg(bits_at(p), hs_as<Unsigned<T>>(expected), hs_as<Unsigned<T>>(value)));
}

/// Stores `expression`, in which `old` is the value that is replaced and returned.
#define HS_ATOMIC_UPDATE(name, expression)                                                         \
    template <typename T> HS_FUNCTION IfReal<T> atomic_##name(volatile T *p, As<T> value) {        \
        for (Unsigned<T> seen = *bits_at(p);;) {                                                   \
            const T old = hs_as<T>(seen);                                                          \
            const auto before = seen;                                                              \
            const auto after = hs_as<Unsigned<T>>(T(expression));                                  \
            if (after == before || (seen = atomic_cmpxchg(bits_at(p), before, after)) == before) { \
                return old;                                                                        \
            }                                                                                      \
        }                                                                                          \
    }
HS_ATOMIC_UPDATE(xchg, value)
HS_ATOMIC_UPDATE(add, old + value)
HS_ATOMIC_UPDATE(sub, old - value)
// As in fmin and fmax, a NaN loses. With -0 below 0, the order of the work-items does not matter.
HS_ATOMIC_UPDATE(min, value < old || isnan(old) || (value == old && signbit(value)) ? value : old)
HS_ATOMIC_UPDATE(max, value > old || isnan(old) || (value == old && signbit(old)) ? value : old)
#undef HS_ATOMIC_UPDATE

} // namespace hetsched::portable::language

#endif
