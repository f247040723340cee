// SPDX-License-Identifier: MIT
// Slices, wake-up preemption and overruns.
#include "unit/job.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

class Slices : public testing::Test {
  protected:
    Task &acquire(const Identity &identity = {}) {
        Task &task = sim.open(identity);
        EXPECT_GE(sim.wait(task, HETSCHED_ACQUIRE), 0);
        return task;
    }

    JobSim sim;
};

TEST_F(Slices, AHolderAloneIsNeverAsked) {
    sim.add_unit();
    const Task &task = acquire();
    sim.after_call = [&] { ASSERT_FALSE(task.attention); };
    sim.run(1h);
    EXPECT_EQ(task.accounted, 1h);
    sim.after_call = {};
}

TEST_F(Slices, AnIdleHostHasNoTicksAndNoGroups) {
    sim.add_unit();
    const long before = sim.objects;
    sim.start({.uid = 1, .levels = {{1, 100}, {2, 100}}}, {.step = 500ms});
    sim.start({.uid = 2});
    sim.run(501ms);
    for (Job &job : sim.jobs) {
        job.quit();
    }
    sim.run(5s);
    EXPECT_EQ(sim.objects, before + 6); // each user's account, total and list of totals
    EXPECT_EQ(sim.sched().next_tick, HS_NEVER);
}

TEST_F(Slices, ChangeWaitingTimeButNotShare) {
    sim.add_unit({.slice = 100ms});
    const Job &job = sim.start({.uid = 1});
    sim.start({.uid = 2});
    sim.measure(20s);
    EXPECT_NEAR(sim.share(job), 50, 0.6);
    EXPECT_NEAR(job.task().switches, 100, 25);
}

TEST_F(Slices, GrowUntilSwitchingCostsTwoPercent) {
    sim.add_unit();
    sim.start({.uid = 1}, {.switch_cost = 4ms});
    sim.start({.uid = 2}, {.switch_cost = 4ms});
    sim.measure(20s);
    EXPECT_NEAR(sim.busy(), 98, 0.6);
}

TEST_F(Slices, NeverPassTheMaximumWhateverATaskClaims) {
    sim.add_unit({.max_slice = 300ms});
    Task &liar = acquire({.uid = 1});
    hetsched_hint hint{};
    hint.switch_ns = ~0ULL;
    sim.hint(liar, hint);
    acquire({.uid = 2});
    sim.run(299ms);
    EXPECT_FALSE(liar.attention);
    sim.run(2ms);
    EXPECT_TRUE(liar.attention);
}

TEST_F(Slices, AWakerThatIsOwedTimeWaitsOnlyForTheNextCheckpoint) {
    for (const u32 uid : {1U, 2U}) {
        JobSim fresh;
        fresh.add_unit({.slice = 100ms});
        fresh.start({.uid = 1});
        fresh.run(5ms);
        const Job &waker = fresh.start({.uid = uid}, {.steps = 1, .pause = 7300us});
        fresh.run(2s);
        EXPECT_LE(std::ranges::max(waker.waits), 1ms);
    }
}

TEST_F(Slices, AHolderIsProtectedFromWakersForTenSwitchCosts) {
    sim.add_unit({.max_slice = 10s});
    const Job &holder = sim.start({.uid = 1}, {.switch_cost = 300ms});
    sim.run(1s);
    const Task &waker = acquire({.uid = 2});
    sim.run(1990ms);
    EXPECT_TRUE(holder.task().holds() && !holder.task().attention);
    sim.run(20ms);
    EXPECT_TRUE(waker.holds());
}

TEST_F(Slices, AWakerThatIsInDebtWaits) {
    sim.add_unit({.slice = 100ms});
    sim.start({.uid = 1});
    const Job &waker = sim.start({.uid = 2}, {.step = 50ms, .steps = 1, .pause = 5ms});
    sim.run(2s);
    EXPECT_GE(std::ranges::max(waker.waits), 90ms);
}

TEST_F(Slices, TheRequestToYieldGoesWithItsLastWaiter) {
    sim.add_unit({.overrun = HETSCHED_OVERRUN_KILL});
    const Task &holder = acquire({.uid = 1});
    Task &waiter = acquire({.uid = 2});
    sim.run(1s);
    EXPECT_TRUE(holder.attention);
    EXPECT_EQ(sim.interrupt(waiter), -EINTR);
    EXPECT_FALSE(holder.attention);
    sim.run(10s);
    EXPECT_FALSE(holder.was_killed);
}

TEST_F(Slices, SignalsToAWaiterDoNotPutOffTheHoldLimit) {
    sim.add_unit();
    acquire({.uid = 1});
    Task &waiter = acquire({.uid = 2});
    for (int i = 0; i < 210 && !waiter.holds(); ++i) {
        sim.interrupt(waiter);
        sim.wait(waiter, HETSCHED_ACQUIRE);
        sim.run(10ms);
    }
    EXPECT_TRUE(waiter.holds());
}

TEST_F(Slices, UnderShareTheNextWaiterStartsAtTheHoldLimit) {
    sim.add_unit();
    Task &holder = acquire({.uid = 1});
    const Task &waiter = acquire({.uid = 2});
    sim.run(2009ms);
    EXPECT_FALSE(waiter.holds());
    sim.run(2ms);
    EXPECT_TRUE(waiter.holds() && holder.holds());
    EXPECT_EQ(holder.reason, HETSCHED_REASON_LATE);
    EXPECT_EQ(sim.wait(holder, HETSCHED_CHECKPOINT), HS_BLOCKED);
}

TEST_F(Slices, HoldersThatNeverComeBackAreNoWorkForLaterEventsAndKeepTheirTime) {
    const u32 id = sim.add_unit({.hold_limit = 100ms});
    std::vector<Task *> silent(200);
    std::ranges::generate(silent, [&] { return &acquire({.uid = 1}); });
    const Time start = sim.time();
    sim.run(1min);
    ASSERT_TRUE(std::ranges::all_of(silent, &Task::holds));
    const list_head &walked = sim.unit(id)->holders;
    EXPECT_EQ(walked.next, walked.prev);

    Task &first = *silent.front();
    EXPECT_GT(first.accounted, 59s);
    sim.run(1234us);
    hetsched_task described{};
    hs_task_describe(&first, &described, sim.time().count());
    EXPECT_EQ(Time(described.runtime_ns), sim.time() - start);
    sim.release(first);
    EXPECT_EQ(first.accounted, sim.time() - start);
}

TEST_F(Slices, UnderWaitNobodyOverlapsUntilTheModeChanges) {
    const u32 id = sim.add_unit({.overrun = HETSCHED_OVERRUN_WAIT});
    acquire({.uid = 1});
    const Task &waiter = acquire({.uid = 2});
    sim.run(1min);
    EXPECT_FALSE(waiter.holds());

    hetsched_unit config = sim.unit(id)->config;
    config.overrun = HETSCHED_OVERRUN_SHARE;
    ASSERT_EQ(sim.request(HETSCHED_UNIT_SET, config), 0);
    EXPECT_TRUE(waiter.holds());
}

TEST_F(Slices, UnderKillOnlyAsManyDieAsThereAreWaiters) {
    sim.add_unit({.slots = 3, .overrun = HETSCHED_OVERRUN_KILL});
    const std::array holders{&acquire(), &acquire(), &acquire()};
    const Task &waiter = acquire({.uid = 2});
    sim.run(10s);
    ASSERT_EQ(std::ranges::count_if(holders, &Task::was_killed), 1);
    EXPECT_FALSE(waiter.holds());
    sim.close(**std::ranges::find_if(holders, &Task::was_killed));
    EXPECT_TRUE(waiter.holds());
}

TEST_F(Slices, AStoppedHolderThatIsOwedTimeStillOverruns) {
    sim.add_unit({.hold_limit = 1s, .overrun = HETSCHED_OVERRUN_KILL});
    sim.start({.uid = 2}, {.step = 900ms});
    Task &owed = acquire({.uid = 1});
    sim.run(901ms);
    ASSERT_TRUE(owed.holds());
    owed.paused = true;
    sim.run(1200ms);
    EXPECT_TRUE(owed.was_killed);
}

TEST_F(Slices, AStoppedWaiterIsPassedOverUntilItContinues) {
    sim.add_unit({.overrun = HETSCHED_OVERRUN_KILL});
    Task &holder = acquire({.uid = 1});
    Task &stopped = acquire({.uid = 2});
    stopped.paused = true;
    sim.run(10s);
    EXPECT_FALSE(holder.was_killed);
    sim.release(holder);
    EXPECT_FALSE(stopped.holds());
    stopped.paused = false;
    sim.run(100ms);
    EXPECT_TRUE(stopped.holds());
}

TEST_F(Slices, FewerSlotsTakeEffectAtTheNextCheckpoints) {
    const u32 id = sim.add_unit({.slots = 4});
    for (int i = 0; i < 4; ++i) {
        sim.start({});
    }
    hetsched_unit config = sim.unit(id)->config;
    config.slots = 1;
    ASSERT_EQ(sim.request(HETSCHED_UNIT_SET, config), 0);
    sim.run(1ms);
    sim.measure(1s);
    EXPECT_NEAR(sim.busy(), 100, 0.2);
}

TEST(HandOver, WakesTheNextWaiterFirstAndTakesAWrongGuessBack) {
    Sim sim;
    sim.add_unit();
    Task &holder = sim.open({.uid = 1});
    Task &stopped = sim.open({.uid = 2});
    Task &next = sim.open({.uid = 3});
    for (Task *task : {&holder, &stopped, &next}) {
        sim.wait(*task, HETSCHED_ACQUIRE);
    }
    ASSERT_EQ(sim.wait(holder, HETSCHED_CHECKPOINT), 0);
    EXPECT_EQ(stopped.early_wakes, 0) << "the holder keeps its slot";

    sim.run(15ms);
    stopped.paused = true;
    ASSERT_EQ(sim.wait(holder, HETSCHED_CHECKPOINT), HS_BLOCKED);
    EXPECT_EQ(stopped.early_wakes, 1);
    EXPECT_TRUE(stopped.blocked && !stopped.favoured);
    ASSERT_TRUE(next.holds());

    sim.run(25ms);
    sim.release(next);
    EXPECT_EQ(holder.early_wakes, 1);
    EXPECT_TRUE(holder.holds() && holder.favoured);
}

} // namespace
} // namespace hetsched::sim
