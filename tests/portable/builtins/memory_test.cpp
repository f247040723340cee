// SPDX-License-Identifier: MIT
// Loads and stores of halves are exact, and asynchronous copies are complete after their wait.
#include "units.hpp"

#include "memory.cl.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hetsched::test {
namespace {

using namespace memory_cl;
using Halves = std::vector<std::uint16_t>;

constexpr unsigned half_infinity = 0x7c00;
constexpr unsigned half_sign = 0x8000;

/// For infinity it gives 65536, which is what rounding takes to follow the largest half.
double size_of_half(unsigned bits) {
    const int exponent = int(bits >> 10);
    return exponent == 0 ? std::ldexp(bits, -24) : std::ldexp(1024 + bits % 1024, exponent - 25);
}

ON_EACH_UNIT(Memory, load_halves)

TEST_P(Memory, EveryHalfIsLoadedExactly) {
    Halves in(1 << 16);
    std::iota(in.begin(), in.end(), 0);
    std::vector<float> out(in.size());
    run(load_halves, in.size(), std::as_const(in), out);
    for (const unsigned bits : in) {
        const unsigned size = bits % half_sign;
        if (size > half_infinity) {
            ASSERT_TRUE(std::isnan(out[bits])) << bits;
        } else {
            ASSERT_EQ(std::fabs(out[bits]), size == half_infinity ? INFINITY : size_of_half(size))
                << bits;
            ASSERT_EQ(std::signbit(out[bits]), bits >= half_sign) << bits;
        }
    }
}

/// Stores each half, the tie above it, and the numbers next to those. A double next to a tie shows
/// whether it is first rounded to a float.
template <typename T> void check_stores(const portable::Kernel &kernel) {
    std::vector<T> in;
    Halves expected;
    const auto add = [&](T size, unsigned nearest, unsigned below, unsigned above) {
        in.insert(in.end(), {size, -size});
        for (const unsigned bits : {nearest, nearest, below, above, below}) {
            expected.push_back(bits);
        }
        for (const unsigned bits : {nearest, nearest, below, below, above}) {
            expected.push_back(bits | half_sign);
        }
    };
    for (unsigned bits = 0; bits < half_infinity; ++bits) {
        const T low = size_of_half(bits);
        const T high = size_of_half(bits + 1);
        const T tie = (low + high) / 2;
        add(low, bits, bits, bits);
        add(std::nextafter(low, high), bits, bits, bits + 1);
        add(std::nextafter(tie, low), bits, bits, bits + 1);
        add(tie, bits + bits % 2, bits, bits + 1);
        add(std::nextafter(tie, high), bits + 1, bits, bits + 1);
    }
    add(65536, half_infinity, half_infinity - 1, half_infinity);
    add(std::numeric_limits<T>::max(), half_infinity, half_infinity - 1, half_infinity);
    add(INFINITY, half_infinity, half_infinity, half_infinity);
    in.push_back(NAN);

    Halves out(5 * in.size());
    Memory::run(kernel, in.size(), std::as_const(in), out);
    for (std::size_t i = 0; i < out.size(); ++i) {
        ASSERT_TRUE(i < expected.size() ? out[i] == expected[i]
                                        : out[i] % half_sign > half_infinity)
            << kernel.name << ", column " << i % 5 << ": " << std::hexfloat << in[i / 5]
            << " gives " << std::hex << out[i];
    }
}

TEST_P(Memory, StoresOfHalvesRoundOnceInEachMode) {
    check_stores<float>(store_float);
    check_stores<double>(store_double);
}

TEST_P(Memory, VectorsOfHalvesHaveTheirStrides) {
    Halves cells(32);
    std::iota(cells.begin(), cells.begin() + 16, 100);
    run(half_vectors, 1, cells);
    EXPECT_EQ(Halves(cells.begin() + 16, cells.end()),
              (Halves{0, 0, 104, 105, 106, 0, 0, 0, 103, 104, 105, 0, 115, 109, 0, 0}));
}

TEST_P(Memory, AGroupSharesACopy) {
    constexpr std::size_t groups = 5;
    std::vector<int> in(groups * 50 * 4);
    std::iota(in.begin(), in.end(), 1);
    std::vector<int> out(in.size());
    run(reverse, portable::Range(groups * 4, 3).in_groups(4, 3), std::as_const(in), out);
    for (std::size_t i = 0; i < groups * 50; ++i) {
        for (std::size_t lane = 0; lane < 3; ++lane) {
            ASSERT_EQ(out[4 * i + lane], in[4 * (i / 50 * 50 + 49 - i % 50) + lane]) << i;
        }
    }
}

TEST_P(Memory, AStrideIsInGlobalMemory) {
    constexpr int rows = 21;
    std::vector<short> in(3UL * rows);
    std::iota(in.begin(), in.end(), 1);
    std::vector<short> out(4UL * rows);
    run(columns, portable::Range(3UL * 8).in_groups(8), std::as_const(in), out,
        portable::Local{rows * sizeof(short)}, rows);
    for (std::size_t i = 0; i < out.size(); ++i) {
        ASSERT_EQ(out[i], i % 4 == 3 ? 0 : in[i / 4 * 3 + i % 4]) << i;
    }
}

} // namespace
} // namespace hetsched::test
