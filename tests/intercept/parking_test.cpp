// SPDX-License-Identifier: MIT
// Parking a process, and finding room to restore it.
#include "footprint_fixture.hpp"

#include "intercept/memory/card_claims.hpp"

#include <csignal>

namespace hetsched::test {
namespace {

using namespace program;

class Parks : public FootprintTest {
  protected:
    Parks() {
        first.state.can_measure = second.state.can_measure = true;
        first.run([] { return allocate(mib(600)); });
    }

    void end_host() {
        if (host.is_kernel()) {
            host.must({"off"});
        } else {
            host.kill_serve();
        }
    }

    /// Leaves it after its last check of room.
    const MemoryUser::Call &begin_restore() {
        first.state.restore_hangs = true;
        const auto &call = first.start([] { return use(); });
        EXPECT_TRUE(eventually([&] { return first.state.restores_begun != 0; }));
        return call;
    }

    MemoryUser first{driver};
    MemoryUser second{driver};
};

TEST_F(Parks, IdleProcessesMakeRoomForEachOtherInSilence) {
    set("--park-after", "20ms");
    ASSERT_TRUE(eventually([&] { return first.state.prepares != 0; }));
    EXPECT_TRUE(second.run([] { return allocate(mib(600)); }));
    EXPECT_TRUE(shows(first, HETSCHED_FOOTPRINT_PARKED));
    EXPECT_EQ(listed(first).bytes, mib(600));
    EXPECT_TRUE(first.run([] { return use(); }));
    EXPECT_TRUE(second.state.parked);
    EXPECT_EQ(second.process().err(), "");
}

TEST_F(Parks, MakeUpForFragmentation) {
    set("--park-after", "1ms");
    driver.fragmented = mib(100);
    give_it_time();
    EXPECT_TRUE(second.run([] { return allocate(mib(400)); }));
    EXPECT_TRUE(first.state.parked);
}

TEST_F(Parks, EndWhenThereIsRoomUnlessMadeByHand) {
    MemoryUser by_hand(driver);
    by_hand.run([] { return allocate(mib(10)); });
    park(by_hand);
    set("--park-after", "1ms");
    give_it_time();
    EXPECT_TRUE(second.run([] { return allocate(mib(600)) && free(mib(600), 0); }));
    EXPECT_TRUE(eventually([&] { return first.state.parks == 1 && !first.state.parked; }));
    give_it_time();
    EXPECT_EQ(by_hand.state.restores_begun, 0U);
    order_park(by_hand, HETSCHED_PARK_UNDO);
    EXPECT_TRUE(eventually([&] { return listed(by_hand).flags == 0; }));
    EXPECT_FALSE(by_hand.state.parked);
}

TEST_F(Parks, ThatFailAreReportedAndAnUnprovenOneIsOnlyByHand) {
    first.state.park_failure = HETSCHED_OBSTACLE_HOST_MEMORY;
    order_park(first);
    EXPECT_TRUE(eventually([&] {
        return listed(first).failure == HETSCHED_OBSTACLE_HOST_MEMORY && listed(first).flags == 0;
    }));
    first.state.park_failure = HETSCHED_OBSTACLE_NONE;
    first.state.obstacle = HETSCHED_OBSTACLE_UNPROVEN;
    set("--park-after", "1ms");
    EXPECT_FALSE(second.run([] { return allocate(mib(600)); }));
    EXPECT_EQ(first.state.parks, 0U);
    park(first);
}

TEST_F(Parks, LetTwoJobsThatGrowBothFinish) {
    second.run([] { return allocate(mib(300)); });
    const auto &one = first.start([] { return allocate_or_retry(mib(300)) && free(mib(900), 0); });
    const auto &other =
        second.start([] { return allocate_or_retry(mib(600)) && free(mib(900), 0); });
    EXPECT_TRUE(one.result());
    EXPECT_TRUE(other.result());
    EXPECT_GE(first.state.parks + second.state.parks, 1U);
    EXPECT_TRUE(counts(first, 0) && counts(second, 0));
}

TEST_F(Parks, EndForAProcessThatFilledTheCard) {
    driver.outsider = mib(24);
    first.state.context = mib(40);
    ASSERT_TRUE(first.run([] { return allocate(mib(360)); }));
    for (const bool measured : {true, false}) {
        first.state.can_measure = measured;
        park(first);
        EXPECT_TRUE(first.run([] { return use(); }));
        EXPECT_TRUE(eventually([&] { return listed(first).flags == 0; }));
    }
}

TEST_F(Parks, EndWithNoHostOrNvmlOnACardThatIsAsEmptyAsBefore) {
    driver.outsider = mib(124);
    first.state.can_measure = false;
    first.state.context = mib(40);
    second.run([] { return allocate(mib(100)); });
    ASSERT_TRUE(first.run([] { return allocate(mib(160)); }));
    park(first);
    end_host();
    EXPECT_TRUE(first.run([] { return use(); }));
}

TEST_F(Parks, LeaveRoomForAContextThatIsNotCounted) {
    first.state.can_measure = false;
    first.state.context = mib(100);
    park(first);
    driver.outsider = mib(330);
    const auto &call = first.start([] { return use(); });
    EXPECT_TRUE(first.says("is parked, and waits for 716 MiB of memory on card0: programs that"));
    driver.outsider = mib(300);
    EXPECT_TRUE(call.result());
}

TEST_F(Parks, CoverEveryCardAndTwoRestoresDoNotDeadlock) {
    host.must({"unit", "set", "card1", "--park-after", "1ms"});
    set("--park-after", "1ms");
    first.run([] { return allocate(mib(600), 1); });
    park(first);
    EXPECT_TRUE(eventually([&] {
        return std::ranges::count(footprints(first), HETSCHED_FOOTPRINT_PARKED,
                                  &hetsched_footprint::flags) == 2;
    }));
    ASSERT_TRUE(second.run([] { return allocate(mib(600), 1) && allocate(mib(600)); }));
    park(second);
    const auto &one = first.start([] { return use(); });
    const auto &other = second.start([] { return use(); });
    EXPECT_TRUE(one.result() && other.result());
}

TEST_F(Parks, GiveBackOneCardWhileTheOtherIsNotToBeHad) {
    first.run([] { return allocate(mib(600), 1); });
    park(first);
    second.state.obstacle = HETSCHED_OBSTACLE_MANAGED;
    second.run([] { return allocate(mib(600), 1); });
    const auto &call = first.start([] { return use(); });
    ASSERT_TRUE(eventually([&] {
        return std::ranges::any_of(footprints(first), [](const hetsched_footprint &one) {
            return (one.flags & HETSCHED_FOOTPRINT_WAITING) != 0;
        });
    }));
    EXPECT_TRUE(second.run(
        [] { return allocate_or_retry(mib(600)) && free(mib(600), 0) && free(mib(600), 1); }));
    EXPECT_TRUE(call.result());
}

TEST_F(Parks, EndWithNoHostOnceThereIsRoom) {
    park(first);
    second.run([] { return allocate(mib(600)); });
    end_host();
    const auto &call = first.start([] { return use(); });
    EXPECT_TRUE(first.says("waits for 616 MiB of memory on card0: 424 MiB is free, and no host"));
    second.run([] { return free(mib(600), 0); });
    EXPECT_TRUE(call.result());
    EXPECT_EQ(lines(first), 1U);
}

TEST_F(Parks, ARestoreKeepsItsRoomThoughTheHostEnds) {
    second.run([] { return allocate(mib(1)); });
    park(first);
    const auto &restore = begin_restore();
    EXPECT_TRUE(shows(first, HETSCHED_FOOTPRINT_RESTORING));
    const auto &large = second.start([] { return allocate(mib(600)); });
    give_it_time();
    end_host();
    EXPECT_TRUE(second.run([] { return allocate(mib(100)); }));
    give_it_time();
    first.state.restore_hangs = false;
    EXPECT_TRUE(restore.result());
    EXPECT_FALSE(large.result());
}

TEST_F(Parks, ARestoreKeepsWhatANeighbourHasJustFreed) {
    second.run([] { return allocate(mib(400)); });
    park(first);
    const auto &restore = begin_restore();
    driver.outsider = mib(400); // as if the restore had counted on the free below
    const auto &again = second.start([] { return free(mib(400), 0) && allocate(mib(400)); });
    give_it_time();
    first.state.restore_hangs = false;
    EXPECT_TRUE(restore.result());
    EXPECT_FALSE(again.result());
}

TEST_F(Parks, AStoppedRestoreKeepsOnlyItsOwnRoomFromOthers) {
    MemoryUser small(driver);
    small.run([] { return allocate(mib(100)); });
    park(small);
    park(first);
    second.run([] { return allocate(mib(600)); });
    park(second);
    end_host();
    begin_restore();
    first.process().signal(SIGSTOP);
    EXPECT_TRUE(small.run([] { return use(); }));
    const auto &large = second.start([] { return use(); });
    EXPECT_TRUE(second.says("another process is being restored there"));
    first.process().signal(SIGKILL);
    EXPECT_TRUE(large.result());
}

TEST_F(Parks, AnAllocationFailsRatherThanTakeAStoppedRestoresRoom) {
    set("--memory-wait", "100ms");
    second.run([] { return allocate(mib(1)); });
    park(first);
    end_host();
    const auto &restore = begin_restore();
    first.process().signal(SIGSTOP);
    for (int hosts = 0; hosts < 2; ++hosts) {
        EXPECT_TRUE(second.run([] { return !allocate_or_retry(mib(600)) && allocate(mib(100)); }));
        if (hosts == 0 && host.is_kernel()) {
            host.must({"on"});
        } else if (hosts == 0) {
            host.restart_serve();
            add_units();
        }
        EXPECT_TRUE(eventually([&] { return listed(second).id != 0; }));
    }
    EXPECT_TRUE(second.says("617 MiB are kept for a parked process that is being restored"));
    first.process().signal(SIGCONT);
    first.state.restore_hangs = false;
    EXPECT_TRUE(restore.result());
}

TEST_F(Parks, ARestoreLeavesRoomForASlowAllocation) {
    park(first);
    for (const bool has_host : {true, false}) {
        const unsigned begun = first.state.restores_begun;
        const unsigned admitted = second.state.admitted;
        if (!has_host) {
            end_host();
        }
        second.state.allocation_hangs = true;
        const auto &slow = second.start([] { return allocate(mib(600)) && free(mib(600), 0); });
        ASSERT_TRUE(eventually([&] { return second.state.admitted != admitted; }));
        const auto &restore = first.start([] { return use(); });
        std::this_thread::sleep_for(500ms);
        EXPECT_EQ(first.state.restores_begun, begun);
        second.state.allocation_hangs = false;
        EXPECT_TRUE(slow.result() && restore.result());
        if (has_host) {
            ASSERT_TRUE(eventually([&] { return listed(first).flags == 0; }));
            park(first);
        }
    }
}

TEST_F(Parks, AClaimThatNoRestoreCouldHaveMadeHoldsNobodyBack) {
    intercept::CardClaims claims(driver.device(0));
    end_host();
    ASSERT_TRUE(claims.set(intercept::CardClaims::Kind::restore, 2 * card_size));
    EXPECT_TRUE(first.run([] { return allocate(mib(424)); }));
}

TEST_F(Parks, ALostRestoreIsSaidAndCountsNothing) {
    park(first);
    first.state.restore_fails = true;
    EXPECT_FALSE(first.run([] { return use(); }));
    EXPECT_TRUE(first.says("has lost its device memory"));
    EXPECT_TRUE(counts(first, 0));
    EXPECT_EQ(listed(first).flags, 0U);
}

TEST_F(Parks, EndForAnExitHandlerThatNeedsTheDevice) {
    second.run([] { return std::atexit([] { _exit(use() ? 7 : 1); }) == 0 && allocate(mib(100)); });
    park(second);
    second.start([]() -> bool { std::exit(0); });
    EXPECT_EQ(second.process().wait(), 7);
}

} // namespace
} // namespace hetsched::test
