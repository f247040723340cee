// SPDX-License-Identifier: MIT
// Placement, pulling, offers and room in memory.
#include "unit/job.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

constexpr unsigned cpu_kind = HETSCHED_KIND_CPU;
constexpr unsigned gpu_kind = HETSCHED_KIND_CUDA;
constexpr u32 can_save = HETSCHED_SETUP_OFFERS | HETSCHED_SETUP_EVICTION;

Needs only(unsigned kind) {
    return {{{kind, 1}}};
}
Needs gpu_is_faster(u32 times) {
    return {{{cpu_kind, 1}, {gpu_kind, times}}, can_save};
}

class Placement : public testing::Test {
  protected:
    static u32 where(const Job &job) { return job.task().unit->config.id; }

    int order(const Task &task, u32 unit) {
        hetsched_target target{};
        target.task = task.id.key;
        target.unit = unit;
        return lab.request(HETSCHED_MIGRATE, target);
    }

    int revoke(const Task &task) {
        hetsched_target target{};
        target.task = task.id.key;
        return lab.request(HETSCHED_REVOKE, target);
    }

    /// A holder of the GPU that has not yet seen its order to go to the CPU.
    Task &ordered_holder() {
        Task &task = lab.open({}, gpu_is_faster(10));
        EXPECT_EQ(lab.wait(task, HETSCHED_ACQUIRE), 0);
        EXPECT_EQ(order(task, cpu), 0);
        return task;
    }

    Lab lab;
    u32 cpu = lab.add_unit({.kind = cpu_kind});
    u32 gpu = lab.add_unit({.kind = gpu_kind});
};

TEST_F(Placement, SpillsOnlyWhenTheFastUnitsQueueMakesItSlower) {
    for (int i = 0; i < 4; ++i) {
        EXPECT_EQ(where(lab.start({}, {}, {{{cpu_kind, 2}, {gpu_kind, 9}}})), gpu) << i;
    }
    EXPECT_EQ(where(lab.start({}, {}, {{{cpu_kind, 2}, {gpu_kind, 9}}})), cpu);
}

TEST_F(Placement, AnotherUsersManyTasksDoNotDriveATaskAway) {
    for (int i = 0; i < 32; ++i) {
        lab.start({.uid = 1}, {}, only(gpu_kind));
    }
    const Job &job = lab.start({.uid = 2}, {}, gpu_is_faster(20));
    lab.measure(4s);
    EXPECT_EQ(where(job), gpu);
    EXPECT_NEAR(lab.share(job), 50, 1);
}

TEST_F(Placement, ASignalDoesNotUndoAMove) {
    lab.start({}, {.step = 1s}, only(cpu_kind));
    Task &task = lab.open({}, gpu_is_faster(10));
    ASSERT_EQ(lab.wait(task, HETSCHED_ACQUIRE), 0);
    ASSERT_EQ(order(task, cpu), 0);
    ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(lab.wait(task, HETSCHED_MOVE), HS_BLOCKED);
    ASSERT_EQ(lab.interrupt(task), -EINTR);
    EXPECT_EQ(lab.wait(task, HETSCHED_MOVE), HS_BLOCKED);
    EXPECT_EQ(task.unit->config.id, cpu);
}

TEST_F(Placement, AnOrderOutlastsAReleaseAndEndsOnArrival) {
    Task &task = ordered_holder();
    lab.release(task);
    ASSERT_EQ(lab.wait(task, HETSCHED_ACQUIRE), 0);
    EXPECT_EQ(task.grant().unit, cpu);
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_RUN);

    lab.release(task);
    lab.run(11s);
    ASSERT_EQ(lab.wait(task, HETSCHED_ACQUIRE), 0);
    EXPECT_EQ(task.grant().unit, gpu);
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_RUN);
}

TEST_F(Placement, AnOrderOutlastsBeingLate) {
    Task &task = ordered_holder();
    lab.start({}, {}, only(gpu_kind));
    lab.run(3s);
    ASSERT_EQ(task.state, HS_OVERLAPPED);
    ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT), HS_BLOCKED);
    for (int i = 0; i < 1000 && !task.holds; ++i) {
        lab.run(10ms);
    }
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_OFFER);
    EXPECT_EQ(task.grant().target, cpu);
}

TEST_F(Placement, AnOrderOutlastsARevocation) {
    Task &task = ordered_holder();
    ASSERT_EQ(revoke(task), 0);
    ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT), 0);
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_OFFER);
    EXPECT_EQ(task.grant().target, cpu);
}

TEST_F(Placement, AnOrderToABlockedUnitIsCarriedOutOnlyOnce) {
    const u32 blocked = lab.add_unit({.kind = cpu_kind, .overrun = HETSCHED_OVERRUN_WAIT});
    Task &blocker = lab.open({}, gpu_is_faster(10));
    ASSERT_EQ(lab.wait(blocker, HETSCHED_ACQUIRE), 0);
    ASSERT_EQ(order(blocker, blocked), 0);
    ASSERT_EQ(lab.wait(blocker, HETSCHED_CHECKPOINT, HETSCHED_WAIT_SAVED), 0);

    Task &task = ordered_holder();
    ASSERT_EQ(order(task, blocked), 0);
    ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT, HETSCHED_WAIT_SAVED), HS_BLOCKED);
    lab.run(11s);
    ASSERT_TRUE(task.holds);
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_RUN);
}

TEST_F(Placement, ATaskThatIsLateWithItsSaveFollowsItsOrderAtOnce) {
    Task &task = ordered_holder();
    ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT), 0);
    lab.start({}, {}, only(gpu_kind));
    lab.run(3s);
    ASSERT_EQ(lab.wait(task, HETSCHED_MOVE), 0);
    EXPECT_EQ(task.grant().unit, cpu);
}

TEST_F(Placement, ATaskThatIsRevokedDuringItsSaveFollowsItsOrderAtOnce) {
    Task &task = ordered_holder();
    ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(revoke(task), 0);
    ASSERT_EQ(lab.wait(task, HETSCHED_MOVE), 0);
    EXPECT_EQ(task.grant().unit, cpu);
}

TEST_F(Placement, AnOldOrderIsNotUndoneAsItIsCarriedOut) {
    Task &task = ordered_holder();
    lab.release(task);
    lab.start({}, {.step = 1s}, only(cpu_kind));
    lab.run(11500ms);
    ASSERT_EQ(lab.wait(task, HETSCHED_ACQUIRE), HS_BLOCKED);
    EXPECT_EQ(task.unit->config.id, cpu);
}

TEST_F(Placement, RefusingAnEarlierOfferDoesNotEndAnOrder) {
    const u32 second = lab.add_unit({.kind = cpu_kind});
    Task &task = ordered_holder();
    ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(order(task, second), 0);
    ASSERT_EQ(lab.wait(task, HETSCHED_MOVE, HETSCHED_WAIT_REFUSE), 0);
    EXPECT_EQ(task.grant().target, second);
}

TEST_F(Placement, ARefusalEndsAnOrder) {
    Task &task = ordered_holder();
    ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(lab.wait(task, HETSCHED_MOVE, HETSCHED_WAIT_REFUSE), 0);
    lab.release(task);
    ASSERT_EQ(lab.wait(task, HETSCHED_ACQUIRE), 0);
    EXPECT_EQ(task.grant().unit, gpu);
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_RUN);
}

TEST_F(Placement, AnIdleUnitPullsAWaiterThatHasNoState) {
    Job &leaver = lab.start({}, {.step = 1s}, only(cpu_kind));
    lab.start({}, {.step = 1s}, only(gpu_kind));
    const Job &waiter = lab.start({}, {}, {{{cpu_kind, 4}, {gpu_kind, 5}}});
    ASSERT_EQ(where(waiter), gpu);
    leaver.quit();
    EXPECT_TRUE(waiter.task().holds);
    EXPECT_EQ(where(waiter), cpu);
}

TEST_F(Placement, AnIdleUnitOffersItselfToOneHolder) {
    std::vector<Job *> crowd;
    crowd.reserve(8);
    for (int i = 0; i < 8; ++i) {
        crowd.push_back(&lab.start({}, {}, only(gpu_kind)));
    }
    const Job &job = lab.start({}, {}, gpu_is_faster(4));
    lab.run(1s);
    ASSERT_EQ(where(job), cpu);
    for (Job *other : crowd) {
        other->quit();
    }
    lab.run(2ms);
    EXPECT_EQ(where(job), gpu);
    EXPECT_EQ(job.task().migrations, 1U);
}

TEST_F(Placement, ATaskThatUnderstandsNoOffersKeepsItsUnit) {
    Job &blocker = lab.start({}, {}, only(gpu_kind));
    const Job &job = lab.start({}, {}, {{{cpu_kind, 2}, {gpu_kind, 3}}});
    blocker.quit();
    lab.start({}, {}, only(cpu_kind));
    lab.run(5s);
    EXPECT_EQ(where(job), cpu);
}

TEST_F(Placement, AMoveMustSaveMoreThanItCosts) {
    for (const Time left : {1s, 10s}) {
        Job &blocker = lab.start({}, {}, only(gpu_kind));
        Task &task = lab.open({}, {{{cpu_kind, 2}, {gpu_kind, 3}}, can_save});
        ASSERT_EQ(lab.wait(task, HETSCHED_ACQUIRE), 0);
        hetsched_hint hint{};
        hint.left_ns = left.count();
        hint.move_ns = Time(1s).count();
        lab.hint(task, hint);
        blocker.quit();
        EXPECT_EQ(task.flag, left == 10s);
        lab.close(task);
    }
}

TEST_F(Placement, MeasuredRatesOverruleWrongAffinitiesAndThenItSettles) {
    Job &blocker = lab.start({}, {}, only(gpu_kind));
    const Job &job = lab.start({}, {.speed = {{cpu_kind, 8000}, {gpu_kind, 1000}}},
                               {{{cpu_kind, 2}, {gpu_kind, 3}}, can_save});
    lab.run(10ms);
    blocker.quit();
    lab.run(60s);
    EXPECT_EQ(where(job), cpu);
    EXPECT_EQ(job.task().migrations, 2U);
}

TEST_F(Placement, ATrialMovesATaskAndItsVerdictActsAtOnce) {
    for (const u64 found : {500U, 2000U}) {
        Task &task = lab.open({}, gpu_is_faster(100));
        const auto hint = [&](u32 flags, u32 unit, u64 rate) {
            hetsched_hint arg{};
            arg.flags = flags;
            arg.unit = unit;
            arg.rate = rate;
            lab.hint(task, arg);
        };
        ASSERT_EQ(lab.wait(task, HETSCHED_ACQUIRE), 0);
        hint(0, gpu, 1000);
        EXPECT_FALSE(task.flag);
        hint(HETSCHED_HINT_TRY, cpu, 0);
        ASSERT_TRUE(task.flag);
        ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT), 0);
        ASSERT_EQ(lab.wait(task, HETSCHED_MOVE), 0);
        EXPECT_EQ(task.grant().unit, cpu);

        lab.run(8ms);
        EXPECT_FALSE(task.flag);
        hint(0, cpu, found);
        EXPECT_EQ(task.flag, found < 1000);
        lab.close(task);
        lab.run(1s);
    }
}

TEST_F(Placement, BusyUnitsEvenOutAndThenStayPut) {
    for (int i = 0; i < 12; ++i) {
        lab.start({}, {}, gpu_is_faster(2));
    }
    lab.run(1s);
    const u32 second = lab.add_unit({.kind = gpu_kind});
    lab.run(5s);
    const auto moves = [&] {
        return lab.unit(cpu)->usage.migrations + lab.unit(gpu)->usage.migrations +
               lab.unit(second)->usage.migrations;
    };
    const u64 settled = moves();
    EXPECT_GE(std::ranges::count(lab.jobs, second, where), 4);
    lab.run(60s);
    EXPECT_EQ(moves(), settled);
}

TEST_F(Placement, DebtFollowsATaskThatMoves) {
    const Job &rival = lab.start({}, {}, only(gpu_kind));
    lab.run(5ms);
    Task &task = lab.open({}, {{{cpu_kind, 1}, {gpu_kind, 1}}, can_save});
    ASSERT_EQ(lab.wait(task, HETSCHED_ACQUIRE), 0);
    lab.start({}, {}, only(cpu_kind));
    lab.run(500ms);

    ASSERT_EQ(order(task, gpu), 0);
    ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT, HETSCHED_WAIT_SAVED), HS_BLOCKED);
    lab.measure(480ms);
    EXPECT_GE(rival.worked, 479ms);
    lab.run(40ms);
    EXPECT_TRUE(task.holds);
}

TEST_F(Placement, ARefusedOfferIsNotRepeatedAtOnce) {
    Job &blocker = lab.start({}, {}, only(gpu_kind));
    Task &task = lab.open({}, {{{cpu_kind, 2}, {gpu_kind, 3}}, can_save});
    ASSERT_EQ(lab.wait(task, HETSCHED_ACQUIRE), 0);
    blocker.quit();
    ASSERT_EQ(lab.wait(task, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(task.grant().target, gpu);
    ASSERT_EQ(lab.wait(task, HETSCHED_MOVE, HETSCHED_WAIT_REFUSE), 0);
    lab.run(900ms);
    EXPECT_FALSE(task.flag);
    lab.run(300ms);
    EXPECT_TRUE(task.flag);
}

TEST_F(Placement, ADrainingUnitLosesTheTasksThatCanGo) {
    const Job &movable = lab.start({}, {}, gpu_is_faster(100));
    const Job &fixed = lab.start({}, {}, only(gpu_kind));
    hetsched_unit config = lab.unit(gpu)->config;
    config.flags = HETSCHED_UNIT_DRAINING;
    ASSERT_EQ(lab.request(HETSCHED_UNIT_SET, config), 0);
    lab.run(200ms);
    EXPECT_EQ(where(movable), cpu);
    EXPECT_TRUE(fixed.task().holds);
}

Needs takes(u64 memory, u32 flags) {
    return {.flags = flags, .memory = memory};
}

TEST(Memory, StateStaysAcrossYieldsWhileAllFit) {
    Lab lab;
    lab.add_unit({.memory = 100});
    lab.start({}, {}, takes(50, can_save));
    lab.start({}, {}, takes(50, can_save));
    lab.run(1s);
    EXPECT_EQ(lab.jobs[0].saves + lab.jobs[1].saves, 0U);
}

TEST(Memory, TasksThatDoNotFitTogetherTakeTurnsByEviction) {
    for (const u32 slots : {1U, 2U}) {
        Lab lab;
        const u32 id = lab.add_unit({.slots = slots, .memory = 100});
        lab.audit = [&] { ASSERT_LE(lab.unit(id)->usage.memory, 100U); };
        const Job &first = lab.start({.uid = 1}, {}, takes(60, can_save));
        lab.start({.uid = 2}, {}, takes(60, can_save));
        lab.measure(10s);
        EXPECT_NEAR(lab.share(first), 50, 2) << slots;
        EXPECT_GT(lab.busy(), 97);
        EXPECT_GT(first.saves, 10U);
    }
}

TEST(Memory, AWaiterWithNoRoomHoldsNobodyUpAndRunsWhenThereIsSome) {
    Lab lab;
    lab.add_unit({.memory = 100});
    Job &resident = lab.start({.uid = 1}, {}, takes(60, 0));
    const Job &large = lab.start({.uid = 2}, {}, takes(60, can_save));
    const Job &small = lab.start({.uid = 3}, {}, takes(40, can_save));
    lab.measure(2s);
    EXPECT_EQ(large.worked, 0s);
    EXPECT_NEAR(lab.share(small), 50, 1);
    EXPECT_EQ(small.saves, 0U);
    resident.quit();
    lab.measure(2s);
    EXPECT_NEAR(lab.share(large), 50, 1);
}

TEST(Memory, WaitersThatNoEvictionHelpsDoNotPutOffOneThatItDoes) {
    Lab lab;
    lab.add_unit({.memory = 100});
    Task &fixed = lab.open({.uid = 1}, takes(50, 0));
    Task &saver = lab.open({.uid = 2}, takes(40, can_save));
    ASSERT_EQ(lab.wait(fixed, HETSCHED_ACQUIRE), 0);
    ASSERT_EQ(lab.wait(saver, HETSCHED_ACQUIRE), HS_BLOCKED);
    lab.run(50ms);
    ASSERT_EQ(lab.wait(fixed, HETSCHED_CHECKPOINT), HS_BLOCKED);
    lab.run(200ms);
    for (const u64 memory : {60, 70, 80, 30}) {
        lab.wait(lab.open({.uid = 3}, takes(memory, 0)), HETSCHED_ACQUIRE);
    }
    lab.interrupt(fixed);
    ASSERT_EQ(lab.wait(saver, HETSCHED_CHECKPOINT), 0);
    EXPECT_EQ(saver.grant().answer, HETSCHED_ANSWER_EVICT);
    EXPECT_EQ(saver.unit->nr_parked, 3U);
}

TEST(Memory, ThatAnIdleTaskSitsOnCanBeRevoked) {
    Lab lab;
    lab.add_unit({.memory = 100});
    Task &idle = lab.open({.uid = 1}, takes(90, can_save));
    ASSERT_EQ(lab.wait(idle, HETSCHED_ACQUIRE), 0);
    lab.start({.uid = 2});
    lab.run(20ms);
    ASSERT_EQ(lab.wait(idle, HETSCHED_CHECKPOINT), HS_BLOCKED);
    lab.interrupt(idle);
    const Job &large = lab.start({.uid = 3}, {}, takes(50, 0));
    lab.run(1s);
    ASSERT_EQ(large.worked, 0s);

    hetsched_target target{};
    target.task = idle.id.key;
    ASSERT_EQ(lab.request(HETSCHED_REVOKE, target), 0);
    lab.run(1s);
    EXPECT_GT(large.worked, 400ms);
    EXPECT_EQ(lab.wait(idle, HETSCHED_CHECKPOINT), -EIDRM);
}

TEST(Memory, RefusingAnEvictionEarnsNoFurtherTurns) {
    Lab lab;
    lab.add_unit({.memory = 100});
    Task &stubborn = lab.open({.uid = 1}, takes(60, can_save));
    ASSERT_EQ(lab.wait(stubborn, HETSCHED_ACQUIRE), 0);
    lab.start({.uid = 2}, {}, takes(60, 0));
    unsigned asked = 0;
    for (int i = 0; i < 100; ++i) {
        lab.run(10ms);
        ASSERT_EQ(lab.wait(stubborn, HETSCHED_CHECKPOINT), 0);
        asked += stubborn.grant().answer == HETSCHED_ANSWER_EVICT;
    }
    EXPECT_EQ(asked, 1U);
}

} // namespace
} // namespace hetsched::sim
