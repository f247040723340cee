// SPDX-License-Identifier: MIT
// Limits on the memory of a party or a job.
#include "unit/card.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

constexpr u32 memory_limit = HETSCHED_SETTING_MEMORY_LIMIT;

TEST(MemoryLimits, AreExactOverEachKindOfParty) {
    const Identity inside{.uid = 1, .cgroup = "/a/b", .gids{7}};
    for (const Party &party : {Party{.id = 1}, Party{.type = HETSCHED_GROUP_GID, .id = 7},
                               Party{.type = HETSCHED_GROUP_CGROUP, .path = "/a"},
                               Party{.id = 1, .unit = "unit1"}, Party{.id = 1, .unit = "other"}}) {
        Card card;
        card.set_rule(party, memory_limit, 40 * GB);
        const u64 job_limit = party.unit == "other" ? 40 * GB : 0;
        Program &first = card.start(inside, job_limit);
        Program &second = card.start(inside, job_limit);
        card.start_with(45 * GB, {.uid = 2});

        EXPECT_EQ(card.allocate(first, 25 * GB), HETSCHED_ROOM_GRANTED);
        EXPECT_EQ(card.allocate(second, 15 * GB + 1), HETSCHED_ROOM_LIMIT);
        EXPECT_EQ(second.reply.limit, 40 * GB);
        EXPECT_EQ(second.reply.headroom, 15 * GB);
        EXPECT_EQ(card.allocate(second, 15 * GB), HETSCHED_ROOM_GRANTED);
        EXPECT_EQ(card.allocate(first, 1, true), HETSCHED_ROOM_LIMIT);

        // What has been freed is found even before it is reported.
        second.release(GB);
        EXPECT_EQ(card.allocate(first, GB), HETSCHED_ROOM_GRANTED);
        card.park(first);
        card.run_until([&] { return first.parked(); });
        EXPECT_EQ(card.allocate(second, 1), HETSCHED_ROOM_LIMIT);
        first.exit();
        EXPECT_EQ(card.allocate(second, 26 * GB), HETSCHED_ROOM_GRANTED);
    }
}

TEST(MemoryLimits, LoopsOfAllocationsAndFreesSoonNeedNoRequests) {
    Card card;
    card.set_rule({.id = 1}, memory_limit, 40 * GB);
    for (int count = 0; count < 5; ++count) {
        card.start();
    }
    for (int round = 0; round < 20; ++round) {
        u64 bytes = 15 * GB;
        for (Program &program : card.programs) {
            program.allocate(bytes);
            EXPECT_TRUE(round < 3 || program.result) << "round " << round << ", " << bytes;
            ASSERT_EQ(card.outcome(program), HETSCHED_ROOM_GRANTED);
            card.run(10ms);
            program.release(bytes);
            card.run(10ms);
            bytes /= 2;
        }
    }
}

TEST(MemoryLimits, SlackIsTakenFromOneThatIsStoppedOrDoesNotAnswer) {
    for (const bool stopped : {true, false}) {
        Card card;
        card.set_rule({.id = 1}, memory_limit, 40 * GB);
        Program &holder = card.start_with(10 * GB);
        ASSERT_GT(holder.reply.allowance, 10 * GB);
        holder.task().paused = stopped;
        holder.deaf = !stopped;

        Program &other = card.start();
        const Time start = card.time();
        EXPECT_EQ(card.allocate(other, 41 * GB), HETSCHED_ROOM_LIMIT);
        EXPECT_FALSE(holder.task().attention) << "it could never have fitted";
        EXPECT_EQ(card.allocate(other, 30 * GB), HETSCHED_ROOM_GRANTED);
        EXPECT_LT(card.time() - start, stopped ? 200ms : 2200ms);

        holder.deaf = false;
        holder.resume();
        EXPECT_EQ(card.allocate(holder, 1), HETSCHED_ROOM_LIMIT);
    }
}

TEST(MemoryLimits, ChangeWhileProgramsRunAndOnlyRefuseGrowth) {
    Card card;
    Program &program = card.start_with(30 * GB);
    card.set_rule({.id = 1}, memory_limit, 20 * GB);
    EXPECT_EQ(card.allocate(program, 1), HETSCHED_ROOM_LIMIT);
    EXPECT_EQ(program.reply.headroom, 0U);

    card.park(program);
    card.run_until([&] { return program.parked(); });
    program.set_busy(true);
    card.run_until([&] { return program.resident(); }, 5s);

    card.set_rule({.id = 1}, memory_limit, 50 * GB);
    card.run(1ms);
    EXPECT_EQ(program.reply.limit, 50 * GB);
    card.set_rule({.id = 1}, memory_limit, 0);
    card.run(1ms);
    EXPECT_EQ(program.reply.allowance, HETSCHED_UNLIMITED);
}

TEST(MemoryLimits, CountAnAllocationThatWaitsWhileItsProcessIsParked) {
    Card card;
    card.set_rule({.id = 1}, memory_limit, 50 * GB);
    card.start_with(70 * GB, {.uid = 2}, true).obstacle = HETSCHED_OBSTACLE_NCCL;
    Program &waiter = card.start_with(10 * GB);
    Program &other = card.start();
    waiter.allocate(35 * GB, true);
    card.run(1s);
    card.park(waiter);
    for (const Time step : {1s, 10s}) {
        card.run(step);
        ASSERT_FALSE(waiter.resident());
        EXPECT_EQ(card.allocate(other, 5 * GB + 1), HETSCHED_ROOM_LIMIT);
    }

    // It has given up, and stays parked.
    waiter.deaf = true;
    card.run(1s);
    hetsched_memory state{};
    state.flags = HETSCHED_MEMORY_PARKED;
    state.bytes = 10 * GB;
    card.call(waiter.task(), state);
    EXPECT_EQ(card.allocate(other, 30 * GB), HETSCHED_ROOM_GRANTED);
}

TEST(MemoryLimits, FollowAnIdleProcessIntoACgroupAndOutAgain) {
    Card card;
    card.set_rule({.type = HETSCHED_GROUP_CGROUP, .path = "/a"}, memory_limit, 40 * GB);
    Program &moved = card.start_with(30 * GB);
    Program &inside = card.start({.cgroup = "/a"});
    card.run(1s);

    moved.task().identity.cgroup = "/a";
    EXPECT_EQ(card.allocate(inside, 21 * GB), HETSCHED_ROOM_LIMIT);
    EXPECT_EQ(card.allocate(moved, 20 * GB), HETSCHED_ROOM_LIMIT);
    moved.task().identity.cgroup = "/";
    card.run(1s);
    EXPECT_EQ(card.allocate(inside, 40 * GB), HETSCHED_ROOM_GRANTED);
}

TEST(MemoryLimits, CountWhatLibraryTasksDeclare) {
    Card card({.slots = 2});
    card.set_rule({.id = 1}, memory_limit, 40 * GB);
    EXPECT_EQ(card.wait(card.open({}, {.memory = 41 * GB}), HETSCHED_ACQUIRE), -EFBIG);

    Task &first = card.open({}, {.memory = 25 * GB});
    Task &second = card.open({}, {.memory = 25 * GB});
    EXPECT_EQ(card.wait(first, HETSCHED_ACQUIRE), 0);
    EXPECT_EQ(card.wait(second, HETSCHED_ACQUIRE), HS_BLOCKED);
    EXPECT_EQ(card.wait(card.open({.uid = 2}, {.memory = 25 * GB}), HETSCHED_ACQUIRE), 0);

    Program &program = card.start();
    EXPECT_EQ(card.allocate(program, 16 * GB), HETSCHED_ROOM_LIMIT);
    card.release(first);
    card.run(200ms);
    EXPECT_TRUE(second.holds());

    EXPECT_EQ(card.wait(first, HETSCHED_ACQUIRE), HS_BLOCKED);
    card.set_rule({.id = 1}, memory_limit, 20 * GB);
    card.close(*card.all()[3]);
    card.run(200ms);
    EXPECT_EQ(first.result, -EFBIG);
    EXPECT_TRUE(second.holds());
}

TEST(MemoryLimits, SendALibraryTaskToAUnitWhereItsPartyHasRoom) {
    Card card;
    const u32 second = card.add_unit();
    card.set_rule({.id = 1}, memory_limit, 40 * GB);
    card.start_with(30 * GB);
    Task &there = card.open({}, {.memory = 30 * GB, .unit = second});
    ASSERT_EQ(card.wait(there, HETSCHED_ACQUIRE), 0);

    Task &task = card.open({}, {.memory = 20 * GB});
    EXPECT_EQ(card.wait(task, HETSCHED_ACQUIRE), HS_BLOCKED);
    card.run(1s);
    card.release(there);
    card.run(200ms);
    ASSERT_TRUE(task.holds());
    EXPECT_EQ(task.unit->config.id, second);
}

TEST(MemoryLimits, CountAProcessWithATaskAndAFootprintOnce) {
    Card card;
    card.set_rule({.id = 1}, memory_limit, 40 * GB);
    Task &task = card.open({.process = 5}, {.memory = 30 * GB});
    ASSERT_EQ(card.wait(task, HETSCHED_ACQUIRE), 0);
    Program &program = card.start({.process = 5});
    EXPECT_EQ(card.allocate(program, 32 * GB), HETSCHED_ROOM_GRANTED);
    card.run(10ms);
    EXPECT_EQ(card.usage().memory, 32 * GB);

    card.release(task);
    EXPECT_EQ(card.wait(task, HETSCHED_ACQUIRE), 0);
    Program &other = card.start({.process = 6});
    EXPECT_EQ(card.allocate(other, 8 * GB + 1), HETSCHED_ROOM_LIMIT);
    EXPECT_EQ(card.allocate(other, 8 * GB), HETSCHED_ROOM_GRANTED);
}

} // namespace
} // namespace hetsched::sim
