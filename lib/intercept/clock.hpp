// SPDX-License-Identifier: MIT
// The gate's clock.
#pragma once

#include <chrono>

namespace hetsched::intercept {

using Clock = std::chrono::steady_clock;
using Time = std::chrono::nanoseconds;

inline Time scaled(Time time, double factor) {
    return std::chrono::duration_cast<Time>(time * factor);
}

} // namespace hetsched::intercept
