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
    const JobSpec spec{host.add_unit(GetParam(), no_hold_limit), make_device()};
    const Job next(spec);
    for (const int signal : {SIGKILL, SIGINT}) {
        const Job holder(spec);
        ASSERT_TRUE(holder.hang());
        ASSERT_TRUE(host.becomes(next.pid(), HETSCHED_STATE_WAITING));
        holder.process().signal(signal);
        EXPECT_TRUE(next.advances());
        EXPECT_EQ(holder.process().wait(), 128 + signal);
    }
    EXPECT_EQ(next.finish(), correct_result);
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
    const JobSpec spec{
        host.add_unit(HETSCHED_OVERRUN_SHARE, GetParam() ? no_hold_limit : short_hold_limit)};
    const Job holder(spec);
    ASSERT_TRUE(stick(holder));
    const auto start = std::chrono::steady_clock::now();
    const Job next(spec);
    ASSERT_TRUE(next.advances());
    EXPECT_TRUE(GetParam() || std::chrono::steady_clock::now() - start >= short_hold_limit);
    EXPECT_EQ(host.task_of(holder.pid()).state, HETSCHED_STATE_LATE);
    EXPECT_EQ(host.usage(spec.unit).last_reason, HETSCHED_REASON_LATE);

    unstick(holder);
    EXPECT_TRUE(holder.advances());
    EXPECT_TRUE(host.schedules(holder.pid()));
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(next.finish(), correct_result);
}

TEST_P(StuckHolder, UnderWaitNobodyOverlapsIt) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_WAIT, short_hold_limit), make_device()};
    const Job holder(spec);
    ASSERT_TRUE(stick(holder));
    const Job next(spec);
    ASSERT_TRUE(host.becomes(holder.pid(), HETSCHED_STATE_LATE));
    EXPECT_TRUE(next.makes_no_progress());
    EXPECT_EQ(host.task_of(next.pid()).state, HETSCHED_STATE_WAITING);

    unstick(holder);
    EXPECT_TRUE(next.advances());
    EXPECT_TRUE(holder.advances());
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(next.finish(), correct_result);
}

TEST_P(StuckHolder, UnderKillItDiesBeforeTheNextStarts) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_KILL, short_hold_limit), make_device()};
    const Job holder(spec);
    ASSERT_TRUE(stick(holder));
    const Job next(spec);
    EXPECT_EQ(holder.process().wait(), 128 + SIGKILL);
    EXPECT_EQ(next.finish(), correct_result);
    EXPECT_EQ(host.usage(spec.unit).last_reason, HETSCHED_REASON_KILLED);
}

INSTANTIATE_TEST_SUITE_P(Is, StuckHolder, testing::Bool(),
                         [](const auto &stopped) { return stopped.param ? "stopped" : "late"; });

using Holders = OnHost;

TEST_F(Holders, AStoppedOneIsNoLongerCharged) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_WAIT, short_hold_limit), make_device()};
    const Job holder(spec);
    ASSERT_TRUE(holder.hang() && stop(holder));
    const Job next(spec);
    ASSERT_TRUE(
        eventually([&] { return host.task_of(holder.pid()).flags & HETSCHED_TASK_STOPPED; }));
    const std::uint64_t charged = host.task_of(holder.pid()).vruntime_ns;
    EXPECT_TRUE(next.makes_no_progress());
    EXPECT_EQ(host.task_of(holder.pid()).vruntime_ns, charged);

    holder.process().signal(SIGCONT);
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(next.finish(), correct_result);
}

TEST_F(Holders, SettingsArePerUnit) {
    const JobSpec strict{host.add_unit(HETSCHED_OVERRUN_KILL, short_hold_limit)};
    const JobSpec patient{host.add_unit(HETSCHED_OVERRUN_KILL, no_hold_limit)};
    const Job doomed(strict);
    const Job spared(patient);
    ASSERT_TRUE(doomed.hang() && spared.hang());
    const Job behind_spared(patient);
    ASSERT_TRUE(host.becomes(behind_spared.pid(), HETSCHED_STATE_WAITING));
    const Job behind_doomed(strict);

    EXPECT_EQ(behind_doomed.finish(), correct_result);
    EXPECT_EQ(doomed.process().wait(), 128 + SIGKILL);
    EXPECT_EQ(behind_spared.steps(), 0);
    EXPECT_EQ(spared.finish(), correct_result);
    EXPECT_EQ(behind_spared.finish(), correct_result);
}

TEST_F(Holders, KilledAtRandomPointsLeaveNoLockHeld) {
    JobSpec spec{host.add_unit(HETSCHED_OVERRUN_WAIT, no_hold_limit), make_device()};
    const Job steady(spec);
    std::minstd_rand random(1);
    for (int round = 0; round < 20; ++round) {
        spec.bursts = round % 2 == 0;
        const Job victim(spec);
        // Some die while they connect, and the others at any point of their work.
        ASSERT_TRUE(round % 4 < 2 || victim.advances());
        std::this_thread::sleep_for(random() % 15000 * 1us);
        victim.process().signal(SIGKILL);
        ASSERT_TRUE(steady.advances()) << "round " << round;
    }
    EXPECT_EQ(steady.finish(), correct_result);
}

using Waiters = OnHost;

TEST_F(Waiters, AStoppedOneIsPassedOverUntilItContinues) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_WAIT, no_hold_limit), make_device()};
    const Job holder(spec);
    ASSERT_TRUE(holder.hang());
    const Job stopped(spec);
    ASSERT_TRUE(host.becomes(stopped.pid(), HETSCHED_STATE_WAITING));
    ASSERT_TRUE(stop(stopped));
    const Job behind(spec);

    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_TRUE(eventually([&] { return behind.steps() > 30; }));
    stopped.process().signal(SIGCONT);
    EXPECT_TRUE(stopped.advances());
    EXPECT_EQ(stopped.finish(), correct_result);
    EXPECT_EQ(behind.finish(), correct_result);
}

TEST_F(Waiters, AStoppedOneKeepsNoMemoryFromOthers) {
    auto unit = detail::sized<hetsched_unit>();
    detail::set_text(unit.name, "small");
    unit.kinds = 1U << HETSCHED_KIND_CUSTOM;
    unit.memory = 100;
    unit.hold_limit_ns = std::chrono::nanoseconds(no_hold_limit).count();
    host.request(HETSCHED_UNIT_ADD, &unit);
    const auto start = [](std::uint64_t memory, bool yields) {
        return Process::fork([=] {
            const auto connection = detail::connect_shared().connection;
            auto setup = detail::sized<hetsched_setup>();
            setup.affinity[HETSCHED_KIND_CUSTOM] = 1;
            setup.memory = memory;
            auto grant = detail::sized<hetsched_wait>();
            if (connection->call(HETSCHED_SETUP, &setup) != 0 ||
                connection->call(HETSCHED_ACQUIRE, &grant) != 0) {
                return 1;
            }
            while (yields && connection->call(HETSCHED_CHECKPOINT, &grant) == 0) {
                std::this_thread::sleep_for(1ms);
            }
            return pause();
        });
    };

    const Process resident = start(60, true);
    ASSERT_TRUE(host.becomes(resident.pid(), HETSCHED_STATE_RUNNING));
    {
        const Process holder = start(0, false);
        ASSERT_TRUE(host.becomes(holder.pid(), HETSCHED_STATE_RUNNING));
        resident.signal(SIGSTOP);
        ASSERT_TRUE(eventually([&] { return resident.stopped(); }));
    }
    const Process next = start(60, true);
    ASSERT_TRUE(host.becomes(next.pid(), HETSCHED_STATE_RUNNING));
    resident.signal(SIGCONT);
    EXPECT_TRUE(host.becomes(resident.pid(), HETSCHED_STATE_RUNNING));
}

TEST_F(Waiters, AHandledSignalDoesNotEndTheWait) {
    JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit), make_device()};
    const auto handled = make_shared_with_children<std::atomic<int>>();
    static std::atomic<int> *counter;
    counter = handled.get();
    const Job holder(spec);
    ASSERT_TRUE(holder.hang());
    spec.options.prepare = [] {
        struct sigaction action {};
        action.sa_handler = [](int) { ++*counter; };
        sigaction(SIGUSR1, &action, nullptr);
    };
    const Job waiter(spec);
    for (int sent = 1; sent <= 5; ++sent) {
        ASSERT_TRUE(host.becomes(waiter.pid(), HETSCHED_STATE_WAITING));
        waiter.process().signal(SIGUSR1);
        ASSERT_TRUE(eventually([&] { return *handled == sent; }));
    }
    EXPECT_EQ(waiter.steps(), 0);
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(waiter.finish(), correct_result);
}

} // namespace
} // namespace hetsched::faults
