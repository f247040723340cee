// SPDX-License-Identifier: MIT
// The CPU's loops skip or simplify the work-items whose tests of ids are known. User-level threads
// run every test, and must agree.
#include "fixture.hpp"

#include "leading.cl.hpp"

#include <climits>

namespace hetsched::test {
namespace {

TEST(LeadingItems, LoopsAgreeWithThreads) {
    if (!portable::has_user_threads()) {
        GTEST_SKIP() << "this build has no user-level threads";
    }
    constexpr std::array<std::size_t, 3> shapes[] = {{64, 1, 1}, {37, 1, 1}, {1, 1, 1},
                                                     {8, 8, 1},  {5, 3, 4},  {1, 9, 1}};
    constexpr int as[] = {INT_MIN, -70, -3, 0, 1, 2, 17, 63, 64, 2000, INT_MAX - 5, INT_MAX};
    constexpr long bs[] = {LONG_MIN, -2, 0, 3, 40, 100, INT_MAX, UINT_MAX - 1L, LONG_MAX - 99};
    for (const auto *kernel :
         {&leading_cl::tree, &leading_cl::rows, &leading_cl::comparisons, &leading_cl::paths}) {
        ASSERT_NE(kernel->baseline.loops, nullptr);
        for (const auto &[x, y, z] : shapes) {
            const auto range = portable::Range(2 * x, y, z).in_groups(x, y, z);
            const auto results = [&](bool threads) {
                std::vector<std::vector<unsigned>> all;
                all.reserve(std::size(as) * std::size(bs));
                portable::Job job;
                for (const int a : as) {
                    for (const long b : bs) {
                        job.launch(*kernel, range, all.emplace_back(128, 1), a, b);
                    }
                }
                job.prefer_user_threads(threads).workers(1).run(Options().on("cpu").unscheduled());
                return all;
            };
            EXPECT_TRUE(results(false) == results(true))
                << kernel->name << " in groups of " << x << 'x' << y << 'x' << z;
        }
    }
}

} // namespace
} // namespace hetsched::test
