// SPDX-License-Identifier: MIT
// Conversions to reals round as the processor does in each of its modes.
#include "units.hpp"

#include "conversions.cl.hpp"

#include <cfenv>
#include <cmath>

namespace hetsched::test {
namespace {

using namespace conversions_cl;

constexpr std::array modes{FE_TONEAREST, FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};

/// A long double holds any of the inputs exactly, so this rounds once.
template <typename To> To rounded(long double exact, int mode) {
    const volatile long double from = exact;
    std::fesetround(mode);
    const volatile To to = static_cast<To>(from);
    std::fesetround(FE_TONEAREST);
    return to;
}

/// Numbers at and around each power of two, and around the ties that lie just above it.
template <typename From> std::vector<From> inputs() {
    using Limits = std::numeric_limits<From>;
    std::vector<From> all{0, Limits::max(), Limits::lowest(), Limits::infinity()};
    if constexpr (Limits::is_integer) {
        for (int bit = 0; bit < Limits::digits; ++bit) {
            const std::uint64_t power = 1UL << bit;
            for (const std::uint64_t part : {0UL, power >> 24, 3 * (power >> 24), power >> 53}) {
                for (const int step : {-1, 0, 1}) {
                    all.insert(all.end(),
                               {From(power + part + step), From(-(power + part + step))});
                }
            }
        }
    } else {
        for (int exponent = -155; exponent < 131; ++exponent) {
            for (const double size :
                 {1.0, 1 - 0x1p-25, 1 - 0x1p-53, 1 + 0x1p-52, 1 + 0x1p-24, 1 + 0x3p-24}) {
                all.insert(all.end(),
                           {std::ldexp(From(size), exponent), std::ldexp(From(-size), exponent)});
            }
        }
    }
    return all;
}

ON_EACH_UNIT(Conversions, int_to_float)

template <typename From, typename To> void check(const portable::Kernel &kernel) {
    const std::vector<From> in = inputs<From>();
    std::vector<To> out(in.size() * modes.size());
    Conversions::run(kernel, in.size(), in, out);
    for (std::size_t i = 0; i < out.size(); ++i) {
        const From from = in[i / modes.size()];
        const To expected = rounded<To>(from, modes.at(i % modes.size()));
        ASSERT_TRUE(out[i] == expected && std::signbit(out[i]) == std::signbit(expected))
            << kernel.name << ", column " << i % modes.size() << std::hexfloat << ": " << from
            << " gives " << out[i] << " and not " << expected;
    }
}

TEST_P(Conversions, ToFloat) {
    check<std::int16_t, float>(short_to_float);
    check<std::int32_t, float>(int_to_float);
    check<std::uint32_t, float>(uint_to_float);
    check<std::int64_t, float>(long_to_float);
    check<std::uint64_t, float>(ulong_to_float);
    check<double, float>(double_to_float);
}

TEST_P(Conversions, ToDouble) {
    check<std::int64_t, double>(long_to_double);
    check<std::uint64_t, double>(ulong_to_double);
    check<float, double>(float_to_double);
}

} // namespace
} // namespace hetsched::test
