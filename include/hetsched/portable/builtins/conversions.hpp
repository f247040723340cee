// SPDX-License-Identifier: MIT
// convert_T, and loads and stores of halves.
#ifndef HETSCHED_PORTABLE_BUILTINS_CONVERSIONS_HPP
#define HETSCHED_PORTABLE_BUILTINS_CONVERSIONS_HPP

namespace hetsched::portable::language {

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

/// Whether rounding in this direction makes a number of this sign smaller in magnitude.
template <char Rounding> HS_FUNCTION bool rounds_inwards(bool is_negative) {
    return Rounding == 'z' || Rounding == (is_negative ? 'p' : 'n');
}

/// convert_To with _rtz, _rtp or _rtn, where To is real. It rounds to nearest, and then steps back
/// if that went the wrong way.
template <typename To, char Rounding, typename From> HS_FUNCTION To hs_convert_directed(From a) {
    if constexpr (Shape<To>::lanes > 1) {
        HS_EACH(To, (hs_convert_directed<typename Shape<To>::Scalar, Rounding>(a[i])));
    } else if constexpr (bits<From> <= fraction_bits<To>) {
        return static_cast<To>(a);
    } else {
        const To nearest = static_cast<To>(a);
        bool is_too_large = false; // to be converted back
        if constexpr (!is_real<From>) {
            is_too_large = nearest >= power_of_two<To>(bits<From> - has_sign<From>);
        }
        const From back = static_cast<From>(is_too_large ? To(0) : nearest);
        const bool is_negative = signbit(nearest) != 0;
        const bool went_out = is_too_large || (is_negative ? back < a : back > a);
        const bool went_in = !is_too_large && (is_negative ? back > a : back < a);
        const int step = rounds_inwards<Rounding>(is_negative) ? -int(went_out) : int(went_in);
        return hs_as<To>(hs_as<Signed<To>>(nearest) + step);
    }
}

HS_FUNCTION float from_half(ushort half) {
    const uint size = half & 0x7fffU;
    // The first two move the exponent's bias from 15 to 127, and its largest value from 31 to 255.
    const uint magnitude = size >= 0x7c00  ? (size << 13) + (224U << 23)
                           : size >= 0x400 ? (size << 13) + (112U << 23)
                                           : hs_as<uint>(float(int(size)) * 0x1p-24F);
    return hs_as<float>(magnitude | (half & 0x8000U) << 16);
}

/// It rounds once, even from a double.
template <char Rounding, typename T> HS_FUNCTION ushort to_half(T a) {
    const int exponent =
        clamp(int(hs_as<Unsigned<T>>(fabs(a)) >> fraction_bits<T>) - exponent_bias<T>, -14, 15);
    // The magnitude in units of the half's last place. A carry to 2048 goes into the exponent.
    const T units = fabs(a) * power_of_two<T>(10 - exponent);
    const T rounded = Rounding == 'e'                             ? fmin(rint(units), T(2048))
                      : rounds_inwards<Rounding>(signbit(a) != 0) ? fmin(floor(units), T(2047))
                                                                  : fmin(ceil(units), T(2048));
    const int size = isnan(a) ? 0x7e00 : isinf(a) ? 0x7c00 : ((exponent + 14) << 10) + int(rounded);
    return ushort(size | signbit(a) << 15);
}

/// vload_halfN and vloada_halfN. `Half` is any type of two bytes, and `Stride` is N, but 4 for
/// vloada_half3.
template <int N, int Stride, typename Half>
HS_FUNCTION auto hs_vload_half(size_t offset, const Half *from) {
    if constexpr (N == 1) {
        return from_half(hs_as<ushort>(from[offset]));
    } else {
        using V = Vector<float, N>;
        HS_EACH(V, from_half(hs_as<ushort>(from[offset * Stride + i])));
    }
}

/// vstore_halfN and vstorea_halfN.
template <int N, int Stride, char Rounding, typename T, typename Half>
HS_FUNCTION void hs_vstore_half(T value, size_t offset, Half *to) {
    HS_UNROLL for (int i = 0; i < N; ++i) {
        to[offset * Stride + i] = hs_as<Half>(to_half<Rounding>(lane(value, i)));
    }
}

} // namespace hetsched::portable::language

#endif
