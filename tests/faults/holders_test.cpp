// SPDX-License-Identifier: MIT
// Holders and waiters that die, stop or never reach a checkpoint.
#include "faults/fixture.hpp"

#include <random>

namespace hetsched::faults {
namespace {

std::string mode_name(const testing::TestParamInfo<hetsched_overrun> &mode) {
    return std::array{"", "share", "wait", "kill"}.at(mode.param);
}

class DeadHolder : public OnHost, public testing::WithParamInterface<hetsched_overrun> {};

TEST_P(DeadHolder, FreesItsSlotWithoutWaitingForTheHoldLimit) {
    const Plan plan{rig.add_unit(GetParam(), never), make_device()};
    const Job next(plan);
    for (const int signal : {SIGKILL, SIGINT}) {
        const Job holder(plan);
        ASSERT_TRUE(holder.hang());
        ASSERT_TRUE(rig.becomes(next.pid(), HETSCHED_STATE_WAITING));
        holder.process().signal(signal);
        EXPECT_TRUE(next.advances());
        EXPECT_EQ(holder.process().wait(), 128 + signal);
    }
    EXPECT_EQ(next.finish(), right);
    EXPECT_EQ(next.warnings(), 0);
}

INSTANTIATE_TEST_SUITE_P(Overrun, DeadHolder,
                         testing::Values(HETSCHED_OVERRUN_SHARE, HETSCHED_OVERRUN_WAIT,
                                         HETSCHED_OVERRUN_KILL),
                         mode_name);

/// The holder hangs in a step; if the parameter says so, it is stopped there too.
class StuckHolder : public OnHost, public testing::WithParamInterface<bool> {
  protected:
    static bool stick(const Job &job) { return job.hang() && (!GetParam() || stop(job)); }

    static void unstick(const Job &job) {
        job.unhang();
        job.process().signal(SIGCONT);
    }
};

TEST_P(StuckHolder, UnderShareTheNextStartsBesideIt) {
    // Nobody waits out the hold limit for a holder that is stopped.
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_SHARE, GetParam() ? never : soon)};
    const Job holder(plan);
    ASSERT_TRUE(stick(holder));
    const auto start = std::chrono::steady_clock::now();
    const Job next(plan);
    ASSERT_TRUE(next.advances());
    EXPECT_TRUE(GetParam() || std::chrono::steady_clock::now() - start >= soon);
    EXPECT_EQ(rig.task_of(holder.pid()).state, HETSCHED_STATE_LATE);
    EXPECT_EQ(rig.usage(plan.unit).last_reason, HETSCHED_REASON_LATE);

    unstick(holder);
    EXPECT_TRUE(holder.advances());
    EXPECT_TRUE(rig.schedules(holder.pid()));
    EXPECT_EQ(holder.finish(), right);
    EXPECT_EQ(next.finish(), right);
}

TEST_P(StuckHolder, UnderWaitNobodyOverlapsIt) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_WAIT, soon), make_device()};
    const Job holder(plan);
    ASSERT_TRUE(stick(holder));
    const Job next(plan);
    ASSERT_TRUE(rig.becomes(holder.pid(), HETSCHED_STATE_LATE));
    EXPECT_TRUE(next.stands_still());
    EXPECT_EQ(rig.task_of(next.pid()).state, HETSCHED_STATE_WAITING);

    unstick(holder);
    EXPECT_TRUE(next.advances());
    EXPECT_TRUE(holder.advances());
    EXPECT_EQ(holder.finish(), right);
    EXPECT_EQ(next.finish(), right);
}

TEST_P(StuckHolder, UnderKillItDiesBeforeTheNextStarts) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_KILL, soon), make_device()};
    const Job holder(plan);
    ASSERT_TRUE(stick(holder));
    const Job next(plan);
    EXPECT_EQ(holder.process().wait(), 128 + SIGKILL);
    EXPECT_EQ(next.finish(), right);
    EXPECT_EQ(rig.usage(plan.unit).last_reason, HETSCHED_REASON_KILLED);
}

INSTANTIATE_TEST_SUITE_P(Is, StuckHolder, testing::Bool(),
                         [](const auto &stopped) { return stopped.param ? "stopped" : "late"; });

using Holders = OnHost;

TEST_F(Holders, AStoppedOneIsNoLongerCharged) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_WAIT, soon), make_device()};
    const Job holder(plan);
    ASSERT_TRUE(holder.hang() && stop(holder));
    const Job next(plan);
    ASSERT_TRUE(
        eventually([&] { return rig.task_of(holder.pid()).flags & HETSCHED_TASK_STOPPED; }));
    const std::uint64_t charged = rig.task_of(holder.pid()).vruntime_ns;
    EXPECT_TRUE(next.stands_still());
    EXPECT_EQ(rig.task_of(holder.pid()).vruntime_ns, charged);

    holder.process().signal(SIGCONT);
    EXPECT_EQ(holder.finish(), right);
    EXPECT_EQ(next.finish(), right);
}

TEST_F(Holders, SettingsArePerUnit) {
    const Plan strict{rig.add_unit(HETSCHED_OVERRUN_KILL, soon)};
    const Plan patient{rig.add_unit(HETSCHED_OVERRUN_KILL, never)};
    const Job doomed(strict);
    const Job spared(patient);
    ASSERT_TRUE(doomed.hang() && spared.hang());
    const Job behind_spared(patient);
    ASSERT_TRUE(rig.becomes(behind_spared.pid(), HETSCHED_STATE_WAITING));
    const Job behind_doomed(strict);

    EXPECT_EQ(behind_doomed.finish(), right);
    EXPECT_EQ(doomed.process().wait(), 128 + SIGKILL);
    EXPECT_EQ(behind_spared.steps(), 0);
    EXPECT_EQ(spared.finish(), right);
    EXPECT_EQ(behind_spared.finish(), right);
}

TEST_F(Holders, KilledAtRandomPointsLeaveNoLockHeld) {
    Plan plan{rig.add_unit(HETSCHED_OVERRUN_WAIT, never), make_device()};
    const Job steady(plan);
    std::minstd_rand random(1);
    for (int round = 0; round < 20; ++round) {
        plan.bursts = round % 2 == 0;
        const Job victim(plan);
        // Some die while they connect, and the others at any point of their work.
        ASSERT_TRUE(round % 4 < 2 || victim.advances());
        std::this_thread::sleep_for(random() % 15000 * 1us);
        victim.process().signal(SIGKILL);
        ASSERT_TRUE(steady.advances()) << "round " << round;
    }
    EXPECT_EQ(steady.finish(), right);
}

using Waiters = OnHost;

TEST_F(Waiters, AStoppedOneIsPassedOverUntilItContinues) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_WAIT, never), make_device()};
    const Job holder(plan);
    ASSERT_TRUE(holder.hang());
    const Job stopped(plan);
    ASSERT_TRUE(rig.becomes(stopped.pid(), HETSCHED_STATE_WAITING));
    ASSERT_TRUE(stop(stopped));
    const Job behind(plan);

    EXPECT_EQ(holder.finish(), right);
    EXPECT_TRUE(eventually([&] { return behind.steps() > 30; }));
    stopped.process().signal(SIGCONT);
    EXPECT_TRUE(stopped.advances());
    EXPECT_EQ(stopped.finish(), right);
    EXPECT_EQ(behind.finish(), right);
}

TEST_F(Waiters, AHandledSignalDoesNotEndTheWait) {
    Plan plan{rig.add_unit(HETSCHED_OVERRUN_SHARE, never), make_device()};
    const auto handled = make_shared_with_children<std::atomic<int>>();
    static std::atomic<int> *counter;
    counter = handled.get();
    const Job holder(plan);
    ASSERT_TRUE(holder.hang());
    plan.options.prepare = [] {
        struct sigaction action {};
        action.sa_handler = [](int) { ++*counter; };
        sigaction(SIGUSR1, &action, nullptr);
    };
    const Job waiter(plan);
    for (int sent = 1; sent <= 5; ++sent) {
        ASSERT_TRUE(rig.becomes(waiter.pid(), HETSCHED_STATE_WAITING));
        waiter.process().signal(SIGUSR1);
        ASSERT_TRUE(eventually([&] { return *handled == sent; }));
    }
    EXPECT_EQ(waiter.steps(), 0);
    EXPECT_EQ(holder.finish(), right);
    EXPECT_EQ(waiter.finish(), right);
}

} // namespace
} // namespace hetsched::faults
