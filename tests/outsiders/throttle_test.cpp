// SPDX-License-Identifier: MIT
// Stopping and continuing real processes.
#include "hetsched-ctl/outsiders/pause.hpp"
#include "hetsched-ctl/outsiders/throttle.hpp"
#include "support/process.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ptrace.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <numeric>
#include <sstream>

namespace hetsched::ctl::outsiders {
namespace {

using namespace std::chrono_literals;
using support::eventually;
using support::Process;

bool reaches(const ProcessHandle &process, char state) {
    return eventually([&] { return process.status().state == state; });
}

/// Against one other user, on a fake clock. The outsider's share is 80% until it runs for less than
/// `full_at` of the time, and the host hears of it half a second late.
double share_over_30_seconds(double full_at) {
    ShareController controller;
    std::deque<double> shares(2, 0.8);
    Clock::time_point now;
    Time lead{};
    for (int sample = 0; sample < 120; ++sample) {
        lead = std::max(lead + duration_cast<Time>(250ms * (2 * shares.at(sample) - 1)), Time{});
        shares.push_back(0.8 *
                         std::min(controller.run_fraction(lead, now += 250ms) / full_at, 1.0));
    }
    EXPECT_NEAR(shares.back(), 0.5, 0.05) << "it has settled";
    return std::accumulate(shares.begin(), shares.end(), 0.0) / static_cast<double>(shares.size());
}

TEST(Controller, ReachesAnEqualShareHoweverMuchWorkIsQueued) {
    for (const double full_at : {1.0, 0.1, 0.02}) {
        EXPECT_NEAR(share_over_30_seconds(full_at), 0.5, 0.03) << full_at;
    }
}

/// A group's leader cannot begin a session, so the child first leaves its group.
void begin_session() {
    while (setsid() < 0) {
        setpgid(0, getpgid(getppid()));
    }
}

struct Pauses : testing::Test {
    Process sleeper = Process::spawn({"sleep", "1000"}, {.prepare = begin_session});
    ProcessHandle process{sleeper.pid()};

    void SetUp() override { ASSERT_TRUE(reaches(process, 'S')); }

    bool can_trace() const {
        TracePause paused(process, Clock::now() + 1min);
        return eventually([&] { return process.status().state == 't'; }, 5s);
    }
};

TEST_F(Pauses, EndWhenTheirOwnerIsKilled) {
    const Process owner = Process::fork([&] {
        const SignalPause paused(process);
        return pause();
    });
    ASSERT_TRUE(reaches(process, 'T'));
    owner.signal(SIGKILL);
    EXPECT_TRUE(reaches(process, 'S'));
}

TEST_F(Pauses, ByTracingEndWhenTheirOwnerIsKilled) {
    if (!can_trace()) {
        GTEST_SKIP() << "ptrace is not allowed here";
    }
    const Process owner = Process::fork([&] {
        const TracePause paused(process, Clock::now() + 1h);
        return pause();
    });
    ASSERT_TRUE(reaches(process, 't'));
    owner.signal(SIGKILL);
    EXPECT_TRUE(reaches(process, 'S'));
}

TEST_F(Pauses, KeepAStopThatCameMeanwhile) {
    {
        const SignalPause paused(process);
        ASSERT_TRUE(reaches(process, 'T'));
        sleeper.signal(SIGSTOP);
    }
    EXPECT_EQ(process.status().state, 'T');
    sleeper.signal(SIGCONT);
    EXPECT_TRUE(reaches(process, 'S'));
}

TEST_F(Pauses, NeverReachAProcessThatHasGone) {
    sleeper = Process::spawn({"true"});
    EXPECT_FALSE(process.exists());
    EXPECT_EQ(SignalPause(process).error(), ESRCH);
}

TEST_F(Pauses, OfAThrottleLeaveAStoppedProcessStopped) {
    sleeper.signal(SIGSTOP);
    ASSERT_TRUE(reaches(process, 'T'));
    {
        const Throttle throttle(process, 0.5);
        EXPECT_FALSE(eventually([&] { return process.status().state != 'T'; }, 300ms));
    }
    EXPECT_EQ(process.status().state, 'T');
}

TEST_F(Pauses, OfAThrottleLeaveADebuggedProcessAlone) {
    if (ptrace(PTRACE_SEIZE, sleeper.pid(), nullptr, nullptr) != 0) {
        GTEST_SKIP() << "ptrace is not allowed here";
    }
    const Throttle throttle(process, 0.2);
    EXPECT_FALSE(eventually([&] { return process.status().state != 'S'; }, 300ms));
}

TEST_F(Pauses, OfAThrottleRepeatUntilItIsLifted) {
    Throttle throttle(process, 0.5);
    for (int period = 0; period < 3; ++period) {
        throttle.set(0.5);
        ASSERT_TRUE(reaches(process, 'T') && reaches(process, 'S'));
    }
    throttle.set(1);
    EXPECT_TRUE(eventually([&] {
        throttle.set(1);
        return !eventually([&] { return process.status().state == 'T'; }, 250ms);
    }));
}

TEST_F(Pauses, OfAThrottleHoldAProcessThatIsSentSigcont) {
    if (!can_trace()) {
        GTEST_SKIP() << "ptrace is not allowed here";
    }
    Throttle throttle(process, 0.1);
    EXPECT_TRUE(eventually([&] {
        throttle.set(0.1);
        sleeper.signal(SIGCONT);
        return process.status().state == 't';
    }));
}

TEST_F(Pauses, ByTracingHoldEveryThreadAndLoseNoSignal) {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "ThreadSanitizer merges queued signals";
#endif
    if (!can_trace()) {
        GTEST_SKIP() << "ptrace is not allowed here";
    }
    constexpr int signals = 200;
    const Process counter = Process::fork([] {
        static std::atomic<int> taken = 0;
        std::signal(SIGRTMIN, [](int) { ++taken; });
        const auto wait = [] {
            while (taken < signals) {
                std::this_thread::sleep_for(1ms);
            }
        };
        const std::jthread other(wait);
        const bool told = write(STDOUT_FILENO, "ready", 5) == 5;
        wait();
        return told ? 0 : 1;
    });
    ASSERT_TRUE(counter.prints("ready"));
    const ProcessHandle handle(counter.pid());
    for (int sent = 0; sent < signals; sent += 10) {
        const TracePause paused(handle, Clock::now() + 1min);
        for (int more = 0; more < 10; ++more) {
            counter.signal(SIGRTMIN);
        }
        if (sent == 0) {
            for (const auto &thread :
                 std::filesystem::directory_iterator(handle.folder() + "/task")) {
                EXPECT_TRUE(reaches(ProcessHandle(std::stoi(thread.path().filename())), 't'));
            }
        }
        std::this_thread::sleep_for(2ms);
    }
    EXPECT_EQ(counter.wait(), 0);
}

TEST_F(Pauses, DoNotEndAJobWhoseScriptEnds) {
    if (!can_trace()) {
        GTEST_SKIP() << "ptrace is not allowed here";
    }
    // timeout(1) makes a process group, which the script's end orphans.
    const Process script =
        Process::spawn({"setsid", "-w", "sh", "-c",
                        R"(timeout 60 sh -c 'echo $$ $0; exec sleep 60' $$ & exec sleep 60)"});
    ASSERT_TRUE(script.prints("\n"));
    pid_t job_pid = 0;
    pid_t script_pid = 0;
    std::istringstream(script.out()) >> job_pid >> script_pid;
    const ProcessHandle job(job_pid);
    {
        const Throttle throttle(job, 0.01);
        ASSERT_TRUE(eventually([&] { return std::toupper(job.status().state) == 'T'; }));
        kill(script_pid, SIGKILL);
        ASSERT_TRUE(script.wait());
    }
    EXPECT_FALSE(eventually([&] { return !job.exists() || job.status().state == 'Z'; }, 500ms));
    EXPECT_EQ(job.signal(SIGKILL), 0);
}

TEST_F(Pauses, DoNotTakeAForegroundJobFromItsShell) {
    if (!can_trace()) {
        GTEST_SKIP() << "ptrace is not allowed here";
    }
    const Fd terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    ASSERT_TRUE(terminal && grantpt(terminal.get()) == 0 && unlockpt(terminal.get()) == 0);
    const Process shell = Process::spawn(
        {"sh", "-c", R"(exec setsid -w -c bash -m -c "$1" <"$0" 2>"$0")", ptsname(terminal.get()),
         R"(sh -c 'trap "exit 7" INT; echo $$; while :; do sleep 0.05; done'; echo "status $?")"});
    ASSERT_TRUE(shell.prints("\n"));
    const ProcessHandle job(std::stoi(shell.out()));

    Throttle throttle(job, 0.2);
    for (int period = 0; period < 3; ++period) {
        throttle.set(0.2);
        ASSERT_TRUE(reaches(job, 'S') && reaches(job, 't')) << shell.out();
    }
    ASSERT_EQ(write(terminal.get(), "\x03", 1), 1); // Ctrl-C
    EXPECT_TRUE(shell.prints("status 7")) << shell.out();
}

} // namespace
} // namespace hetsched::ctl::outsiders
