// SPDX-License-Identifier: MIT
// Waiting for a condition, in place of sleeping and hoping.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace hetsched::support {

using Duration = std::chrono::nanoseconds;

/// Long enough for a loaded machine or an emulated one. Only a failing test waits this long.
inline constexpr Duration default_timeout = std::chrono::seconds(30);

/// Polls, at first quickly. Returns false if the condition is still false after `timeout`.
template <typename Condition>
[[nodiscard]] bool eventually(Condition condition, Duration timeout = default_timeout) {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    for (Duration pause = 100us;; pause = std::min<Duration>(2 * pause, 10ms)) {
        const bool last = std::chrono::steady_clock::now() >= deadline;
        if (condition()) {
            return true;
        }
        if (last) {
            return false;
        }
        std::this_thread::sleep_for(pause);
    }
}

} // namespace hetsched::support
