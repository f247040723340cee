// SPDX-License-Identifier: MIT
// Sizes a search's steps by time.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>

namespace examples {

/// One run's step sizes. Each starts at one item, and follows the best rate seen on its device, so
/// that a busy machine does not shrink steps until they are all overhead.
class Pacer {
  public:
    explicit Pacer(std::chrono::microseconds step) : step_(step) {}

    /// Calls `scan(count)` for a step's worth of the `left` items; it returns how many it passed
    /// before one that needs a closer look. Returns that, and whether there is such an item.
    /// `device` is any address that tells devices apart.
    template <typename Scan>
    std::pair<std::uint64_t, bool> step(const void *device, std::uint64_t left, Scan scan) {
        Pace &pace = paces_[device];
        const auto count = static_cast<std::uint32_t>(std::min<std::uint64_t>(pace.size, left));
        const auto start = std::chrono::steady_clock::now();
        const std::uint64_t passed = scan(count);
        if (passed == pace.size) {
            adapt(pace, std::chrono::steady_clock::now() - start);
        }
        return {passed, passed < count};
    }

  private:
    using Seconds = std::chrono::duration<double>;

    struct Pace {
        std::uint32_t size = 1;
        double best_rate = 0;
        Seconds shortest = Seconds::max();
    };

    void adapt(Pace &pace, Seconds taken) const {
        taken = std::max(taken, Seconds(1e-7));
        pace.best_rate = std::max(pace.best_rate, pace.size / taken.count());
        pace.shortest = std::min(pace.shortest, taken);
        // Where even an empty launch takes longer than a step should, steps must be longer.
        const Seconds goal = std::max(step_, 4 * pace.shortest);
        pace.size = static_cast<std::uint32_t>(
            std::clamp(pace.best_rate * goal.count(), 1.0, std::min(4.0 * pace.size, 0x1p30)));
    }

    Seconds step_;
    std::map<const void *, Pace> paces_;
};

} // namespace examples
