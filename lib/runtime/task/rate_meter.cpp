// SPDX-License-Identifier: MIT
#include "runtime/task/rate_meter.hpp"

#include <algorithm>

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto first_window = 20ms;
constexpr auto later_window = 250ms;
constexpr auto shortest_sample = 200us;
constexpr auto longest_sample = 2ms;
constexpr unsigned longest_stride = 64;

} // namespace

void RateMeter::start_visit() {
    wanted_window_ = first_window;
}

void RateMeter::start_trial(bool cold, std::uint64_t done) {
    wanted_window_ = trial_window;
    warm_ = warm_ || !cold;
    restart(done);
}

void RateMeter::restart(std::uint64_t done) {
    steps_ = 0;
    window_ = {};
    window_start_ = done;
}

bool RateMeter::sample(Clock::time_point now, std::uint64_t done) {
    const auto taken = now - last_;
    last_ = now;
    window_ += taken;
    if (taken < shortest_sample) {
        stride_ = std::min(2 * stride_, longest_stride);
    } else if (taken > longest_sample) {
        stride_ = 1;
    }
    countdown_ = stride_;

    if (!warm_ || done < window_start_) {
        warm_ = true;
        restart(done);
        return false;
    }
    if (window_ < wanted_window_ || done == window_start_) {
        return false;
    }
    rate_ =
        static_cast<double>(done - window_start_) / std::chrono::duration<double>(window_).count();
    step_time_ = window_ / std::max<Clock::rep>(steps_, 1);
    wanted_window_ = later_window;
    restart(done);
    return true;
}

} // namespace hetsched::detail
