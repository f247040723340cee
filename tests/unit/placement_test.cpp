// SPDX-License-Identifier: MIT
// Placement, pulling, offers and room in memory.
#include "unit/job.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

constexpr unsigned cpu_kind = HETSCHED_KIND_CPU;
constexpr unsigned gpu_kind = HETSCHED_KIND_CUDA;
constexpr u32 can_save = HETSCHED_SETUP_OFFERS | HETSCHED_SETUP_EVICTION;

Requirements only(unsigned kind) {
    return {{{kind, 1}}};
}
Requirements gpu_is_faster(u32 times) {
    return {{{cpu_kind, 1}, {gpu_kind, times}}, can_save};
}

class Placement : public testing::Test {
  protected:
    static u32 where(const Job &job) { return job.task().unit->config.id; }

    int order(const Task &task, u32 unit) {
        hetsched_target target{};
        target.task = task.id.key;
        target.unit = unit;
        return sim.request(HETSCHED_MIGRATE, target);
    }

    int revoke(const Task &task) {
        hetsched_target target{};
        target.task = task.id.key;
        return sim.request(HETSCHED_REVOKE, target);
    }

    /// A holder of the GPU that has not yet seen its order to go to the CPU.
    Task &ordered_holder() {
        Task &task = sim.open({}, gpu_is_faster(10));
        EXPECT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
        EXPECT_EQ(order(task, cpu), 0);
        return task;
    }

    JobSim sim;
    u32 cpu = sim.add_unit({.kind = cpu_kind});
    u32 gpu = sim.add_unit({.kind = gpu_kind});
};

TEST_F(Placement, SpillsOnlyWhenTheFastUnitsQueueMakesItSlower) {
    for (int i = 0; i < 4; ++i) {
        EXPECT_EQ(where(sim.start({}, {}, {{{cpu_kind, 2}, {gpu_kind, 9}}})), gpu) << i;
    }
    EXPECT_EQ(where(sim.start({}, {}, {{{cpu_kind, 2}, {gpu_kind, 9}}})), cpu);
}

TEST_F(Placement, AnotherUsersManyTasksDoNotDriveATaskAway) {
    for (int i = 0; i < 32; ++i) {
        sim.start({.uid = 1}, {}, only(gpu_kind));
    }
    const Job &job = sim.start({.uid = 2}, {}, gpu_is_faster(20));
    sim.measure(4s);
    EXPECT_EQ(where(job), gpu);
    EXPECT_NEAR(sim.share(job), 50, 1);
}

TEST_F(Placement, ASignalDoesNotUndoAMove) {
    sim.start({}, {.step = 1s}, only(cpu_kind));
    Task &task = sim.open({}, gpu_is_faster(10));
    ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
    ASSERT_EQ(order(task, cpu), 0);
    ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(sim.wait(task, HETSCHED_MOVE), HS_BLOCKED);
    ASSERT_EQ(sim.interrupt(task), -EINTR);
    EXPECT_EQ(sim.wait(task, HETSCHED_MOVE), HS_BLOCKED);
    EXPECT_EQ(task.unit->config.id, cpu);
}

TEST_F(Placement, AnOrderOutlastsAReleaseAndEndsOnArrival) {
    Task &task = ordered_holder();
    sim.release(task);
    ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
    EXPECT_EQ(task.grant().unit, cpu);
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_RUN);

    sim.release(task);
    sim.run(11s);
    ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
    EXPECT_EQ(task.grant().unit, gpu);
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_RUN);
}

TEST_F(Placement, AnOrderOutlastsBeingLate) {
    Task &task = ordered_holder();
    sim.start({}, {}, only(gpu_kind));
    sim.run(3s);
    ASSERT_EQ(task.state, HS_OVERLAPPED);
    ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT), HS_BLOCKED);
    for (int i = 0; i < 1000 && !task.holds(); ++i) {
        sim.run(10ms);
    }
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_OFFER);
    EXPECT_EQ(task.grant().target, cpu);
}

TEST_F(Placement, AnOrderOutlastsARevocation) {
    Task &task = ordered_holder();
    ASSERT_EQ(revoke(task), 0);
    ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT), 0);
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_OFFER);
    EXPECT_EQ(task.grant().target, cpu);
}

TEST_F(Placement, AnOrderToABlockedUnitIsCarriedOutOnlyOnce) {
    const u32 blocked = sim.add_unit({.kind = cpu_kind, .overrun = HETSCHED_OVERRUN_WAIT});
    Task &blocker = sim.open({}, gpu_is_faster(10));
    ASSERT_EQ(sim.wait(blocker, HETSCHED_ACQUIRE), 0);
    ASSERT_EQ(order(blocker, blocked), 0);
    ASSERT_EQ(sim.wait(blocker, HETSCHED_CHECKPOINT, HETSCHED_WAIT_SAVED), 0);

    Task &task = ordered_holder();
    ASSERT_EQ(order(task, blocked), 0);
    ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT, HETSCHED_WAIT_SAVED), HS_BLOCKED);
    sim.run(11s);
    ASSERT_TRUE(task.holds());
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_RUN);
}

TEST_F(Placement, ATaskThatIsLateWithItsSaveFollowsItsOrderAtOnce) {
    Task &task = ordered_holder();
    ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT), 0);
    sim.start({}, {}, only(gpu_kind));
    sim.run(3s);
    ASSERT_EQ(sim.wait(task, HETSCHED_MOVE), 0);
    EXPECT_EQ(task.grant().unit, cpu);
}

TEST_F(Placement, ATaskThatIsRevokedDuringItsSaveFollowsItsOrderAtOnce) {
    Task &task = ordered_holder();
    ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(revoke(task), 0);
    ASSERT_EQ(sim.wait(task, HETSCHED_MOVE), 0);
    EXPECT_EQ(task.grant().unit, cpu);
}

TEST_F(Placement, AnOldOrderIsNotUndoneAsItIsCarriedOut) {
    Task &task = ordered_holder();
    sim.release(task);
    sim.start({}, {.step = 1s}, only(cpu_kind));
    sim.run(11500ms);
    ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), HS_BLOCKED);
    EXPECT_EQ(task.unit->config.id, cpu);
}

TEST_F(Placement, RefusingAnEarlierOfferDoesNotEndAnOrder) {
    const u32 second = sim.add_unit({.kind = cpu_kind});
    Task &task = ordered_holder();
    ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(order(task, second), 0);
    ASSERT_EQ(sim.wait(task, HETSCHED_MOVE, HETSCHED_WAIT_REFUSE), 0);
    EXPECT_EQ(task.grant().target, second);
}

TEST_F(Placement, ARefusalEndsAnOrder) {
    Task &task = ordered_holder();
    ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(sim.wait(task, HETSCHED_MOVE, HETSCHED_WAIT_REFUSE), 0);
    sim.release(task);
    ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
    EXPECT_EQ(task.grant().unit, gpu);
    EXPECT_EQ(task.grant().answer, HETSCHED_ANSWER_RUN);
}

TEST_F(Placement, AnIdleUnitPullsAWaiterThatHasNoState) {
    Job &leaver = sim.start({}, {.step = 1s}, only(cpu_kind));
    sim.start({}, {.step = 1s}, only(gpu_kind));
    const Job &waiter = sim.start({}, {}, {{{cpu_kind, 4}, {gpu_kind, 5}}});
    ASSERT_EQ(where(waiter), gpu);
    leaver.quit();
    EXPECT_TRUE(waiter.task().holds());
    EXPECT_EQ(where(waiter), cpu);
}

TEST_F(Placement, AnIdleUnitOffersItselfToOneHolder) {
    std::vector<Job *> crowd;
    crowd.reserve(8);
    for (int i = 0; i < 8; ++i) {
        crowd.push_back(&sim.start({}, {}, only(gpu_kind)));
    }
    const Job &job = sim.start({}, {}, gpu_is_faster(4));
    sim.run(1s);
    ASSERT_EQ(where(job), cpu);
    for (Job *other : crowd) {
        other->quit();
    }
    sim.run(2ms);
    EXPECT_EQ(where(job), gpu);
    EXPECT_EQ(job.task().migrations, 1U);
}

TEST_F(Placement, ATaskThatUnderstandsNoOffersKeepsItsUnit) {
    Job &blocker = sim.start({}, {}, only(gpu_kind));
    const Job &job = sim.start({}, {}, {{{cpu_kind, 2}, {gpu_kind, 3}}});
    blocker.quit();
    sim.start({}, {}, only(cpu_kind));
    sim.run(5s);
    EXPECT_EQ(where(job), cpu);
}

TEST_F(Placement, AMoveMustSaveMoreThanItCosts) {
    for (const Time left : {1s, 10s}) {
        Job &blocker = sim.start({}, {}, only(gpu_kind));
        Task &task = sim.open({}, {{{cpu_kind, 2}, {gpu_kind, 3}}, can_save});
        ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
        hetsched_hint hint{};
        hint.left_ns = left.count();
        hint.move_ns = Time(1s).count();
        sim.hint(task, hint);
        blocker.quit();
        EXPECT_EQ(task.attention, left == 10s);
        sim.close(task);
    }
}

TEST_F(Placement, MeasuredRatesOverruleWrongAffinitiesAndThenItSettles) {
    Job &blocker = sim.start({}, {}, only(gpu_kind));
    const Job &job = sim.start({}, {.speed = {{cpu_kind, 8000}, {gpu_kind, 1000}}},
                               {{{cpu_kind, 2}, {gpu_kind, 3}}, can_save});
    sim.run(10ms);
    blocker.quit();
    sim.run(60s);
    EXPECT_EQ(where(job), cpu);
    EXPECT_EQ(job.task().migrations, 2U);
}

TEST_F(Placement, ATrialMovesATaskAndItsVerdictActsAtOnce) {
    for (const u64 found : {500U, 2000U}) {
        Task &task = sim.open({}, gpu_is_faster(100));
        const auto hint = [&](u32 flags, u32 unit, u64 rate) {
            hetsched_hint arg{};
            arg.flags = flags;
            arg.unit = unit;
            arg.rate = rate;
            sim.hint(task, arg);
        };
        ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
        hint(0, gpu, 1000);
        EXPECT_FALSE(task.attention);
        hint(HETSCHED_HINT_TRY, cpu, 0);
        ASSERT_TRUE(task.attention);
        ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT), 0);
        ASSERT_EQ(sim.wait(task, HETSCHED_MOVE), 0);
        EXPECT_EQ(task.grant().unit, cpu);

        sim.run(8ms);
        EXPECT_FALSE(task.attention);
        hint(0, cpu, found);
        EXPECT_EQ(task.attention, found < 1000);
        sim.close(task);
        sim.run(1s);
    }
}

TEST_F(Placement, BusyUnitsEvenOutAndThenStayPut) {
    for (int i = 0; i < 12; ++i) {
        sim.start({}, {}, gpu_is_faster(2));
    }
    sim.run(1s);
    const u32 second = sim.add_unit({.kind = gpu_kind});
    sim.run(5s);
    const auto moves = [&] {
        return sim.unit(cpu)->usage.migrations + sim.unit(gpu)->usage.migrations +
               sim.unit(second)->usage.migrations;
    };
    const u64 settled = moves();
    EXPECT_GE(std::ranges::count(sim.jobs, second, where), 4);
    sim.run(60s);
    EXPECT_EQ(moves(), settled);
}

TEST_F(Placement, DebtFollowsATaskThatMoves) {
    const Job &rival = sim.start({}, {}, only(gpu_kind));
    sim.run(5ms);
    Task &task = sim.open({}, {{{cpu_kind, 1}, {gpu_kind, 1}}, can_save});
    ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
    sim.start({}, {}, only(cpu_kind));
    sim.run(500ms);

    ASSERT_EQ(order(task, gpu), 0);
    ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT, HETSCHED_WAIT_SAVED), HS_BLOCKED);
    sim.measure(480ms);
    EXPECT_GE(rival.worked, 479ms);
    sim.run(40ms);
    EXPECT_TRUE(task.holds());
}

TEST_F(Placement, ARefusedOfferIsNotRepeatedAtOnce) {
    Job &blocker = sim.start({}, {}, only(gpu_kind));
    Task &task = sim.open({}, {{{cpu_kind, 2}, {gpu_kind, 3}}, can_save});
    ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
    blocker.quit();
    ASSERT_EQ(sim.wait(task, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(task.grant().target, gpu);
    ASSERT_EQ(sim.wait(task, HETSCHED_MOVE, HETSCHED_WAIT_REFUSE), 0);
    sim.run(900ms);
    EXPECT_FALSE(task.attention);
    sim.run(300ms);
    EXPECT_TRUE(task.attention);
}

TEST_F(Placement, ADrainingUnitLosesTheTasksThatCanGo) {
    const Job &movable = sim.start({}, {}, gpu_is_faster(100));
    const Job &fixed = sim.start({}, {}, only(gpu_kind));
    hetsched_unit config = sim.unit(gpu)->config;
    config.flags = HETSCHED_UNIT_DRAINING;
    ASSERT_EQ(sim.request(HETSCHED_UNIT_SET, config), 0);
    sim.run(200ms);
    EXPECT_EQ(where(movable), cpu);
    EXPECT_TRUE(fixed.task().holds());
}

TEST(Orders, AUserGainsNoShareByMovingToAndFro) {
    JobSim sim;
    const std::array units{sim.add_unit(), sim.add_unit()};
    for (const u32 unit : units) {
        sim.start({.uid = 2}, {}, {.unit = unit});
    }
    const Job &mover = sim.start({.uid = 1}, {}, {.flags = can_save});
    Task &caller = sim.open({.uid = 1});
    for (int i = 0; i < 2000; ++i) {
        sim.run(1ms * (1 + i % 17));
        hetsched_target target{};
        target.task = mover.task().id.key;
        target.unit = units[mover.task().unit->config.id == units[0] ? 1 : 0];
        ASSERT_EQ(sim.request(HETSCHED_MIGRATE, target, &caller), 0);
    }
    // Sharing both units equally gives a user half of each, and a rival keeps at least that.
    EXPECT_GT(mover.saves, 500U);
    EXPECT_GT(sim.jobs[0].worked, sim.time() / 2 - 1s);
    EXPECT_GT(sim.jobs[1].worked, sim.time() / 2 - 1s);
}

TEST(Orders, ThatAreNeverAnsweredKeepNobodyOffTheTarget) {
    Sim sim;
    sim.add_unit();
    Task &waiter = sim.open({.uid = 1}, {.flags = can_save});
    ASSERT_EQ(sim.wait(waiter, HETSCHED_ACQUIRE), 0);
    sim.wait(sim.open({.uid = 2}, {.unit = waiter.unit->config.id}), HETSCHED_ACQUIRE);
    sim.run(50ms);
    ASSERT_EQ(sim.wait(waiter, HETSCHED_CHECKPOINT), HS_BLOCKED);
    hetsched_target target{};
    target.task = waiter.id.key;
    target.unit = sim.add_unit();
    ASSERT_EQ(sim.request(HETSCHED_MIGRATE, target, &sim.open({.uid = 1})), 0);
    EXPECT_EQ(sim.unit(target.unit)->nr_offers, 0U);
}

Requirements takes(u64 memory, u32 flags) {
    return {.flags = flags, .memory = memory};
}

TEST(Memory, StateStaysAcrossYieldsWhileAllFit) {
    JobSim sim;
    sim.add_unit({.memory = 100});
    sim.start({}, {}, takes(50, can_save));
    sim.start({}, {}, takes(50, can_save));
    sim.run(1s);
    EXPECT_EQ(sim.jobs[0].saves + sim.jobs[1].saves, 0U);
}

TEST(Memory, TasksThatDoNotFitTogetherTakeTurnsByEviction) {
    for (const u32 slots : {1U, 2U}) {
        JobSim sim;
        const u32 id = sim.add_unit({.slots = slots, .memory = 100});
        sim.after_call = [&] { ASSERT_LE(sim.unit(id)->usage.memory, 100U); };
        const Job &first = sim.start({.uid = 1}, {}, takes(60, can_save));
        sim.start({.uid = 2}, {}, takes(60, can_save));
        sim.measure(10s);
        EXPECT_NEAR(sim.share(first), 50, 2) << slots;
        EXPECT_GT(sim.busy(), 97);
        EXPECT_GT(first.saves, 10U);
    }
}

TEST(Memory, AWaiterWithNoRoomHoldsNobodyUpAndRunsWhenThereIsSome) {
    JobSim sim;
    sim.add_unit({.memory = 100});
    Job &resident = sim.start({.uid = 1}, {}, takes(60, 0));
    const Job &large = sim.start({.uid = 2}, {}, takes(60, can_save));
    const Job &small = sim.start({.uid = 3}, {}, takes(40, can_save));
    sim.measure(2s);
    EXPECT_EQ(large.worked, 0s);
    EXPECT_NEAR(sim.share(small), 50, 1);
    EXPECT_EQ(small.saves, 0U);
    resident.quit();
    sim.measure(2s);
    EXPECT_NEAR(sim.share(large), 50, 1);
}

TEST(Memory, WaitersThatNoEvictionHelpsDoNotPutOffOneThatItDoes) {
    JobSim sim;
    sim.add_unit({.memory = 100});
    Task &fixed = sim.open({.uid = 1}, takes(50, 0));
    Task &saver = sim.open({.uid = 2}, takes(40, can_save));
    ASSERT_EQ(sim.wait(fixed, HETSCHED_ACQUIRE), 0);
    ASSERT_EQ(sim.wait(saver, HETSCHED_ACQUIRE), HS_BLOCKED);
    sim.run(50ms);
    ASSERT_EQ(sim.wait(fixed, HETSCHED_CHECKPOINT), HS_BLOCKED);
    sim.run(200ms);
    for (const u64 memory : {60, 70, 80, 30}) {
        sim.wait(sim.open({.uid = 3}, takes(memory, 0)), HETSCHED_ACQUIRE);
    }
    sim.interrupt(fixed);
    ASSERT_EQ(sim.wait(saver, HETSCHED_CHECKPOINT), 0);
    EXPECT_EQ(saver.grant().answer, HETSCHED_ANSWER_EVICT);
    EXPECT_EQ(saver.unit->nr_ineligible, 3U);
}

TEST(Memory, ThatAnIdleTaskSitsOnCanBeRevoked) {
    JobSim sim;
    sim.add_unit({.memory = 100});
    Task &idle = sim.open({.uid = 1}, takes(90, can_save));
    ASSERT_EQ(sim.wait(idle, HETSCHED_ACQUIRE), 0);
    sim.start({.uid = 2});
    sim.run(20ms);
    ASSERT_EQ(sim.wait(idle, HETSCHED_CHECKPOINT), HS_BLOCKED);
    sim.interrupt(idle);
    const Job &large = sim.start({.uid = 3}, {}, takes(50, 0));
    sim.run(1s);
    ASSERT_EQ(large.worked, 0s);

    hetsched_target target{};
    target.task = idle.id.key;
    ASSERT_EQ(sim.request(HETSCHED_REVOKE, target), 0);
    sim.run(1s);
    EXPECT_GT(large.worked, 400ms);
    EXPECT_EQ(sim.wait(idle, HETSCHED_CHECKPOINT), -EIDRM);
}

TEST(Memory, RefusingAnEvictionEarnsNoFurtherTurns) {
    JobSim sim;
    sim.add_unit({.memory = 100});
    Task &stubborn = sim.open({.uid = 1}, takes(60, can_save));
    ASSERT_EQ(sim.wait(stubborn, HETSCHED_ACQUIRE), 0);
    sim.start({.uid = 2}, {}, takes(60, 0));
    unsigned asked = 0;
    for (int i = 0; i < 100; ++i) {
        sim.run(10ms);
        ASSERT_EQ(sim.wait(stubborn, HETSCHED_CHECKPOINT), 0);
        asked += stubborn.grant().answer == HETSCHED_ANSWER_EVICT;
    }
    EXPECT_EQ(asked, 1U);
}

} // namespace
} // namespace hetsched::sim
