// SPDX-License-Identifier: MIT
// The gate on units where work must not overlap, with made-up work. Gates last as long as their
// process, so each test forks a process of its own.
#include "fake_device.hpp"
#include "fixture.hpp"

#include "intercept/environment.hpp"
#include "intercept/run_stats.hpp"

#include <gtest/gtest.h>

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace hetsched::test {
namespace {

using namespace intercept;

int forever() {
    std::puts("launched");
    for (;;) {
        pause();
    }
}

class Gates : public testing::Test {
  protected:
    Gates() {
        for (const std::string name : {"a", "b"}) {
            host.must({"unit", "add", name, "--kind", "cuda,opencl", "--identity", "uuid:" + name,
                       "--overrun", "wait"});
        }
    }

    [[nodiscard]] bool marked(const std::string &name) const {
        return access(host.dir().file(name).c_str(), F_OK) == 0;
    }
    void mark(const std::string &name) const { support::write_file(host.dir().file(name), ""); }

    const Host host;
};

TEST_F(Gates, ACardHasOneWhicheverApiNamesIt) {
    const auto same = [] {
        const Gate *cuda = &gate_for({2, {"uuid:a", "pci:1", "cuda:0"}});
        return cuda == &gate_for({1, {"", "pci:1", "opencl:X:3"}}) &&
                       cuda == &gate_for({1, {"uuid:a", "", "opencl:Y:0"}}) &&
                       cuda != &gate_for({2, {"uuid:b", "pci:1", "cuda:1"}})
                   ? 0
                   : 1;
    };
    EXPECT_EQ(Process::fork(same).finish().status, 0);
}

TEST_F(Gates, WorkInFlightIsBoundedByItsTime) {
    const Process program = Process::fork([] {
        Clock::time_point free_at;
        Time furthest{};
        const auto lane = std::make_shared<FakeLane>(card("a"));
        for (int i = 0; i < 100; ++i) {
            LaunchGuard guard(card("a"));
            free_at = std::max(free_at, Clock::now()) + 3ms;
            furthest = std::max(furthest, free_at - Clock::now());
            guard.launched(
                *lane, {},
                std::make_unique<FakeWork>([free_at] { return Clock::now() >= free_at; }, 3ms));
        }
        return static_cast<int>(std::min<Time>(furthest, 100ms) / 1ms);
    });
    const int furthest_ms = program.finish().status;
    EXPECT_GE(furthest_ms, 3);
    EXPECT_LE(furthest_ms, 40); // the window is 10 ms, and all launches take 300
}

TEST_F(Gates, TheUnitIsKeptUntilTheWorkIsDone) {
    const Process program = Process::fork([&] {
        launch(
            card("a"), [&] { return marked("done"); }, 1us, [&] { mark("flushed"); });
        return forever();
    });
    ASSERT_TRUE(eventually([&] { return marked("flushed"); }));
    const Process next = Process::fork([] { return LaunchGuard(card("a")).metered() ? 0 : 1; });
    ASSERT_TRUE(host.reaches(next.pid(), "waiting"));
    EXPECT_FALSE(next.wait(100ms));
    mark("done");
    EXPECT_EQ(next.finish().status, 0);
}

TEST_F(Gates, WorkThatNeedsALaterLaunchGetsIt) {
    const Process program = Process::fork([] {
        for (int i = 0; i < 5; ++i) {
            launch(card("a"), [] { return false; });
        }
        return 0;
    });
    EXPECT_EQ(program.finish().status, 0);
}

TEST_F(Gates, AKernelThatMerelyRunsLongLetsFewLaunchesBy) {
    const Process program = Process::fork([] {
        const Clock::time_point end = Clock::now() + 1500ms;
        int early = -1;
        for (; Clock::now() < end && early < 100; ++early) {
            launch(card("a"), [end] { return Clock::now() >= end; });
        }
        return early;
    });
    EXPECT_LE(program.finish().status, 8);
}

TEST_F(Gates, ACallbackAloneGivesNoUnitAway) {
    const Process program = Process::fork([&] {
        launch(card("a"), [&] { return marked("done"); });
        const InCallback in_callback;
        return forever();
    });
    ASSERT_TRUE(program.prints("launched"));
    const Process next = Process::fork([] { return LaunchGuard(card("a")).metered() ? 0 : 1; });
    ASSERT_TRUE(host.reaches(next.pid(), "waiting"));
    EXPECT_FALSE(next.wait(100ms));
    mark("done");
    EXPECT_EQ(next.finish().status, 0);
}

TEST_F(Gates, AKernelThatNeverEndsHoldsUpOtherLaunchesOnlyOnce) {
    const Process program = Process::fork([&] {
        launch(card("a"), [] { return false; });
        if (!eventually([&] { return marked("asked"); })) {
            return 1;
        }
        for (int i = 0; i < 200; ++i) {
            launch(card("a"), [] { return true; });
            std::this_thread::sleep_for(200us);
        }
        return 0;
    });
    ASSERT_TRUE(host.reaches(program.pid(), "running"));
    const Process next = Process::fork([] { return LaunchGuard(card("a")).metered() ? 0 : 1; });
    ASSERT_TRUE(host.reaches(next.pid(), "waiting"));
    mark("asked");
    EXPECT_EQ(program.finish().status, 0);
}

TEST_F(Gates, JobsThatNeedTwoUnitsAtOnceDoNotDeadlock) {
    const auto job = [&](const std::string &first, const std::string &second) {
        return Process::fork([&] {
            static std::atomic<bool> both;
            launch(card(first), [] { return both.load(); });
            mark(first);
            if (!eventually([&] { return marked(second); })) {
                return 1;
            }
            launch(card(second), [] { return true; });
            both = true;
            return 0;
        });
    };
    const std::array jobs{job("a", "b"), job("b", "a")};
    for (const Process &one : jobs) {
        const Result result = one.finish();
        EXPECT_EQ(result.status, 0);
        EXPECT_EQ(result.err, "");
    }
}

TEST_F(Gates, ACallbackYieldsThoughWorkWaitsForIt) {
    const Process program = Process::fork([&] {
        const InCallback in_callback;
        for (;; std::this_thread::sleep_for(1ms)) {
            launch(card("a"), [] { return false; });
        }
        return 0;
    });
    ASSERT_TRUE(host.reaches(program.pid(), "running"));
    const Process next = hog("a");
    EXPECT_TRUE(host.reaches(program.pid(), "waiting"));
}

TEST_F(Gates, AForkedChildQueuesByItself) {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "ThreadSanitizer allows no threads after such a fork";
#endif
    const Process program = Process::fork([] {
        Gate &gate = card("a");
        launch(gate, [] { return false; });
        if (fork() == 0) {
            std::printf("%d\n", getpid());
            launch(gate, [] { return true; });
        }
        pause();
        return 0;
    });
    ASSERT_TRUE(program.prints("\n"));
    EXPECT_TRUE(host.reaches(std::stoi(program.out()), "waiting"));
}

TEST_F(Gates, TimeHeldIsCountedUpToTheExit) {
    const RunStats &stats = RunStats::create();
    const Process program = Process::fork([]() -> int {
        launch(card("a"), [] { return false; });
        const Clock::time_point granted = Clock::now();
        std::this_thread::sleep_for(2ms);
        std::puts(std::to_string((Clock::now() - granted).count()).c_str());
        std::exit(0);
    });
    unsetenv(stats_variable);
    const Result result = program.finish();
    ASSERT_EQ(result.status, 0) << result.err;
    EXPECT_GE(stats.held_ns, std::stoull(result.out));
    ASSERT_TRUE(host.reaches(program.pid(), ""));
    EXPECT_LE(stats.held_ns, busy_ns(host, "a"));
}

} // namespace
} // namespace hetsched::test
