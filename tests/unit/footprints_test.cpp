// SPDX-License-Identifier: MIT
// Counting footprints, parking them by hand, and what they mean for library tasks.
#include "unit/card.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

TEST(Footprints, OneThatMovesOnBeforeItsUnitIsEmptyStillCounts) {
    Sim sim;
    hetsched_target removed{};
    removed.unit = sim.add_unit({.memory = 80 * GB});
    const u32 other = sim.add_unit({.memory = 80 * GB});
    Task &memory = sim.open({.process = 7}, footprint(removed.unit));
    for (u32 i = 0; i < 120; ++i) {
        sim.open({.uid = 2U + i}, footprint(removed.unit));
    }
    Task &task = sim.open({.process = 7}, {.memory = GB, .unit = removed.unit});
    ASSERT_EQ(sim.wait(task, HETSCHED_ACQUIRE), 0);
    ASSERT_EQ(memory.footprint->declared, GB);

    sim.finishes_commands = false;
    ASSERT_EQ(sim.request(HETSCHED_UNIT_REMOVE, removed), 0);
    ASSERT_EQ(sim.set_up(memory, footprint(other)), 0);
    ASSERT_TRUE(task.resident);
    sim.run(1s);
    EXPECT_EQ(memory.footprint->declared, 0U);
}

TEST(Footprints, AreCountedWithNoGrantAndCauseNoTicks) {
    Card card;
    Program &first = card.start_with(30 * GB);
    Program &second = card.start_with(20 * GB, {.uid = 2});
    card.run(10s);
    EXPECT_EQ(card.sched().next_tick, HS_NEVER);
    EXPECT_EQ(card.usage().memory, 50 * GB);
    EXPECT_TRUE(card.list<hetsched_task>(HETSCHED_LIST_TASKS).empty());

    const hetsched_footprint record = card.listed(second.task());
    EXPECT_EQ(record.bytes, 20 * GB);
    EXPECT_EQ(record.uid, 2U);
    EXPECT_EQ(record.limit, HETSCHED_UNLIMITED);
    EXPECT_EQ(Time(record.idle_ns) / 1s, 10);
    EXPECT_EQ(second.reply.allowance, HETSCHED_UNLIMITED);

    first.exit();
    second.release(20 * GB);
    card.run(10ms);
    EXPECT_EQ(card.usage().memory, 0U);
}

TEST(Footprints, AreParkedAndBroughtBackByHand) {
    Card card({.flags = HETSCHED_UNIT_NO_PARKING});
    Program &program = card.start_with(30 * GB);
    ASSERT_EQ(card.park(program), 0);
    EXPECT_EQ(card.listed(program.task()).flags, HETSCHED_FOOTPRINT_ORDERED);
    card.run(1s);
    EXPECT_EQ(card.listed(program.task()).flags, HETSCHED_FOOTPRINT_PARKING);
    card.run(10s);
    EXPECT_EQ(card.listed(program.task()).flags, HETSCHED_FOOTPRINT_PARKED);
    EXPECT_EQ(card.usage().memory, 0U);

    // One that is parked already still gets the order, so that it stays.
    ASSERT_EQ(card.park(program), 0);
    card.run(1ms);
    EXPECT_EQ(program.reply.order, HETSCHED_ORDER_PARK_BY_HAND);

    ASSERT_EQ(card.park(program, HETSCHED_PARK_UNDO), 0);
    card.run(1s);
    EXPECT_EQ(card.listed(program.task()).flags,
              HETSCHED_FOOTPRINT_PARKED | HETSCHED_FOOTPRINT_RESTORING);
    card.run(5s);
    EXPECT_EQ(card.listed(program.task()).flags, 0U);
    EXPECT_EQ(card.listed(program.task()).parks, 1U);

    program.failing_parks = 1;
    ASSERT_EQ(card.park(program), 0);
    card.run(1s);
    EXPECT_EQ(card.listed(program.task()).flags, 0U);
    EXPECT_EQ(card.listed(program.task()).failure, HETSCHED_OBSTACLE_BUSY);
}

TEST(Footprints, AreBoundedAndNoUserTakesMoreThanHalfOfWhatOthersLeave) {
    Sim sim;
    const u32 unit = sim.add_unit();
    u32 uid = 0;
    for (const u32 most : {256, 128, 64, 32, 16, 8, 4, 2, 1, 1}) {
        ++uid;
        for (u32 count = 0; count < most; ++count) {
            sim.open({.uid = uid}, footprint(unit));
        }
        const long objects = sim.objects;
        Task task;
        hs_task_open(&sim.sched(), &task);
        task.identity.uid = uid;
        EXPECT_EQ(sim.set_up(task, footprint(unit)), uid < 10 ? -EDQUOT : -ENOSPC) << uid;
        EXPECT_EQ(task.user, nullptr);
        EXPECT_EQ(sim.objects, objects);
    }
}

TEST(Footprints, ALibraryTaskHasIdleOnesParkedAndWaitsForNoOthers) {
    Card card({.memory = 100 * GB});
    Program &busy = card.start_with(50 * GB, {}, true);
    Program &idle = card.start_with(30 * GB);
    card.run(40s);

    Task &too_large = card.open({.uid = 2}, {.memory = 60 * GB});
    EXPECT_EQ(card.wait(too_large, HETSCHED_ACQUIRE), 0);
    card.close(too_large);
    card.run(1s);
    EXPECT_EQ(idle.attempts, 0U);

    Task &task = card.open({.uid = 2}, {.memory = 40 * GB});
    EXPECT_EQ(card.wait(task, HETSCHED_ACQUIRE), HS_BLOCKED);
    card.run_until([&] { return task.holds(); }, 11s);
    EXPECT_TRUE(idle.parked());
    EXPECT_EQ(busy.attempts, 0U);
    EXPECT_EQ(card.usage().memory, 90 * GB);
}

TEST(Footprints, ALibraryTaskDoesNotWaitForAParkThatDoesNotCome) {
    for (const int fault : {0, 1, 2}) {
        Card card({.memory = 100 * GB});
        Program &idle = card.start_with(80 * GB);
        card.run(40s);
        idle.deaf = fault == 0;
        idle.failing_parks = fault == 1 ? 100 : 0;
        idle.task().paused = fault == 2;
        Task &task = card.open({.uid = 2}, {.memory = 40 * GB});
        card.wait(task, HETSCHED_ACQUIRE);
        card.run(2500ms);
        EXPECT_TRUE(task.holds()) << fault;
    }
}

TEST(Footprints, ALibraryTaskWaitsForARestore) {
    Card card({.memory = 100 * GB});
    Program &program = card.start_with(70 * GB);
    card.park(program);
    card.run_until([&] { return program.parked(); });
    program.set_busy(true);
    card.run_until([&] { return program.restoring(); });

    Task &task = card.open({.uid = 2}, {.memory = 40 * GB});
    EXPECT_EQ(card.wait(task, HETSCHED_ACQUIRE), HS_BLOCKED);
    card.run_until([&] { return task.holds(); }, 11s);
    EXPECT_TRUE(program.resident());
}

TEST(Footprints, ALibraryTaskWaitsForOneThatNeverEndsItsParkOnlySoLong) {
    Card card({.memory = 100 * GB});
    hetsched_memory state{};
    state.flags = HETSCHED_MEMORY_PARKING;
    state.bytes = HETSCHED_UNLIMITED;
    card.call(card.open({}, footprint(card.id)), state);

    Task &task = card.open({.uid = 2}, {.memory = 40 * GB});
    EXPECT_EQ(card.wait(task, HETSCHED_ACQUIRE), HS_BLOCKED);
    card.run(301s);
    EXPECT_TRUE(task.holds());
}

} // namespace
} // namespace hetsched::sim
