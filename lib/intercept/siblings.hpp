// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/clock.hpp"
#include "intercept/unscheduled_peers.hpp"

#include <algorithm>

namespace hetsched::intercept {

/// Divides the device's time among the processes of a job that is alone on it.
///
/// Their launches are not timed, and the host knows only how busy each is on average. That does not
/// tell whether they work at the same moments, as ranks do, and each would count those moments as
/// its own. So all show whether they have work at the same multiples of a period, and count each
/// other half a period later. Not thread-safe.
class Siblings {
  public:
    struct Sample {
        bool in_flight;
        /// How many others had work. Nothing until one has been seen, since a process in a
        /// container may have a folder of its own.
        std::optional<double> others{};
    };

    explicit Siblings(const Device &device) : peers_(device) {}

    [[nodiscard]] Time until_tick(Clock::time_point now) const {
        const Time passed = now.time_since_epoch() % period;
        return shown_ ? std::max(period / 2 - passed, Time{}) : period - passed;
    }

    /// Every second tick completes a sample.
    std::optional<Sample> tick(bool in_flight, Clock::time_point now) {
        shown_ = !shown_;
        if (shown_) {
            sample_.in_flight = in_flight;
            epoch_ = now.time_since_epoch() / claim_lasts;
        }
        const double others = peers_.exchange(sample_.in_flight ? 1 : 0, epoch_);
        if (others > 0 || sample_.others) {
            sample_.others = others;
        }
        return shown_ ? std::nullopt : std::optional(sample_);
    }

    void leave() {
        shown_ = false;
        peers_.leave();
    }

  private:
    static constexpr Time period = std::chrono::milliseconds(10);
    /// A process that is stopped keeps its claim, and counts for at most this long.
    static constexpr Time claim_lasts = std::chrono::seconds(1);

    UnscheduledPeers peers_;
    Sample sample_{};
    std::uint64_t epoch_ = 0;
    bool shown_ = false;
};

} // namespace hetsched::intercept
