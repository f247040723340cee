// SPDX-License-Identifier: MIT
// Allocations that do not fit beside a neighbour that cannot be parked.
#include "footprint_fixture.hpp"

#include "intercept/memory/refusal_history.hpp"

#include <csignal>

namespace hetsched::test {
namespace {

using namespace program;

class MemoryWaits : public FootprintTest {
  protected:
    MemoryWaits() {
        holder.state.obstacle = HETSCHED_OBSTACLE_MANAGED;
        holder.run([] { return allocate(mib(600)); });
    }

    const MemoryUser::Call &start_waiting() {
        const auto &call = user.start([] { return allocate_or_retry(mib(600)); });
        EXPECT_TRUE(user.says(" waits up to "));
        return call;
    }

    void make_room() {
        holder.run([] { return free(mib(600), 0); });
    }

    MemoryUser holder{driver};
    MemoryUser user{driver};
};

TEST_F(MemoryWaits, OnlyARepeatedRequestWaitsAndSaysWhy) {
    EXPECT_FALSE(user.run([] { return allocate(mib(600)); }));
    EXPECT_EQ(user.process().err(), "");
    const auto &call = user.start([] { return allocate(mib(600)); });
    EXPECT_TRUE(user.says("waits up to 10 min for 600 MiB of memory on card0: "));
    EXPECT_TRUE(user.says("(pid " + holder.pid() + ") has 600 MiB"));
    EXPECT_TRUE(shows(user, HETSCHED_FOOTPRINT_WAITING));
    give_it_time();
    make_room();
    EXPECT_TRUE(call.result());
    EXPECT_EQ(lines(user), 1U);
    EXPECT_TRUE(counts(user, mib(600)));
}

TEST_F(MemoryWaits, AProgramThatMakesDoWithLessNeverWaits) {
    EXPECT_TRUE(user.run([] {
        for (int step = 0; step < 3; ++step) {
            if (allocate(mib(800)) || allocate(mib(500)) || !allocate(mib(300))) {
                return false;
            }
            free(mib(300), 0);
        }
        return true;
    }));
    EXPECT_EQ(user.process().err(), "");
}

TEST_F(MemoryWaits, WhatCouldNeverFitFailsAtOnce) {
    driver.outsider = mib(100);
    EXPECT_TRUE(user.run([] { return allocate(mib(200)) && !allocate_or_retry(mib(800)); }));
    EXPECT_EQ(user.process().err(), "");
}

TEST_F(MemoryWaits, ARetryWaitsThoughAtFirstTheProgramsOwnCacheWasInTheWay) {
    const auto &call = user.start([] {
        return allocate(mib(400)) && !allocate(mib(700)) && free(mib(400), 0) && allocate(mib(700));
    });
    ASSERT_TRUE(user.says(" waits up to "));
    make_room();
    EXPECT_TRUE(call.result());
}

TEST_F(MemoryWaits, AProgramThatNeedsOnlyToFreeItsCacheNeverWaits) {
    EXPECT_TRUE(user.run([] {
        const auto replace = [] {
            return !allocate(mib(300)) && free(mib(300), 0) && allocate(mib(300));
        };
        return allocate(mib(300)) && replace() && replace();
    }));
    EXPECT_EQ(user.process().err(), "");
}

TEST_F(MemoryWaits, ByCountAreNotSkippedAfterASizeThatCouldNeverFit) {
    user.state.can_query = false;
    user.start([] {
        intercept::Allocation lazy(footprint(), 2 * card_size);
        if (lazy.admit()) {
            lazy.commit(2 * card_size);
            give_it_time();
            release(footprint(), 1); // the next change is then reported only with the next batch
            std::this_thread::sleep_for(1ms);
            release(footprint(), 2 * card_size - 1);
        }
        return allocate(mib(600));
    });
    EXPECT_TRUE(user.says(" waits up to "));
    EXPECT_EQ(user.state.driver_calls, 0U);
}

TEST_F(MemoryWaits, ASegmentOfEqualPiecesWaitsAtItsSecondTry) {
    const auto &call = user.start([] {
        const auto expand = [] {
            std::uint64_t taken = 0;
            while (taken < mib(600) && allocate(mib(20), 0, intercept::Patience::in_pieces)) {
                taken += mib(20);
            }
            return taken == mib(600) || !free(taken, 0);
        };
        return !expand() && expand();
    });
    EXPECT_TRUE(user.says("waits up to 10 min for 20 MiB"));
    make_room();
    EXPECT_TRUE(call.result());
}

TEST_F(MemoryWaits, EndAtTheUnitsLimit) {
    set("--memory-wait", "100ms");
    EXPECT_FALSE(user.run([] { return allocate(mib(600), 0, intercept::Patience::at_once); }));
    EXPECT_TRUE(user.says("stops waiting for 600 MiB on card0 after "));
}

TEST_F(MemoryWaits, ThatWereInVainAreNotMadeAgainForEachSmallerSize) {
    set("--memory-wait", "100ms");
    EXPECT_FALSE(
        user.run([] { return allocate(mib(700)) || allocate(mib(600)) || allocate(mib(700)); }));
    EXPECT_TRUE(user.says("stops waiting for 700 MiB"));
    set("--memory-wait", "10m");
    EXPECT_FALSE(
        user.run([] { return allocate(mib(600)) || allocate(mib(700)) || allocate(mib(600)); }));
}

TEST_F(MemoryWaits, AreNotByCountOnceTheDriverHasFigures) {
    user.state.can_query = false;
    user.run([] { return reported_total(footprint(), card_size); });
    user.state.can_query = true;
    EXPECT_FALSE(user.run([] { return allocate(mib(600)); }));
    EXPECT_EQ(user.process().err(), "");
}

TEST_F(MemoryWaits, EndAtAHandledInterruptInAnyThreadButAtNoOtherSignal) {
    static std::atomic<int> handled;
    static const sighandler_t handler = [](int /*signal*/) { ++handled; };
    user.run([] {
        return std::signal(SIGINT, handler) != SIG_ERR &&
               std::signal(SIGUSR1, handler) != SIG_ERR && std::signal(SIGTERM, SIG_IGN) != SIG_ERR;
    });
    const auto &call = start_waiting();
    user.process().signal(SIGUSR1);
    user.process().signal(SIGTERM);
    give_it_time();
    EXPECT_FALSE(call.done());
    user.process().signal(SIGINT);
    EXPECT_FALSE(call.result());
    EXPECT_TRUE(user.run([] {
        return eventually([] { return handled == 2; }) && std::signal(SIGINT, SIG_DFL) == handler;
    }));
    EXPECT_TRUE(eventually([&] { return listed(user).want == 0; }));
}

// All of the user's sizes fit the card together. Otherwise it would be in its own way, and refused.
TEST_F(MemoryWaits, HoldUpNoOtherThread) {
    holder.run([] { return allocate(mib(100)); });
    const auto &first = start_waiting();
    EXPECT_TRUE(user.run([] { return allocate(mib(10)) && !allocate(mib(315)); }));
    const auto &second = user.start([] { return allocate(mib(315)); });
    EXPECT_TRUE(eventually([&] { return listed(user).want == mib(315); }));
    holder.run([] { return free(mib(100), 0); });
    EXPECT_TRUE(second.result());
    give_it_time();
    EXPECT_FALSE(first.done());
    make_room();
    EXPECT_TRUE(first.result());
}

TEST_F(MemoryWaits, EndWithOneMoreTryWhenSchedulingEnds) {
    const auto &call = start_waiting();
    host.must({"off"});
    EXPECT_FALSE(call.result());
    EXPECT_EQ(user.state.driver_calls, 3U);
}

TEST_F(MemoryWaits, LetTheProgramExit) {
    start_waiting();
    user.start([]() -> bool { std::exit(7); });
    EXPECT_EQ(user.process().wait(), 7);
}

TEST_F(MemoryWaits, ADriverThatRefusesWhatShouldFitIsNotAskedForEver) {
    make_room();
    driver.fragmented = card_size;
    EXPECT_FALSE(user.run([] { return allocate_or_retry(mib(10)); }));
    EXPECT_LE(user.state.driver_calls, 10U);
}

TEST_F(MemoryWaits, ByCountAreImmediateButLeaveTheRefusalToTheDriver) {
    user.state.can_query = false;
    const auto &call = user.start([] { return allocate(mib(600)); });
    EXPECT_TRUE(user.says(" waits up to "));
    EXPECT_EQ(user.state.driver_calls, 0U);
    make_room();
    EXPECT_TRUE(call.result());

    host.must({"unit", "set", "card0", "--memory", "700M"});
    EXPECT_TRUE(user.run([] { return allocate(mib(300)) && !allocate_or_retry(mib(300)); }));
}

TEST(RefusalHistory, ForgetsWhenTheRunOfEqualSizesHasEnded) {
    const intercept::Clock::time_point start;
    const std::thread::id thread = std::this_thread::get_id();
    intercept::RefusalHistory history;
    history.refused(20, intercept::Refusal::for_now, thread, start);
    history.allocated(2, false, {}, start + 1s);
    EXPECT_TRUE(history.repeats(20, start + 10s));
    EXPECT_FALSE(history.repeats(20, start + 1min));
    history.allocated(20, true, thread, start + 10s);
    EXPECT_TRUE(history.repeats(20, start + 10s + 1ms));
    EXPECT_FALSE(history.repeats(20, start + 12s));
}

} // namespace
} // namespace hetsched::test
