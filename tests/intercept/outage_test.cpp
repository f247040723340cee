// SPDX-License-Identifier: MIT
// What a gate reports as its process exits, and of the time for which it had no host.
#include "fake_device.hpp"
#include "fixture.hpp"

#include "client/connection.hpp"

#include <gtest/gtest.h>

#include <csignal>

namespace hetsched::test {
namespace {

using intercept::Clock;
using intercept::Time;

class Outage : public testing::Test {
  protected:
    Outage() { add_unit(); }

    void add_unit() const {
        host.must({"unit", "add", "a", "--kind", "cuda", "--identity", "uuid:a"});
    }

    /// It has work in flight until the file "stop" exists.
    [[nodiscard]] Process start_saturating() const {
        Process program = Process::fork([&] {
            const auto stopped = [&] { return access(host.dir().file("stop").c_str(), F_OK) == 0; };
            const auto lane = std::make_shared<FakeLane>(card("a"), stopped);
            for (int i = 0; !stopped(); ++i) {
                intercept::LaunchGuard(card("a")).launched(*lane, {}, nullptr);
                if (i == 0) {
                    std::puts("launched");
                }
                std::this_thread::sleep_for(5ms);
            }
            return pause();
        });
        EXPECT_TRUE(program.prints("launched"));
        return program;
    }

    /// Returns for how long there was no host with the unit.
    Time restart_after(
        Time pause, const std::function<void()> &meanwhile = [] {}) {
        const Clock::time_point began = Clock::now();
        host.kill_serve();
        std::this_thread::sleep_for(pause);
        meanwhile();
        host.restart_serve();
        add_unit();
        return Clock::now() - began;
    }

    /// What the host's totals have beyond what it has charged.
    [[nodiscard]] Time unscheduled() const {
        std::vector<hetsched_total> totals;
        EXPECT_EQ(detail::connect_shared().connection->list(HETSCHED_LIST_TOTALS, totals), 0);
        Time sum{};
        for (const hetsched_total &total : totals) {
            sum += Time(total.busy_ns);
        }
        return sum - Time(busy_ns(host, "a"));
    }

    Host host{Host::Kind::serve};
};

TEST_F(Outage, TimeSinceTheLastReportIsReportedAtExit) {
    const Process program = Process::fork([]() -> int {
        const auto lane = std::make_shared<FakeLane>(card("a"), [] { return false; });
        intercept::LaunchGuard(card("a")).launched(*lane, {}, nullptr);
        std::this_thread::sleep_for(3ms);
        std::exit(0);
    });
    ASSERT_EQ(program.finish().status, 0);
    EXPECT_GE(Time(busy_ns(host, "a")), 3ms);
}

TEST_F(Outage, AProgramRejoinsInSilenceAndReportsWhatItUsed) {
    const Process program = start_saturating();
    restart_after(1s);
    EXPECT_TRUE(host.reaches(program.pid(), "running"));
    EXPECT_TRUE(eventually([&] { return unscheduled() > 700ms; }));
    EXPECT_EQ(program.err(), "");
}

TEST_F(Outage, AProgramThatHasGoneIdleReportsToo) {
    const Process program = start_saturating();
    restart_after(1s, [&] {
        support::write_file(host.dir().file("stop"), "");
        std::this_thread::sleep_for(300ms);
    });
    EXPECT_TRUE(eventually([&] { return unscheduled() > 700ms; }));
}

TEST_F(Outage, TwoProgramsDivideTheDevicesTimeBetweenThem) {
    const Process first = start_saturating();
    const Process second = start_saturating();
    const Clock::time_point began = Clock::now();
    const Time outage = restart_after(1500ms);
    ASSERT_TRUE(eventually([&] { return grants(host, "a") >= 2 && unscheduled() > outage * 0.7; }));
    EXPECT_TRUE(eventually(
        [&] { return !host.state(first.pid()).empty() && !host.state(second.pid()).empty(); }));
    const Time passed = Clock::now() - began;
    std::this_thread::sleep_for(100ms);
    EXPECT_LT(unscheduled(), passed * 1.3);
}

} // namespace
} // namespace hetsched::test
