// SPDX-License-Identifier: MIT
// Nested shares: cgroups, then users, then tasks. The Rule tests cover the ways in which plain
// minimum-virtual-runtime scheduling fails on devices.
#include "unit/job.hpp"

#include <gtest/gtest.h>

#include <utility>

namespace hetsched::sim {
namespace {

class Shares : public testing::Test {
  protected:
    JobSim sim;
};

TEST_F(Shares, FollowNiceLevelsWithinAUser) {
    sim.add_unit();
    const Job &normal = sim.start({.nice = 0});
    sim.start({.nice = 5});
    sim.measure(4s);
    EXPECT_NEAR(sim.share(normal), 100.0 * 1024 / (1024 + 335), 0.5);
}

TEST_F(Shares, OfAUserDoNotGrowWithTasksOrNiceLevel) {
    sim.add_unit();
    sim.start({.uid = 1, .nice = 10});
    for (int i = 0; i < 8; ++i) {
        sim.start({.uid = 2, .nice = -20});
    }
    sim.measure(4s);
    EXPECT_NEAR(sim.user_share(1), 50, 0.5);
}

TEST_F(Shares, DoNotDependOnTheLengthOfSteps) {
    sim.add_unit();
    sim.set_weight(1, 300);
    sim.start({.uid = 1}, {.step = 200us});
    sim.start({.uid = 2}, {.step = 17ms});
    sim.measure(4s);
    EXPECT_NEAR(sim.user_share(1), 75, 0.5);
}

TEST_F(Shares, NestAndFollowAChangedWeightWithinASlice) {
    sim.add_unit();
    const Job &left = sim.start({.levels = {{1, 300}, {2, 100}}});
    const Job &right = sim.start({.levels = {{1, 300}, {3, 200}}});
    const Job &other = sim.start({.levels = {{4, 100}}});
    sim.measure(4s);
    EXPECT_NEAR(sim.share(left), 25, 0.5);
    EXPECT_NEAR(sim.share(right), 50, 0.5);

    other.task().identity.levels[0].weight = 900;
    sim.run(10ms);
    sim.measure(1s);
    EXPECT_NEAR(sim.share(other), 75, 1.5);
}

TEST_F(Shares, ATinyWeightThatIsRaisedLeavesNoLongDebt) {
    sim.add_unit();
    sim.set_weight(1, 1);
    sim.start({.uid = 1});
    sim.start({.uid = 2});
    sim.run(50ms);
    sim.set_weight(1, 100);
    sim.measure(500ms);
    EXPECT_NEAR(sim.user_share(1), 50, 5);
}

TEST_F(Shares, FollowATaskToAnotherCgroup) {
    sim.add_unit();
    const Job &mover = sim.start({.levels = {{1, 100}}});
    sim.start({.levels = {{1, 100}}});
    sim.start({.levels = {{2, 100}}});
    sim.run(1s);
    mover.task().identity.levels = {{3, 200}};
    sim.measure(4s);
    EXPECT_NEAR(sim.share(mover), 50, 1);
}

TEST_F(Shares, ANamedCgroupOverridesCpuWeightAndMatchesWholeComponents) {
    sim.add_unit();
    sim.set_weight("/lab", 300);
    const Job &named = sim.start({.levels = {{1, 50}}, .cgroup = "/lab/job"});
    sim.start({.levels = {{2, 100}}, .cgroup = "/laboratory"});
    sim.measure(4s);
    EXPECT_NEAR(sim.share(named), 75, 0.5);
}

TEST_F(Shares, NamedCgroupsNestWithoutTheFairClass) {
    sim.add_unit();
    sim.set_weight("/a", 100);
    sim.set_weight("/a/x/b", 300);
    const Job &inner = sim.start({.cgroup = "/a/x/b/c"});
    sim.start({.cgroup = "/a/x"});
    const Job &outside = sim.start({.cgroup = "/z"});
    sim.measure(4s);
    EXPECT_NEAR(sim.share(outside), 50, 0.5);
    EXPECT_NEAR(sim.share(inner), 37.5, 0.5);
}

TEST_F(Shares, AReturningSleeperHasBoundedCredit) {
    sim.add_unit();
    Job &sleeper = sim.start({.uid = 1}, {.steps = 1, .pause = 60s});
    sim.start({.uid = 2});
    sim.run(60s);
    sleeper.workload.steps = 0;
    sim.measure(2s);
    EXPECT_NEAR(sim.user_share(1), 50, 0.5);
}

TEST_F(Shares, AStreamOfNewCgroupsDoesNotStarveAnOldOne) {
    sim.add_unit();
    const Job &old = sim.start({.levels = {{1, 100}}});
    u64 id = 1;
    std::function<void()> renew = [&] {
        for (Job &job : sim.jobs) {
            job.identity.levels = {{++id, 100}};
        }
        sim.after(1ms, renew);
    };
    for (int i = 0; i < 3; ++i) {
        sim.start({.levels = {{++id, 100}}}, {.steps = 5, .exits = true});
    }
    renew();
    sim.measure(4s);
    EXPECT_GT(sim.share(old), 20);
}

TEST_F(Shares, OfAUnixGroupAreDividedAmongItsMembers) {
    sim.add_unit();
    sim.set_rule({HETSCHED_GROUP_GID, 50}, HETSCHED_SETTING_WEIGHT, 100);
    sim.set_weight(1, 300);
    sim.start({.uid = 1, .gids = {50}});
    sim.start({.uid = 2, .gids = {50}});
    sim.start({.uid = 3});
    sim.measure(4s);
    EXPECT_NEAR(sim.user_share(1), 37.5, 0.5);
    EXPECT_NEAR(sim.user_share(3), 50, 0.5);
}

TEST_F(Shares, OfAMemberOfSeveralUnixGroupsComeFromTheHeaviestAlone) {
    sim.add_unit();
    sim.set_rule({HETSCHED_GROUP_GID, 50}, HETSCHED_SETTING_WEIGHT, 100);
    sim.set_rule({HETSCHED_GROUP_GID, 51}, HETSCHED_SETTING_WEIGHT, 300);
    sim.set_rule({HETSCHED_GROUP_GID, 52}, HETSCHED_SETTING_WEIGHT, 300);
    sim.start({.uid = 1, .gids = {50, 51, 52}});
    sim.start({.uid = 2, .gids = {50}});
    sim.start({.uid = 3, .gids = {51}});
    sim.measure(4s);
    EXPECT_NEAR(sim.user_share(1), 37.5, 0.5);
    EXPECT_NEAR(sim.user_share(2), 25, 0.5);
}

TEST_F(Shares, FollowAWeightForTheirUnitBeforeOneForAll) {
    for (Party party :
         {Party{.id = 1}, Party{HETSCHED_GROUP_GID, 1}, Party{HETSCHED_GROUP_CGROUP, 0, "/lab"}}) {
        JobSim fresh;
        fresh.set_rule(party, HETSCHED_SETTING_WEIGHT, 300);
        party.unit = "unit2";
        fresh.set_rule(party, HETSCHED_SETTING_WEIGHT, 900);
        party.unit = "unit1";
        fresh.add_unit();
        fresh.start({.uid = 1, .cgroup = "/lab"});
        fresh.start({.uid = 2});
        fresh.measure(4s);
        EXPECT_NEAR(fresh.user_share(1), 75, 0.5) << party.type;
        fresh.set_rule(party, HETSCHED_SETTING_WEIGHT, 25);
        fresh.measure(4s);
        EXPECT_NEAR(fresh.user_share(1), 20, 1) << party.type;
    }
}

using Rule = Shares;

TEST_F(Rule, AnEmptyGroupKeepsItsDebt) {
    sim.add_unit();
    sim.start({.uid = 1}, {.step = 1500ms, .steps = 1, .pause = 1200ms, .exits = true});
    sim.start({.uid = 2});
    sim.measure(120s);
    EXPECT_NEAR(sim.user_share(1), 50, 1);
    EXPECT_GT(sim.busy(), 98);
}

TEST_F(Rule, ProcessesThatOverrunAndExitGetTheirShare) {
    sim.add_unit();
    sim.start({.uid = 1}, {.step = 200ms, .steps = 1, .pause = 3ms, .exits = true});
    sim.start({.uid = 2});
    sim.measure(10s);
    EXPECT_NEAR(sim.user_share(1), 50, 1.5);
}

TEST_F(Rule, ANewTaskStartsWhereTheLastOneLeft) {
    for (const Time length : {3ms, 5ms, 12ms, 30ms}) {
        for (const Time pause : {50us, 700us, 1500us, 3000us}) {
            JobSim fresh;
            fresh.add_unit();
            const Job &long_job = fresh.start({});
            const Workload brief{.step = length, .steps = 1, .pause = pause, .exits = true};
            fresh.start({}, brief);
            fresh.start({}, brief);
            fresh.measure(4s);
            EXPECT_NEAR(fresh.share(long_job), 33.3, 1) << length / 1us << ' ' << pause / 1us;
            EXPECT_GT(fresh.busy(), 90);
        }
    }
}

TEST_F(Rule, BurstsKeepTheirSlotAcrossShortGaps) {
    for (const bool exits : {false, true}) {
        for (const u32 rival : {1U, 2U}) {
            JobSim fresh;
            fresh.add_unit();
            const Job &bursts =
                fresh.start({.uid = 1}, {.steps = 1, .pause = 50us, .exits = exits});
            fresh.start({.uid = rival}, {.step = 50ms});
            fresh.measure(4s);
            EXPECT_NEAR(fresh.share(bursts), 50, 3) << exits << rival;
            EXPECT_GT(fresh.busy(), 95);
        }
    }
}

TEST_F(Rule, AKeptSlotIsAtItsKeepersExpense) {
    for (const u32 rival : {1U, 2U}) {
        JobSim fresh;
        fresh.add_unit();
        fresh.start({.uid = 1}, {.step = 10us, .steps = 1, .pause = 1900us});
        const Job &steady = fresh.start({.uid = rival}, {.step = 50ms});
        fresh.measure(4s);
        EXPECT_GT(steady.worked, 1950ms) << rival;
    }
}

TEST_F(Rule, AStoppedHolderIsNotCharged) {
    sim.add_unit();
    Job &stopped = sim.start({.uid = 1});
    sim.run(3ms);
    stopped.stop();
    sim.start({.uid = 1});
    sim.start({.uid = 2});
    sim.measure(1s);
    EXPECT_NEAR(sim.user_share(1), 50, 2);
    EXPECT_GT(sim.busy(), 98);
}

TEST_F(Shares, DoNotGrowByStoppingAndContinuing) {
    for (const u32 mode : {HETSCHED_OVERRUN_SHARE, HETSCHED_OVERRUN_WAIT, HETSCHED_OVERRUN_KILL}) {
        JobSim fresh;
        fresh.add_unit({.overrun = mode});
        Task &cheat = fresh.open({.uid = 1});
        fresh.wait(cheat, HETSCHED_ACQUIRE);
        const Job &honest = fresh.start({.uid = 2});
        while (fresh.time() < 60s) {
            cheat.paused = cheat.holds();
            fresh.run(cheat.holds() ? 1900ms : 1ms);
            if (std::exchange(cheat.paused, false)) {
                fresh.wait(cheat, HETSCHED_CHECKPOINT);
            }
        }
        EXPECT_GT(honest.worked, 28s) << mode;
    }
}

TEST_F(Shares, DoNotGrowByStoppingAndEnding) {
    sim.add_unit({.overrun = HETSCHED_OVERRUN_WAIT});
    const Job &honest = sim.start({.uid = 2});
    while (sim.time() < 60s) {
        Task &cheat = sim.open({.uid = 1});
        sim.wait(cheat, HETSCHED_ACQUIRE);
        while (!cheat.holds()) {
            sim.run(1ms);
        }
        cheat.paused = true;
        sim.run(1900ms);
        sim.close(cheat);
    }
    EXPECT_GT(honest.worked, 28s);
}

TEST_F(Shares, DoNotGrowByClaimingExpensiveSwitches) {
    sim.add_unit();
    hetsched_hint claim{};
    claim.switch_ns = Time(99ms).count();
    Job &liar = sim.start({.uid = 1});
    std::function<void()> lie = [&] {
        sim.hint(liar.task(), claim);
        sim.after(1ms, lie);
    };
    lie();
    sim.start({.uid = 2});
    sim.start({.uid = 2}, {.steps = 1, .pause = 100ms});
    sim.start({.uid = 2}, {.steps = 1, .pause = 100ms});
    sim.measure(120s);
    EXPECT_NEAR(sim.user_share(1), 50, 1);
}

TEST_F(Rule, EveryMomentOfALateHolderIsCharged) {
    for (const u32 mode : {HETSCHED_OVERRUN_SHARE, HETSCHED_OVERRUN_WAIT}) {
        JobSim fresh;
        fresh.add_unit({.overrun = mode});
        Job &late = fresh.start({.uid = 1}, {.step = 1h});
        fresh.start({.uid = 2});
        fresh.start({.uid = 3});
        fresh.run(60s);
        EXPECT_GT(late.task().se.parent->account->counts.busy_ns, Time(59800ms).count()) << mode;
        late.quit();

        // The others have had 29 s each beside it, or nothing, and now catch up.
        const Job &next = fresh.start({.uid = 1});
        fresh.measure(mode == HETSCHED_OVERRUN_SHARE ? 61s : 119s);
        EXPECT_EQ(next.worked, 0s) << mode;
        fresh.run(2s);
        fresh.measure(3s);
        EXPECT_NEAR(fresh.share(next), 33.3, 1) << mode;
    }
}

TEST_F(Rule, ALateHolderOwesNothingForTimeThatNobodyWanted) {
    sim.add_unit();
    Job &late = sim.start({.uid = 1}, {.step = 2h});
    Job &brief = sim.start({.uid = 2});
    sim.run(3s);
    brief.quit();
    sim.run(1h);
    sim.start({.uid = 1});
    sim.start({.uid = 3});
    late.quit();
    sim.run(3s);
    sim.measure(2s);
    EXPECT_NEAR(sim.user_share(1), 50, 1);
}

TEST_F(Rule, AHolderThatHangsForHoursOwesTenMinutes) {
    sim.add_unit({.overrun = HETSCHED_OVERRUN_WAIT});
    Job &late = sim.start({.uid = 1}, {.step = 24h});
    sim.start({.uid = 2}, {.step = 100ms});
    sim.run(2h);
    late.quit();
    sim.start({.uid = 1}, {.step = 100ms});
    sim.measure(599s);
    EXPECT_EQ(sim.user_share(1), 0);
    sim.run(2s);
    sim.measure(20s);
    EXPECT_NEAR(sim.user_share(1), 50, 1);
}

TEST_F(Rule, ALateHoldersSiblingsGetASliceNowAndThen) {
    sim.add_unit({.hold_limit = 100ms});
    sim.start({.uid = 1}, {.step = 1h});
    sim.start({.uid = 1});
    sim.start({.uid = 2});
    sim.start({.uid = 3});
    sim.measure(20s);
    EXPECT_GT(sim.user_share(1), 0.5);
    EXPECT_LT(sim.user_share(1), 5);
}

TEST_F(Rule, LongStepsGainNothingOnSeveralSlots) {
    for (const u32 slots : {1U, 2U, 3U, 8U, 16U, 64U}) {
        for (const u32 tasks : {slots, slots - slots / 4, 2 * slots}) {
            JobSim fresh;
            fresh.add_unit({.slots = slots});
            for (u32 i = 0; i < tasks; ++i) {
                fresh.start({.uid = 1}, {.step = 100ms + i * 10us});
            }
            for (u32 i = 0; i < tasks; ++i) {
                fresh.start({.uid = 2}, {.step = 4ms + i * 1us});
            }
            fresh.measure(4s);
            EXPECT_NEAR(fresh.user_share(2), 50, 2) << slots << " slots, " << tasks << " tasks";
        }
    }
}

TEST_F(Rule, AUserWhoHadOneOfSeveralSlotsCannotThenTakeThemAll) {
    for (const int rivals : {3, 8}) {
        JobSim fresh;
        fresh.add_unit({.slots = 4});
        fresh.start({.uid = 1});
        for (int i = 0; i < rivals; ++i) {
            fresh.start({.uid = 2});
        }
        fresh.run(60s);
        for (int i = 0; i < 7; ++i) {
            fresh.start({.uid = 1});
        }
        fresh.measure(1s);
        EXPECT_NEAR(fresh.user_share(2), 50, 2) << rivals;
        EXPECT_GT(fresh.busy(), 395);
    }
}

TEST_F(Rule, FrequentWakersDoNotRuinAUnitWithExpensiveSwitches) {
    sim.add_unit({.max_slice = 10s});
    sim.start({.uid = 1}, {.switch_cost = 300ms});
    const Job &waker = sim.start({.uid = 2}, {.steps = 1, .pause = 1s, .switch_cost = 300ms});
    sim.start({.uid = 3}, {.steps = 1, .pause = 1300ms, .switch_cost = 300ms});
    sim.measure(300s);
    EXPECT_GT(sim.busy(), 80);
    EXPECT_GT(waker.waits.size(), 25U);
}

} // namespace
} // namespace hetsched::sim
