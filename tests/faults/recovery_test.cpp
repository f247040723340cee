// SPDX-License-Identifier: MIT
// Hosts that are missing, go away or are switched off, and grants and units that the administrator
// removes.
#include "faults/fixture.hpp"
#include "faults/search.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <filesystem>

namespace hetsched::faults {
namespace {

class Recovery : public OnHost {
  protected:
    /// One job hangs while it holds the unit, and the other waits.
    [[nodiscard]] bool queue_up(const Job &holder, const Job &waiter) const {
        return holder.hang() && host.becomes(waiter.pid(), HETSCHED_STATE_WAITING);
    }

    /// Whether the host keeps the two apart, each way round.
    [[nodiscard]] bool take_turns(const Job &one, const Job &other) const {
        for (const auto &[holder, waiter] : {std::tie(one, other), std::tie(other, one)}) {
            if (!host.schedules(holder.pid()) || !queue_up(holder, waiter)) {
                return false;
            }
            holder.unhang();
        }
        return true;
    }

    static void expect_correct_after_one_warning(const Job &job) {
        EXPECT_EQ(job.finish(), correct_result);
        EXPECT_EQ(job.warnings(), 1) << job.process().err();
    }
};

TEST_F(Recovery, JobsThatStartBeforeTheHostJoinIt) {
    JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)};
    host.shut_down();
    const Job steady(spec);
    spec.bursts = true;
    const Job bursty(spec);
    ASSERT_TRUE(eventually([&] { return steady.steps() > 50 && bursty.steps() > 50; }));
    EXPECT_EQ(bursty.warnings(), 1) << bursty.process().err();
    EXPECT_EQ(bursty.finish(), correct_result);

    host.restart();
    spec.bursts = false;
    const Job newcomer(spec);
    EXPECT_TRUE(take_turns(steady, newcomer));
    expect_correct_after_one_warning(steady);
    EXPECT_EQ(newcomer.finish(), correct_result);
}

TEST_F(Recovery, HoldersAndWaitersOutliveARestart) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)};
    const Job one(spec);
    const Job other(spec);
    ASSERT_TRUE(take_turns(one, other));
    host.shut_down();
    ASSERT_TRUE(one.hang());
    EXPECT_TRUE(other.advances());
    one.unhang();
    EXPECT_TRUE(one.advances());

    host.restart();
    EXPECT_TRUE(take_turns(one, other));
    expect_correct_after_one_warning(one);
    expect_correct_after_one_warning(other);
}

TEST_F(Recovery, ALoneHolderNoticesThatItsHostHasGone) {
    const Job job({host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)});
    ASSERT_TRUE(job.advances());
    host.shut_down();
    host.restart();
    EXPECT_TRUE(host.schedules(job.pid()));
    EXPECT_EQ(job.finish(), correct_result);
}

TEST_F(Recovery, AJobThatWaitsForTheLockOfAnExclusiveUnitRejoinsToo) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_WAIT, no_hold_limit), make_device()};
    const Job holder(spec);
    const Job waiter(spec);
    ASSERT_TRUE(take_turns(waiter, holder) && queue_up(holder, waiter));
    host.switch_to(HETSCHED_SWITCH_OFF);
    EXPECT_TRUE(waiter.makes_no_progress());
    host.switch_to(0);
    EXPECT_TRUE(host.schedules(waiter.pid()));
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(waiter.finish(), correct_result);
}

TEST_F(Recovery, JobsOnAnExclusiveUnitNeverOverlapWithoutAHost) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_WAIT, no_hold_limit), make_device()};
    const Job one(spec);
    const Job other(spec);
    ASSERT_TRUE(take_turns(one, other));
    host.shut_down();
    const std::uint64_t before = one.steps() + other.steps();
    EXPECT_TRUE(eventually([&] { return one.steps() + other.steps() > before + 100; }));

    host.restart();
    EXPECT_TRUE(take_turns(one, other));
    EXPECT_EQ(one.finish(), correct_result);
    EXPECT_EQ(other.finish(), correct_result);
}

/// Makes `folder` this process's /run, so that the system socket is the test's own.
void replace_run(const std::string &folder) {
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount(folder.c_str(), "/run", "", MS_BIND, nullptr) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot replace /run");
    }
}

TEST_F(Recovery, AnEmbeddedHostGivesWayToASharedOne) {
    JobSpec spec{"cpu"};
    const std::string &folder = host.dir().path();
    spec.options.prepare = [&] { replace_run(folder); };
    spec.options.env = {{"HETSCHED_HOST", std::nullopt}, {"OCL_ICD_VENDORS", folder}};
    if (Process::fork([] { return 0; }, spec.options).wait() != 0) {
        GTEST_SKIP() << "cannot make a mount namespace";
    }
    if (!host.is_kernel() && access(detail::device_path, F_OK) == 0) {
        GTEST_SKIP() << "the job would find this machine's module";
    }
    ASSERT_EQ(symlink("socket", host.dir().file("hetsched.sock").c_str()), 0);
    host.add_cpu();
    host.shut_down();
    const Job job(spec);
    ASSERT_TRUE(job.advances()) << job.process().err();
    EXPECT_EQ(job.warnings(), 1) << job.process().err();

    host.restart();
    EXPECT_TRUE(host.becomes(job.pid(), HETSCHED_STATE_RUNNING));
    EXPECT_EQ(job.finish(), correct_result);
}

TEST_F(Recovery, AJobThatSeesOnlyTheSocketsFolderRejoinsANewServe) {
    const std::string machine = host.dir().file("machine");
    const std::string container = host.dir().file("container");
    std::filesystem::create_directories(machine + "/hetsched");
    std::filesystem::create_directories(container + "/hetsched");
    const support::Options outside{.env = {{"HETSCHED_HOST", std::nullopt}},
                                   .prepare = [&] { replace_run(machine); }};
    if (access(detail::device_path, F_OK) == 0 ||
        Process::fork([] { return 0; }, outside).wait() != 0) {
        GTEST_SKIP() << "it needs a mount namespace, and a machine without the module";
    }
    JobSpec spec{.unit = "device", .options = outside};
    spec.options.prepare = [&] {
        replace_run(container);
        mount((machine + "/hetsched").c_str(), "/run/hetsched", "", MS_BIND, nullptr);
    };
    const std::string ctl = support::program("hetsched-ctl");
    const std::string config = host.dir().file("config");
    support::write_file(config, "unit device --kind custom\n");

    std::optional<Job> job;
    for (int start = 0; start < 2; ++start) {
        const Process serve =
            Process::spawn({ctl, "serve", "--config", config, "--state-dir", machine}, outside);
        ASSERT_TRUE(eventually([&] { return contains(serve.err(), "serving"); })) << serve.err();
        if (!job) {
            job.emplace(spec);
        }
        EXPECT_TRUE(eventually([&] {
            return contains(support::run({ctl, "status"}, outside).out, "1 holding");
        })) << job->process().err();
    }
    EXPECT_EQ(job->finish(), correct_result);
}

TEST_F(Recovery, OffFreesEveryoneAndOnBringsThemBack) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)};
    const Job holder(spec);
    const Job waiter(spec);
    ASSERT_TRUE(queue_up(holder, waiter));
    host.must({"off"});
    EXPECT_TRUE(waiter.advances());
    EXPECT_EQ(host.usage(spec.unit).last_reason, HETSCHED_REASON_OFF);
    holder.unhang();
    EXPECT_TRUE(holder.advances());
    expect_correct_after_one_warning(Job(spec));

    host.must({"on"});
    EXPECT_TRUE(take_turns(holder, waiter));
    expect_correct_after_one_warning(holder);
    expect_correct_after_one_warning(waiter);
}

TEST_F(Recovery, RevokingStartsTheNextAndStatusSaysWhy) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)};
    const Job holder(spec);
    const Job waiter(spec);
    ASSERT_TRUE(queue_up(holder, waiter));
    host.must({"revoke", "--pid", std::to_string(holder.pid())});
    EXPECT_TRUE(waiter.advances());
    EXPECT_TRUE(contains(host.must({"status"}), "by an administrator"));

    holder.unhang();
    EXPECT_TRUE(take_turns(holder, waiter));
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(waiter.finish(), correct_result);
}

TEST_F(Recovery, RevokingOnAnExclusiveUnitCausesNoOverlap) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_WAIT, no_hold_limit), make_device()};
    const Job holder(spec);
    const Job waiter(spec);
    ASSERT_TRUE(queue_up(holder, waiter));
    host.must({"revoke", "--unit", spec.unit});
    EXPECT_TRUE(waiter.makes_no_progress());

    holder.unhang();
    EXPECT_TRUE(take_turns(waiter, holder));
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(waiter.finish(), correct_result);
}

TEST_F(Recovery, JobsOfARemovedUnitCarryOnAndRejoinIt) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)};
    const Job holder(spec);
    const Job waiter(spec);
    ASSERT_TRUE(waiter.advances());
    ASSERT_TRUE(queue_up(holder, waiter));
    host.must({"unit", "remove", spec.unit});
    EXPECT_TRUE(waiter.advances());
    holder.unhang();
    EXPECT_TRUE(holder.advances());

    host.restore_units();
    EXPECT_TRUE(take_turns(holder, waiter));
    expect_correct_after_one_warning(holder);
    expect_correct_after_one_warning(waiter);
}

TEST_F(Recovery, AJobThatComesBackToAUnitThatExcludesItFails) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "changing users needs root";
    }
    JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)};
    spec.options.uid = alice;
    const Job job(spec);
    ASSERT_TRUE(job.advances());
    host.must({"off"});
    host.must({"unit", "set", spec.unit, "--group", std::to_string(bob)});
    host.must({"on"});
    const support::Result result = job.process().finish();
    EXPECT_EQ(result.status, 1);
    EXPECT_TRUE(contains(result.err, "hetsched_checkpoint gave " + std::to_string(-EACCES)))
        << result.err;
}

TEST_F(Recovery, ASearchThatCanMigrateSurvivesARestart) {
    host.add_cpu();
    const Job rival({"cpu"});
    ASSERT_TRUE(rival.hang());
    const Process search = start_search();
    ASSERT_TRUE(host.becomes(search.pid(), HETSCHED_STATE_WAITING)) << search.err();
    rival.unhang();
    host.shut_down();
    host.restart();
    EXPECT_EQ(finish_search(search), correct_result);
    EXPECT_EQ(rival.finish(), correct_result);
}

TEST_F(Recovery, JobsSurviveTheHostComingAndGoingManyTimes) {
    // Loading a module is slow under emulation.
    const int cycles = !host.is_kernel() || getenv("THOROUGH") != nullptr ? 200 : 5;
    const JobSpec exclusive{host.add_unit(HETSCHED_OVERRUN_WAIT, no_hold_limit), make_device()};
    const Job one(exclusive);
    const Job other(exclusive);
    const Job lone({host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)});
    for (int cycle = 0; cycle < cycles; ++cycle) {
        // In the other cycles, the host goes away while the jobs are still rejoining it.
        if (cycle % 20 == 0) {
            ASSERT_TRUE(host.schedules(lone.pid()) && take_turns(one, other)) << "cycle " << cycle;
        }
        host.shut_down();
        host.restart();
    }
    EXPECT_TRUE(take_turns(one, other));
    for (const Job *job : {&one, &other, &lone}) {
        EXPECT_EQ(job->finish(), correct_result);
    }
}

} // namespace
} // namespace hetsched::faults
