// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/clock.hpp"

#include <algorithm>

namespace hetsched::intercept {

/// One round of the memory thread.
struct Round {
    bool tick = false; ///< true about once a second
    Clock::time_point next;

    void again_at(Clock::time_point time) { next = std::min(next, time); }
    void again_in(Time time) { again_at(Clock::now() + time); }
};

} // namespace hetsched::intercept
