// SPDX-License-Identifier: MIT
// Tasks that are stopped or do not answer, and a host that stalls.
#include "unit/job.hpp"

#include <gtest/gtest.h>

#include <tuple>

namespace hetsched::sim {
namespace {

Requirements evictable(u64 memory) {
    return {.flags = HETSCHED_SETUP_EVICTION, .memory = memory};
}

/// Makes a holder yield to another task, and returns that.
Task &displace(Sim &sim, Task &holder) {
    Task &other = sim.open({.uid = 9});
    sim.wait(other, HETSCHED_ACQUIRE);
    sim.run(50ms);
    EXPECT_EQ(sim.wait(holder, HETSCHED_CHECKPOINT), HS_BLOCKED);
    return other;
}

enum class Role { holder, waiter, idle };

/// The parameters are the resident's role, whether it is stopped, and whether it can save.
class SilentResident : public testing::TestWithParam<std::tuple<Role, bool, bool>> {
  protected:
    void SetUp() override {
        const auto [role, stopped, saves] = GetParam();
        unit = sim.unit(sim.add_unit({.memory = 100}));
        resident = &sim.open({.uid = 1}, saves ? evictable(60) : Requirements{.memory = 60});
        ASSERT_EQ(sim.wait(*resident, HETSCHED_ACQUIRE), 0);
        Task *other = role == Role::holder ? nullptr : &displace(sim, *resident);
        if (role == Role::idle) {
            sim.interrupt(*resident);
        }
        resident->paused = stopped;
        next = &sim.start({.uid = 2}, {}, evictable(60));
        if (other != nullptr) {
            sim.close(*other);
        }
    }

    JobSim sim;
    hs_unit *unit = nullptr;
    Task *resident = nullptr;
    Job *next = nullptr;
};

TEST_P(SilentResident, KeepsItsMemoryFromOthersOnlyForAWhile) {
    const auto [role, stopped, saves] = GetParam();
    sim.run(stopped ? 400ms : 59s);
    EXPECT_EQ(next->worked, 0s);
    sim.run(stopped ? 600ms : 4s);
    // One that runs, and never promised to save, may just be working.
    ASSERT_EQ(next->worked > 0s, stopped || saves);
    if (!saves) {
        return;
    }

    // When it comes back, it keeps its state and is the one to make room.
    EXPECT_EQ(unit->usage.memory, 120U);
    resident->paused = false;
    if (role == Role::idle || (role == Role::holder && resident->holds())) {
        sim.wait(*resident, HETSCHED_CHECKPOINT);
    }
    sim.run(200ms);
    ASSERT_EQ(resident->result, 0);
    ASSERT_EQ(resident->grant().answer, HETSCHED_ANSWER_EVICT);
    sim.wait(*resident, HETSCHED_CHECKPOINT, HETSCHED_WAIT_SAVED);
    EXPECT_LE(unit->usage.memory, 100U);
    EXPECT_EQ(unit->waived, 0U);
}

INSTANTIATE_TEST_SUITE_P(Any, SilentResident,
                         testing::Combine(testing::Values(Role::holder, Role::waiter, Role::idle),
                                          testing::Bool(), testing::Bool()));

TEST(SilentResidents, OneThatHoldsAnotherSlotIsGivenUpOnInEveryMode) {
    for (const u32 mode : {HETSCHED_OVERRUN_SHARE, HETSCHED_OVERRUN_WAIT, HETSCHED_OVERRUN_KILL}) {
        JobSim sim;
        sim.add_unit({.slots = 2, .overrun = mode, .memory = 100});
        ASSERT_EQ(sim.wait(sim.open({.uid = 1}, evictable(60)), HETSCHED_ACQUIRE), 0);
        const Job &next = sim.start({.uid = 2}, {}, evictable(60));
        sim.run(61s);
        EXPECT_GT(next.worked, 0s) << mode;
    }
}

TEST(SilentResidents, ALongStepAndThenASlowSaveAreWaitedFor) {
    JobSim sim;
    sim.add_unit({.memory = 100});
    Task &slow = sim.open({.uid = 1}, evictable(60));
    ASSERT_EQ(sim.wait(slow, HETSCHED_ACQUIRE), 0);
    const Job &next = sim.start({.uid = 2}, {}, evictable(60));
    sim.run(50s);
    ASSERT_EQ(sim.wait(slow, HETSCHED_CHECKPOINT), 0);
    ASSERT_EQ(slow.grant().answer, HETSCHED_ANSWER_EVICT);
    sim.run(50s);
    EXPECT_EQ(next.worked, 0s);
    sim.wait(slow, HETSCHED_CHECKPOINT, HETSCHED_WAIT_SAVED);
    sim.run(1s);
    EXPECT_GT(next.worked, 0s);
}

TEST(SilentResidents, AWaiterThatCanGoElsewhereDoes) {
    JobSim sim;
    const u32 full = sim.add_unit({.memory = 100});
    Task &stopped = sim.open({.uid = 1}, evictable(60));
    ASSERT_EQ(sim.wait(stopped, HETSCHED_ACQUIRE), 0);
    stopped.paused = true;
    sim.add_unit({.kind = HETSCHED_KIND_CPU});
    Requirements either = evictable(60);
    either.affinity = {{HETSCHED_KIND_CUSTOM, 100}, {HETSCHED_KIND_CPU, 1}};
    const Job &next = sim.start({.uid = 2}, {}, either);
    sim.run(2s);
    EXPECT_GT(next.worked, 1500ms);
    EXPECT_EQ(sim.unit(full)->usage.memory, 60U);
}

TEST(SilentResidents, ThousandsOfThemKeepNoMemoryEither) {
    JobSim sim;
    sim.add_unit({.slots = 1024, .memory = 3000});
    for (int i = 0; i < 3000; ++i) {
        Task &task = sim.open({.uid = 1}, {.memory = 1});
        ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
        hetsched_target target{};
        target.task = task.id.key;
        ASSERT_EQ(sim.request(HETSCHED_REVOKE, target), 0);
        task.paused = true;
    }
    const Job &next = sim.start({.uid = 2}, {}, evictable(3000));
    sim.run(3s);
    EXPECT_GT(next.worked, 0s);
}

/// Three users each have 4,000 stopped waiters behind one holder.
class StoppedBacklog : public testing::Test {
  protected:
    void SetUp() override {
        sim.add_unit({.hold_limit = 1h});
        holder = &sim.open({.uid = 9});
        ASSERT_EQ(sim.wait(*holder, HETSCHED_ACQUIRE), 0);
        for (u32 i = 0; i < 12000; ++i) {
            Task &task = sim.open({.uid = 1 + i % 3});
            sim.wait(task, HETSCHED_ACQUIRE);
            task.paused = true;
        }
    }

    JobSim sim;
    Task *holder = nullptr;
};

TEST_F(StoppedBacklog, IsPassedOverInBatches) {
    const Job &next = sim.start({.uid = 4, .nice = 19});
    long most = 0;
    sim.stop_checks = 0;
    sim.after_call = [&] { most = std::max(most, std::exchange(sim.stop_checks, 0)); };
    sim.close(*holder);
    sim.run(1s);
    EXPECT_LE(most, 256);
    EXPECT_GT(next.worked, 950ms);
    EXPECT_EQ(next.task().unit->nr_ineligible, 12000U);
}

TEST_F(StoppedBacklog, DoesNotDelayAnotherUsersJobThatContinues) {
    Task &task = sim.open({.uid = 4});
    sim.wait(task, HETSCHED_ACQUIRE);
    task.paused = true;
    sim.close(*holder);
    sim.run(1s);
    ASSERT_EQ(task.state, HS_INELIGIBLE);
    task.paused = false;
    sim.run(100ms);
    EXPECT_TRUE(task.holds());
}

TEST(LateHolders, OnlyTheOneInTheSlotIsFavouredOnTheCpu) {
    for (const u32 mode : {HETSCHED_OVERRUN_SHARE, HETSCHED_OVERRUN_WAIT}) {
        Sim sim;
        const hs_unit &unit = *sim.unit(sim.add_unit({.hold_limit = 1ms, .overrun = mode}));
        for (u32 uid = 0; uid < 100; ++uid) {
            sim.wait(sim.open({.uid = uid}), HETSCHED_ACQUIRE);
        }
        sim.run(10s);
        ASSERT_EQ(unit.nr_overlapped, mode == HETSCHED_OVERRUN_SHARE ? 99U : 0U);
        EXPECT_EQ(std::ranges::count_if(sim.all(), [](auto &task) { return task->favoured; }), 1);
    }
}

TEST(StalledHost, NeitherKillsNorChargesAHolderThatCouldNotYield) {
    Sim sim;
    sim.add_unit({.overrun = HETSCHED_OVERRUN_KILL});
    Task &holder = sim.open({.uid = 1});
    ASSERT_EQ(sim.wait(holder, HETSCHED_ACQUIRE), 0);
    sim.wait(sim.open({.uid = 2}), HETSCHED_ACQUIRE);
    sim.run(50ms);
    sim.stall(1h);
    sim.run(1s);
    EXPECT_FALSE(holder.was_killed);
    EXPECT_LT(holder.accounted, 2s);
    sim.run(2s);
    EXPECT_TRUE(holder.was_killed);
}

} // namespace
} // namespace hetsched::sim
