// SPDX-License-Identifier: MIT
// Atomic functions on reals and on 64 bits lose no update, and return the old value.
#include "units.hpp"

#include "atomics.cl.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hetsched::test {
namespace {

using namespace atomics_cl;

constexpr std::size_t items = 1 << 16;

template <typename T> std::vector<T> quarters() {
    std::vector<T> values(items);
    for (std::size_t i = 0; i < items; ++i) {
        values[i] = T(int(i * 37 % 101) - 40) / 4;
    }
    return values;
}

ON_EACH_UNIT(Atomics, by_hand)

template <typename T> void check_updates(const portable::Kernel &kernel) {
    const std::vector<T> in = quarters<T>();
    std::vector<T> cells(4);
    std::vector<int> tickets(items);
    Atomics::run(kernel, portable::Range(items).in_groups(64), in, cells, tickets);
    EXPECT_EQ(cells, (std::vector<T>{items, -std::reduce(in.begin(), in.end()), -10, 15}))
        << kernel.name;
    EXPECT_EQ(std::ranges::count(tickets, 1), items) << kernel.name;
}

TEST_P(Atomics, RealsLoseNoUpdate) {
    check_updates<float>(global_float);
    check_updates<float>(local_float);
    check_updates<double>(global_double);
    check_updates<double>(local_double);
}

// This runs for long enough that the workers overlap, even on a busy machine.
TEST_P(Atomics, RealsLoseNoUpdateUnderContention) {
    constexpr int rounds = 1 << 14;
    constexpr int contenders = 512;
    std::vector<float> floats(1);
    std::vector<double> doubles(1);
    run(contend, portable::Range(contenders).in_groups(1), floats, doubles, rounds);
    EXPECT_EQ(floats[0], contenders * rounds);
    EXPECT_EQ(doubles[0], -contenders * rounds);
}

template <typename T> std::string old_values(const portable::Kernel &kernel) {
    std::vector<T> cell{2.5};
    std::vector<T> out(11);
    Atomics::run(kernel, 1, cell, out);
    std::ostringstream text;
    for (const T value : out) {
        text << (std::isnan(value) ? std::fabs(value) : value) << ' ';
    }
    return text.str();
}

TEST_P(Atomics, RealsHandleZerosAndNans) {
    EXPECT_EQ(old_values<float>(in_turn_float), "2.5 0 -0 -0 -0 0 0 inf nan nan -3 ");
    EXPECT_EQ(old_values<double>(in_turn_double), "2.5 0 -0 -0 -0 0 0 inf nan nan -3 ");
}

TEST_P(Atomics, LongsUseAll64Bits) {
    for (const auto &[kernel, count] : {std::pair{&global_long, 4096L}, {&local_long, 64L}}) {
        std::vector<std::int64_t> in;
        std::int64_t sum = 0;
        std::int64_t any = 0;
        std::int64_t odd = 0;
        for (std::int64_t i = 0; i < count; ++i) {
            in.push_back((i * i % 61 - 20) * 0x500000030);
            sum += in.back();
            any |= in.back();
            odd ^= in.back();
        }
        constexpr std::int64_t carry = 1L << 32;
        std::vector<std::int64_t> cells{0, 0, 0, 0, 0, 0, -1, carry - 1, carry, 0, 0, 0};
        run(*kernel, portable::Range(count).in_groups(64), std::as_const(in), cells);
        // Each value was exchanged out again, but for the last.
        cells[9] += std::exchange(cells[10], 0);
        EXPECT_EQ(cells, (std::vector{sum, -sum, std::ranges::min(in), std::ranges::max(in), any,
                                      odd, ~any, carry - 1 + count, carry - count, sum, 0L, sum}))
            << kernel->name;
    }
}

TEST_P(Atomics, LoopsWrittenByHandWork) {
    const std::vector<float> in = quarters<float>();
    const float sum = std::reduce(in.begin(), in.end());
    std::vector<float> floats(2);
    std::vector<double> doubles(1);
    run(by_hand, items, in, floats, doubles);
    EXPECT_EQ(floats, std::vector(2, sum));
    EXPECT_EQ(doubles[0], sum);
}

} // namespace
} // namespace hetsched::test
