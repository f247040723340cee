// SPDX-License-Identifier: MIT
// Overlapping tasks and their jobs, on simulated devices.
#include "unit/process.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

class Overlap : public testing::Test {
  protected:
    static constexpr Load light{.demand = 0.2};

    void settle_and_measure(Time duration = 4s) {
        sim.run(500ms);
        sim.measure(duration);
    }

    void set_overrun(u32 mode) {
        hetsched_unit config = sim.unit(gpu)->config;
        config.overrun = mode;
        ASSERT_EQ(sim.request(HETSCHED_UNIT_SET, config), 0);
    }

    /// A sharer that the test steps by hand.
    Task &sharer(u32 uid, u32 on, u32 flags = 0) {
        Task &task = sim.open({.uid = uid}, overlapping(on, 1));
        report(task, flags);
        sim.wait(task, HETSCHED_ACQUIRE);
        report(task, flags);
        return task;
    }

    Task &exclusive(u32 uid) {
        Task &task = sim.open({.uid = uid});
        sim.wait(task, HETSCHED_ACQUIRE);
        return task;
    }

    void report(Task &task, u32 flags) {
        hetsched_report figures{};
        figures.flags = flags;
        sim.report(task, figures);
    }

    ProcessSim sim;
    u32 gpu = sim.add_unit();
};

TEST_F(Overlap, AJobThatIsAloneTakesNoSlotAndIsChargedWhatItReports) {
    const Process &heavy = sim.launch(1, gpu, {}, 1);
    const Process &sibling = sim.launch(1, gpu, {}, 1);
    sim.measure(1s);
    for (const Process *process : {&heavy, &sibling}) {
        EXPECT_EQ(process->task->page_sharing, HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_ALONE);
        EXPECT_EQ(process->in_slot, 0s);
        EXPECT_NEAR(sim.percent(process->task->accounted), 50, 1);
    }
}

TEST_F(Overlap, AJobIsAloneAgainSoonAfterTheOtherHasLeft) {
    const Process &heavy = sim.launch(1, gpu);
    Task &visitor = sharer(2, gpu);
    sim.run(50ms);
    EXPECT_EQ(heavy.task->page_sharing, HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_SLOT);
    sim.close(visitor);
    sim.run(200ms);
    EXPECT_EQ(heavy.task->page_sharing, HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_ALONE);
}

TEST_F(Overlap, LightJobsRunBesideEachOther) {
    for (const u32 uid : {1U, 2U, 3U}) {
        sim.launch(uid, gpu, light);
    }
    sim.measure(2s);
    for (const Process &process : sim.processes) {
        EXPECT_EQ(process.granted, 2s);
        EXPECT_EQ(process.task->page_sharing, HETSCHED_SHARING_OVERLAP);
    }
}

TEST_F(Overlap, ALightJobRunsBesideTheHolderAndEachPaysForItsPart) {
    const Process &heavy = sim.launch(1, gpu);
    const Process &small = sim.launch(2, gpu, light);
    sim.measure(4s);
    EXPECT_EQ(small.granted, 4s);
    EXPECT_EQ(small.in_slot, 0s);
    EXPECT_GT(sim.percent(heavy.in_slot), 99);
    EXPECT_NEAR(sim.percent(small.task->accounted), 20, 1);
    EXPECT_NEAR(sim.percent(heavy.task->accounted), 80, 1);
}

TEST_F(Overlap, SaturatingJobsAlternateWithoutWaitingForACheckpoint) {
    const Process &first = sim.launch(1, gpu, {.yields_after = 5ms});
    const Process &second = sim.launch(2, gpu, {.yields_after = 5ms});
    sim.run(500ms);
    sim.each_step = [&] {
        ASSERT_EQ(sim.unit(gpu)->nr_held, 1U);
        for (const Process &process : sim.processes) {
            ASSERT_FALSE(process.task->attention && process.sees(HETSCHED_SHARING_SLOT));
        }
    };
    sim.measure(4s);
    EXPECT_NEAR(sim.used_by(1), 50, 2);
    EXPECT_NEAR(sim.used_by(2), 50, 2);
    EXPECT_LT(sim.percent(first.granted + second.granted), 125);
    EXPECT_LT(std::max(first.longest_wait, second.longest_wait), 150ms);
}

TEST_F(Overlap, MoreProcessesGetAUserNoMoreTime) {
    sim.launch(1, gpu);
    for (int i = 0; i < 4; ++i) {
        sim.launch(2, gpu);
    }
    settle_and_measure(8s);
    EXPECT_NEAR(sim.used_by(1), 50, 2);
    for (std::size_t i = 1; i <= 4; ++i) {
        EXPECT_NEAR(sim.percent(sim.processes[i].worked), 12.5, 2);
    }
}

TEST_F(Overlap, WeightsDivideTheDevice) {
    sim.set_weight(1, 300);
    sim.launch(1, gpu);
    sim.launch(2, gpu);
    settle_and_measure();
    EXPECT_NEAR(sim.used_by(1), 75, 2);
}

TEST_F(Overlap, AnExclusiveTaskWaitsForTheYieldAndThenForTheWork) {
    Task &task = sharer(1, gpu);
    const Task &waiter = exclusive(2);
    EXPECT_TRUE(task.attention);
    EXPECT_EQ(task.page_sharing, HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_DRAIN);

    report(task, HETSCHED_REPORT_IN_FLIGHT);
    sim.release(task);
    sim.run(500ms);
    EXPECT_FALSE(waiter.holds());
    report(task, 0);
    EXPECT_TRUE(waiter.holds());
    EXPECT_FALSE(sharer(3, gpu).holds());
}

TEST_F(Overlap, WorkThatNeverEndsBlocksAnExclusiveTaskOnlyForTheHoldLimit) {
    Task &task = sharer(1, gpu, HETSCHED_REPORT_IN_FLIGHT);
    const Task &waiter = exclusive(2);
    sim.release(task);
    sim.each_step = [&] { report(task, HETSCHED_REPORT_IN_FLIGHT); };
    sim.run(1990ms);
    EXPECT_FALSE(waiter.holds());
    sim.run(20ms);
    EXPECT_TRUE(waiter.holds());
}

TEST_F(Overlap, ASharerThatNeverYieldsBecomesLate) {
    const Process &deaf = sim.launch(1, gpu, {.demand = 0.2, .yields_after = 1h});
    const Task &waiter = exclusive(2);
    sim.run(1990ms);
    EXPECT_FALSE(waiter.holds());
    sim.run(20ms);
    EXPECT_TRUE(waiter.holds());
    EXPECT_EQ(deaf.task->state, HS_OVERLAPPED);
}

TEST_F(Overlap, LightJobsGetTheirTurnsAgainstAnExclusiveOne) {
    const Job &job = sim.start({.uid = 1});
    sim.launch(2, gpu, light);
    sim.launch(3, gpu, light);
    sim.each_step = [&] {
        for (const Process &process : sim.processes) {
            ASSERT_FALSE(job.task().holds() && process.task->holds());
        }
    };
    settle_and_measure();
    EXPECT_GT(sim.used_by(1), 30);
    for (const Process &process : sim.processes) {
        EXPECT_GT(sim.percent(process.granted), 33);
        EXPECT_LT(process.longest_wait, 100ms);
    }
}

TEST_F(Overlap, AnExclusiveTaskMovesToAnIdleUnitRatherThanWaitForWork) {
    Task &task = sharer(1, gpu, HETSCHED_REPORT_IN_FLIGHT);
    sim.release(task);
    const Task &waiter = exclusive(2);
    EXPECT_FALSE(waiter.holds());
    const u32 other = sim.add_unit();
    ASSERT_TRUE(waiter.holds());
    EXPECT_EQ(waiter.grant().unit, other);
}

TEST_F(Overlap, PriorityTakesTheSlotAtOnceAndKeepsOthersShallow) {
    sim.set_rule({.id = 1}, HETSCHED_SETTING_PRIORITY, HETSCHED_WHOLE_UNIT / 2);
    const Process &heavy = sim.launch(2, gpu, {.yields_after = 5ms});
    const Process &small = sim.launch(3, gpu, light);
    sim.run(500ms);
    EXPECT_FALSE(heavy.sees(HETSCHED_SHARING_SHALLOW));

    Task &urgent = sharer(1, gpu);
    EXPECT_EQ(urgent.page_sharing,
              HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_SLOT | HETSCHED_SHARING_PRIORITY);
    EXPECT_TRUE(heavy.task->attention && small.task->attention);
    sim.run(10ms);
    EXPECT_FALSE(heavy.runs() || small.runs());

    sim.release(urgent);
    EXPECT_TRUE(heavy.runs() && heavy.sees(HETSCHED_SHARING_SHALLOW));
    EXPECT_TRUE(small.runs() && small.sees(HETSCHED_SHARING_SHALLOW));
    sim.run(1100ms);
    EXPECT_FALSE(heavy.sees(HETSCHED_SHARING_SHALLOW));
}

TEST_F(Overlap, PriorityGivesItsPartAndNoMore) {
    sim.set_rule({.id = 1}, HETSCHED_SETTING_PRIORITY, HETSCHED_WHOLE_UNIT * 3 / 10);
    sim.set_weight(1, 1);
    sim.launch(1, gpu);
    sim.launch(2, gpu);
    settle_and_measure(10s);
    EXPECT_NEAR(sim.used_by(1), 30, 3);
    EXPECT_NEAR(sim.used_by(2), 70, 3);
}

TEST_F(Overlap, ALimitHoldsATaskThatOnlyReports) {
    sim.set_rule({.id = 1}, HETSCHED_SETTING_TIME_LIMIT, HETSCHED_WHOLE_UNIT / 10);
    const Process &process = sim.launch(1, gpu, {.demand = 0.4});
    settle_and_measure(10s);
    EXPECT_NEAR(sim.used_by(1), 10, 1);
    EXPECT_EQ(process.in_slot, 0s);
}

TEST_F(Overlap, ALimitHoldsASaturatingTaskAloneAndInCompany) {
    sim.set_rule({.id = 1}, HETSCHED_SETTING_TIME_LIMIT, HETSCHED_WHOLE_UNIT / 4);
    sim.launch(1, gpu);
    settle_and_measure(10s);
    EXPECT_NEAR(sim.used_by(1), 25, 1.5);
    sim.launch(2, gpu);
    settle_and_measure(10s);
    EXPECT_NEAR(sim.used_by(1), 25, 1.5);
    EXPECT_NEAR(sim.used_by(2), 75, 1.5);
}

TEST_F(Overlap, APartyWithManyLightTasksIsDeferred) {
    sim.launch(1, gpu);
    for (int i = 0; i < 6; ++i) {
        sim.launch(2, gpu, {.demand = 0.3});
    }
    // Left to the driver, the first user would get a seventh.
    settle_and_measure(8s);
    EXPECT_NEAR(sim.used_by(1), 50, 5);
    for (std::size_t i = 1; i <= 6; ++i) {
        EXPECT_NEAR(sim.percent(sim.processes[i].worked), 50.0 / 6, 3);
    }
}

TEST_F(Overlap, AJobsTasksShareItsTurn) {
    const Process &first = sim.launch(1, gpu, {}, 1);
    const Process &second = sim.launch(1, gpu, {}, 1);
    sim.launch(2, gpu, {}, 1);
    sim.run(500ms);
    Time together{};
    sim.each_step = [&] { together += first.runs() && second.runs() ? 1ms : 0ms; };
    sim.measure(4s);
    EXPECT_NEAR(sim.used_by(1), 50, 3);
    EXPECT_NEAR(sim.percent(together), sim.used_by(1), 2);
}

TEST_F(Overlap, AJobOnTwoUnitsGetsBothTogether) {
    const u32 other = sim.add_unit();
    sim.launch(2, gpu);
    sim.run(13ms);
    sim.launch(3, other);
    sim.run(17ms);
    const Process &first = sim.launch(1, gpu, {.coupled = true}, 1);
    const Process &second = sim.launch(1, other, {.coupled = true}, 1);
    settle_and_measure(8s);
    EXPECT_GT(sim.percent(first.worked), 42);
    EXPECT_GT(sim.percent(second.worked), 42);
    EXPECT_GT(sim.used_by(2), 45);
    EXPECT_GT(sim.used_by(3), 45);
}

TEST_F(Overlap, TwoCoupledJobsOnTwoUnitsTakeTurns) {
    const u32 other = sim.add_unit();
    const Load load{.yields_after = 3ms, .coupled = true};
    sim.launch(1, gpu, load, 1);
    sim.launch(2, other, load, 1);
    sim.run(20ms);
    sim.launch(1, other, load, 1);
    sim.launch(2, gpu, load, 1);
    settle_and_measure(8s);
    for (const Process &process : sim.processes) {
        EXPECT_GT(sim.percent(process.worked), 42);
    }
}

TEST_F(Overlap, ACoupledJobGetsTurnsAmongExclusiveTasks) {
    const u32 left = sim.add_unit({.slice = 30ms});
    const u32 right = sim.add_unit({.slice = 70ms});
    sim.start({.uid = 2}, {}, {.unit = left});
    sim.start({.uid = 2}, {}, {.unit = right});
    const Process &first = sim.launch(1, left, {.coupled = true}, 1);
    sim.launch(1, right, {.coupled = true}, 1);
    settle_and_measure(8s);
    EXPECT_LT(first.longest_wait / 1ms, 1000);
}

TEST_F(Overlap, AUsersLightTasksDoNotStarveTheirExclusiveOne) {
    sim.launch(1, gpu, light);
    sim.launch(2, gpu, {.demand = 0.7});
    const Job &job = sim.start({.uid = 2});
    settle_and_measure(8s);
    EXPECT_GT(job.worked / 1ms, 50);
}

TEST_F(Overlap, NoTaskIsDeferredForEver) {
    const u32 wide = sim.add_unit({.slots = 2});
    sim.start({.uid = 1}, {}, {.unit = wide});
    const Process &small = sim.launch(1, wide, light);
    sim.run(100ms);
    sim.launch(2, wide);
    settle_and_measure(8s);
    EXPECT_LT(small.longest_wait / 1ms, 1100);
}

TEST_F(Overlap, AStallLetsSiblingsGoOnAndCouplesTheJob) {
    const u32 other = sim.add_unit();
    sharer(2, other, HETSCHED_REPORT_SATURATING);
    sharer(3, other);
    Task &held_back = sharer(1, other, HETSCHED_REPORT_SATURATING);
    Task &stalled = sharer(1, gpu, HETSCHED_REPORT_SATURATING);
    sim.wait(held_back, HETSCHED_CHECKPOINT);
    ASSERT_FALSE(held_back.holds());
    EXPECT_FALSE(stalled.page_sharing & HETSCHED_SHARING_COUPLED);

    report(stalled, HETSCHED_REPORT_SATURATING | HETSCHED_REPORT_STALLED);
    EXPECT_TRUE(held_back.holds());
    EXPECT_TRUE(held_back.page_sharing & stalled.page_sharing & HETSCHED_SHARING_COUPLED);
}

TEST_F(Overlap, AStallWithNobodyHeldBackCouplesNothing) {
    sharer(1, sim.add_unit());
    Task &stalled = sharer(1, gpu);
    report(stalled, HETSCHED_REPORT_STALLED);
    EXPECT_FALSE(stalled.page_sharing & HETSCHED_SHARING_COUPLED);
}

TEST_F(Overlap, AStoppedSharerBlocksNobody) {
    const Process &holder = sim.launch(1, gpu);
    const Process &small = sim.launch(2, gpu, light);
    sim.run(100ms);
    ASSERT_TRUE(holder.sees(HETSCHED_SHARING_SLOT));
    holder.task->paused = small.task->paused = true;

    Task &waiter = exclusive(3);
    sim.run(50ms);
    EXPECT_TRUE(waiter.holds());
    sim.close(waiter);

    sim.launch(4, gpu);
    sim.measure(2s);
    EXPECT_GT(sim.used_by(4), 99);

    holder.task->paused = small.task->paused = false;
    settle_and_measure();
    EXPECT_NEAR(sim.used_by(1), 40, 3);
    EXPECT_NEAR(sim.used_by(2), 20, 1);
}

TEST_F(Overlap, TasksBeyondTheMostSharersTakeExclusiveTurns) {
    sim.after_call = nullptr; // the checks are quadratic
    for (int i = 0; i < 130; ++i) {
        sim.launch(1 + i % 3, gpu, {.demand = 0.001});
    }
    EXPECT_EQ(sim.unit(gpu)->nr_sharers, 128U);
    sim.measure(300ms);
    for (const Process &process : sim.processes) {
        EXPECT_GT(process.granted, 0s);
    }

    // Once there is room, they run beside the others.
    for (int i = 0; i < 2; ++i) {
        sim.close(*sim.processes.front().task);
        sim.processes.pop_front();
    }
    sim.run(3s);
    EXPECT_EQ(sim.unit(gpu)->nr_beside, 128U);
}

TEST_F(Overlap, EqualUsersWithLightJobsAmongThemAreLeftToTheDriver) {
    const Process &first = sim.launch(1, gpu);
    sim.launch(2, gpu);
    sim.launch(3, gpu, {.demand = 0.3});
    settle_and_measure(1s);
    EXPECT_EQ(first.granted, 1s);

    sim.launch(2, gpu);
    settle_and_measure();
    EXPECT_GT(first.in_slot, 1s);
    EXPECT_NEAR(sim.used_by(1), sim.used_by(2), 3);
}

TEST_F(Overlap, AUsersLightJobsLeaveRoomForTheirHeavyOne) {
    for (int i = 0; i < 2; ++i) {
        sim.launch(1, gpu, {.demand = 0.6});
    }
    const Process &heavy = sim.launch(1, gpu);
    sim.launch(2, gpu);
    settle_and_measure(10s);
    EXPECT_GT(sim.percent(heavy.worked), 14); // a third of a half is due
}

TEST_F(Overlap, OneUserCannotTakeEveryPlaceAmongTheSharers) {
    sim.after_call = nullptr;
    for (int i = 0; i < 130; ++i) {
        sim.launch(1, gpu, {.demand = 0.001});
    }
    EXPECT_TRUE(hs_is_sharer(sim.launch(2, gpu, light).task));
}

TEST_F(Overlap, TheOverrunModeCanChangeUnderSharers) {
    const Process &first = sim.launch(1, gpu, light);
    const Process &second = sim.launch(2, gpu, light);
    for (const u32 mode : {HETSCHED_OVERRUN_WAIT, HETSCHED_OVERRUN_KILL}) {
        set_overrun(mode);
        settle_and_measure(1s);
        EXPECT_NEAR(sim.percent(first.granted), 50, 3);
        EXPECT_LE(first.granted + second.granted, 1s);
        EXPECT_EQ(first.task->page_sharing | second.task->page_sharing, 0U);
        EXPECT_FALSE(first.task->was_killed || second.task->was_killed);

        set_overrun(HETSCHED_OVERRUN_SHARE);
        settle_and_measure(1s);
        EXPECT_EQ(first.granted + second.granted, 2s);
    }
}

TEST_F(Overlap, ARevokedSharerQueuesAgain) {
    Task &task = sharer(1, gpu);
    hetsched_target target{};
    target.task = task.id.key;
    ASSERT_EQ(sim.request(HETSCHED_REVOKE, target), 0);
    EXPECT_FALSE(task.holds());
    EXPECT_TRUE(task.attention);
    EXPECT_EQ(sim.wait(task, HETSCHED_CHECKPOINT), 0);
    EXPECT_EQ(task.page_sharing, HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_ALONE);
}

TEST_F(Overlap, RemovingTheUnitEndsEveryGrantAndWait) {
    Task &holder = sharer(1, gpu);
    Task &leftover = sharer(2, gpu, HETSCHED_REPORT_IN_FLIGHT);
    sim.release(leftover);
    exclusive(3);
    const Task &waiter = sharer(4, gpu);
    ASSERT_TRUE(waiter.blocked);

    hetsched_target target{};
    target.unit = gpu;
    ASSERT_EQ(sim.request(HETSCHED_UNIT_REMOVE, target), 0);
    EXPECT_EQ(waiter.result, -EIDRM);
    EXPECT_TRUE(holder.attention);
    EXPECT_EQ(holder.page_sharing | leftover.page_sharing, 0U);
    report(leftover, 0);
    EXPECT_EQ(sim.wait(holder, HETSCHED_CHECKPOINT), -EIDRM);
}

TEST_F(Overlap, SwitchingOffEndsEveryGrantUntilItIsOnAgain) {
    sim.launch(1, gpu);
    sim.launch(2, gpu);
    sim.launch(3, gpu, light);
    sim.run(500ms);

    hetsched_switch power{0, HETSCHED_SWITCH_OFF};
    ASSERT_EQ(sim.request(HETSCHED_SWITCH, power), 0);
    sim.run(10ms);
    EXPECT_EQ(sim.unit(gpu)->nr_sharers, 0U);
    for (const Process &process : sim.processes) {
        EXPECT_EQ(process.task->result, -ESHUTDOWN);
    }

    power.flags = 0;
    ASSERT_EQ(sim.request(HETSCHED_SWITCH, power), 0);
    settle_and_measure();
    EXPECT_NEAR(sim.used_by(1), 40, 2);
    EXPECT_NEAR(sim.used_by(3), 20, 1);
}

} // namespace
} // namespace hetsched::sim
