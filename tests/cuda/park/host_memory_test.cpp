// SPDX-License-Identifier: MIT
// The room in host memory, on made-up /proc and cgroup trees.
#include "intercept/park/helper/host_memory.hpp"

#include "cuda/park/fixture.hpp"

namespace hetsched::test {
namespace {

struct HostMemory : testing::Test {
    HostMemory() { put("proc/meminfo", "MemFree: 1 kB\nMemAvailable:    1000 kB\n"); }

    void put(const std::string &name, const std::string &text) const {
        fs::create_directories(fs::path(root.file(name)).parent_path());
        write_file(root.file(name), text);
    }

    [[nodiscard]] std::uint64_t headroom() const { return park::host_headroom(7, root.path()); }

    TempDir root;
};

TEST_F(HostMemory, IsTheLeastOverTheLevelsOfCgroupV2) {
    EXPECT_EQ(headroom(), 1024000);
    put("proc/7/cgroup", "0::/a:b/c\n");
    put("proc/self/mountinfo", "30 1 0:26 / /c\\040g rw shared:9 - cgroup2 cgroup2 rw\n");
    put("c g/a:b/c/memory.max", "max\n");
    put("c g/a:b/c/memory.current", "100\n");
    EXPECT_EQ(headroom(), 1024000);
    put("c g/a:b/memory.max", "9000\n");
    put("c g/a:b/memory.current", "8000\n");
    EXPECT_EQ(headroom(), 1000);
    put("c g/a:b/memory.stat", "file 7000\nshmem 4000\nfile_dirty 400\nfile_writeback 100\n"
                               "inactive_file 2000\nactive_file 1000\n");
    EXPECT_EQ(headroom(), 3500);
    put("c g/a:b/c/memory.high", "600\n");
    EXPECT_EQ(headroom(), 500);
    // A container sees its own cgroup as the root.
    put("proc/7/cgroup", "0::/\n");
    put("c g/memory.max", "50\n");
    put("c g/memory.current", "60\n");
    EXPECT_EQ(headroom(), 0);
}

TEST_F(HostMemory, FollowsCgroupV1InAContainer) {
    put("proc/7/cgroup", "5:cpu:/other\n4:blkio,memory:/docker/1/job\n0::/\n");
    put("proc/self/mountinfo", "31 1 0:27 /docker/1 /cpu rw - cgroup cgroup rw,cpu\n"
                               "32 1 0:28 /docker/1 /memory rw - cgroup cgroup rw,blkio,memory\n");
    put("cpu/memory.limit_in_bytes", "1\n");
    put("memory/job/memory.limit_in_bytes", "9223372036854771712\n");
    put("memory/memory.limit_in_bytes", "9000\n");
    put("memory/memory.usage_in_bytes", "8000\n");
    put("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 2000\ntotal_dirty 500\n");
    EXPECT_EQ(headroom(), 2500);
    put("memory/memory.stat", "hierarchical_memory_limit 8500\n");
    EXPECT_EQ(headroom(), 500);
}

TEST_F(HostMemory, EachClaimSeesAllTheOthersWhileTheyLast) {
    const std::string file = root.file("proc/meminfo");
    const park::Claim own(file, ClaimKind::host_memory, "", GiB);
    const park::Claim of_another_kind(file, ClaimKind::restore, "", GiB);
    std::vector<park::Claim> claims;
    for (std::uint64_t i = 1; i <= 8; ++i) {
        claims.emplace_back(file, ClaimKind::host_memory, "", i * GiB - 1);
    }
    EXPECT_EQ(own.others(ClaimKind::host_memory), 36 * GiB);
    claims.clear();
    EXPECT_EQ(own.others(ClaimKind::host_memory), 0);
}

} // namespace
} // namespace hetsched::test
