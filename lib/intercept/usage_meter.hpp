// SPDX-License-Identifier: MIT
// How much of a device a process uses, and how much it would use alone.
#pragma once

#include "base/abi.hpp"
#include "intercept/clock.hpp"

#include <optional>

namespace hetsched::intercept {

/// Turns launches, and samples of whether work is in flight, into what the host is told.
///
/// Work that waits for another process's time slice is in flight too, so samples alone make every
/// process on a busy device look heavy. Predicted costs do not, but they can be wrong. Each bounds
/// the other: the charge is the smaller of the costs and an equal part of the time in flight.
/// A process that saturates the device uses all of its slices, and so pays the larger. It has no
/// clock or lock.
class UsageMeter {
  public:
    struct Sample {
        Time length;     ///< since the last sample
        bool in_flight;  ///< at this moment
        bool held;       ///< the gate is keeping a launch back
        bool by_clock;   ///< costs are missing or wrong, so the time in flight is charged
        bool has_slot;   ///< others are waiting, so idle time is charged too
        Time queued;     ///< the costs of the launches in flight
        double slowdown; ///< see Crowd
    };

    /// `cost` is the prediction, if there is one.
    void launched(std::optional<Time> cost, Clock::time_point now);

    /// The gate has kept a launch back for this long, which is not the program's doing.
    void waited(Time length) { last_launch_ += length; }

    /// The process had no grant and no work for this long, and nothing was sampled.
    void paused(Time length) { pause_ += length; }

    void sample(const Sample &sample, Clock::time_point now);

    /// HETSCHED_REPORT_SATURATING, HETSCHED_REPORT_BURSTY or zero.
    [[nodiscard]] std::uint32_t kind() const { return kind_; }

    /// The part of recent time for which the process had work on the device.
    [[nodiscard]] double busy() const { return busy_; }

    [[nodiscard]] bool owes() const { return owed_ > Time::zero(); }

    /// Fills in the figures, and forgets the device time that it reports.
    hetsched_report take_report();

  private:
    void classify();
    Time charge(const Sample &sample, bool busy);

    // The process's recent past as it would have been alone on the device.
    struct Solo {
        Time device{};
        Time short_gaps{}; ///< idle between launches that came one after another
        Time pauses{};     ///< idle for longer
        std::int64_t launches = 0;

        [[nodiscard]] Time total() const { return device + short_gaps + pauses; }
        void add(const Solo &more);
    };
    Solo solo_;
    Solo latest_;    ///< the last part of solo_
    Time backlog_{}; ///< what would be in flight after the last launch
    Time pause_{};   ///< sampled as idle since the last launch
    Clock::time_point last_launch_;
    std::uint32_t kind_ = 0;

    Time uncharged_{}; ///< costs
    Time allowance_{}; ///< the equal part of the time in flight that has not been charged
    Time owed_{};      ///< charged, and not yet reported

    // Moving averages of parts of the time.
    double busy_ = 0;
    double used_ = 0;
    double idle_ = 0;
    double others_ = 0; ///< as of the last sample
};

} // namespace hetsched::intercept
