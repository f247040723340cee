// SPDX-License-Identifier: MIT
// Slices, wake-up preemption and overruns.
#include "unit/job.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

class Slices : public testing::Test {
  protected:
    Task &acquire(const Who &who = {}) {
        Task &task = lab.open(who);
        EXPECT_GE(lab.wait(task, HETSCHED_ACQUIRE), 0);
        return task;
    }

    Lab lab;
};

TEST_F(Slices, AHolderAloneIsNeverAsked) {
    lab.add_unit();
    const Task &task = acquire();
    lab.audit = [&] { ASSERT_FALSE(task.flag); };
    lab.run(1h);
    EXPECT_EQ(task.accounted, 1h);
    lab.audit = {};
}

TEST_F(Slices, AnIdleHostHasNoTicksAndNoGroups) {
    lab.add_unit();
    const long before = lab.objects;
    lab.start({.uid = 1, .levels = {{1, 100}, {2, 100}}}, {.step = 500ms});
    lab.start({.uid = 2});
    lab.run(501ms);
    for (Job &job : lab.jobs) {
        job.quit();
    }
    lab.run(5s);
    EXPECT_EQ(lab.objects, before + 2); // the users' accounts
    EXPECT_EQ(lab.sched().next_tick, HS_NEVER);
}

TEST_F(Slices, ChangeWaitingTimeButNotShare) {
    lab.add_unit({.slice = 100ms});
    const Job &job = lab.start({.uid = 1});
    lab.start({.uid = 2});
    lab.measure(20s);
    EXPECT_NEAR(lab.share(job), 50, 0.6);
    EXPECT_NEAR(job.task().switches, 100, 25);
}

TEST_F(Slices, GrowUntilSwitchingCostsTwoPercent) {
    lab.add_unit();
    lab.start({.uid = 1}, {.switch_cost = 4ms});
    lab.start({.uid = 2}, {.switch_cost = 4ms});
    lab.measure(20s);
    EXPECT_NEAR(lab.busy(), 98, 0.6);
}

TEST_F(Slices, NeverPassTheMaximumWhateverATaskClaims) {
    lab.add_unit({.max_slice = 300ms});
    Task &liar = acquire({.uid = 1});
    hetsched_hint hint{};
    hint.switch_ns = ~0ULL;
    lab.hint(liar, hint);
    acquire({.uid = 2});
    lab.run(299ms);
    EXPECT_FALSE(liar.flag);
    lab.run(2ms);
    EXPECT_TRUE(liar.flag);
}

TEST_F(Slices, AWakerThatIsOwedTimeWaitsOnlyForTheNextCheckpoint) {
    for (const u32 uid : {1U, 2U}) {
        Lab bench;
        bench.add_unit({.slice = 100ms});
        bench.start({.uid = 1});
        bench.run(5ms);
        const Job &waker = bench.start({.uid = uid}, {.steps = 1, .pause = 7300us});
        bench.run(2s);
        EXPECT_LE(std::ranges::max(waker.waits), 1ms);
    }
}

TEST_F(Slices, AHolderIsProtectedFromWakersForTenSwitchCosts) {
    lab.add_unit({.max_slice = 10s});
    const Job &holder = lab.start({.uid = 1}, {.switch_cost = 300ms});
    lab.run(1s);
    const Task &waker = acquire({.uid = 2});
    lab.run(1990ms);
    EXPECT_TRUE(holder.task().holds && !holder.task().flag);
    lab.run(20ms);
    EXPECT_TRUE(waker.holds);
}

TEST_F(Slices, AWakerThatIsInDebtWaits) {
    lab.add_unit({.slice = 100ms});
    lab.start({.uid = 1});
    const Job &waker = lab.start({.uid = 2}, {.step = 50ms, .steps = 1, .pause = 5ms});
    lab.run(2s);
    EXPECT_GE(std::ranges::max(waker.waits), 90ms);
}

TEST_F(Slices, TheRequestToYieldGoesWithItsLastWaiter) {
    lab.add_unit({.overrun = HETSCHED_OVERRUN_KILL});
    const Task &holder = acquire({.uid = 1});
    Task &waiter = acquire({.uid = 2});
    lab.run(1s);
    EXPECT_TRUE(holder.flag);
    EXPECT_EQ(lab.interrupt(waiter), -EINTR);
    EXPECT_FALSE(holder.flag);
    lab.run(10s);
    EXPECT_FALSE(holder.was_killed);
}

TEST_F(Slices, SignalsToAWaiterDoNotPutOffTheHoldLimit) {
    lab.add_unit();
    acquire({.uid = 1});
    Task &waiter = acquire({.uid = 2});
    for (int i = 0; i < 210 && !waiter.holds; ++i) {
        lab.interrupt(waiter);
        lab.wait(waiter, HETSCHED_ACQUIRE);
        lab.run(10ms);
    }
    EXPECT_TRUE(waiter.holds);
}

TEST_F(Slices, UnderShareTheNextWaiterStartsAtTheHoldLimit) {
    lab.add_unit();
    Task &holder = acquire({.uid = 1});
    const Task &waiter = acquire({.uid = 2});
    lab.run(2009ms);
    EXPECT_FALSE(waiter.holds);
    lab.run(2ms);
    EXPECT_TRUE(waiter.holds && holder.holds);
    EXPECT_EQ(holder.reason, HETSCHED_REASON_LATE);
    EXPECT_EQ(lab.wait(holder, HETSCHED_CHECKPOINT), HS_BLOCKED);
}

TEST_F(Slices, HoldersThatNeverComeBackAreNoWorkForLaterEventsAndKeepTheirTime) {
    const u32 id = lab.add_unit({.hold_limit = 100ms});
    std::vector<Task *> silent(200);
    std::ranges::generate(silent, [&] { return &acquire({.uid = 1}); });
    const Time start = lab.time();
    lab.run(1min);
    ASSERT_TRUE(std::ranges::all_of(silent, &Task::holds));
    const list_head &walked = lab.unit(id)->holders;
    EXPECT_EQ(walked.next, walked.prev);

    Task &first = *silent.front();
    EXPECT_GT(first.accounted, 59s);
    lab.run(1234us);
    hetsched_task described{};
    hs_task_describe(&first, &described, lab.time().count());
    EXPECT_EQ(Time(described.runtime_ns), lab.time() - start);
    lab.release(first);
    EXPECT_EQ(first.accounted, lab.time() - start);
}

TEST_F(Slices, UnderWaitNobodyOverlapsUntilTheModeChanges) {
    const u32 id = lab.add_unit({.overrun = HETSCHED_OVERRUN_WAIT});
    acquire({.uid = 1});
    const Task &waiter = acquire({.uid = 2});
    lab.run(1min);
    EXPECT_FALSE(waiter.holds);

    hetsched_unit config = lab.unit(id)->config;
    config.overrun = HETSCHED_OVERRUN_SHARE;
    ASSERT_EQ(lab.request(HETSCHED_UNIT_SET, config), 0);
    EXPECT_TRUE(waiter.holds);
}

TEST_F(Slices, UnderKillOnlyAsManyDieAsThereAreWaiters) {
    lab.add_unit({.slots = 3, .overrun = HETSCHED_OVERRUN_KILL});
    const std::array holders{&acquire(), &acquire(), &acquire()};
    const Task &waiter = acquire({.uid = 2});
    lab.run(10s);
    ASSERT_EQ(std::ranges::count_if(holders, &Task::was_killed), 1);
    EXPECT_FALSE(waiter.holds);
    lab.close(**std::ranges::find_if(holders, &Task::was_killed));
    EXPECT_TRUE(waiter.holds);
}

TEST_F(Slices, AStoppedHolderThatIsOwedTimeStillOverruns) {
    lab.add_unit({.hold_limit = 1s, .overrun = HETSCHED_OVERRUN_KILL});
    lab.start({.uid = 2}, {.step = 900ms});
    Task &owed = acquire({.uid = 1});
    lab.run(901ms);
    ASSERT_TRUE(owed.holds);
    owed.paused = true;
    lab.run(1200ms);
    EXPECT_TRUE(owed.was_killed);
}

TEST_F(Slices, AStoppedWaiterIsPassedOverUntilItContinues) {
    lab.add_unit({.overrun = HETSCHED_OVERRUN_KILL});
    Task &holder = acquire({.uid = 1});
    Task &stopped = acquire({.uid = 2});
    stopped.paused = true;
    lab.run(10s);
    EXPECT_FALSE(holder.was_killed);
    lab.release(holder);
    EXPECT_FALSE(stopped.holds);
    stopped.paused = false;
    lab.run(100ms);
    EXPECT_TRUE(stopped.holds);
}

TEST_F(Slices, FewerSlotsTakeEffectAtTheNextCheckpoints) {
    const u32 id = lab.add_unit({.slots = 4});
    for (int i = 0; i < 4; ++i) {
        lab.start({});
    }
    hetsched_unit config = lab.unit(id)->config;
    config.slots = 1;
    ASSERT_EQ(lab.request(HETSCHED_UNIT_SET, config), 0);
    lab.run(1ms);
    lab.measure(1s);
    EXPECT_NEAR(lab.busy(), 100, 0.2);
}

} // namespace
} // namespace hetsched::sim
