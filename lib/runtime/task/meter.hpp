// SPDX-License-Identifier: MIT
// Measures a task's speed on one unit.
#pragma once

#include <chrono>
#include <cstdint>

namespace hetsched::detail {

using Clock = std::chrono::steady_clock;

/// Counts only time between resume() and pause(). It leaves out the first step, in which a driver
/// may still be compiling, and asks for the time only every few steps when they are short.
class Meter {
  public:
    static constexpr std::chrono::milliseconds trial_window{8};

    /// The task has come from elsewhere: have a rate ready soon.
    void arrive();

    /// It is only trying the unit: have one sooner still, from the first step unless that is
    /// `cold`.
    void hurry(bool cold, std::uint64_t done);

    void resume(Clock::time_point now) { last_ = now; }
    void pause(Clock::time_point now) { window_ += now - last_; }

    /// Call after each step. True if sample() should follow.
    bool count_step() {
        ++steps_;
        return --countdown_ == 0;
    }

    /// True if rate() is new.
    bool sample(Clock::time_point now, std::uint64_t done);

    /// The task has done this much work since it left: none of it here.
    void skip(std::uint64_t work) { window_start_ += work; }

    /// Work for each second.
    [[nodiscard]] double rate() const { return rate_; }

    /// The mean, over the same time as rate().
    [[nodiscard]] Clock::duration step_time() const { return step_time_; }

  private:
    void restart(std::uint64_t done);

    bool warm_ = false;
    unsigned stride_ = 1;
    unsigned countdown_ = 1;
    Clock::time_point last_;
    Clock::duration window_{};
    Clock::duration wanted_window_{};
    std::uint64_t window_start_ = 0;
    Clock::rep steps_ = 0;
    double rate_ = 0;
    Clock::duration step_time_{};
};

} // namespace hetsched::detail
