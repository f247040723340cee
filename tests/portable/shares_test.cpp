// SPDX-License-Identifier: MIT
// Short launches, which are dealt out to the CPU's workers whole.
#include "portable/work_queue.hpp"

#include <gtest/gtest.h>

namespace hetsched::portable::detail {
namespace {

TEST(Shares, AWorkerRunsItsOwnGroupsAndThenTheEndOfAnothers) {
    ChunkSizer sizer(0);
    const Worker one{nullptr, sizer};
    const Worker other{nullptr, sizer};
    Shares shares;
    shares.enter(one);
    EXPECT_FALSE(shares.deal(20));
    shares.enter(other);
    for (int launch = 0; launch < 2; ++launch) {
        ASSERT_TRUE(shares.deal(20));
        std::vector<std::uint64_t> firsts_and_counts;
        while (shares.left() != 0) {
            const auto [first, count] = shares.take(other, 3);
            firsts_and_counts.insert(firsts_and_counts.end(), {first, count});
        }
        EXPECT_EQ(firsts_and_counts, (std::vector<std::uint64_t>{10, 5, 15, 5, 5, 5, 0, 5}));
    }
}

} // namespace
} // namespace hetsched::portable::detail
