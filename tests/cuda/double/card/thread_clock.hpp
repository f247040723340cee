// SPDX-License-Identifier: MIT
// The time that a thread would have reached, had it a core of its own.
#pragma once

#include "cuda/double/card/shared_model.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <thread>

namespace cuda_double::card {

/// Eight tenants must fit on two cores, so their CPU time is slept off instead of spent. Inside the
/// driver this clock moves by the modelled costs alone. Outside, it moves with real time, so what
/// an interceptor spends there adds to it. A thread that wakes late catches up in its next calls.
class ThreadClock {
  public:
    void enter() {
        const Time real = real_time();
        const Time outside = real - left_;
        // A thread that has blocked elsewhere has nothing to catch up with.
        now_ = outside > longest_absence ? std::max(real, now_ + outside) : now_ + outside;
    }

    void leave() {
        left_ = real_time();
        if (now_ - left_ > longest_lead) {
            sleep_until(now_);
            left_ = real_time();
        }
        now_ = std::max(now_, left_ - longest_lag);
    }

    [[nodiscard]] Time now() const { return now_; }
    void spend(Time length) { now_ += length; }
    void reach(Time time) { now_ = std::max(now_, time); }

    /// The thread's own slack is put back, since a gate's timers should be as late as on a card.
    static void sleep_until(Time time) {
        const int slack = prctl(PR_GET_TIMERSLACK);
        prctl(PR_SET_TIMERSLACK, 1);
        std::this_thread::sleep_until(std::chrono::steady_clock::time_point(time));
        prctl(PR_SET_TIMERSLACK, slack);
    }

  private:
    static constexpr Time longest_lead = std::chrono::microseconds(100);
    static constexpr Time longest_lag = std::chrono::milliseconds(5);
    static constexpr Time longest_absence = std::chrono::microseconds(500);

    Time now_{};
    Time left_{};
};

} // namespace cuda_double::card
