// SPDX-License-Identifier: MIT
// How long to wait before starting again what has failed.
#pragma once

#include <algorithm>
#include <chrono>

namespace hetsched::ctl {

/// The pause doubles with each failure, and is short again after a run that lasted.
class BackOff {
  public:
    using Clock = std::chrono::steady_clock;

    Clock::duration pause_after(Clock::duration run) {
        pause_ = run >= longest ? shortest : std::clamp(2 * pause_, shortest, longest);
        return pause_;
    }

  private:
    static constexpr Clock::duration shortest = std::chrono::milliseconds(250);
    static constexpr Clock::duration longest = std::chrono::seconds(30);

    Clock::duration pause_{};
};

} // namespace hetsched::ctl
