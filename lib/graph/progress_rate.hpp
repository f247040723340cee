// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

namespace hetsched::detail {

/// A moving average of a task's speed since it arrived on a unit. Times are in seconds, and work is
/// a fraction of the whole task. Time spent waiting for other users counts, since it delays the
/// plan too.
class ProgressRate {
  public:
    ProgressRate(double now, double share)
        : arrived_(now), first_share_(share), at_(now), share_(share) {}

    void step(double now, double share) {
        last_step_share_ = std::max(share - share_, 0.0);
        if (stepped_) {
            const double kept = std::exp((at_ - now) / time_constant);
            time_ = time_ * kept + (now - at_);
            work_ = work_ * kept + last_step_share_;
        }
        stepped_ = true;
        at_ = now;
        share_ = share;
    }

    /// The whole task's time at the recent rate. The first step is left out, as it includes a load.
    [[nodiscard]] std::optional<double> compute() const {
        return time_ >= least_sample && work_ > 0 ? std::optional(time_ / work_) : std::nullopt;
    }

    /// When the task should have done `share`.
    [[nodiscard]] double time_of(double share, double init, double compute) const {
        return at_ + (stepped_ ? 0 : init) + std::max(share - share_, 0.0) * compute;
    }

    [[nodiscard]] double share_after_next_step() const { return share_ + last_step_share_; }
    [[nodiscard]] double arrived() const { return arrived_; }
    [[nodiscard]] double first_share() const { return first_share_; }
    [[nodiscard]] double last_seen() const { return at_; }

  private:
    /// Spans many time slices, so that sharing the unit averages out.
    static constexpr double time_constant = 0.5;
    static constexpr double least_sample = 0.01;

    double arrived_;
    double first_share_;
    double at_;
    double share_;
    double last_step_share_ = 0;
    double time_ = 0;
    double work_ = 0;
    bool stepped_ = false;
};

} // namespace hetsched::detail
