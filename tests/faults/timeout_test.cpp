// SPDX-License-Identifier: MIT
// hetsched_acquire_timeout() and hetsched_checkpoint_timeout().
#include "faults/waits.hpp"

#include <sched.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <climits>

namespace hetsched::faults {
namespace {

using Steady = std::chrono::steady_clock;

class Timeouts : public Waits {};

TEST_F(Timeouts, ZeroGetsAFreeUnitEveryTime) {
    for (const auto overrun : {HETSCHED_OVERRUN_SHARE, HETSCHED_OVERRUN_WAIT}) {
        const std::string unit = add_unit(overrun);
        for (int i = 0; i < 20; ++i) {
            ASSERT_EQ(grant.acquire(unit, 0), 0) << hetsched_last_error();
            EXPECT_EQ(hetsched_unit_name(grant), unit);
        }
        EXPECT_EQ(host.usage(unit).grants, 20U);
    }
}

TEST_F(Timeouts, ARequestThatTimesOutIsNeverGranted) {
    const std::string unit = add_unit();
    const Job holder({unit});
    ASSERT_TRUE(holder.hang());
    for (const std::chrono::nanoseconds limit : {0ns, 1ns, 60'000'000ns}) {
        const auto began = Steady::now();
        EXPECT_EQ(grant.acquire(unit, limit.count()), -ETIMEDOUT);
        EXPECT_GE(Steady::now() - began, limit);
        EXPECT_EQ(grant, nullptr);
        EXPECT_TRUE(contains(hetsched_last_error(), "timed out waiting for " + unit));
        EXPECT_FALSE(is_active());
    }
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(host.usage(unit).grants, 1U);
}

TEST_F(Timeouts, ALongOneEndsWhenTheHolderYields) {
    const std::string unit = add_unit();
    const Job holder({unit});
    for (const long long limit : {patience_ns, LLONG_MAX - 1, LLONG_MAX}) {
        ASSERT_TRUE(holder.advances());
        ASSERT_EQ(grant.acquire(unit, limit), 0) << hetsched_last_error();
        EXPECT_EQ(host.task_of(getpid()).state, HETSCHED_STATE_RUNNING);
        grant.release();
    }
}

TEST_F(Timeouts, ACancelledThreadLeavesNoRequest) {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "AddressSanitizer leaves a cancelled thread's stack poisoned";
#endif
    if (host.is_kernel()) {
        GTEST_SKIP() << "an ioctl is no cancellation point";
    }
    std::string unit = add_unit();
    const Job holder({unit});
    ASSERT_TRUE(holder.hang());
    const auto acquire = [](void *name) -> void * {
        hetsched_grant *never = nullptr;
        hetsched_acquire(static_cast<const char *>(name), &never);
        return nullptr;
    };
    pthread_t thread{};
    ASSERT_EQ(pthread_create(&thread, nullptr, acquire, unit.data()), 0);
    EXPECT_TRUE(host.becomes(getpid(), HETSCHED_STATE_WAITING));
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
    EXPECT_TRUE(eventually([&] { return !is_active(); }));
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(host.usage(unit).grants, 1U);
}

TEST_F(Timeouts, AHolderThatStartsAProgramHasNotStopped) {
    const std::string unit = add_unit();
    const Job waiter({unit});
    ASSERT_EQ(grant.acquire(unit, patience_ns), 0);
    ASSERT_TRUE(host.becomes(waiter.pid(), HETSCHED_STATE_WAITING));
    // The parent waits as it does in posix_spawn(), for long enough that the host looks at it.
    std::vector<char> stack(1 << 18);
    const auto dawdle = [](void * /*unused*/) { return usleep(700'000); };
    const pid_t child = clone(dawdle, &stack.back(), CLONE_VFORK | SIGCHLD, nullptr);
    ASSERT_EQ(waitpid(child, nullptr, 0), child);
    EXPECT_EQ(host.task_of(getpid()).state, HETSCHED_STATE_RUNNING);
}

TEST_F(Timeouts, BadRequestsAreRefused) {
    const std::string unit = add_unit();
    EXPECT_EQ(grant.acquire(unit, -1), -EINVAL);
    EXPECT_TRUE(contains(hetsched_last_error(), "negative"));
    EXPECT_EQ(grant.acquire("", 0), -EINVAL);
    EXPECT_EQ(grant.acquire("no-such-unit", 0), -ENODEV);
    EXPECT_EQ(grant.enqueue("no-such-unit"), -ENODEV);
    EXPECT_EQ(grant, nullptr);
    EXPECT_EQ(hetsched_acquire_timeout(nullptr, 0, nullptr), -EINVAL);
    EXPECT_EQ(hetsched_checkpoint_timeout(nullptr, 0), -EINVAL);
    EXPECT_EQ(hetsched_poll(nullptr, 0), -EINVAL);
    EXPECT_EQ(hetsched_fd(nullptr), -EINVAL);
    hetsched_cancel(nullptr);
    ASSERT_EQ(grant.acquire(unit, patience_ns), 0);
    EXPECT_EQ(hetsched_checkpoint_timeout(grant, LLONG_MIN), -EINVAL);
    EXPECT_EQ(hetsched_poll(grant, -1), -EINVAL);
}

TEST_F(Timeouts, AHolderMayTryButNotWait) {
    const std::string first = add_unit();
    const std::string second = add_unit();
    ASSERT_EQ(grant.acquire(first, patience_ns), 0);
    OwnedGrant other;
    EXPECT_EQ(other.acquire(first, 0), -ETIMEDOUT);
    EXPECT_EQ(other.acquire(first, patience_ns), -EDEADLK);
    EXPECT_EQ(other.acquire(second, patience_ns), -EDEADLK);
    EXPECT_EQ(other.acquire(second, 0), 0);

    const Job rival({first});
    int result = 0;
    EXPECT_TRUE(eventually([&] { return result = hetsched_checkpoint_timeout(grant, 1); }));
    EXPECT_EQ(result, -EDEADLK);
    EXPECT_EQ(rival.steps(), 0U);
    other.release();
    EXPECT_EQ(hetsched_checkpoint_timeout(grant, patience_ns), 0);
    EXPECT_GT(rival.steps(), 0U);
}

TEST_F(Timeouts, SignalsNeitherShortenNorProlongTheWait) {
    const std::string unit = add_unit();
    const Job holder({unit});
    ASSERT_TRUE(holder.hang());
    const Process waiter = Process::fork([&] {
        struct sigaction action {};
        action.sa_handler = [](int) {};
        sigaction(SIGALRM, &action, nullptr);
        const itimerval often{{0, 10'000}, {0, 10'000}};
        setitimer(ITIMER_REAL, &often, nullptr);
        const auto began = Steady::now();
        return grant.acquire(unit, ns(150ms)) == -ETIMEDOUT && Steady::now() - began >= 150ms ? 0
                                                                                              : 1;
    });
    EXPECT_EQ(waiter.finish().status, 0);
}

TEST_F(Timeouts, ACheckpointThatTimesOutLeavesTheQueueAndCanBeRepeated) {
    const std::string unit = add_unit();
    std::ignore = add_unit();
    ASSERT_EQ(grant.acquire("custom", patience_ns), 0);
    ASSERT_EQ(hetsched_unit_name(grant), unit);
    const Process rival = Process::fork([&] {
        OwnedGrant never_yielded;
        return never_yielded.acquire(unit, patience_ns) == 0 ? pause() : 1;
    });
    EXPECT_TRUE(eventually([&] { return hetsched_checkpoint_timeout(grant, ns(20ms)) != 0; }));
    EXPECT_FALSE(is_active());
    EXPECT_EQ(hetsched_checkpoint_timeout(grant, 0), -ETIMEDOUT);
    EXPECT_FALSE(is_active());

    rival.signal(SIGKILL);
    EXPECT_EQ(hetsched_checkpoint(grant), 0);
    EXPECT_EQ(hetsched_unit_name(grant), unit); // and not the free one of that kind
    EXPECT_EQ(host.task_of(getpid()).state, HETSCHED_STATE_RUNNING);
}

TEST_F(Timeouts, WithNoHostTheWaitForTheUnitsLockTimesOut) {
    const std::string unit = add_unit(HETSCHED_OVERRUN_WAIT);
    const Job holder({unit, make_device()});
    ASSERT_TRUE(holder.hang());
    host.switch_to(HETSCHED_SWITCH_OFF);
    EXPECT_EQ(grant.acquire(unit, 0), -ETIMEDOUT);
    EXPECT_EQ(grant.acquire(unit, ns(50ms)), -ETIMEDOUT);
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(grant.acquire(unit, 0), 0);
}

class SilentHost : public Waits {
  protected:
    void SetUp() override {
        if (host.is_kernel()) {
            GTEST_SKIP() << "the module cannot be stopped";
        }
    }
    void TearDown() override {
        if (!IsSkipped()) {
            continue_serve();
            Waits::TearDown();
        }
    }

    void stop_serve() const {
        host.serve().signal(SIGSTOP);
        ASSERT_TRUE(eventually([&] { return host.serve().stopped(); }));
    }

    void continue_serve() const {
        host.serve().signal(SIGCONT);
        ASSERT_TRUE(eventually([&] { return detail::connect_socket(host.address()).error == 0; }));
    }
};

// A call that sat out the stall would return 0 instead.
TEST_F(SilentHost, ShortTimeoutsHoldAndAddUpToAStall) {
    const std::string unit = add_unit();
    stop_serve();
    EXPECT_EQ(grant.acquire(unit, 0), -ETIMEDOUT);
    EXPECT_TRUE(contains(hetsched_last_error(), "stopped or stalled")) << hetsched_last_error();
    EXPECT_TRUE(eventually([&] { return grant.acquire(unit, ns(1ms)) == 0; }));

    continue_serve();
    EXPECT_TRUE(eventually([&] { return hetsched_checkpoint(grant) == 0 && is_active(); }));
    EXPECT_EQ(host.usage(unit).grants, 1U);
}

TEST_F(SilentHost, ALongTimeoutRunsUnscheduled) {
    const std::string unit = add_unit();
    stop_serve();
    EXPECT_EQ(grant.acquire(unit, patience_ns), 0);
}

TEST_F(SilentHost, ARequestThatTimesOutMeanwhileIsDroppedLater) {
    const std::string unit = add_unit();
    const Job holder({unit});
    ASSERT_TRUE(holder.hang());
    ASSERT_EQ(grant.enqueue(unit), 0);
    stop_serve();
    EXPECT_EQ(hetsched_checkpoint_timeout(grant, ns(10ms)), -ETIMEDOUT);
    continue_serve();
    EXPECT_TRUE(eventually([&] { return !is_active(); }));
}

TEST_F(SilentHost, AnEventLoopIsWokenToRunUnscheduled) {
    const std::string unit = add_unit();
    const Job holder({unit});
    ASSERT_TRUE(holder.hang());
    ASSERT_EQ(grant.enqueue(unit), 0);
    stop_serve();
    EXPECT_EQ(poll_until_done(grant), 0);
}

} // namespace
} // namespace hetsched::faults
