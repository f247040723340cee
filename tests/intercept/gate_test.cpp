// SPDX-License-Identifier: MIT
// The gate, with made-up work that can only be polled. Gates last as long as their process, so each
// test forks a process of its own.
#include "fixture.hpp"

#include "intercept/environment.hpp"
#include "intercept/in_flight_launches.hpp"
#include "intercept/run_stats.hpp"

#include <gtest/gtest.h>

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace hetsched::test {
namespace {

using namespace intercept;

class FakeWork final : public Work {
  public:
    explicit FakeWork(
        std::function<bool()> is_done, std::function<void()> on_flush = [] {})
        : is_done_(std::move(is_done)), on_flush_(std::move(on_flush)) {}
    bool done() override { return is_done_(); }
    void flush() override { on_flush_(); }

  private:
    std::function<bool()> is_done_;
    std::function<void()> on_flush_;
};

Gate &card(const std::string &name) {
    return gate_for({2, {"uuid:" + name, "", ""}});
}

template <typename... Args> void launch(Gate &gate, Args... args) {
    LaunchGuard(gate).launched({}, std::make_unique<FakeWork>(args...));
}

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
        for (int i = 0; i < 100; ++i) {
            LaunchGuard guard(card("a"));
            free_at = std::max(free_at, Clock::now()) + 3ms;
            furthest = std::max(furthest, free_at - Clock::now());
            guard.launched(
                {}, std::make_unique<FakeWork>([free_at] { return Clock::now() >= free_at; }));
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
            card("a"), [&] { return marked("done"); }, [&] { mark("flushed"); });
        return forever();
    });
    ASSERT_TRUE(eventually([&] { return marked("flushed"); }));
    const Process next = Process::fork([] { return LaunchGuard(card("a")).tracked() ? 0 : 1; });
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
    const Process next = Process::fork([] { return LaunchGuard(card("a")).tracked() ? 0 : 1; });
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

TEST_F(Gates, DoomedWorkIsForgotten) {
    const Process program = Process::fork([] {
        launch(card("a"), [] { return false; });
        collect([](Work &) { return true; });
        return forever();
    });
    ASSERT_TRUE(program.prints("launched"));
    EXPECT_TRUE(host.reaches(program.pid(), ""));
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

TEST(InFlightLaunches, LearnsEachKernelsTimeAndScalesItToNewSizes) {
    InFlightLaunches launches;
    Clock::time_point now{1s};
    std::vector<std::unique_ptr<Work>> finished;
    const auto run = [&](Launch what, Time length) {
        const Time predicted = launches.add(what, nullptr, 10ms, now);
        launches[0].done = true;
        launches.retire(1, now += length, finished);
        now += 1s;
        return predicted;
    };
    EXPECT_EQ(run({1, 100}, 2ms), 10ms);
    EXPECT_EQ(run({2, 100}, 50ms), 10ms);
    EXPECT_EQ(run({1, 100}, 4ms), 2ms);
    EXPECT_EQ(run({1, 400}, 5ms), 12ms);
    EXPECT_EQ(run({1, 100}, 3ms), 3ms);

    for (int i = 0; i < 4; ++i) {
        launches.add({1, 100}, nullptr, 10ms, now);
    }
    EXPECT_EQ(launches.load(), 12ms);
    EXPECT_EQ(launches.due(2), now + 6ms);
    EXPECT_EQ(launches.excess(5ms, 100, 0), 3U);
    EXPECT_EQ(launches.excess(1h, 3, 0), 1U);
    EXPECT_EQ(launches.excess(0ms, 100, 1), 3U);
}

} // namespace
} // namespace hetsched::test
