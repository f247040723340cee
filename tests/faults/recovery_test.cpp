// SPDX-License-Identifier: MIT
// Hosts that are missing, go away or are switched off, and what the administrator can take away.
#include "faults/fixture.hpp"
#include "faults/search.hpp"

#include <sched.h>
#include <sys/mount.h>

namespace hetsched::faults {
namespace {

class Recovery : public OnHost {
  protected:
    /// One job hangs while it holds the unit, and the other waits.
    [[nodiscard]] bool queue_up(const Job &holder, const Job &waiter) const {
        return holder.hang() && rig.becomes(waiter.pid(), HETSCHED_STATE_WAITING);
    }

    /// Whether the host keeps the two apart, each way round.
    [[nodiscard]] bool take_turns(const Job &one, const Job &other) const {
        for (const auto &[holder, waiter] : {std::tie(one, other), std::tie(other, one)}) {
            if (!rig.schedules(holder.pid()) || !queue_up(holder, waiter)) {
                return false;
            }
            holder.unhang();
        }
        return true;
    }

    static void expect_right_after_one_warning(const Job &job) {
        EXPECT_EQ(job.finish(), right);
        EXPECT_EQ(job.warnings(), 1) << job.process().err();
    }
};

TEST_F(Recovery, JobsThatStartBeforeTheHostJoinIt) {
    Plan plan{rig.add_unit(HETSCHED_OVERRUN_SHARE, never)};
    rig.take_away();
    const Job steady(plan);
    plan.bursts = true;
    const Job bursty(plan);
    ASSERT_TRUE(eventually([&] { return steady.steps() > 50 && bursty.steps() > 50; }));
    EXPECT_EQ(bursty.warnings(), 1) << bursty.process().err();
    EXPECT_EQ(bursty.finish(), right);

    rig.bring_back();
    plan.bursts = false;
    const Job newcomer(plan);
    EXPECT_TRUE(take_turns(steady, newcomer));
    expect_right_after_one_warning(steady);
    EXPECT_EQ(newcomer.finish(), right);
}

TEST_F(Recovery, HoldersAndWaitersOutliveARestart) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_SHARE, never)};
    const Job one(plan);
    const Job other(plan);
    ASSERT_TRUE(take_turns(one, other));
    rig.take_away();
    ASSERT_TRUE(one.hang());
    EXPECT_TRUE(other.advances());
    one.unhang();
    EXPECT_TRUE(one.advances());

    rig.bring_back();
    EXPECT_TRUE(take_turns(one, other));
    expect_right_after_one_warning(one);
    expect_right_after_one_warning(other);
}

TEST_F(Recovery, ALoneHolderNoticesThatItsHostHasGone) {
    const Job job({rig.add_unit(HETSCHED_OVERRUN_SHARE, never)});
    ASSERT_TRUE(job.advances());
    rig.take_away();
    rig.bring_back();
    EXPECT_TRUE(rig.schedules(job.pid()));
    EXPECT_EQ(job.finish(), right);
}

TEST_F(Recovery, AJobThatWaitsForTheLockOfAnExclusiveUnitRejoinsToo) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_WAIT, never), make_device()};
    const Job holder(plan);
    const Job waiter(plan);
    ASSERT_TRUE(take_turns(waiter, holder) && queue_up(holder, waiter));
    rig.switch_to(HETSCHED_SWITCH_OFF);
    EXPECT_TRUE(waiter.stands_still());
    rig.switch_to(0);
    EXPECT_TRUE(rig.schedules(waiter.pid()));
    EXPECT_EQ(holder.finish(), right);
    EXPECT_EQ(waiter.finish(), right);
}

TEST_F(Recovery, JobsOnAnExclusiveUnitNeverOverlapWithoutAHost) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_WAIT, never), make_device()};
    const Job one(plan);
    const Job other(plan);
    ASSERT_TRUE(take_turns(one, other));
    rig.take_away();
    const std::uint64_t before = one.steps() + other.steps();
    EXPECT_TRUE(eventually([&] { return one.steps() + other.steps() > before + 100; }));

    rig.bring_back();
    EXPECT_TRUE(take_turns(one, other));
    EXPECT_EQ(one.finish(), right);
    EXPECT_EQ(other.finish(), right);
}

/// Makes `folder` this process's /run, so that the system socket is the test's own.
void replace_run(const std::string &folder) {
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount(folder.c_str(), "/run", "", MS_BIND, nullptr) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot replace /run");
    }
}

TEST_F(Recovery, AnEmbeddedHostGivesWayToASharedOne) {
    Plan plan{"cpu"};
    const std::string &folder = rig.dir().path();
    plan.options.prepare = [&] { replace_run(folder); };
    plan.options.env = {{"HETSCHED_HOST", std::nullopt}, {"OCL_ICD_VENDORS", folder}};
    if (Process::fork([] { return 0; }, plan.options).wait() != 0) {
        GTEST_SKIP() << "cannot make a mount namespace";
    }
    if (!rig.is_kernel() && access(detail::device_path, F_OK) == 0) {
        GTEST_SKIP() << "the job would find this machine's module";
    }
    ASSERT_EQ(symlink("socket", rig.dir().file("hetsched.sock").c_str()), 0);
    rig.add_cpu();
    rig.take_away();
    const Job job(plan);
    ASSERT_TRUE(job.advances()) << job.process().err();
    EXPECT_EQ(job.warnings(), 1) << job.process().err();

    rig.bring_back();
    EXPECT_TRUE(rig.becomes(job.pid(), HETSCHED_STATE_RUNNING));
    EXPECT_EQ(job.finish(), right);
}

TEST_F(Recovery, OffFreesEveryoneAndOnBringsThemBack) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_SHARE, never)};
    const Job holder(plan);
    const Job waiter(plan);
    ASSERT_TRUE(queue_up(holder, waiter));
    rig.must({"off"});
    EXPECT_TRUE(waiter.advances());
    EXPECT_EQ(rig.usage(plan.unit).last_reason, HETSCHED_REASON_OFF);
    holder.unhang();
    EXPECT_TRUE(holder.advances());
    expect_right_after_one_warning(Job(plan));

    rig.must({"on"});
    EXPECT_TRUE(take_turns(holder, waiter));
    expect_right_after_one_warning(holder);
    expect_right_after_one_warning(waiter);
}

TEST_F(Recovery, RevokingStartsTheNextAndStatusSaysWhy) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_SHARE, never)};
    const Job holder(plan);
    const Job waiter(plan);
    ASSERT_TRUE(queue_up(holder, waiter));
    rig.must({"revoke", "--pid", std::to_string(holder.pid())});
    EXPECT_TRUE(waiter.advances());
    EXPECT_TRUE(contains(rig.must({"status"}), "by an administrator"));

    holder.unhang();
    EXPECT_TRUE(take_turns(holder, waiter));
    EXPECT_EQ(holder.finish(), right);
    EXPECT_EQ(waiter.finish(), right);
}

TEST_F(Recovery, RevokingOnAnExclusiveUnitCausesNoOverlap) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_WAIT, never), make_device()};
    const Job holder(plan);
    const Job waiter(plan);
    ASSERT_TRUE(queue_up(holder, waiter));
    rig.must({"revoke", "--unit", plan.unit});
    EXPECT_TRUE(waiter.stands_still());

    holder.unhang();
    EXPECT_TRUE(take_turns(waiter, holder));
    EXPECT_EQ(holder.finish(), right);
    EXPECT_EQ(waiter.finish(), right);
}

TEST_F(Recovery, JobsOfARemovedUnitCarryOnAndRejoinIt) {
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_SHARE, never)};
    const Job holder(plan);
    const Job waiter(plan);
    ASSERT_TRUE(waiter.advances());
    ASSERT_TRUE(queue_up(holder, waiter));
    rig.must({"unit", "remove", plan.unit});
    EXPECT_TRUE(waiter.advances());
    holder.unhang();
    EXPECT_TRUE(holder.advances());

    rig.restore_units();
    EXPECT_TRUE(take_turns(holder, waiter));
    expect_right_after_one_warning(holder);
    expect_right_after_one_warning(waiter);
}

TEST_F(Recovery, ASearchThatCanMigrateSurvivesARestart) {
    rig.add_cpu();
    const Job rival({"cpu"});
    ASSERT_TRUE(rival.hang());
    const Process search = start_search();
    ASSERT_TRUE(rig.becomes(search.pid(), HETSCHED_STATE_WAITING)) << search.err();
    rival.unhang();
    rig.take_away();
    rig.bring_back();
    EXPECT_EQ(finish_search(search), right);
    EXPECT_EQ(rival.finish(), right);
}

TEST_F(Recovery, JobsSurviveTheHostComingAndGoingManyTimes) {
    // Loading a module is slow under emulation.
    const int cycles = !rig.is_kernel() || getenv("THOROUGH") != nullptr ? 200 : 5;
    const Plan exclusive{rig.add_unit(HETSCHED_OVERRUN_WAIT, never), make_device()};
    const Job one(exclusive);
    const Job other(exclusive);
    const Job lone({rig.add_unit(HETSCHED_OVERRUN_SHARE, never)});
    for (int cycle = 0; cycle < cycles; ++cycle) {
        // In between, the host goes at whatever point of rejoining the jobs have reached.
        if (cycle % 20 == 0) {
            ASSERT_TRUE(rig.schedules(lone.pid()) && take_turns(one, other)) << "cycle " << cycle;
        }
        rig.take_away();
        rig.bring_back();
    }
    EXPECT_TRUE(take_turns(one, other));
    for (const Job *job : {&one, &other, &lone}) {
        EXPECT_EQ(job->finish(), right);
    }
}

} // namespace
} // namespace hetsched::faults
