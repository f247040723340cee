// SPDX-License-Identifier: MIT
// A `serve` that is stopped.
#include "faults/fixture.hpp"
#include "faults/search.hpp"

#include <hetsched/hetsched.h>
#include <sys/resource.h>

#include <filesystem>

namespace hetsched::faults {
namespace {

class Stall : public OnHost {
  protected:
    Stall() : OnHost(TestHost::Kind::serve) {}

    void SetUp() override {
        if (TestHost::default_kind() == TestHost::Kind::kernel) {
            GTEST_SKIP() << "the module cannot be stopped";
        }
    }

    [[nodiscard]] bool stop_serve() const {
        host.serve().signal(SIGSTOP);
        return eventually([&] { return host.serve().stopped(); });
    }
};

TEST_F(Stall, JobsCarryOnAtFullSpeedAndRejoin) {
    JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)};
    const Job holder(spec);
    ASSERT_TRUE(holder.hang());
    const Job waiter(spec);
    ASSERT_TRUE(host.becomes(waiter.pid(), HETSCHED_STATE_WAITING));
    ASSERT_TRUE(stop_serve());
    spec.bursts = true;
    const Job newcomer(spec);
    holder.unhang();

    // A job that waited for the host at each step, or even at each retry, would take far longer.
    for (const Job *job : {&holder, &waiter, &newcomer}) {
        EXPECT_TRUE(eventually([&] { return job->steps() > 300; })) << job->process().err();
    }
    EXPECT_TRUE(contains(waiter.process().err(), "stopped or stalled")) << waiter.process().err();

    host.serve().signal(SIGCONT);
    for (const Job *job : {&holder, &waiter, &newcomer}) {
        EXPECT_TRUE(host.schedules(job->pid()));
        EXPECT_EQ(job->finish(), correct_result);
        EXPECT_LE(job->warnings(), 1) << job->process().err();
    }
}

TEST_F(Stall, JobsOnAnExclusiveUnitStillTakeTurns) {
    const std::string unit = host.add_unit(HETSCHED_OVERRUN_WAIT, no_hold_limit);
    const JobSpec spec{unit, make_device()};
    const Job holder(spec);
    ASSERT_TRUE(holder.advances());
    ASSERT_TRUE(stop_serve());
    const Job newcomer(spec);
    EXPECT_TRUE(eventually([&] { return newcomer.steps() > 20; })) << newcomer.process().err();
    EXPECT_TRUE(holder.advances());
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(newcomer.finish(), correct_result);
    host.serve().signal(SIGCONT);
}

TEST_F(Stall, ALongWaitForAHostThatRunsIsNoStall) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)};
    const Job holder(spec);
    ASSERT_TRUE(holder.hang());
    const Job waiter(spec);
    ASSERT_TRUE(host.becomes(waiter.pid(), HETSCHED_STATE_WAITING));
    std::this_thread::sleep_for(2200ms);
    EXPECT_EQ(waiter.steps(), 0U);
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(waiter.finish(), correct_result);
    EXPECT_EQ(waiter.warnings(), 0) << waiter.process().err();
}

TEST_F(Stall, AWaiterThatCouldNotMapTheHeartbeatCarriesOnToo) {
    JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)};
    const Job holder(spec);
    ASSERT_TRUE(holder.hang());
    const Process waiter = Process::fork([&] {
        closefrom(STDERR_FILENO + 1);
        const rlimit room_for_the_socket{4, 4};
        setrlimit(RLIMIT_NOFILE, &room_for_the_socket);
        hetsched_grant *grant = nullptr;
        return hetsched_acquire(spec.unit.c_str(), &grant);
    });
    ASSERT_TRUE(host.becomes(waiter.pid(), HETSCHED_STATE_WAITING));
    ASSERT_TRUE(stop_serve());
    EXPECT_EQ(waiter.finish().status, 0);
    host.serve().signal(SIGCONT);
    EXPECT_EQ(holder.finish(), correct_result);
}

TEST_F(Stall, AHostThatCameBackUnwatchedIsUsedAtOnce) {
    ASSERT_TRUE(stop_serve());
    auto info = detail::sized<hetsched_info>();
    ASSERT_EQ(detail::connect_socket(host.address(), 200ms).connection->call(HETSCHED_INFO, &info),
              -ETIME);
    EXPECT_EQ(detail::connect_socket(host.address()).error, -ETIME);
    host.serve().signal(SIGCONT);
    host.must({"status"});
    EXPECT_EQ(detail::connect_socket(host.address()).error, 0);
}

TEST_F(Stall, AWaitingSearchFinishes) {
    host.add_cpu();
    const Job rival({"cpu"});
    ASSERT_TRUE(rival.hang());
    const Process search = start_search();
    ASSERT_TRUE(host.becomes(search.pid(), HETSCHED_STATE_WAITING)) << search.err();
    ASSERT_TRUE(stop_serve());
    EXPECT_EQ(finish_search(search), correct_result);
    host.serve().signal(SIGCONT);
    EXPECT_EQ(rival.finish(), correct_result);
}

TEST_F(Stall, ASearchStillSavesOnSigterm) {
    host.add_cpu();
    const std::string file = host.dir().file("search.state");
    const Process search =
        Process::spawn({support::program("hetsched-md5"), "2f2d399f0ea8844859fe5514b304733b",
                        "--length", "9", "--on", "cpu", "--state", file});
    ASSERT_TRUE(host.becomes(search.pid(), HETSCHED_STATE_RUNNING)) << search.err();
    ASSERT_TRUE(stop_serve());
    search.signal(SIGTERM);
    EXPECT_NE(search.finish().status, support::Result::timed_out);
    EXPECT_TRUE(std::filesystem::exists(file)) << search.err();
    host.serve().signal(SIGCONT);
}

TEST_F(Stall, ACommandFailsAndHasNoEffectLater) {
    ASSERT_TRUE(stop_serve());
    const std::string ctl = support::program("hetsched-ctl");
    for (const Process &command : {Process::spawn({ctl, "status"}), Process::spawn({ctl, "off"})}) {
        const support::Result result = command.finish();
        EXPECT_EQ(result.status, 1);
        EXPECT_TRUE(contains(result.err, "stopped or stalled")) << result.err;
    }
    host.serve().signal(SIGCONT);
    auto info = detail::sized<hetsched_info>();
    host.request(HETSCHED_INFO, &info);
    EXPECT_EQ(info.state & HETSCHED_HOST_OFF, 0U);
}

} // namespace
} // namespace hetsched::faults
