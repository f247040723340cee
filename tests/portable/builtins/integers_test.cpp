// SPDX-License-Identifier: MIT
// mad_sat, upsample and the shuffles give exact results.
#include "units.hpp"

#include "integers.cl.hpp"

#include <algorithm>

namespace hetsched::test {
namespace {

using namespace integers_cl;

ON_EACH_UNIT(Integers, upsamples)

template <typename T> void check_mad_sat(const portable::Kernel &kernel) {
    using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
    constexpr T least = std::numeric_limits<T>::min();
    constexpr T most = std::numeric_limits<T>::max();
    constexpr T root = T(1) << 4 * sizeof(T);
    const std::array<T, 12> values{
        0, 1, 2, T(-1), T(-2), root, root - 1, root / 2, most / 2 + 1, most, least, least + 1};
    std::vector<T> in;
    std::vector<T> expected;
    for (const T a : values) {
        for (const T b : values) {
            for (const T c : values) {
                in.insert(in.end(), {a, b, c});
                expected.insert(expected.end(), 2,
                                T(std::clamp<Wide>(Wide(a) * b + c, least, most)));
            }
        }
    }
    std::vector<T> out(expected.size());
    Integers::run(kernel, in.size() / 3, in, out);
    const std::size_t i = std::ranges::mismatch(out, expected).in1 - out.begin();
    EXPECT_EQ(i, out.size()) << kernel.name << " gives " << +out[i] << " for " << +in[i / 2 * 3]
                             << ", " << +in[i / 2 * 3 + 1] << ", " << +in[i / 2 * 3 + 2];
}

TEST_P(Integers, MadSatSaturatesOnlyTheSum) {
    check_mad_sat<std::int8_t>(mad_sat_char);
    check_mad_sat<std::uint8_t>(mad_sat_uchar);
    check_mad_sat<std::int16_t>(mad_sat_short);
    check_mad_sat<std::uint16_t>(mad_sat_ushort);
    check_mad_sat<std::int32_t>(mad_sat_int);
    check_mad_sat<std::uint32_t>(mad_sat_uint);
    check_mad_sat<std::int64_t>(mad_sat_long);
    check_mad_sat<std::uint64_t>(mad_sat_ulong);
}

TEST_P(Integers, UpsampleTakesTheHighPartsSign) {
    std::vector<std::int64_t> out(9);
    run(upsamples, 1, out, 1);
    EXPECT_EQ(out, (std::vector<std::int64_t>{-0x80, 0xff80, -0x10001, 0xffff0001, -0x80000000L,
                                              0x1ffffffff, 0x102, -0xfd, 0x1ff}));
}

TEST_P(Integers, ShufflesIgnoreAMasksHighBits) {
    const std::vector<unsigned> masks{3, 0, 6, 5, 0xfffffff9, 4, 47, 18};
    std::vector<float> out(20);
    run(shuffles, 1, masks, out);
    EXPECT_EQ(out, (std::vector<float>{13, 10, 12, 11, 11, 10, 13, 12, 13, 10,
                                       22, 21, 11, 20, 23, 12, 15, -2, 2,  1}));
}

} // namespace
} // namespace hetsched::test
