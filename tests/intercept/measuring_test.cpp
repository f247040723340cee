// SPDX-License-Identifier: MIT
// What a gate learns about a program, on a clock that the test steps.
#include "intercept/in_flight_launches.hpp"
#include "intercept/usage_meter.hpp"

#include "fake_device.hpp"

#include <gtest/gtest.h>

namespace hetsched::test {
namespace {

using namespace intercept;
using namespace std::chrono_literals;

TEST(KernelTimes, AnotherProcesssSliceInOneMeasurementChangesNothing) {
    KernelTimes times;
    EXPECT_FALSE(times.predict({1, 100}));
    for (const Time taken : {100us, 4100us, 110us}) {
        times.learn({1, 100}, taken, 2);
    }
    const auto known = times.predict({1, 100}).value_or(KernelTimes::Prediction{});
    EXPECT_EQ(known.cost, 100us);
    EXPECT_EQ(known.typical, 110us);
    EXPECT_TRUE(known.settled);
}

TEST(KernelTimes, WhatWasLearntAloneStandsWhileOthersStretchTheKernel) {
    KernelTimes times;
    const auto cost_after = [&](Time taken, double slowdown) {
        for (int i = 0; i < 3; ++i) {
            times.learn({1, 100}, taken, slowdown);
        }
        return times.predict({1, 100}).value_or(KernelTimes::Prediction{}).cost;
    };
    EXPECT_EQ(cost_after(12ms, 2), 6ms);
    EXPECT_EQ(cost_after(10ms, 1), 10ms);
    EXPECT_EQ(cost_after(12ms, 2), 10ms);
    EXPECT_EQ(cost_after(60ms, 2), 30ms);
    EXPECT_EQ(cost_after(2ms, 2), 2ms);
}

TEST(KernelTimes, ANewSizeIsScaledUpAndMeasured) {
    KernelTimes times;
    for (int i = 0; i < 3; ++i) {
        times.learn({1, 100}, 3ms, 1);
    }
    const auto guess = times.predict({1, 400}).value_or(KernelTimes::Prediction{});
    EXPECT_EQ(guess.cost, 12ms);
    EXPECT_FALSE(guess.settled);
}

class Launches : public testing::Test {
  protected:
    void add(const Launch &launch) {
        if (launches.size() == 0) {
            launches.restart(now);
        }
        launches.add(launch, nullptr, std::make_unique<FakeWork>([] { return true; }), 5ms, now);
    }

    void finish_oldest(Time duration) {
        std::vector<std::unique_ptr<Work>> finished;
        launches[0].done = true;
        launches[0].duration = duration;
        launches.retire(1, {}, now, finished);
    }

    void teach(const Launch &launch, Time duration) {
        for (int i = 0; i < 3; ++i) {
            add(launch);
            now += duration;
            finish_oldest(duration);
        }
    }

    [[nodiscard]] Time patience() const { return launches.stalls_at({}) - now; }

    InFlightLaunches launches;
    Clock::time_point now{1s};
};

TEST_F(Launches, TheWindowCountsWhatIsLeftOfTheOldest) {
    teach({1}, 3ms);
    for (int i = 0; i < 4; ++i) {
        add({1});
    }
    EXPECT_EQ(launches.remaining(now), 12ms);
    EXPECT_EQ(launches.remaining(now + 1ms), 11ms);
    EXPECT_EQ(launches.remaining(now + 1s), 9ms);
    EXPECT_EQ(launches.due(2), now + 6ms);
    EXPECT_EQ(launches.excess(5ms, 100), 3U);
    EXPECT_EQ(launches.excess(1h, 3), 1U);
}

TEST_F(Launches, ShortKernelsShareAnEvent) {
    teach({1}, 3us);
    int events = 0;
    for (int i = 0; i < 1000; ++i, now += 5us) {
        if (launches.watch_for({1}, 1ms, now) != Watch::nothing) {
            add({1});
            ++events;
        } else {
            launches.add({1}, nullptr, nullptr, 5ms, now);
        }
    }
    EXPECT_GE(events, 3);
    EXPECT_LE(events, 4);
}

TEST_F(Launches, AKernelThatWaitsForTheProgramIsNeverLearntAsLong) {
    for (int i = 0; i < 20; ++i) {
        add({1});
        const Time waited = patience();
        EXPECT_LT(waited, i == 0 ? 50ms : 10ms);
        launches.set_stalled(now += waited);
        finish_oldest(waited);
    }
}

TEST_F(Launches, AKernelThatMerelyRunsLongStallsOnlyOnce) {
    add({1});
    const Clock::time_point end = now + 200ms;
    launches.set_stalled(now += patience());
    now = end;
    finish_oldest(200ms);
    EXPECT_FALSE(launches.stalled());
    add({1});
    EXPECT_GT(patience(), 200ms);
}

TEST_F(Launches, LoadingAKernelIsNotLearntAsItsTime) {
    add({1});
    now += 1ms;
    finish_oldest(300ms);
    add({1});
    EXPECT_EQ(launches.cost(), 1ms);
}

TEST_F(Launches, ABacklogThatMovesIsNotStalled) {
    launches.clear_tail(now);
    launches.backlog_moved(now += 100ms);
    launches.add({1}, nullptr, std::make_unique<FakeWork>([] { return true; }), 5ms, now);
    EXPECT_GT(patience(), 200ms);
    EXPECT_TRUE(launches.overdue({}, now)) << "it has no costs, so it is charged by the clock";
}

/// A program that repeats a step for a second: launches, a wait for them, and a pause.
struct Program {
    int launches;
    Time cost;
    Time launch_gap;
    Time pause;
    Time delay{}; ///< for which other processes' slices hold each step up

    [[nodiscard]] hetsched_report measure() const {
        UsageMeter meter;
        Clock::time_point now{1s};
        Clock::time_point idle_at = now;
        Clock::time_point sample_at = now;
        const auto pass = [&](Time length) {
            constexpr Time interval = 1997us;
            for (now += length; sample_at <= now; sample_at += interval) {
                meter.sample(
                    {interval, sample_at<idle_at, false, false, false, 0ns, delay> 0ns ? 2.0 : 1.0},
                    sample_at);
            }
        };
        while (now < Clock::time_point(2s)) {
            for (int i = 0; i < launches; ++i) {
                meter.launched(cost, now);
                idle_at = std::max(idle_at, now) + cost + (i == 0 ? delay : 0ns);
                pass(launch_gap);
            }
            pass(std::max(idle_at - now, 0ns) + pause);
        }
        return meter.take_report();
    }
};

TEST(UsageMeter, ATrainerSaturates) {
    EXPECT_EQ((Program{300, 130us, 10us, 200us}.measure().flags), HETSCHED_REPORT_SATURATING);
    EXPECT_EQ((Program{1, 200ms, 10us, 50us}.measure().flags), HETSCHED_REPORT_SATURATING);
}

TEST(UsageMeter, OnePauseAtTheStartIsSoonForgotten) {
    UsageMeter meter;
    Clock::time_point now{1s};
    meter.launched(1ms, now);
    meter.paused(50ms);
    now += 50ms;
    for (int i = 0; i < 40; ++i) {
        meter.launched(1ms, now += 1ms);
        meter.sample({1ms, true, false, false, false, 1ms, 1}, now);
    }
    EXPECT_EQ(meter.kind(), HETSCHED_REPORT_SATURATING);
}

TEST(UsageMeter, ALaunchBoundProgramNeverDoes) {
    EXPECT_EQ((Program{1000, 3us, 3us, 0us}.measure().flags), 0U);
    EXPECT_EQ((Program{200, 25us, 40us, 0us, 4ms}.measure().flags), 0U);
}

TEST(UsageMeter, AProgramThatPausesBetweenLongBurstsIsBursty) {
    EXPECT_EQ((Program{1, 4ms, 10us, 3ms}.measure().flags), HETSCHED_REPORT_BURSTY);
    EXPECT_EQ((Program{1, 4ms, 10us, 36ms}.measure().flags), 0U);
}

TEST(UsageMeter, WaitingForOthersIsNeitherDemandNorCharged) {
    const hetsched_report report = Program{1, 500us, 10us, 4500us, 20ms}.measure();
    EXPECT_EQ(report.flags, 0U);
    EXPECT_NEAR(static_cast<double>(report.device_ns), 40 * 500e3, 1e6);
}

} // namespace
} // namespace hetsched::test
