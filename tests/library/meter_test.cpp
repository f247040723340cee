// SPDX-License-Identifier: MIT
#include "runtime/task/rate_meter.hpp"

#include <gtest/gtest.h>

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;

/// Drives a meter as the task loop does, with a made-up clock and one item of work in each step.
struct Metering : testing::Test {
    Metering() {
        meter.start_visit();
        meter.resume(now);
    }

    void steps(int count, Clock::duration each) {
        for (; count > 0; --count) {
            now += each;
            ++done;
            if (meter.count_step()) {
                ++clock_reads;
                rates += meter.sample(now, done) ? 1 : 0;
            }
        }
    }

    void wait(Clock::duration time) {
        meter.pause(now);
        now += time;
        meter.resume(now);
    }

    RateMeter meter;
    Clock::time_point now;
    std::uint64_t done = 0;
    int clock_reads = 0;
    int rates = 0;
};

TEST_F(Metering, ASlowFirstStepDoesNotCount) {
    steps(1, 3s);
    steps(25, 1ms);
    EXPECT_EQ(rates, 1);
    EXPECT_NEAR(meter.rate(), 1000, 1);
}

TEST_F(Metering, WaitingDoesNotCount) {
    for (int slice = 0; slice < 5; ++slice) {
        steps(5, 1ms);
        wait(1s);
    }
    EXPECT_NEAR(meter.rate(), 1000, 1);
}

TEST_F(Metering, WorkDoneElsewhereDoesNotCount) {
    steps(10, 1ms);
    done += 5000;
    meter.skip(5000);
    steps(15, 1ms);
    EXPECT_NEAR(meter.rate(), 1000, 1);
}

TEST_F(Metering, RatesComeFourTimesASecondAndFollowAChange) {
    steps(5000, 1ms);
    steps(2500, 2ms);
    EXPECT_NEAR(rates, 40, 1);
    EXPECT_NEAR(meter.rate(), 500, 1);
}

TEST_F(Metering, ShortStepsSeldomReadTheClock) {
    steps(100000, 1us);
    EXPECT_LT(clock_reads, 2000);
    EXPECT_NEAR(meter.rate(), 1e6, 1e3);
}

} // namespace
} // namespace hetsched::detail
