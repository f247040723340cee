// SPDX-License-Identifier: MIT
// Priority and time limits.
#include "unit/job.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace hetsched::sim {
namespace {

void set_limit(Sim &sim, const Party &party, u64 percent) {
    sim.set_rule(party, HETSCHED_SETTING_TIME_LIMIT, percent * HETSCHED_WHOLE_UNIT / 100);
}

void set_priority(Sim &sim, const Party &party, u64 percent) {
    sim.set_rule(party, HETSCHED_SETTING_PRIORITY, percent * HETSCHED_WHOLE_UNIT / 100);
}

u32 listed_flags(Sim &sim, Task &task) {
    hetsched_task described{};
    hs_task_describe(&task, &described, sim.time().count());
    return described.flags;
}

class Limit : public testing::Test {
  protected:
    JobSim sim;
};

TEST_F(Limit, HoldsForAnyNumberOfTasksAndSlotsAloneOrNot) {
    for (const u32 slots : {1U, 4U}) {
        for (const u32 tasks : {slots, 9U}) {
            for (const u32 rivals : {0U, slots}) {
                JobSim fresh;
                fresh.add_unit({.slots = slots});
                set_limit(fresh, {.id = 1}, 25);
                for (u32 i = 0; i < tasks; ++i) {
                    fresh.start({.uid = 1, .levels = {{i, 100}}});
                }
                for (u32 i = 0; i < rivals; ++i) {
                    fresh.start({.uid = 2}, {.step = 30ms});
                }
                fresh.measure(2s);
                EXPECT_NEAR(fresh.busy() / slots * fresh.user_share(1) / 100, 25, 1)
                    << slots << ' ' << tasks << ' ' << rivals;
                EXPECT_TRUE(rivals == 0 || fresh.busy() / slots > 98);
            }
        }
    }
}

TEST_F(Limit, IsReachedAgainstLongSteps) {
    sim.add_unit();
    set_limit(sim, {.id = 1}, 25);
    sim.start({.uid = 1});
    sim.start({.uid = 2}, {.step = 200ms});
    sim.measure(10s);
    EXPECT_NEAR(sim.user_share(1), 25, 1);
}

TEST_F(Limit, SavesUpLittleWhileIdle) {
    sim.add_unit();
    set_limit(sim, {.id = 1}, 25);
    Job &job = sim.start({.uid = 1}, {.steps = 1, .pause = 60s});
    sim.run(60s);
    job.workload.steps = 0;
    sim.measure(2s);
    EXPECT_NEAR(sim.busy(), 25, 1.5);
}

TEST_F(Limit, DoesNotSwitchAtEveryCheckpoint) {
    sim.add_unit();
    set_limit(sim, {.id = 1}, 25);
    const Job &job = sim.start({.uid = 1}, {.step = 100us});
    sim.run(1s);
    EXPECT_LE(job.task().switches, 20U);
}

TEST_F(Limit, KeepsTheDebtOfProcessesThatOverrunAndExit) {
    sim.add_unit();
    set_limit(sim, {.id = 1}, 25);
    sim.start({.uid = 1}, {.step = 3s, .steps = 1, .pause = 5s, .exits = true});
    sim.measure(120s);
    EXPECT_NEAR(sim.busy(), 25, 1);
}

TEST_F(Limit, OfEveryPartyApplies) {
    sim.add_unit();
    set_limit(sim, {HETSCHED_GROUP_CGROUP, 0, "/lab"}, 60);
    set_limit(sim, {HETSCHED_GROUP_CGROUP, 0, "/lab/class"}, 30);
    set_limit(sim, {HETSCHED_GROUP_GID, 50}, 5);
    const Job &member = sim.start({.uid = 1, .cgroup = "/lab/class", .gids = {50}});
    sim.start({.uid = 2, .cgroup = "/lab/class/x"});
    sim.measure(10s);
    EXPECT_NEAR(sim.busy(), 30, 0.5);
    EXPECT_NEAR(member.worked / 100.0ms, 5, 0.5);
    sim.start({.uid = 3, .cgroup = "/lab"});
    sim.measure(10s);
    EXPECT_NEAR(sim.busy(), 60, 0.5);
}

TEST_F(Limit, ChangesWhileJobsRun) {
    sim.add_unit();
    const Job &job = sim.start({.uid = 1});
    for (const u64 percent : {50, 1, 80, 100, 10}) {
        set_limit(sim, {.id = 1}, percent);
        sim.run(100ms);
        sim.measure(4s);
        EXPECT_NEAR(sim.busy(), percent, 1);
    }
    while (job.task().holds()) {
        sim.run(1ms);
    }
    EXPECT_TRUE(listed_flags(sim, job.task()) & HETSCHED_TASK_LIMITED);
    set_limit(sim, {.id = 1}, 0);
    EXPECT_TRUE(job.task().holds());
}

TEST_F(Limit, KillsNobodyWhileNobodyWaits) {
    sim.add_unit({.overrun = HETSCHED_OVERRUN_KILL});
    set_limit(sim, {.id = 1}, 25);
    const Job &job = sim.start({.uid = 1}, {.step = 10s});
    sim.run(9s);
    EXPECT_TRUE(job.task().attention);
    EXPECT_FALSE(job.task().was_killed);
}

TEST_F(Limit, OnOneUnitSendsATaskToAnotherForGood) {
    sim.add_unit();
    sim.add_unit();
    set_limit(sim, {.id = 1, .unit = "unit1"}, 10);
    const Job &job = sim.start({.uid = 1}, {}, {.flags = HETSCHED_SETUP_OFFERS});
    sim.measure(10s);
    EXPECT_GT(sim.busy(), 97);
    EXPECT_EQ(job.task().migrations, 1U);
}

TEST_F(Limit, KeepsNoMemoryFromOthers) {
    sim.add_unit({.memory = 100});
    set_limit(sim, {.id = 1}, 1);
    sim.start({.uid = 1}, {.step = 1s}, {.flags = HETSCHED_SETUP_EVICTION, .memory = 80});
    sim.run(2s);
    const Job &other = sim.start({.uid = 2}, {}, {.memory = 80});
    sim.run(1s);
    EXPECT_GT(other.worked, 990ms);
}

TEST_F(Limit, ServesEachOfThousandsOfTasksFromABoundedQueue) {
    const u32 id = sim.add_unit({.slice = 1ms});
    set_limit(sim, {.id = 1}, 50);
    for (int i = 0; i < 1500; ++i) {
        sim.start({.uid = 1}, {.step = 2ms});
    }
    sim.after_call = [&] { ASSERT_LE(hs_nr_queued(sim.unit(id)), 1024U); };
    sim.measure(12s);
    sim.after_call = {};
    EXPECT_NEAR(sim.busy(), 50, 1);
    EXPECT_EQ(std::ranges::count(sim.jobs, Time{}, &Job::worked), 0);
}

TEST_F(Limit, CountsTimeThatIsChargedWithoutASlot) {
    const u32 id = sim.add_unit();
    set_limit(sim, {.id = 1}, 25);
    Task &task = sim.open({.uid = 1});
    sim.wait(task, HETSCHED_ACQUIRE);
    sim.release(task);
    ASSERT_TRUE(hs_has_limit(&task) && !hs_is_throttled(&task));

    hs_charge_task(&task, Time(100ms).count());
    hs_schedule(&sim.sched());
    EXPECT_EQ(task.accounted, 100ms);
    EXPECT_EQ(Time(sim.unit(id)->usage.busy_ns), 100ms);
    sim.run(399ms);
    EXPECT_TRUE(hs_is_throttled(&task));
    sim.run(2ms);
    EXPECT_FALSE(hs_is_throttled(&task));
}

using Priority = Limit;

TEST_F(Priority, WaitsOnlyForACheckpointWhateverOthersClaim) {
    for (const u32 slots : {1U, 3U}) {
        JobSim fresh;
        fresh.add_unit({.slots = slots});
        set_priority(fresh, {.id = 9}, 30);
        fresh.set_weight(9, 1);
        for (u32 uid = 1; uid <= 4; ++uid) {
            fresh.start({.uid = uid}, {.switch_cost = 500us});
        }
        fresh.run(100ms);
        const Job &server = fresh.start({.uid = 9}, {.step = 3ms, .steps = 1, .pause = 17300us});
        fresh.measure(4s);
        EXPECT_LE(std::ranges::max(server.waits), 1500us);
    }
}

TEST_F(Priority, GivesItsPartOrTheFairShareWhicheverIsMore) {
    for (const auto &[percent, expected] : {std::pair{10, 33.3}, {60, 60}, {90, 90}}) {
        for (const Time step : {1ms, 200ms}) {
            JobSim fresh;
            fresh.add_unit();
            set_priority(fresh, {.id = 1}, percent);
            fresh.start({.uid = 1}, {.step = step});
            fresh.start({.uid = 1}, {.step = step});
            fresh.start({.uid = 2});
            fresh.start({.uid = 3});
            fresh.measure(80s);
            EXPECT_NEAR(fresh.user_share(1), expected, 1) << percent << ' ' << step / 1ms;
        }
    }
}

TEST_F(Priority, IsDividedFairlyWithinAParty) {
    sim.add_unit();
    set_priority(sim, {HETSCHED_GROUP_GID, 50}, 80);
    sim.set_rule({HETSCHED_GROUP_GID, 50}, HETSCHED_SETTING_WEIGHT, 100);
    sim.set_weight(1, 300);
    sim.start({.uid = 1, .gids = {50}});
    sim.start({.uid = 2, .gids = {50}}, {.step = 30ms});
    sim.start({.uid = 3});
    sim.measure(10s);
    EXPECT_NEAR(sim.user_share(1), 60, 1);
    EXPECT_NEAR(sim.user_share(2), 20, 1);
}

TEST_F(Priority, LeavesNoLongDebt) {
    for (const bool alone : {false, true}) {
        JobSim fresh;
        fresh.add_unit();
        set_priority(fresh, {.id = 1}, 90);
        fresh.start({.uid = 1});
        fresh.run(alone ? 60s : 0s);
        fresh.start({.uid = 2});
        fresh.measure(alone ? 5s : 60s);
        EXPECT_NEAR(fresh.user_share(1), 90, 1.5);
        set_priority(fresh, {.id = 1}, 0);
        fresh.run(200ms);
        fresh.measure(1s);
        EXPECT_NEAR(fresh.user_share(1), 50, 2);
    }
}

TEST_F(Priority, DoesNotOverrideALimit) {
    sim.add_unit();
    set_priority(sim, {.id = 1}, 80);
    set_limit(sim, {.id = 1}, 20);
    const Job &job = sim.start({.uid = 1});
    EXPECT_TRUE(listed_flags(sim, job.task()) & HETSCHED_TASK_PRIORITY);
    sim.start({.uid = 2});
    sim.measure(4s);
    EXPECT_NEAR(sim.user_share(1), 20, 1);
}

TEST_F(Priority, DoesNotPutOffTheHoldLimit) {
    sim.add_unit();
    set_priority(sim, {.id = 1}, 50);
    sim.start({.uid = 1}, {.step = 1h});
    const Job &other = sim.start({.uid = 2});
    sim.run(2500ms);
    EXPECT_TRUE(other.task().holds());
}

TEST_F(Priority, KeepsTheSlotAcrossPausesAgainstLongSteps) {
    // Alone, the job works for 57% of the time. Its pauses count against its priority.
    for (const auto &[weight, least] : {std::pair{10000, 55}, {100, 34}}) {
        JobSim fresh;
        fresh.add_unit();
        fresh.set_weight(1, weight);
        set_priority(fresh, {.id = 1}, 70);
        fresh.start({.uid = 2}, {.step = 200ms});
        const Job &job = fresh.start({.uid = 1}, {.step = 4ms, .steps = 1, .pause = 3ms});
        fresh.run(1s);
        fresh.measure(20s);
        EXPECT_GT(job.worked / 200.0ms, least) << weight;
        EXPECT_TRUE(weight != 100 || fresh.jobs[0].worked > 5900ms);
    }
}

TEST_F(Priority, KeepsNoSlotForAServerOrAgainstShortSteps) {
    for (const auto &[pause, step] : {std::pair{17ms, 200ms}, {17ms, 1ms}, {3ms, 1ms}}) {
        JobSim fresh;
        fresh.add_unit();
        set_priority(fresh, {.id = 1}, 70);
        fresh.start({.uid = 2}, {.step = step});
        fresh.start({.uid = 1}, {.step = 3ms, .steps = 1, .pause = pause});
        fresh.measure(20s);
        EXPECT_GT(fresh.busy(), 99) << pause / 1ms << ' ' << step / 1ms;
    }
}

} // namespace
} // namespace hetsched::sim
