// SPDX-License-Identifier: MIT
// The parts of hetsched-ctl that need no host.
#include "base/abi.hpp"
#include "control/cgroup.hpp"
#include "control/errors.hpp"
#include "control/format.hpp"
#include "control/parse.hpp"
#include "control/snapshot.hpp"

#include <gtest/gtest.h>

#include <sstream>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;

std::uint64_t duration(const std::string &text) {
    return parse_duration("--slice", text, 1ns, 1h);
}

TEST(Durations, AreExactInEveryUnit) {
    EXPECT_EQ(duration("7ns"), 7U);
    EXPECT_EQ(duration("500us"), 500'000U);
    EXPECT_EQ(duration("0.1ms"), 100'000U);
    EXPECT_EQ(duration("1.000000001s"), 1'000'000'001U);
    EXPECT_EQ(duration("1.5m"), 90'000'000'000U);
    EXPECT_EQ(duration("1h"), 3'600'000'000'000U);
}

TEST(Durations, RefuseAnythingDoubtful) {
    // The last two wrap around to less than a second.
    for (const char *text : {"",    "10",    "ms",     "-1s",          "+1s",
                             " 1s", "1 s",   "1s ",    "1e3ms",        "0x10ms",
                             "1.s", ".5s",   "1.2.3s", "1S",           "1sec",
                             "0s",  "3601s", "nans",   "18446744074s", "18446744073709551617ns"}) {
        EXPECT_THROW(duration(text), UsageError) << text;
    }
}

TEST(Sizes, ArePowersOf1024) {
    EXPECT_EQ(parse_size("--memory", "0"), 0U);
    EXPECT_EQ(parse_size("--memory", "100B"), 100U);
    EXPECT_EQ(parse_size("--memory", "1.5K"), 1536U);
    EXPECT_EQ(parse_size("--memory", "8G"), 8ULL << 30);
    EXPECT_EQ(parse_size("--memory", "8GiB"), 8ULL << 30);
    for (const char *text : {"", "8", "G", "-1G", "8iB", "8BiB", "8X", "0.1B", "16777217T"}) {
        EXPECT_THROW(parse_size("--memory", text), UsageError) << text;
    }
}

TEST(Percentages, AreExactAndPrintAsTheyParse) {
    for (const char *text : {"100%", "30%", "12.5%", "33.3333%", "0.0001%"}) {
        EXPECT_EQ(percent_text(parse_percent("--time", text)), text);
    }
    for (const char *text : {"12.5%", "12.50 %", "12,5%", "12,5 %", "12.50009%"}) {
        EXPECT_EQ(parse_percent("--time", text), 125'000U) << text;
    }
}

TEST(Percentages, RefuseAnythingDoubtfulWithItsReason) {
    const std::pair<const char *, const char *> cases[] = {{"30", "as in 30%"},
                                                           {"0.3", "0.3% or 30%"},
                                                           {"1", "1% or 100%"},
                                                           {"0", "--forget"},
                                                           {"0.0%", "--forget"},
                                                           {"150%", "at most 100%"},
                                                           {"100.01%", "at most 100%"},
                                                           {"1,000%", "thousands"},
                                                           {"0.00001%", "at least 0.0001%"},
                                                           {"", "a percentage"},
                                                           {"%", "a percentage"},
                                                           {"-5%", "a percentage"},
                                                           {"30%%", "a percentage"},
                                                           {"1e1%", "a percentage"},
                                                           {"1,2,3%", "a percentage"},
                                                           {"10ms", "a percentage"},
                                                           {"1844674407370956%", "a percentage"}};
    for (const auto &[text, reason] : cases) {
        try {
            ADD_FAILURE() << text << " gave " << parse_percent("--time", text);
        } catch (const UsageError &error) {
            EXPECT_NE(std::strstr(error.what(), reason), nullptr) << error.what();
        }
    }
}

TEST(Amounts, PrintInAFormThatParses) {
    EXPECT_EQ(duration_text(10'000'000), "10ms");
    EXPECT_EQ(duration_text(1'234'000'000), "1.23s");
    EXPECT_EQ(duration_text(999'900'000), "1000ms");
    EXPECT_EQ(duration_text(63'000'000'000), "63s");
    EXPECT_EQ(duration_text(3'600'000'000'000), "1h");
    EXPECT_EQ(size_text(1023), "1023B");
    EXPECT_EQ(size_text(3ULL << 29), "1.5G");
}

std::string cgroup(const std::string &given, const std::string &mountinfo) {
    std::istringstream stream(mountinfo);
    return cgroup_path(given, stream);
}

constexpr const char *unified = "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";
constexpr const char *hybrid = "30 1 0:26 / /sys/fs/cgroup rw - tmpfs tmpfs rw\n"
                               "31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
                               "32 30 0:28 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n";

TEST(CgroupPaths, StartFromTheV2RootWhereverItIsMounted) {
    EXPECT_EQ(cgroup("//a/./x/../b/", unified), "/a/b");
    EXPECT_EQ(cgroup("/sys/fs/cgroup/a/b", unified), "/a/b");
    EXPECT_EQ(cgroup("/sys/fs/cgroup/unified/a", unified), "/unified/a");
    EXPECT_EQ(cgroup("/sys/fs/cgroup/unified/a", hybrid), "/a");
    EXPECT_EQ(cgroup("/sys/fs/cgroups/a", unified), "/sys/fs/cgroups/a");
    EXPECT_EQ(cgroup("/mnt/my cg/b", "9 1 0:9 /a /mnt/my\\040cg rw - cgroup2 none rw\n"), "/a/b");
}

TEST(CgroupPaths, RefuseWhatNoTaskCouldMatch) {
    for (const std::string &path :
         {std::string("a/b"), std::string("/"), std::string("/a/.."),
          std::string("/sys/fs/cgroup/unified"), std::string("/sys/fs/cgroup/cpu/a"),
          '/' + std::string(255, 'x')}) {
        EXPECT_THROW(cgroup(path, hybrid), UsageError) << path;
    }
}

class Joining : public testing::Test {
  protected:
    static constexpr std::uint32_t no_user = -1;

    void group(std::uint64_t id, std::uint64_t parent, std::uint32_t uid, std::uint32_t weight,
               std::uint32_t waiting, std::uint64_t recent_ns) {
        auto &added = groups.emplace_back();
        added.id = id;
        added.parent = parent;
        added.unit = 1;
        added.type = uid == no_user ? HETSCHED_GROUP_CGROUP : HETSCHED_GROUP_USER;
        added.uid = uid;
        added.weight = weight;
        added.waiting = waiting;
        added.recent_ns = recent_ns;
    }

    void task(std::uint32_t unit, hetsched_state state) {
        auto &added = tasks.emplace_back();
        added.unit = unit;
        added.state = state;
    }

    /// Unit 2 is removed after the units are listed, and before the counters are.
    Snapshot join() {
        std::vector<hetsched_unit> units(2);
        units[0].id = 1;
        units[1].id = 2;
        std::vector<hetsched_usage> usage(1);
        usage[0].unit = 1;
        Snapshot snapshot;
        snapshot.join(units, usage, tasks, groups, footprints);
        return snapshot;
    }

    std::vector<hetsched_group> groups;
    std::vector<hetsched_task> tasks;
    Footprints footprints;
};

TEST_F(Joining, SharesNestAndLeaveOutIdleGroups) {
    group(1, 0, no_user, 300, 2, 60);
    group(2, 1, 10, 100, 1, 20);
    group(3, 1, 11, 200, 1, 40);
    group(4, 0, 10, 100, 1, 30);
    group(5, 0, 12, 900, 0, 10);
    const std::vector<Share> shares = join().units.at(0).shares;
    ASSERT_EQ(shares.size(), 3U);
    EXPECT_DOUBLE_EQ(shares[0].asked, 0.75 / 3 + 0.25);
    EXPECT_DOUBLE_EQ(shares[1].asked, 0.75 * 2 / 3);
    EXPECT_DOUBLE_EQ(shares[2].asked, 0);
    EXPECT_DOUBLE_EQ(shares[0].got, 0.5);
    EXPECT_DOUBLE_EQ(shares[2].got, 0.1);
}

TEST_F(Joining, HiddenFootprintsAreNeitherMergedNorListedBesideTheirTasks) {
    for (const std::uint64_t id : {1, 2}) {
        hetsched_footprint &hidden = footprints.emplace_back();
        hidden.id = id;
        hidden.unit = 1;
        hidden.bytes = 10 * id;
    }
    EXPECT_EQ(join().units.at(0).idle_with_memory.size(), 2U);
    task(1, HETSCHED_STATE_RUNNING);
    const UnitView view = join().units.at(0);
    EXPECT_EQ(view.holders.at(0).memory, 0U);
    EXPECT_TRUE(view.idle_with_memory.empty());
    EXPECT_EQ(view.memory.total().bytes, 30U);
}

TEST_F(Joining, RecordsOfVanishedUnitsAndGroupsAreLeftOut) {
    group(7, 6, 10, 100, 1, 0);
    task(1, HETSCHED_STATE_WAITING);
    task(2, HETSCHED_STATE_RUNNING);
    task(3, HETSCHED_STATE_WAITING);
    task(2, HETSCHED_STATE_REVOKED);
    const Snapshot snapshot = join();
    ASSERT_EQ(snapshot.units.size(), 1U);
    EXPECT_EQ(snapshot.units[0].waiters.size(), 1U);
    EXPECT_TRUE(snapshot.units[0].holders.empty());
    EXPECT_EQ(snapshot.units[0].shares.at(0).asked, 0);
    EXPECT_EQ(snapshot.units[0].shares.at(0).got, 0);
    EXPECT_EQ(snapshot.revoked.at(0).unit, "");
}

} // namespace
} // namespace hetsched::ctl
