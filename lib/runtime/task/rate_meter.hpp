// SPDX-License-Identifier: MIT
// Measures a task's speed on one unit.
#pragma once

#include <chrono>
#include <cstdint>

namespace hetsched::detail {

using Clock = std::chrono::steady_clock;

/// Measures the rate of work, counting only time between resume() and pause(). It leaves out the
/// first step, in which a driver may still be compiling, and reads the clock only every few steps
/// when they are short.
class RateMeter {
  public:
    static constexpr std::chrono::milliseconds trial_window{8};

    /// The task has just moved to this unit: use a short window for the next rate.
    void start_visit();

    /// The visit is a trial: use a shorter window still, and count the first step unless the unit
    /// is `cold`.
    void start_trial(bool cold, std::uint64_t done);

    void resume(Clock::time_point now) { last_ = now; }
    void pause(Clock::time_point now) { window_ += now - last_; }

    /// Call after each step. True if sample() should follow.
    bool count_step() {
        ++steps_;
        return --countdown_ == 0;
    }

    /// True if rate() is new.
    bool sample(Clock::time_point now, std::uint64_t done);

    /// Leaves out work that the task has done on other units.
    void skip(std::uint64_t work) { window_start_ += work; }

    /// Work per second.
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
