// SPDX-License-Identifier: MIT
// Short launches, which are dealt out to the CPU's workers whole.
#include "portable/work_queue.hpp"

#include <gtest/gtest.h>

namespace hetsched::portable::detail {
namespace {

TEST(Partition, AWorkerRunsItsOwnGroupsAndThenTheEndOfAnothers) {
    ChunkSizer sizer(0);
    const Worker one{nullptr, sizer};
    const Worker other{nullptr, sizer};
    Partition partition;
    partition.enter(one);
    EXPECT_FALSE(partition.deal(20));
    partition.enter(other);
    for (int launch = 0; launch < 2; ++launch) {
        ASSERT_TRUE(partition.deal(20));
        std::vector<std::uint64_t> firsts_and_counts;
        while (partition.untaken() != 0) {
            const auto [first, count] = partition.take(other, 3);
            firsts_and_counts.insert(firsts_and_counts.end(), {first, count});
        }
        EXPECT_EQ(firsts_and_counts, (std::vector<std::uint64_t>{10, 5, 15, 5, 5, 5, 0, 5}));
    }
}

} // namespace
} // namespace hetsched::portable::detail
