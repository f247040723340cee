// SPDX-License-Identifier: MIT
// Units with so many holders that they are charged and checked in turn.
#include "unit/job.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

constexpr u32 wide_slots = 4 * HS_HOLDER_BATCH;

class Wide : public testing::Test {
  protected:
    void start(u32 uid, u32 count, Time step) {
        for (u32 i = 0; i < count; ++i) {
            sim.start({.uid = uid}, {.step = step + 37us * i});
        }
    }

    JobSim sim;
    hs_unit &unit = *sim.unit(sim.add_unit({.slots = wide_slots, .slice = 50ms}));
};

TEST_F(Wide, SharesFollowTheWeights) {
    sim.set_weight(1, 300);
    start(1, wide_slots, 20ms);
    start(2, 2 * wide_slots, 45ms);
    sim.run(1s);
    sim.measure(5s);
    EXPECT_NEAR(sim.user_share(1), 75, 1.5);
    EXPECT_GT(sim.busy(), 98.0 * wide_slots);
}

TEST_F(Wide, LimitsAndPriorityHold) {
    sim.set_rule({.id = 1}, HETSCHED_SETTING_TIME_LIMIT, HETSCHED_WHOLE_UNIT / 10);
    sim.set_rule({.id = 2}, HETSCHED_SETTING_PRIORITY, HETSCHED_WHOLE_UNIT / 2);
    sim.set_weight(1, 10000);
    sim.set_weight(2, 1);
    for (const u32 uid : {1U, 2U, 3U}) {
        start(uid, wide_slots, 20ms);
    }
    sim.run(1s);
    sim.measure(5s);
    EXPECT_NEAR(sim.user_share(1), 10, 1.5);
    EXPECT_NEAR(sim.user_share(2), 50, 2);
}

TEST_F(Wide, UsersWithOneSlotEachSaveUpNoCredit) {
    // Those with more weight fall behind the others all the time, and are owed nothing for it.
    for (u32 uid = 1; uid <= wide_slots; ++uid) {
        sim.set_weight(uid, uid % 2 != 0 ? 10'000 : 100);
        start(uid, 1, 20ms);
    }
    sim.run(5s);
    const u64 least = unit.root.min_vruntime;
    EXPECT_GT(Time(least), 4700ms);
    for (const Job &job : sim.jobs) {
        EXPECT_GE(job.task().se.parent->se.vruntime, least);
        EXPECT_LT(Time(job.task().se.parent->se.vruntime - least), 300ms);
    }
}

TEST_F(Wide, AllTheTimeIsChargedOnce) {
    for (u32 i = 0; i < wide_slots; ++i) {
        ASSERT_EQ(sim.wait(sim.open({.uid = i % 3}), HETSCHED_ACQUIRE), 0);
    }
    sim.run(1234ms);
    EXPECT_GT(Time(unit.usage.busy_ns), 1134ms * wide_slots);
    for (const auto &task : sim.all()) {
        sim.release(*task);
        EXPECT_EQ(task->accounted, 1234ms);
    }
    EXPECT_EQ(Time(unit.usage.busy_ns), 1234ms * wide_slots);
}

TEST_F(Wide, AHandOverElsewhereDoesNotWaitForItsSweep) {
    const u32 other = sim.add_unit({.kind = HETSCHED_KIND_CUDA});
    start(1, 2 * wide_slots, 1s);
    sim.run(50ms);
    sim.sched().max_work = HS_STEP;
    hs_resched(&unit);
    hs_schedule(&sim.sched());
    ASSERT_TRUE(sim.sched().paused);
    Task &task = sim.open({.uid = 2}, {.affinity{{HETSCHED_KIND_CUDA, 1}}, .unit = other});
    EXPECT_EQ(sim.wait(task, HETSCHED_ACQUIRE, HETSCHED_WAIT_NONBLOCK), 0);
}

TEST(AlmostWide, HoldLimitsHoldThoughChargingUsesUpEveryEvent) {
    Sim sim;
    const u32 id = sim.add_unit({.slots = HS_HOLDER_BATCH, .hold_limit = 100ms});
    for (u32 uid = 1; uid <= HS_HOLDER_BATCH; ++uid) {
        sim.set_rule({.id = uid}, HETSCHED_SETTING_TIME_LIMIT, HETSCHED_WHOLE_UNIT / 2);
        Identity pod{.uid = uid};
        for (u64 level = 0; level < HS_MAX_DEPTH; ++level) {
            pod.levels.push_back({100ULL * uid + level, 100});
        }
        ASSERT_EQ(sim.wait(sim.open(pod), HETSCHED_ACQUIRE), 0);
    }
    Task &waiter = sim.open({.uid = 1000});
    ASSERT_EQ(sim.wait(waiter, HETSCHED_ACQUIRE), HS_BLOCKED);
    sim.run(1s);
    EXPECT_TRUE(waiter.holds());
    EXPECT_GT(sim.unit(id)->nr_overlapped, 0U);
}

} // namespace
} // namespace hetsched::sim
