// SPDX-License-Identifier: MIT
// Shares nest: cgroups, then users, then tasks. And the six ways in which plain
// minimum-virtual-runtime scheduling fails on devices.
#include "unit/job.hpp"

#include <gtest/gtest.h>

#include <utility>

namespace hetsched::sim {
namespace {

class Shares : public testing::Test {
  protected:
    Lab lab;
};

TEST_F(Shares, FollowNiceLevelsWithinAUser) {
    lab.add_unit();
    const Job &normal = lab.start({.nice = 0});
    lab.start({.nice = 5});
    lab.measure(4s);
    EXPECT_NEAR(lab.share(normal), 100.0 * 1024 / (1024 + 335), 0.5);
}

TEST_F(Shares, OfAUserDoNotGrowWithTasksOrNiceLevel) {
    lab.add_unit();
    lab.start({.uid = 1, .nice = 10});
    for (int i = 0; i < 8; ++i) {
        lab.start({.uid = 2, .nice = -20});
    }
    lab.measure(4s);
    EXPECT_NEAR(lab.user_share(1), 50, 0.5);
}

TEST_F(Shares, DoNotDependOnTheLengthOfSteps) {
    lab.add_unit();
    lab.set_weight(1, 300);
    lab.start({.uid = 1}, {.step = 200us});
    lab.start({.uid = 2}, {.step = 17ms});
    lab.measure(4s);
    EXPECT_NEAR(lab.user_share(1), 75, 0.5);
}

TEST_F(Shares, NestAndFollowAChangedWeightWithinASlice) {
    lab.add_unit();
    const Job &left = lab.start({.levels = {{1, 300}, {2, 100}}});
    const Job &right = lab.start({.levels = {{1, 300}, {3, 200}}});
    const Job &other = lab.start({.levels = {{4, 100}}});
    lab.measure(4s);
    EXPECT_NEAR(lab.share(left), 25, 0.5);
    EXPECT_NEAR(lab.share(right), 50, 0.5);

    other.task().who.levels[0].weight = 900;
    lab.run(10ms);
    lab.measure(1s);
    EXPECT_NEAR(lab.share(other), 75, 1.5);
}

TEST_F(Shares, ATinyWeightThatIsRaisedLeavesNoLongDebt) {
    lab.add_unit();
    lab.set_weight(1, 1);
    lab.start({.uid = 1});
    lab.start({.uid = 2});
    lab.run(50ms);
    lab.set_weight(1, 100);
    lab.measure(500ms);
    EXPECT_NEAR(lab.user_share(1), 50, 5);
}

TEST_F(Shares, FollowATaskToAnotherCgroup) {
    lab.add_unit();
    const Job &mover = lab.start({.levels = {{1, 100}}});
    lab.start({.levels = {{1, 100}}});
    lab.start({.levels = {{2, 100}}});
    lab.run(1s);
    mover.task().who.levels = {{3, 200}};
    lab.measure(4s);
    EXPECT_NEAR(lab.share(mover), 50, 1);
}

TEST_F(Shares, ANamedCgroupOverridesCpuWeightAndMatchesWholeComponents) {
    lab.add_unit();
    lab.set_weight("/lab", 300);
    const Job &named = lab.start({.levels = {{1, 50}}, .cgroup = "/lab/job"});
    lab.start({.levels = {{2, 100}}, .cgroup = "/laboratory"});
    lab.measure(4s);
    EXPECT_NEAR(lab.share(named), 75, 0.5);
}

TEST_F(Shares, NamedCgroupsNestWithoutTheFairClass) {
    lab.add_unit();
    lab.set_weight("/a", 100);
    lab.set_weight("/a/x/b", 300);
    const Job &inner = lab.start({.cgroup = "/a/x/b/c"});
    lab.start({.cgroup = "/a/x"});
    const Job &outside = lab.start({.cgroup = "/z"});
    lab.measure(4s);
    EXPECT_NEAR(lab.share(outside), 50, 0.5);
    EXPECT_NEAR(lab.share(inner), 37.5, 0.5);
}

TEST_F(Shares, AReturningSleeperHasBoundedCredit) {
    lab.add_unit();
    Job &sleeper = lab.start({.uid = 1}, {.steps = 1, .pause = 60s});
    lab.start({.uid = 2});
    lab.run(60s);
    sleeper.habit.steps = 0;
    lab.measure(2s);
    EXPECT_NEAR(lab.user_share(1), 50, 0.5);
}

TEST_F(Shares, AStreamOfNewCgroupsDoesNotStarveAnOldOne) {
    lab.add_unit();
    const Job &old = lab.start({.levels = {{1, 100}}});
    u64 id = 1;
    std::function<void()> renew = [&] {
        for (Job &job : lab.jobs) {
            job.who.levels = {{++id, 100}};
        }
        lab.after(1ms, renew);
    };
    for (int i = 0; i < 3; ++i) {
        lab.start({.levels = {{++id, 100}}}, {.steps = 5, .exits = true});
    }
    renew();
    lab.measure(4s);
    EXPECT_GT(lab.share(old), 20);
}

using Rule = Shares;

TEST_F(Rule, AnEmptyGroupKeepsItsDebt) {
    lab.add_unit();
    lab.start({.uid = 1}, {.step = 1500ms, .steps = 1, .pause = 1200ms, .exits = true});
    lab.start({.uid = 2});
    lab.measure(120s);
    EXPECT_NEAR(lab.user_share(1), 50, 1);
    EXPECT_GT(lab.busy(), 98);
}

TEST_F(Rule, ProcessesThatOverrunAndExitGetTheirShare) {
    lab.add_unit();
    lab.start({.uid = 1}, {.step = 200ms, .steps = 1, .pause = 3ms, .exits = true});
    lab.start({.uid = 2});
    lab.measure(10s);
    EXPECT_NEAR(lab.user_share(1), 50, 1.5);
}

TEST_F(Rule, ANewTaskStartsWhereTheLastOneLeft) {
    for (const Time length : {3ms, 5ms, 12ms, 30ms}) {
        for (const Time pause : {50us, 700us, 1500us, 3000us}) {
            Lab bench;
            bench.add_unit();
            const Job &long_job = bench.start({});
            const Habit brief{.step = length, .steps = 1, .pause = pause, .exits = true};
            bench.start({}, brief);
            bench.start({}, brief);
            bench.measure(4s);
            EXPECT_NEAR(bench.share(long_job), 33.3, 1) << length / 1us << ' ' << pause / 1us;
            EXPECT_GT(bench.busy(), 90);
        }
    }
}

TEST_F(Rule, BurstsKeepTheirSlotAcrossShortGaps) {
    for (const bool exits : {false, true}) {
        for (const u32 rival : {1U, 2U}) {
            Lab bench;
            bench.add_unit();
            const Job &bursts =
                bench.start({.uid = 1}, {.steps = 1, .pause = 50us, .exits = exits});
            bench.start({.uid = rival}, {.step = 50ms});
            bench.measure(4s);
            EXPECT_NEAR(bench.share(bursts), 50, 3) << exits << rival;
            EXPECT_GT(bench.busy(), 95);
        }
    }
}

TEST_F(Rule, AKeptSlotIsAtItsKeepersExpense) {
    for (const u32 rival : {1U, 2U}) {
        Lab bench;
        bench.add_unit();
        bench.start({.uid = 1}, {.step = 10us, .steps = 1, .pause = 1900us});
        const Job &steady = bench.start({.uid = rival}, {.step = 50ms});
        bench.measure(4s);
        EXPECT_GT(steady.worked, 1950ms) << rival;
    }
}

TEST_F(Rule, AStoppedHolderIsNotCharged) {
    lab.add_unit();
    Job &stopped = lab.start({.uid = 1});
    lab.run(3ms);
    stopped.stop();
    lab.start({.uid = 1});
    lab.start({.uid = 2});
    lab.measure(1s);
    EXPECT_NEAR(lab.user_share(1), 50, 2);
    EXPECT_GT(lab.busy(), 98);
}

TEST_F(Shares, DoNotGrowByStoppingAndContinuing) {
    for (const u32 mode : {HETSCHED_OVERRUN_SHARE, HETSCHED_OVERRUN_WAIT, HETSCHED_OVERRUN_KILL}) {
        Lab bench;
        bench.add_unit({.overrun = mode});
        Task &cheat = bench.open({.uid = 1});
        bench.wait(cheat, HETSCHED_ACQUIRE);
        const Job &honest = bench.start({.uid = 2});
        while (bench.time() < 60s) {
            cheat.paused = cheat.holds;
            bench.run(cheat.holds ? 1900ms : 1ms);
            if (std::exchange(cheat.paused, false)) {
                bench.wait(cheat, HETSCHED_CHECKPOINT);
            }
        }
        EXPECT_GT(honest.worked, 28s) << mode;
    }
}

TEST_F(Shares, DoNotGrowByStoppingAndEnding) {
    lab.add_unit({.overrun = HETSCHED_OVERRUN_WAIT});
    const Job &honest = lab.start({.uid = 2});
    while (lab.time() < 60s) {
        Task &cheat = lab.open({.uid = 1});
        lab.wait(cheat, HETSCHED_ACQUIRE);
        while (!cheat.holds) {
            lab.run(1ms);
        }
        cheat.paused = true;
        lab.run(1900ms);
        lab.close(cheat);
    }
    EXPECT_GT(honest.worked, 28s);
}

TEST_F(Shares, DoNotGrowByClaimingDearSwitches) {
    lab.add_unit();
    hetsched_hint claim{};
    claim.switch_ns = Time(99ms).count();
    Job &liar = lab.start({.uid = 1});
    std::function<void()> lie = [&] {
        lab.hint(liar.task(), claim);
        lab.after(1ms, lie);
    };
    lie();
    lab.start({.uid = 2});
    lab.start({.uid = 2}, {.steps = 1, .pause = 100ms});
    lab.start({.uid = 2}, {.steps = 1, .pause = 100ms});
    lab.measure(120s);
    EXPECT_NEAR(lab.user_share(1), 50, 1);
}

TEST_F(Rule, TheDebtOfALateHolderIsCapped) {
    lab.add_unit({.hold_limit = 100ms});
    lab.start({.uid = 1}, {.step = 1h});
    lab.start({.uid = 1});
    lab.start({.uid = 2});
    lab.run(2500ms);
    lab.measure(2s);
    EXPECT_NEAR(lab.user_share(1), 50, 1);
}

TEST_F(Rule, AUserWhoHadOneOfSeveralSlotsCannotThenTakeThemAll) {
    for (const int rivals : {3, 8}) {
        Lab bench;
        bench.add_unit({.slots = 4});
        bench.start({.uid = 1});
        for (int i = 0; i < rivals; ++i) {
            bench.start({.uid = 2});
        }
        bench.run(60s);
        for (int i = 0; i < 7; ++i) {
            bench.start({.uid = 1});
        }
        bench.measure(1s);
        EXPECT_NEAR(bench.user_share(2), 50, 2) << rivals;
        EXPECT_GT(bench.busy(), 395);
    }
}

TEST_F(Rule, FrequentWakersDoNotRuinAUnitWithDearSwitches) {
    lab.add_unit({.max_slice = 10s});
    lab.start({.uid = 1}, {.switch_cost = 300ms});
    const Job &waker = lab.start({.uid = 2}, {.steps = 1, .pause = 1s, .switch_cost = 300ms});
    lab.start({.uid = 3}, {.steps = 1, .pause = 1300ms, .switch_cost = 300ms});
    lab.measure(300s);
    EXPECT_GT(lab.busy(), 80);
    EXPECT_GT(waker.waits.size(), 25U);
}

} // namespace
} // namespace hetsched::sim
