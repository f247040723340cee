// SPDX-License-Identifier: MIT
// hetsched_enqueue(), hetsched_poll(), hetsched_fd() and hetsched_cancel().
#include "faults/waits.hpp"

#include <fcntl.h>

#include <filesystem>

namespace hetsched::faults {
namespace {

class EventLoop : public Waits {
  protected:
    /// Polls until the grant has yielded.
    [[nodiscard]] bool yields() {
        return eventually([&] { return hetsched_poll(grant, 0) == -EAGAIN; });
    }
};

long open_files() {
    const std::filesystem::directory_iterator files("/proc/self/fd");
    return std::distance(begin(files), end(files));
}

TEST_F(EventLoop, TheDescriptorIsReadableUntilTheGrantIsCollected) {
    ASSERT_EQ(grant.enqueue(add_unit()), 0);
    const int fd = hetsched_fd(grant);
    EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
    EXPECT_TRUE(is_readable(fd));
    EXPECT_EQ(hetsched_poll(grant, 0), 0);
    EXPECT_FALSE(is_readable(fd, 20ms));
}

TEST_F(EventLoop, AWaiterSleepsInItsPlaceUntilItsTurn) {
    const std::string unit = add_unit();
    const Job holder({unit});
    ASSERT_TRUE(holder.hang());
    ASSERT_EQ(grant.enqueue(unit), 0);
    const int fd = hetsched_fd(grant);

    // A descriptor that stayed readable would wake the loop thousands of times.
    int wakeups = 0;
    for (const auto end = std::chrono::steady_clock::now() + 300ms;
         std::chrono::steady_clock::now() < end;) {
        wakeups += is_readable(fd, 50ms) ? 1 : 0;
        ASSERT_EQ(hetsched_poll(grant, 0), -EAGAIN);
    }
    EXPECT_LE(wakeups, 3);
    EXPECT_EQ(hetsched_poll(grant, ns(10ms)), -EAGAIN);
    EXPECT_EQ(host.task_of(getpid()).state, HETSCHED_STATE_WAITING);

    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_TRUE(is_readable(fd, 0ms)); // by the host's answer, since no timer is due
    EXPECT_EQ(hetsched_poll(grant, 0), 0);
    EXPECT_EQ(host.usage(unit).grants, 2U);
}

TEST_F(EventLoop, OneThreadTakesTurnsWithItself) {
    for (const auto overrun : {HETSCHED_OVERRUN_SHARE, HETSCHED_OVERRUN_WAIT}) {
        const std::string unit = add_unit(overrun);
        std::array<OwnedGrant, 3> grants;
        for (OwnedGrant &one : grants) {
            ASSERT_EQ(one.enqueue(unit), 0);
        }
        std::array<int, 3> turns{};
        std::array<bool, 3> holds{};
        ASSERT_TRUE(eventually([&] {
            for (std::size_t i = 0; i < grants.size(); ++i) {
                const int result = hetsched_poll(grants.at(i), 0);
                EXPECT_TRUE(result == 0 || result == -EAGAIN) << hetsched_last_error();
                turns.at(i) += result == 0 && !holds.at(i) ? 1 : 0;
                holds.at(i) = result == 0;
                EXPECT_LE(std::ranges::count(holds, true), 1);
            }
            return std::ranges::min(turns) >= 2;
        }));
    }
}

TEST_F(EventLoop, AThreadWithARequestQueuedMayNotBlock) {
    const std::string unit = add_unit();
    const std::string free = add_unit();
    const Job holder({unit});
    ASSERT_TRUE(holder.hang());
    ASSERT_EQ(grant.enqueue(unit), 0);
    hetsched_grant *second = nullptr;
    EXPECT_EQ(hetsched_acquire(free.c_str(), &second), -EDEADLK);
    EXPECT_TRUE(contains(hetsched_last_error(), "queued"));
    std::jthread([&] { EXPECT_EQ(OwnedGrant().acquire(free, patience_ns), 0); }).join();
    hetsched_cancel(grant);
    EXPECT_EQ(OwnedGrant().acquire(free, patience_ns), 0);
}

TEST_F(EventLoop, CancellingGivesUpAPlaceOrAGrantThatHasArrived) {
    const std::string unit = add_unit();
    const Job holder({unit});
    ASSERT_TRUE(holder.hang());
    ASSERT_EQ(grant.enqueue(unit), 0);
    const int fd = hetsched_fd(grant);
    hetsched_cancel(grant);
    EXPECT_FALSE(is_active());

    ASSERT_EQ(hetsched_poll(grant, 0), -EAGAIN);
    holder.unhang();
    ASSERT_TRUE(host.becomes(getpid(), HETSCHED_STATE_RUNNING));
    hetsched_cancel(grant);
    EXPECT_FALSE(is_active());
    EXPECT_FALSE(is_readable(fd, 20ms));
    EXPECT_TRUE(holder.advances());
}

TEST_F(EventLoop, ABlockingCheckpointFinishesAWait) {
    const std::string unit = add_unit();
    ASSERT_EQ(grant.acquire(unit, patience_ns), 0);
    const Job rival({unit});
    ASSERT_TRUE(yields());
    EXPECT_EQ(hetsched_checkpoint(grant), 0);
    EXPECT_EQ(host.task_of(getpid()).state, HETSCHED_STATE_RUNNING);
}

TEST_F(EventLoop, OneDescriptorServesThroughTheHostsLossAndReturn) {
    const std::string unit = add_unit(HETSCHED_OVERRUN_WAIT);
    const Job holder({unit, make_device()});
    ASSERT_TRUE(holder.hang());
    ASSERT_EQ(grant.enqueue(unit), 0);
    const int fd = hetsched_fd(grant);
    if (host.is_kernel()) {
        host.switch_to(HETSCHED_SWITCH_OFF);
    } else {
        host.shut_down();
    }
    for (int i = 0; i < 10; ++i) { // the holder still has the unit's lock
        ASSERT_TRUE(is_readable(fd));
        ASSERT_EQ(hetsched_poll(grant, 0), -EAGAIN);
    }
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(poll_until_done(grant), 0);

    if (host.is_kernel()) {
        host.switch_to(0);
    } else {
        host.restart();
    }
    EXPECT_TRUE(eventually([&] { return hetsched_poll(grant, 0) == 0 && is_active(); }));
    const Job rival({unit});
    ASSERT_TRUE(yields());
    EXPECT_EQ(poll_until_done(grant), 0);
    EXPECT_EQ(hetsched_fd(grant), fd);
}

TEST_F(EventLoop, AForkedChildHasNeitherTheRequestNorItsDescriptor) {
    const std::string unit = add_unit();
    const std::string free = add_unit();
    const Job holder({unit});
    ASSERT_TRUE(holder.hang());
    OwnedGrant cancelled;
    ASSERT_EQ(cancelled.enqueue(free), 0);
    hetsched_cancel(cancelled);
    ASSERT_EQ(grant.enqueue(unit), 0);
    const int fd = hetsched_fd(grant);

    const support::Result child =
        Process::fork([&] {
            const bool refused = fcntl(fd, F_GETFD) < 0 && hetsched_poll(grant, 0) == -EBADFD &&
                                 hetsched_fd(grant) == -EBADFD &&
                                 hetsched_checkpoint(cancelled) == -EBADFD;
            hetsched_cancel(grant);
            grant.release();
            cancelled.release();
            return refused && grant.acquire(free, patience_ns) == 0 && is_active() ? 0 : 1;
        }).finish();
    EXPECT_EQ(child.status, 0);
    EXPECT_EQ(child.err, "");
    EXPECT_EQ(host.task_of(getpid()).state, HETSCHED_STATE_WAITING);
    holder.unhang();
    EXPECT_EQ(poll_until_done(grant), 0);
}

TEST_F(EventLoop, ReleaseClosesTheDescriptors) {
    const std::string unit = add_unit();
    ASSERT_EQ(grant.acquire(unit, patience_ns), 0);
    const long before = open_files();
    for (int i = 0; i < 5; ++i) {
        ASSERT_EQ(grant.enqueue(unit), 0);
        ASSERT_GE(hetsched_fd(grant), 0);
    }
    grant.release();
    EXPECT_LE(open_files(), before);
}

} // namespace
} // namespace hetsched::faults
