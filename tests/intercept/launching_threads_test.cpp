// SPDX-License-Identifier: MIT
// Which of an unmodified program's threads the gate has the CPU scheduler favour.
#include "fake_device.hpp"

#include "intercept/launching_threads.hpp"
#include "support/cpu_slice.hpp"
#include "support/host.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using intercept::Clock;
using intercept::LaunchingThreads;
using support::CpuAttributes;
using support::eventually;
using support::Process;
using testing::ElementsAre;

TEST(LaunchingThreadList, EachIsNotedOnce) {
    LaunchingThreads threads;
    Clock::time_point now = Clock::now();
    for (const pid_t thread : {11, 12, 11, 11, 13, 12}) {
        threads.note(thread, now += 1s);
    }
    EXPECT_THAT(threads.ids(), ElementsAre(11, 12, 13, 0, 0, 0, 0));
}

TEST(LaunchingThreadList, ALargePoolChangesItOnlyWhenAThreadStops) {
    LaunchingThreads threads;
    Clock::time_point now = Clock::now();
    for (pid_t i = 0; i < 1000; ++i) {
        threads.note(1 + i % 10, now += 1ms);
    }
    EXPECT_THAT(threads.ids(), ElementsAre(1, 2, 3, 4, 5, 6, 7));
    for (pid_t i = 0; i < 1000; ++i) {
        threads.note(2 + i % 7, now += 1ms);
    }
    EXPECT_THAT(threads.ids(), ElementsAre(8, 2, 3, 4, 5, 6, 7));
}

/// A program whose second thread launches and waits, for as long as the file `go` exists.
class Launchers : public testing::Test {
  protected:
    Launchers() { host.must({"unit", "add", "a", "--kind", "cuda", "--identity", "uuid:a"}); }

    void start(const char *short_slice, bool crowded) {
        support::write_file(go, "");
        const auto launch_and_wait = [&] {
            const auto lane = std::make_shared<FakeLane>(card("a"));
            std::printf("%d\n", detail::this_thread_id());
            std::fflush(stdout);
            for (;; std::this_thread::sleep_for(1ms)) {
                if (access(go.c_str(), F_OK) == 0) {
                    intercept::LaunchGuard(card("a")).launched(*lane, {}, nullptr);
                }
            }
        };
        program = Process::fork(
            [&] {
                const auto hogs = crowded ? support::crowd_one_cpu() : std::deque<Process>();
                std::thread(launch_and_wait).join();
                return 0;
            },
            {.env = {{"HETSCHED_SHORT_SLICE", short_slice}}});
        ASSERT_TRUE(program->prints("\n"));
        launcher = std::stoi(program->out());
        ASSERT_TRUE(host.reaches(program->pid(), "running"));
    }

    void stop_launching() const {
        std::filesystem::remove(go);
        ASSERT_TRUE(host.reaches(program->pid(), ""));
    }

    [[nodiscard]] std::string proc(const std::string &name) const {
        return "/proc/" + std::to_string(program->pid()) + '/' + name;
    }

    [[nodiscard]] pid_t gate_thread() const {
        for (const auto &thread : std::filesystem::directory_iterator(proc("task"))) {
            if (support::read_file(thread.path() / "comm") == "hetsched-gate\n") {
                return std::stoi(thread.path().filename());
            }
        }
        return -1;
    }

    /// The named threads that the module favours now.
    [[nodiscard]] std::vector<pid_t> favoured() const {
        constexpr std::string_view key = "hetsched-threads:";
        std::vector<pid_t> threads;
        for (const auto &file : std::filesystem::directory_iterator(proc("fdinfo"))) {
            const std::string text = support::read_file(file.path());
            if (const std::size_t found = text.find(key); found != std::string::npos) {
                std::istringstream numbers(text.substr(found + key.size()));
                for (pid_t thread = 0; numbers >> thread;) {
                    threads.push_back(thread);
                }
            }
        }
        return threads;
    }

    [[nodiscard]] bool both_are_favoured() const {
        return favoured() == std::vector{launcher, gate_thread()};
    }

    const support::Host host;
    const std::string go = host.dir().file("go");
    std::optional<Process> program;
    pid_t launcher = 0;
};

class NamedLaunchers : public Launchers {
  protected:
    void SetUp() override {
        if (!host.is_kernel()) {
            GTEST_SKIP() << "only the module marks threads";
        }
    }
};

TEST_F(NamedLaunchers, TheyAreFavouredWhileTheJobHoldsTheUnit) {
    start("", false);
    EXPECT_TRUE(eventually([&] { return both_are_favoured(); }));
    stop_launching();
    EXPECT_THAT(favoured(), ElementsAre());
    support::write_file(go, "");
    EXPECT_TRUE(eventually([&] { return both_are_favoured(); }));
}

TEST_F(NamedLaunchers, WithPriorityTheyAreFavouredBetweenRequests) {
    host.must({"priority", "--user", std::to_string(geteuid()), "30%"});
    start("", false);
    EXPECT_TRUE(eventually([&] { return both_are_favoured(); }));
    stop_launching();
    EXPECT_TRUE(both_are_favoured());
    host.must({"priority", "--user", std::to_string(geteuid()), "--forget"});
    EXPECT_THAT(favoured(), ElementsAre());
}

TEST_F(NamedLaunchers, ANewTaskIsToldAgain) {
    start("", false);
    EXPECT_TRUE(eventually([&] { return both_are_favoured(); }));
    host.must({"off"});
    EXPECT_TRUE(eventually([&] { return favoured().empty(); }));
    host.must({"on"});
    EXPECT_TRUE(eventually([&] { return both_are_favoured(); }));
}

class LaunchersSlices : public Launchers {
  protected:
    void SetUp() override {
        if (const auto why = support::why_no_slice_is_advised(host.is_kernel())) {
            GTEST_SKIP() << *why;
        }
        if (!detail::ShortSlice().set(detail::this_thread_id(), 100us)) {
            GTEST_SKIP() << "the tests' own policy, limits or seccomp filter rule out short slices";
        }
    }

    static bool is_short(pid_t thread) {
        return CpuAttributes::of(thread).slice_ns < CpuAttributes::of().slice_ns;
    }
};

TEST_F(LaunchersSlices, TheGatesOwnThreadGetsOne) {
    start("", true);
    // It uses so little CPU that Linux 7.3 delays it only at the least weight.
    ASSERT_TRUE(eventually([&] { return setpriority(PRIO_PROCESS, gate_thread(), 19) == 0; }));
    EXPECT_TRUE(eventually([&] { return is_short(gate_thread()); }));
}

TEST_F(LaunchersSlices, TheUserCanSwitchThemOff) {
    start("0", true);
    EXPECT_FALSE(eventually([&] { return is_short(launcher) || is_short(gate_thread()); }, 1s));
}

TEST_F(LaunchersSlices, TheLauncherHasOneWhileItLaunches) {
    start("", true);
    EXPECT_TRUE(eventually([&] { return is_short(launcher); }));
    EXPECT_FALSE(is_short(program->pid()));
    stop_launching();
    EXPECT_TRUE(eventually([&] { return !is_short(launcher); }));
}

} // namespace
} // namespace hetsched::test
