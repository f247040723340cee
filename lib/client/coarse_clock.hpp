// SPDX-License-Identifier: MIT
// A clock that is right to a few milliseconds, and never needs a system call.
#pragma once

#include <chrono>
#include <ctime>

namespace hetsched::detail {

inline std::chrono::nanoseconds coarse_now() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

} // namespace hetsched::detail
