// SPDX-License-Identifier: MIT
// How fast a task gets on during one stay on a unit. Times are in seconds, and work is a share of
// the whole task. Waiting for other users' turns counts, as it delays the plan just the same.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

namespace hetsched::detail {

class Pace {
  public:
    Pace(double now, double share) : arrived_(now), first_share_(share), at_(now), share_(share) {}

    void step(double now, double share) {
        stride_ = std::max(share - share_, 0.0);
        if (stepped_) {
            const double kept = std::exp((at_ - now) / memory);
            time_ = time_ * kept + (now - at_);
            work_ = work_ * kept + stride_;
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

    [[nodiscard]] double share_after_next_step() const { return share_ + stride_; }
    [[nodiscard]] double arrived() const { return arrived_; }
    [[nodiscard]] double first_share() const { return first_share_; }
    [[nodiscard]] double last_seen() const { return at_; }

  private:
    static constexpr double memory = 0.5; ///< many slices, so that taking turns averages out
    static constexpr double least_sample = 0.01;

    double arrived_;
    double first_share_;
    double at_;
    double share_;
    double stride_ = 0;
    double time_ = 0;
    double work_ = 0;
    bool stepped_ = false;
};

} // namespace hetsched::detail
