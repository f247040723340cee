// SPDX-License-Identifier: MIT
// Requests for memory that does not fit, and the room that a restore needs.
#include "unit/card.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

constexpr u32 needs_to_return = HETSCHED_MEMORY_PARKED | HETSCHED_MEMORY_PATIENT;

hetsched_memory state_of(u32 flags, u64 bytes, u64 want = 0, u64 free = 0) {
    hetsched_memory state{};
    state.flags = flags;
    state.bytes = bytes;
    state.want = want;
    state.free = free;
    return state;
}

Program &start_parked(Card &card, u64 bytes) {
    Program &program = card.start_with(bytes);
    card.park(program);
    card.run_until([&] { return program.parked(); });
    card.run(1ms);
    return program;
}

TEST(Room, IsMadeByParkingTheLongestIdleAndNoMoreThanNeeded) {
    Card card;
    std::vector<Program *> idle;
    for (const u64 size : {2, 25, 25, 25}) {
        idle.push_back(&card.start_with(size * GB));
        card.run(1s);
    }
    Program &busy = card.start_with(20 * GB, {}, true);
    card.run(40s);
    EXPECT_EQ(busy.reply.reclaimable, 77 * GB);

    Program &program = card.start({.uid = 2});
    EXPECT_EQ(card.allocate(program, 81 * GB), HETSCHED_ROOM_BUSY);
    const Time start = card.time();
    EXPECT_EQ(card.allocate(program, 50 * GB), HETSCHED_ROOM_GRANTED);
    EXPECT_LT(program.ended_at - start, Time(25 * GB / 3) + 10ms);
    for (const int i : {0, 1, 2, 3}) {
        EXPECT_EQ(idle[i]->attempts, i == 1 || i == 2 ? 1U : 0U) << i;
    }
    EXPECT_EQ(busy.attempts, 0U);
}

TEST(Room, IsRefusedAtOnceIfNobodyMayBeParked) {
    for (const int reason : {0, 1, 2}) {
        Card card({.flags = reason == 0 ? HETSCHED_UNIT_NO_PARKING : 0U});
        Program &holder = card.start_with(80 * GB);
        card.run(40s);
        // The host learns of these two only by asking.
        holder.obstacle = reason == 1 ? HETSCHED_OBSTACLE_MANAGED : HETSCHED_OBSTACLE_NONE;
        if (reason == 2) {
            holder.set_busy(true);
        }
        Program &program = card.start();
        program.allocate(50 * GB);
        EXPECT_EQ(card.outcome(program, 10ms), HETSCHED_ROOM_BUSY) << reason;
        EXPECT_EQ(holder.attempts, 0U);
    }
}

TEST(Room, IsNeverWaitedForIfTheProcessHasItThroughAnotherApi) {
    Card card;
    card.start_with(60 * GB, {.process = 7}, true).obstacle = HETSCHED_OBSTACLE_DRIVER;
    Program &program = card.start({.process = 7});
    program.obstacle = HETSCHED_OBSTACLE_DRIVER;
    card.run(2s);
    program.allocate(50 * GB, true);
    EXPECT_EQ(card.outcome(program, 10ms), HETSCHED_ROOM_NEVER);
}

TEST(Room, IsNeverWaitedForIfOnlyTheProcessOrOutsidersHaveIt) {
    Card card;
    card.used += 30 * GB;
    Program &program = card.start_with(40 * GB);
    program.allocate(31 * GB, true);
    EXPECT_EQ(card.outcome(program, 10ms), HETSCHED_ROOM_NEVER);

    Program &idle = card.start_with(10 * GB);
    card.run(40s);
    program.allocate(31 * GB, true);
    EXPECT_EQ(card.outcome(program, 10ms), HETSCHED_ROOM_NEVER);
    EXPECT_EQ(idle.attempts, 0U);

    // Memory that a neighbour has not reported yet is no outsider's.
    ASSERT_EQ(card.allocate(idle, 1), HETSCHED_ROOM_GRANTED);
    card.run(10ms);
    idle.allocate(15 * GB);
    program.allocate(30 * GB);
    EXPECT_EQ(card.outcome(program, 10ms), HETSCHED_ROOM_BUSY);
}

TEST(Room, IsWaitedForUpToTheUnitsSetting) {
    Card card({.memory_wait = 60s});
    Program &holder = card.start_with(80 * GB, {}, true);
    holder.obstacle = HETSCHED_OBSTACLE_NCCL;
    Program &program = card.start();
    const Time start = card.time();
    EXPECT_EQ(card.allocate(program, 50 * GB, true), HETSCHED_ROOM_TIMEOUT);
    EXPECT_EQ((card.time() - start) / 1s, 60);

    program.allocate(50 * GB, true);
    card.run(10s);
    EXPECT_EQ(card.listed(program.task()).flags, HETSCHED_FOOTPRINT_WAITING);
    EXPECT_EQ(card.listed(program.task()).want, 50 * GB);
    // The waiter holds nobody back.
    EXPECT_EQ(card.allocate(holder, 10 * GB), HETSCHED_ROOM_GRANTED);
    card.run(10ms);
    EXPECT_EQ(holder.reply.allowance, HETSCHED_UNLIMITED);
    holder.exit(4s);
    EXPECT_EQ(card.outcome(program, 5s), HETSCHED_ROOM_GRANTED);
}

TEST(Room, ThatBecomesFreeGoesToTheWaiterThatCameFirst) {
    Card card({.flags = HETSCHED_UNIT_NO_PARKING});
    Program &holder = card.start_with(80 * GB);
    Program &first = card.start();
    Program &second = card.start();
    first.latency = 20ms;
    for (Program *program : {&first, &second}) {
        program->allocate(60 * GB, true);
        card.run(1s);
    }
    holder.exit();
    card.run(1s);
    EXPECT_EQ(first.result, HETSCHED_ROOM_GRANTED);
    EXPECT_FALSE(second.result);
}

TEST(Room, IsNotStolenWhileItIsMadeButWhatIsSpareCanBeUsed) {
    Card card;
    Program &idle = card.start_with(60 * GB);
    Program &busy = card.start_with(10 * GB, {}, true);
    card.run(40s);
    Program &program = card.start();
    program.allocate(80 * GB);
    card.run(15s);
    ASSERT_TRUE(idle.parking());
    ASSERT_EQ(card.free(), 60 * GB);

    busy.allocate(9 * GB);
    EXPECT_EQ(card.outcome(busy, 10ms), HETSCHED_ROOM_GRANTED);
    Program &newcomer = card.start();
    newcomer.allocate(5 * GB);
    EXPECT_EQ(card.outcome(program), HETSCHED_ROOM_GRANTED);
    EXPECT_EQ(card.outcome(newcomer), HETSCHED_ROOM_BUSY);
}

TEST(Room, IsFoundElsewhereIfAVictimFails) {
    for (const int fault : {0, 1, 2, 3, 4}) {
        Card card;
        Program &victim = card.start_with(45 * GB);
        Program &other = card.start_with(45 * GB);
        card.run(40s);
        victim.failing_parks = fault == 0 ? 100 : 0;
        victim.deaf = fault == 1;
        victim.task().paused = fault == 2;
        Program &program = card.start();
        program.allocate(50 * GB);
        card.run(1s);
        if (fault == 3) {
            victim.stop();
        } else if (fault == 4) {
            victim.exit(1s);
        }
        EXPECT_EQ(card.outcome(program, 18s), HETSCHED_ROOM_GRANTED) << fault;
        EXPECT_EQ(other.parks, fault == 4 ? 0U : 1U) << fault;
    }
}

TEST(Room, IsNotExpectedTwiceFromAProcessThatHasEnded) {
    Card card;
    Program &idle = card.start_with(40 * GB);
    Program &ending = card.start_with(40 * GB, {}, true);
    ending.obstacle = HETSCHED_OBSTACLE_MANAGED;
    card.run(40s);
    Program &program = card.start();
    program.allocate(90 * GB, true);
    card.run(1s);
    ASSERT_EQ(idle.attempts, 0U);
    ending.exit();
    card.run(500ms);
    EXPECT_EQ(idle.attempts, 1U);
}

TEST(Room, IsNotSoughtAgainAndAgainFromOneThatFails) {
    Card card;
    Program &victim = card.start_with(80 * GB);
    card.run(40s);
    victim.failing_parks = 5;
    Program &program = card.start();
    EXPECT_EQ(card.allocate(program, 50 * GB), HETSCHED_ROOM_BUSY);
    program.allocate(50 * GB, true);
    card.run(20s);
    EXPECT_EQ(victim.attempts, 4U);
    EXPECT_EQ(card.outcome(program), HETSCHED_ROOM_GRANTED);
}

TEST(Room, IsNotKeptForAClaimantThatHasGone) {
    for (const int fault : {0, 1, 2}) {
        Card card;
        card.start_with(60 * GB);
        card.run(40s);
        Program &claimant = card.start();
        claimant.allocate(95 * GB);
        card.run(1s);
        claimant.deaf = fault == 0;
        claimant.task().paused = fault == 1;
        if (fault == 2) {
            claimant.exit();
        }
        Program &other = card.start();
        other.allocate(30 * GB);
        EXPECT_EQ(card.outcome(other, fault == 0 ? 2200ms : 200ms), HETSCHED_ROOM_GRANTED);
    }
}

TEST(Room, ForARestoreIsGrantedOnlyOnAFigureFromAfterTheOthersAnswers) {
    Card card;
    card.run(60s);
    Task &other = card.open({}, footprint(card.id));
    Task &parked = card.open({}, footprint(card.id));
    ASSERT_EQ(card.call(other, state_of(0, 10 * GB)).allowance, HETSCHED_UNLIMITED);
    const hetsched_memory request = state_of(needs_to_return, 50 * GB, 50 * GB, 90 * GB);
    EXPECT_EQ(card.call(parked, request).room, HETSCHED_ROOM_SOON);
    EXPECT_TRUE(other.attention);
    card.run(1s);
    EXPECT_EQ(card.call(parked, request).room, HETSCHED_ROOM_SOON);

    EXPECT_EQ(card.call(other, state_of(0, 20 * GB)).allowance, 0U);
    EXPECT_TRUE(parked.attention);
    EXPECT_EQ(card.call(parked, request).room, HETSCHED_ROOM_SOON);
    EXPECT_EQ(card.call(parked, request).room, HETSCHED_ROOM_GRANTED);

    EXPECT_EQ(card.call(other, state_of(0, 20 * GB, 1, HETSCHED_UNLIMITED)).room,
              HETSCHED_ROOM_SOON);
    EXPECT_EQ(card.call(other, state_of(0, 20 * GB, 31 * GB, 80 * GB)).room, HETSCHED_ROOM_SOON);
    EXPECT_EQ(card.call(other, state_of(0, 20 * GB, 30 * GB, 80 * GB)).room, HETSCHED_ROOM_GRANTED);

    // A newcomer has read what is free before that was taken.
    Task &newcomer = card.open({}, footprint(card.id));
    card.call(other, state_of(0, 50 * GB));
    EXPECT_EQ(card.call(newcomer, state_of(0, 0, GB, 80 * GB)).room, HETSCHED_ROOM_SOON);
}

TEST(Room, ForARestoreIsKeptEvenIfTheProcessIsStopped) {
    Card card;
    Program &program = start_parked(card, 60 * GB);
    program.set_busy(true);
    card.run(1s);
    ASSERT_TRUE(program.restoring());
    program.stop();

    Program &other = card.start();
    other.allocate(41 * GB);
    EXPECT_EQ(card.outcome(other, 6s), HETSCHED_ROOM_BUSY);
    card.run(1h);
    EXPECT_EQ(card.allocate(other, 41 * GB), HETSCHED_ROOM_BUSY);
    EXPECT_EQ(card.allocate(other, 40 * GB), HETSCHED_ROOM_GRANTED);
    program.resume();
    card.run(1s);
    EXPECT_TRUE(program.resident());
}

TEST(Room, ForARestoreIsNotTakenByOneThatFreesAndAllocatesAgain) {
    Card card;
    Program &program = start_parked(card, 60 * GB);
    Program &first = card.start_with(30 * GB);
    Program &second = card.start();
    program.set_busy(true);
    card.run(1s);
    ASSERT_TRUE(program.restoring());

    // The host has yet to hear of the free, but the driver's figure shows it.
    first.release(30 * GB);
    EXPECT_EQ(card.allocate(second, 35 * GB), HETSCHED_ROOM_GRANTED);
    EXPECT_EQ(card.allocate(first, 30 * GB), HETSCHED_ROOM_BUSY);
    card.run_until([&] { return program.resident(); }, 10s);
}

TEST(Room, IsNotRefusedWhileARestoredProcessMakesTheAllocationThatWaited) {
    Card card;
    card.run(60s);
    Task &restored = card.open({}, footprint(card.id));
    ASSERT_EQ(card.call(restored, state_of(needs_to_return, 50 * GB, 60 * GB, 100 * GB)).room,
              HETSCHED_ROOM_GRANTED);
    card.used += 50 * GB;
    Program &program = card.start();
    program.allocate(20 * GB);
    card.run(7s);

    card.call(restored, state_of(HETSCHED_MEMORY_TAKING, 50 * GB, 10 * GB));
    card.run(10ms);
    card.used += 10 * GB;
    card.call(restored, state_of(0, 60 * GB));
    EXPECT_EQ(card.outcome(program, 10ms), HETSCHED_ROOM_GRANTED);
}

TEST(Room, IsKeptByARestartedHostThatHearsOfARestore) {
    Card card;
    Task &other = card.open({}, footprint(card.id));
    card.call(other, state_of(0, 10 * GB));
    Task &waiter = card.open({}, footprint(card.id));
    // The process that has the memory has yet to reconnect.
    const hetsched_memory more = state_of(HETSCHED_MEMORY_PATIENT, GB, 95 * GB, 20 * GB);
    EXPECT_EQ(card.call(waiter, more).room, HETSCHED_ROOM_WAIT);
    card.close(waiter);

    Task &parked = card.open({}, footprint(card.id));
    for (int call = 0; call < 5; ++call) {
        EXPECT_EQ(card.call(parked, state_of(needs_to_return, 60 * GB, 60 * GB, 90 * GB)).room,
                  HETSCHED_ROOM_SOON);
        card.call(other, state_of(0, 10 * GB));
    }
    Task &taking = card.open({}, footprint(card.id));
    card.call(taking, state_of(needs_to_return | HETSCHED_MEMORY_TAKING, 50 * GB, 50 * GB));
    EXPECT_TRUE(other.attention);
    card.run(5s);
    EXPECT_EQ(card.call(parked, state_of(needs_to_return, 60 * GB, 60 * GB, 90 * GB)).room,
              HETSCHED_ROOM_SOON);
    EXPECT_EQ(card.call(other, state_of(0, 10 * GB, 41 * GB, 90 * GB)).room, HETSCHED_ROOM_SOON);
}

TEST(Room, GoesToAProcessThatOnlyTriesIfItIsThereAndNobodyWaits) {
    Card card;
    card.run(60s);
    Task &parked = card.open({}, footprint(card.id));
    const auto attempt = [&] {
        for (;; card.run(1ms)) {
            const u32 room =
                card.call(parked, state_of(HETSCHED_MEMORY_PARKED, 30 * GB, 30 * GB, card.free()))
                    .room;
            if (room != HETSCHED_ROOM_SOON) {
                return room;
            }
        }
    };
    Program &holder = card.start_with(80 * GB);
    card.run(40s);
    EXPECT_EQ(attempt(), HETSCHED_ROOM_BUSY);
    EXPECT_EQ(holder.attempts, 0U);

    holder.obstacle = HETSCHED_OBSTACLE_NCCL;
    holder.release(20 * GB);
    Program &waiter = card.start();
    waiter.allocate(50 * GB, true);
    card.run(1s);
    EXPECT_EQ(attempt(), HETSCHED_ROOM_BUSY);
    waiter.exit();
    EXPECT_EQ(attempt(), HETSCHED_ROOM_GRANTED);
}

TEST(Room, IsWaitedForFromAParkThatAnotherUnitOrdered) {
    Card card;
    Task &elsewhere = card.open({}, footprint(card.id));
    card.used += 80 * GB;
    card.call(elsewhere, state_of(0, 80 * GB));
    card.call(elsewhere, state_of(HETSCHED_MEMORY_PARKING, 80 * GB));
    Program &program = card.start();
    program.allocate(50 * GB);
    card.run(50s);
    EXPECT_FALSE(program.result);
    card.used -= 80 * GB;
    card.call(elsewhere, state_of(HETSCHED_MEMORY_PARKED, 80 * GB));
    EXPECT_EQ(card.outcome(program, 10ms), HETSCHED_ROOM_GRANTED);
}

TEST(Room, GoesByTheUnitsMemoryIfTheDriverCannotTell) {
    Card card({.memory = 50 * GB});
    Program &first = card.start();
    Program &second = card.start({.uid = 2});
    for (Program &program : card.programs) {
        program.by_count = true;
        program.obstacle = HETSCHED_OBSTACLE_DRIVER;
    }
    EXPECT_EQ(card.allocate(first, 51 * GB, true), HETSCHED_ROOM_NEVER);
    EXPECT_EQ(card.allocate(first, 20 * GB), HETSCHED_ROOM_GRANTED);
    EXPECT_EQ(card.allocate(second, 30 * GB), HETSCHED_ROOM_GRANTED);
    EXPECT_EQ(card.allocate(first, 1), HETSCHED_ROOM_BUSY);
    first.allocate(10 * GB, true);
    card.run(10s);
    EXPECT_FALSE(first.result);
    second.release(10 * GB);
    EXPECT_EQ(card.outcome(first, 20ms), HETSCHED_ROOM_GRANTED);
    // It refuses nothing that a driver allows.
    EXPECT_EQ(card.allocate(card.start(), 40 * GB), HETSCHED_ROOM_GRANTED);
}

} // namespace
} // namespace hetsched::sim
