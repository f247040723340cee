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
class StepSizer {
  public:
    explicit StepSizer(std::chrono::microseconds step) : step_(step) {}

    /// Calls `scan(count)` for a step's worth of the `left` items; `scan` returns how many it
    /// passed before a possible match. Returns that number, and whether there was such a match.
    /// `device` is any address that tells devices apart.
    template <typename Scan>
    std::pair<std::uint64_t, bool> step(const void *device, std::uint64_t left, Scan scan) {
        DeviceSteps &steps = devices_[device];
        const auto count = static_cast<std::uint32_t>(std::min<std::uint64_t>(steps.size, left));
        const auto start = std::chrono::steady_clock::now();
        const std::uint64_t passed = scan(count);
        if (passed == steps.size) {
            adapt(steps, std::chrono::steady_clock::now() - start);
        }
        return {passed, passed < count};
    }

  private:
    using Seconds = std::chrono::duration<double>;

    struct DeviceSteps {
        std::uint32_t size = 1;
        double best_rate = 0;
        Seconds shortest = Seconds::max();
    };

    void adapt(DeviceSteps &steps, Seconds taken) const {
        taken = std::max(taken, Seconds(1e-7));
        steps.best_rate = std::max(steps.best_rate, steps.size / taken.count());
        steps.shortest = std::min(steps.shortest, taken);
        // Where even an empty launch takes longer than a step should, steps must be longer.
        const Seconds goal = std::max(step_, 4 * steps.shortest);
        steps.size = static_cast<std::uint32_t>(
            std::clamp(steps.best_rate * goal.count(), 1.0, std::min(4.0 * steps.size, 0x1p30)));
    }

    Seconds step_;
    std::map<const void *, DeviceSteps> devices_;
};

} // namespace examples
