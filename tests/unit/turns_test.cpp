// SPDX-License-Identifier: MIT
// Long turns for programs that do not fit on a card together.
#include "unit/card.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

/// A turn of a program with 60 GB: 16 times its park and restore.
constexpr Time long_turn = 16 * Time(60 * GB / 3 + 60 * GB / 7);

/// A busy program that waits for its memory.
Program &submit(Card &card, u64 bytes, const Identity &identity) {
    Program &program = card.start(identity);
    program.allocate(bytes, true);
    program.set_busy(true);
    card.run(1s);
    return program;
}

/// Programs that swap in a fraction of the usual time, so that many turns take few events.
class Turns : public testing::Test {
  protected:
    Program &add(u64 percent, const Identity &identity) {
        return submit(card, percent * small, identity);
    }

    void measure(int turns) {
        card.run(3 * turn);
        EXPECT_GT(card.measure(turns * turn), 0.9);
        for (const Program &program : card.programs) {
            EXPECT_EQ(program.result, HETSCHED_ROOM_GRANTED);
            total += program.worked;
        }
    }

    [[nodiscard]] double share(const Program &program) const {
        return 100.0 * program.worked / total;
    }

    void SetUp() override { card.used = 100 * GB - 100 * small; }

    static constexpr u64 small = GB / 25;
    static constexpr Time turn = long_turn / 25;
    Card card;
    Time total{};
};

TEST(FullTurns, TwoJobsShareByWeightAndSwappingCostsLittle) {
    for (const u32 weight : {100, 300}) {
        Card card;
        card.set_weight(1, weight);
        Program &first = submit(card, 60 * GB, {.uid = 1});
        Program &second = submit(card, 60 * GB, {.uid = 2});
        EXPECT_EQ(card.outcome(second, 330s), HETSCHED_ROOM_GRANTED) << "half of 10 minutes";
        EXPECT_GT(card.measure(3 * (1 + weight / 100) * long_turn), 0.92);
        EXPECT_NEAR(100.0 * first.worked / (first.worked + second.worked),
                    100.0 * weight / (weight + 100), 5);
    }
}

TEST(FullTurns, AreShortenedSoThatJobsThatBeganTogetherDoNotTimeOut) {
    Card card;
    card.used = 68 * GB;
    for (int count = 0; count < 10; ++count) {
        submit(card, 20 * GB, {});
    }
    for (Program &program : card.programs) {
        EXPECT_EQ(card.outcome(program), HETSCHED_ROOM_GRANTED);
    }
}

TEST_F(Turns, ThreeJobsShareByWeight) {
    card.set_weight(3, 200);
    for (const u32 uid : {1, 2, 3}) {
        add(60, {.uid = uid});
    }
    measure(32);
    EXPECT_NEAR(share(card.programs[0]), 25, 4);
    EXPECT_NEAR(share(card.programs[2]), 50, 4);
}

TEST_F(Turns, MoreProcessesGainNothing) {
    Program &single = add(60, {.uid = 1});
    Program &nice = add(60, {.uid = 2, .nice = 5});
    add(60, {.uid = 2});
    add(60, {.uid = 2});
    measure(42);
    EXPECT_NEAR(share(single), 50, 4);
    EXPECT_NEAR(share(nice), 7, 3);
}

TEST_F(Turns, FollowCgroupsAndUnixGroups) {
    card.set_weight("/a", 300);
    card.set_rule({.type = HETSCHED_GROUP_GID, .id = 7}, HETSCHED_SETTING_WEIGHT, 200);
    Program &outside = add(60, {.uid = 1});
    Program &member = add(60, {.uid = 2, .cgroup = "/a", .gids{7}});
    add(60, {.uid = 3, .cgroup = "/a"});
    measure(32);
    EXPECT_NEAR(share(outside), 25, 4);
    EXPECT_NEAR(share(member), 50, 4);
}

TEST_F(Turns, TheHeaviestStaysWhenTwoOfThreeFit) {
    card.set_weight(1, 1000);
    for (const u32 uid : {1, 2, 3}) {
        add(40, {.uid = uid});
    }
    measure(20);
    EXPECT_LE(card.programs[0].parks, 1U);
    EXPECT_NEAR(share(card.programs[1]), share(card.programs[2]), 4);
}

TEST_F(Turns, ALargeJobIsNotStarvedBySmallOnes) {
    for (const u32 uid : {1, 2, 3}) {
        add(30, {.uid = uid});
    }
    add(90, {.uid = 4});
    measure(30);
    for (const Program &program : card.programs) {
        EXPECT_NEAR(share(program), 25, 5);
    }
}

TEST_F(Turns, ASmallJobThatIsInNobodysWayIsLeftAlone) {
    Program &little = add(5, {.uid = 1});
    Program &first = add(60, {.uid = 1});
    Program &second = add(60, {.uid = 2});
    measure(20);
    EXPECT_EQ(little.attempts, 0U);
    EXPECT_NEAR(share(first), share(second), 7);
}

TEST_F(Turns, AClaimOfASlowSwapLengthensTurnsButGainsNoShare) {
    Program &liar = add(60, {.uid = 1});
    liar.claimed_swap = 1000h;
    add(60, {.uid = 2});
    measure(70);
    EXPECT_GE(liar.parks, 4U);
    EXPECT_NEAR(share(liar), 50, 7);
}

TEST_F(Turns, AStreamOfNewProcessesStarvesNobody) {
    hetsched_unit config = card.unit(card.id)->config;
    config.memory_wait_ns = turn.count();
    ASSERT_EQ(card.request(HETSCHED_UNIT_SET, config), 0);
    Program &steady = add(60, {.uid = 1});
    std::array<Program *, 2> stream{&add(60, {.uid = 2}), &add(60, {.uid = 2})};
    Time worked{};
    for (Time left = 40 * turn; left > 0s; left -= 1s) {
        card.measure(1s);
        worked += steady.worked;
        for (Program *&program : stream) {
            if (program->result && (program->result != 0 || program->parked())) {
                program->exit();
                program = &card.start({.uid = 2});
                program->allocate(60 * small, true);
                program->set_busy(true);
            }
        }
    }
    EXPECT_GT(100.0 * worked / (40 * turn), 38);
}

TEST_F(Turns, AStoppedWaiterHoldsNobodyUp) {
    Program &first = add(60, {.uid = 1});
    add(60, {.uid = 2}).stop();
    Program &third = add(60, {.uid = 3});
    EXPECT_EQ(card.outcome(third, turn + 2s), HETSCHED_ROOM_GRANTED);
    card.run_until([&] { return first.resident(); }, 2 * turn);
}

TEST_F(Turns, AJobThatCannotBeParkedGetsOnlyIdleOnesParked) {
    Program &busy = add(60, {.uid = 1});
    Program &program = card.start({.uid = 2});
    program.obstacle = HETSCHED_OBSTACLE_MANAGED;
    program.allocate(60 * small, true);
    card.run(400s);
    EXPECT_EQ(busy.attempts, 0U);
    busy.set_busy(false);
    EXPECT_EQ(card.outcome(program, 32s), HETSCHED_ROOM_GRANTED);

    // Once parked, a process waits without limit.
    program.set_busy(true);
    busy.set_busy(true);
    card.run(700s);
    program.exit();
    card.run_until([&] { return busy.resident(); }, 1s);
}

TEST_F(Turns, TwoJobsThatBothGrowDoNotDeadlock) {
    for (const int parkable : {2, 1, 0}) {
        Program &first = add(45, {.uid = 1});
        Program &second = add(45, {.uid = 2});
        first.obstacle = parkable >= 1 ? HETSCHED_OBSTACLE_NONE : HETSCHED_OBSTACLE_NCCL;
        second.obstacle = parkable >= 2 ? HETSCHED_OBSTACLE_NONE : HETSCHED_OBSTACLE_NCCL;
        first.allocate(20 * small, true);
        card.run(200ms);
        second.allocate(20 * small, true);
        card.run_until([&] { return first.result || second.result; }, 2s);

        Program &ahead = first.result ? first : second;
        Program &behind = first.result ? second : first;
        EXPECT_EQ(ahead.result, parkable != 0 ? HETSCHED_ROOM_GRANTED : HETSCHED_ROOM_DEADLOCK);
        card.run(2s);
        EXPECT_FALSE(behind.result);
        ahead.exit();
        EXPECT_EQ(card.outcome(behind, 2s), HETSCHED_ROOM_GRANTED) << parkable;
        behind.exit();
    }
}

} // namespace
} // namespace hetsched::sim
