// SPDX-License-Identifier: MIT
// Totals by unit, user and cgroup: what they count, how long they last, and who sees them.
#include "unit/card.hpp"
#include "unit/job.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace hetsched::sim {
namespace {

constexpr u64 MiB = 1 << 20;
constexpr std::size_t user_limit = 1024;

class Totals : public testing::Test {
  protected:
    std::vector<hetsched_total> all(Task *viewer = nullptr) {
        return sim.list<hetsched_total>(HETSCHED_LIST_TOTALS, viewer);
    }

    /// All zero if there is none.
    hetsched_total total(u32 uid, std::string_view path = "/", std::string_view unit = "unit1") {
        for (const hetsched_total &one : all()) {
            if (one.uid == uid && one.path == path && one.unit == unit) {
                return one;
            }
        }
        return {};
    }

    Task &holder(const Identity &identity, const Requirements &requirements = {}) {
        Task &task = sim.open(identity, requirements);
        sim.wait(task, HETSCHED_ACQUIRE);
        return task;
    }

    void run_step(u32 uid, const std::string &cgroup) {
        Task &task = holder({.uid = uid, .cgroup = cgroup});
        sim.run(1ms);
        sim.close(task);
    }

    Time busy_of(u32 uid) {
        u64 sum = 0;
        for (const hetsched_total &one : all()) {
            sum += one.uid == uid ? one.busy_ns : 0;
        }
        return Time(sum);
    }

    int report_unscheduled(Task &task, Time used) {
        hetsched_report report{};
        report.flags = HETSCHED_REPORT_UNSCHEDULED;
        report.device_ns = used.count();
        return sim.request(HETSCHED_REPORT, report, &task);
    }

    JobSim sim;
    u32 gpu = sim.add_unit();
};

TEST_F(Totals, AddUpToTheAccountsAtAnyInstant) {
    sim.start({.uid = 1, .cgroup = "/long"});
    sim.start({.uid = 1, .cgroup = "/short"}, {.step = 300us, .steps = 2, .exits = true});
    sim.start({.uid = 2}, {.step = 7s});
    for (int i = 0; i < 20; ++i) {
        sim.run(333'333'333ns);
        for (const auto &account : sim.list<hetsched_account>(HETSCHED_LIST_ACCOUNTS)) {
            EXPECT_EQ(busy_of(account.uid), Time(account.busy_ns));
        }
    }
    const auto account = sim.list<hetsched_account>(HETSCHED_LIST_ACCOUNTS).at(0);
    EXPECT_EQ(total(1, "/long").wait_ns + total(1, "/short").wait_ns, account.wait_ns);
    EXPECT_GT(Time(total(1, "/short").busy_ns), 1s);
}

TEST_F(Totals, CountALateHolderUpToTheListing) {
    const Task &late = holder({.uid = 1});
    holder({.uid = 2});
    sim.run(3012ms);
    ASSERT_EQ(late.state, HS_OVERLAPPED);
    EXPECT_EQ(Time(total(1).busy_ns), 3012ms);
}

TEST_F(Totals, FollowATaskToAnotherCgroupAndReadItsPathOnlyThen) {
    Task &task = holder({.cgroup = "/a"}, {.memory = MiB});
    for (int i = 0; i < 100; ++i) {
        sim.run(10ms);
        sim.release(task);
        sim.wait(task, HETSCHED_ACQUIRE);
    }
    EXPECT_EQ(sim.path_reads, 1);

    task.identity.cgroup = "/b";
    sim.wait(task, HETSCHED_CHECKPOINT);
    sim.run(2s);
    EXPECT_EQ(sim.path_reads, 2);
    EXPECT_EQ(Time(total(1, "/a").busy_ns), 1s);
    EXPECT_EQ(total(1, "/a").memory_mib_ms, 1000U);
    EXPECT_EQ(total(1, "/a").flags, HETSCHED_TOTAL_IDLE);
    EXPECT_EQ(Time(total(1, "/b").busy_ns), 2s);
    EXPECT_EQ(total(1, "/b").memory_mib_ms, 2000U);
    EXPECT_EQ(total(1, "/b").flags, 0U);
}

TEST_F(Totals, CountMemoryExactlyAndOnceUnlessItIsParked) {
    const Identity process{.process = 7};
    Task &memory = sim.open(process, footprint(gpu));
    const auto has = [&](u64 bytes, u32 flags = 0) {
        hetsched_memory state{};
        state.flags = flags;
        state.bytes = bytes;
        ASSERT_EQ(sim.request(HETSCHED_MEMORY, state, &memory), 0);
    };
    for (int i = 0; i < 4000; ++i) {
        has(10 * MiB + MiB / 4);
        sim.run(250us);
        all();
    }
    EXPECT_EQ(total(1).memory_mib_ms, 10'250U);

    Task &declared = holder(process, {.memory = 4 * MiB});
    sim.run(1s);
    EXPECT_EQ(total(1).memory_mib_ms, 20'500U);
    has(10 * MiB, HETSCHED_MEMORY_PARKED);
    sim.run(1s);
    EXPECT_EQ(total(1).memory_mib_ms, 24'500U);

    sim.close(declared);
    has(MiB * 1024 * 1024);
    constexpr auto decade = 24h * 3650;
    sim.run(decade);
    EXPECT_EQ(total(1).memory_mib_ms, 24'500 + u64{1024} * 1024 * (decade / 1ms));
}

TEST_F(Totals, TellWaitingForMemoryFromWaitingForAGrant) {
    const u32 small = sim.add_unit({.slots = 2, .memory = 100});
    Task &first = holder({.uid = 1}, {.memory = 80, .unit = small});
    holder({.uid = 2}, {.memory = 80, .unit = small});
    sim.run(1s);
    sim.close(first);
    sim.run(1s);
    EXPECT_EQ(Time(total(2, "/", "unit2").memory_wait_ns), 1s);
    EXPECT_EQ(total(2, "/", "unit2").wait_ns, 0U);

    Card card({.flags = HETSCHED_UNIT_NO_PARKING});
    Program &large = card.start_with(80 * GB, {.uid = 1}, true);
    Program &waiter = card.start({.uid = 2});
    waiter.allocate(80 * GB, true);
    card.run(5s);
    large.exit();
    card.run(5s);
    EXPECT_NEAR(card.list<hetsched_total>(HETSCHED_LIST_TOTALS).at(1).memory_wait_ns / 1e9, 5, 0.2);
}

TEST_F(Totals, TakeUnscheduledTimeWithoutChargingIt) {
    Task &task = sim.open({}, overlapping(gpu, 1));
    sim.run(72h);
    EXPECT_EQ(report_unscheduled(task, 5s), 0);
    EXPECT_EQ(report_unscheduled(task, 48h), 0);
    EXPECT_EQ(Time(total(1).busy_ns), 48h + 5s);
    EXPECT_EQ(task.accounted, 0s);
    EXPECT_EQ(sim.list<hetsched_account>(HETSCHED_LIST_ACCOUNTS).at(0).busy_ns, 0U);
    EXPECT_EQ(report_unscheduled(sim.open({}, overlapping(gpu + 1, 1)), 1s), -ENODEV);
    EXPECT_EQ(report_unscheduled(sim.open(), 1s), -EINVAL);
}

TEST_F(Totals, TakeNoMoreUnscheduledTimeFromAUserThanHasPassedSinceTheBoot) {
    sim.run(1h);
    for (const char *path : {"/a", "/a", "/b"}) {
        Task &task = sim.open({.uid = 1, .cgroup = path}, overlapping(gpu, 1));
        EXPECT_EQ(report_unscheduled(task, Time::max()), 0);
        sim.close(task);
        EXPECT_EQ(busy_of(1), Time(sim.sched().now));
        sim.run(1min);
    }
    EXPECT_EQ(report_unscheduled(sim.open({.uid = 2}, overlapping(gpu, 1)), 10min), 0);
    EXPECT_EQ(busy_of(2), 10min);
}

TEST_F(Totals, OutliveTheirUnit) {
    holder({});
    sim.run(1s);
    hetsched_unit config = sim.unit(gpu)->config;
    hetsched_target target{};
    target.unit = std::exchange(config.id, 0);
    ASSERT_EQ(sim.request(HETSCHED_UNIT_REMOVE, target), 0);
    sim.run(1h);
    ASSERT_EQ(sim.request(HETSCHED_UNIT_ADD, config), 0);
    holder({});
    sim.run(1s);
    EXPECT_EQ(all().size(), 1U);
    EXPECT_EQ(Time(total(1).busy_ns), 2s);
}

TEST_F(Totals, CutALongPathAtASlash) {
    const std::string fits = "/" + std::string(HETSCHED_PATH_LEN - 2, 'x');
    for (const std::string &path : {fits, fits + "/below", "/a" + fits, fits + "x"}) {
        run_step(1, path);
    }
    EXPECT_EQ(Time(total(1, fits).busy_ns), 2ms);
    EXPECT_EQ(Time(total(1, "/a").busy_ns), 1ms);
    EXPECT_EQ(Time(total(1, "/").busy_ns), 1ms);
}

TEST_F(Totals, OfAUserWithManyCgroupsOverflowAndPushOutNobodyElses) {
    run_step(2, "/old");
    sim.run(1h);
    for (int i = 0; i < 20'000; ++i) {
        run_step(1, "/" + std::to_string(i));
    }
    EXPECT_EQ(all().size(), 1 + user_limit + 1);
    EXPECT_EQ(busy_of(1), 20s);
    EXPECT_EQ(Time(total(1, "").busy_ns), 20s - 1ms * user_limit);

    sim.run(10min);
    run_step(1, "/later");
    EXPECT_EQ(Time(total(1, "/later").busy_ns), 1ms);
    EXPECT_EQ(Time(total(2, "/old").busy_ns), 1ms);
}

TEST_F(Totals, NeverRunOutAtAStepEverySecondAndLastTenMinutes) {
    constexpr u32 steps = 40'000;
    for (u32 i = 0; i < steps; ++i) {
        run_step(1 + i % 50, "/job_" + std::to_string(i));
        sim.run(1s);
    }
    const auto kept = all();
    EXPECT_EQ(kept.size(), 16384U);
    EXPECT_EQ(std::ranges::count(kept, std::string_view(), &hetsched_total::path), 0);
    EXPECT_EQ(std::ranges::count_if(
                  kept, [&](const auto &one) { return sim.time() - Time(one.since_ns) < 600s; }),
              599);
}

TEST_F(Totals, ShowPlainUsersOnlyTheirOwn) {
    for (const char *path : {"/a", "/b"}) {
        run_step(1, path);
        run_step(2, path);
    }
    Task &viewer = sim.open({.uid = 2, .cgroup = "/b"});
    const auto own = all(&viewer);
    EXPECT_EQ(own.size(), 2U);
    EXPECT_EQ(std::ranges::count(own, 2U, &hetsched_total::uid), 2);
    EXPECT_TRUE(all(&sim.open({.uid = 3})).empty());

    hs_task_set_pid_ns(&viewer, 99, 0);
    ASSERT_EQ(all(&viewer).size(), 1U);
    EXPECT_EQ(all(&viewer)[0].id, total(2, "/b").id);
}

} // namespace
} // namespace hetsched::sim
