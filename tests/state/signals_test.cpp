// SPDX-License-Identifier: MIT
// Options::save_on_signals().
#include "state/fixture.hpp"

#include <sys/resource.h>

#include <csignal>
#include <latch>

namespace hetsched::test {
namespace {

using support::Process;

std::atomic<int> handled;

void count_signal(int) {
    ++handled;
}

struct Signals : WithStateFile {
    Signals() {
        std::signal(SIGTERM, SIG_DFL);
        std::signal(SIGINT, SIG_DFL);
        handled = 0;
    }

    /// Options that make the call after that round.
    [[nodiscard]] Options calling(std::uint64_t round, const std::function<void()> &call) const {
        return Options().state_file(path).save_on_signals().stop_when(
            [=](Progress at) { return at.done == round && (call(), false); });
    }

    Report run(const Options &options) {
        SampleState state;
        return task.run(state, options);
    }

    /// The exit status of a child that makes this run.
    int status_of(const Options &options) {
        return Process::fork([&] { return run(options).finished() ? 0 : 1; }).finish().status;
    }
};

TEST_F(Signals, EndTheProcessOnceItHasSaved) {
    EXPECT_EQ(status_of(calling(7, [] { raise(SIGTERM); })), 128 + SIGTERM);
    EXPECT_EQ(run_until(8), 7);
    EXPECT_EQ(status_of(calling(20, [] { raise(SIGINT); })), 128 + SIGINT);
    EXPECT_EQ(run_until(21), 20);
}

TEST_F(Signals, ReachTheProgramsHandlerAfterTheSave) {
    std::signal(SIGTERM, count_signal);
    const auto twice = [] {
        raise(SIGTERM);
        raise(SIGTERM);
        EXPECT_EQ(handled, 0);
    };
    EXPECT_FALSE(run(calling(7, twice)).finished());
    EXPECT_EQ(handled, 1);
    EXPECT_EQ(run_until(8), 7);

    EXPECT_TRUE(run(calling(0, {})).finished());
    EXPECT_EQ(std::signal(SIGTERM, SIG_DFL), count_signal);
}

TEST_F(Signals, StayIgnored) {
    std::signal(SIGINT, SIG_IGN);
    EXPECT_TRUE(run(calling(7, [] { raise(SIGINT); })).finished());
}

TEST_F(Signals, ActAtOnceWithNoStateFile) {
    std::signal(SIGTERM, count_signal);
    const auto once = [] {
        raise(SIGTERM);
        EXPECT_EQ(handled, 1);
    };
    EXPECT_TRUE(run(calling(7, once).state_file("")).finished());
}

TEST_F(Signals, DoNotLoseATerminationBehindAnInterrupt) {
    std::signal(SIGINT, count_signal);
    EXPECT_EQ(status_of(calling(7, [] { raise(SIGINT), raise(SIGTERM); })), 128 + SIGTERM);
}

TEST_F(Signals, EndAChildThatAStepHasForked) {
    const auto fork_worker = [] {
        EXPECT_EQ(Process::fork([] { return raise(SIGTERM); }).finish().status, 128 + SIGTERM);
    };
    EXPECT_TRUE(run(calling(7, fork_worker)).finished());
}

TEST_F(Signals, InterruptAStepThatHangs) {
    const auto hang = [] {
        for (;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
            raise(SIGINT);
        }
    };
    EXPECT_EQ(status_of(calling(7, hang)), 128 + SIGINT);
}

TEST_F(Signals, EndAWaitForAUnit) {
    add_unit("one", "cpu");
    run_until(5);
    const auto holder = Process::fork([] {
        hetsched_grant *grant = nullptr;
        return hetsched_acquire("one", &grant) + pause();
    });
    host.must({"unit", "set", "one", "--overrun", "wait"});
    ASSERT_TRUE(host.reaches(holder.pid(), "running") || host.reaches(holder.pid(), "late"));
    const auto waiter = Process::fork([&] { return run(calling(0, {}).on("one")).finished(); });
    ASSERT_TRUE(host.reaches(waiter.pid(), "waiting"));
    waiter.signal(SIGTERM);
    EXPECT_EQ(waiter.finish().status, 128 + SIGTERM);
    EXPECT_EQ(run_until(6), 5);
}

TEST_F(Signals, WaitForEveryRunToSave) {
    const std::string slow_path = folder.file("slow.state");
    const auto child = Process::fork([&] {
        std::latch both_running(2);
        const auto lag = [&] {
            both_running.arrive_and_wait();
            std::this_thread::sleep_for(std::chrono::milliseconds(500));
        };
        const auto slow =
            std::async(std::launch::async, [&] { run(calling(3, lag).state_file(slow_path)); });
        run(calling(7, [&] { both_running.arrive_and_wait(), raise(SIGTERM); }));
        return (std::_Exit(0), 0);
    });
    EXPECT_EQ(child.finish().status, 128 + SIGTERM);
    EXPECT_EQ(run_until(8), 7);
    path = slow_path;
    EXPECT_GE(run_until(100), 3);
}

TEST_F(Signals, ActAfterAnExceptionToo) {
    const auto fail = [] {
        raise(SIGTERM);
        throw std::runtime_error("a worker has gone");
    };
    const auto result = Process::fork([&] { return run(calling(7, fail)).finished(); }).finish();
    EXPECT_EQ(result.status, 128 + SIGTERM);
    EXPECT_THAT(result.err, testing::HasSubstr("a worker has gone"));
    EXPECT_EQ(run_until(8), 7);
}

TEST_F(Signals, StopARunWithinARun) {
    const auto inner = [&] {
        run(calling(2, [] { raise(SIGTERM); }).state_file(folder.file("inner")).unscheduled());
        std::_Exit(0);
    };
    EXPECT_EQ(status_of(calling(7, inner)), 128 + SIGTERM);
    EXPECT_EQ(run_until(8), 7);
}

TEST_F(Signals, GiveWayToAFailedSave) {
    const auto fill_disk = [] {
        std::signal(SIGXFSZ, SIG_IGN);
        const rlimit tiny{16, 16};
        setrlimit(RLIMIT_FSIZE, &tiny);
        raise(SIGTERM);
    };
    const auto child = Process::fork([&] {
        try {
            run(calling(7, fill_disk));
        } catch (const Error &error) {
            return static_cast<int>(error.code());
        }
        return 0;
    });
    EXPECT_EQ(child.finish().status, static_cast<int>(Errc::state));
}

} // namespace
} // namespace hetsched::test
