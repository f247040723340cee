// SPDX-License-Identifier: MIT
#pragma once

#include "runtime/task/unit_set.hpp"

namespace hetsched::detail {

/// Turns a run's measurements into hints for its host: rates, costs of moving, and units to try.
class HintBuilder {
  public:
    HintBuilder(UnitSet &unit_set, bool trials) : unit_set_(unit_set), trials_(trials) {}

    /// The run is on this unit from now on.
    void set_current(OpenUnit &opened) { current_ = &opened; }

    /// Notes how long it took to serialize the state and read it back.
    void record_round_trip(Clock::duration time) { round_trip_time_ = time; }

    /// Notes whether the state had to leave the unit at the last yield.
    void record_yield(bool unloaded) { reloads_ = unloaded; }

    /// Returns a hint if the cost of a switch is now far from what the host was told.
    std::optional<hetsched_hint> after_load();

    /// Returns a hint with the new rate, and one with a unit to try if the run can afford a trial.
    std::vector<hetsched_hint> after_measurement(Progress progress);

    /// Call before the run moves to a unit. Returns whether that move is the trial last proposed.
    bool accept_trial(OpenUnit &opened);

    /// Hints with every measurement so far, for a host that is new to the run.
    std::vector<hetsched_hint> history();

  private:
    [[nodiscard]] Clock::duration switch_cost() const;
    [[nodiscard]] Clock::duration move_cost(const OpenUnit &to) const;
    [[nodiscard]] Clock::duration trial_cost(const OpenUnit &opened) const;
    OpenUnit *next_trial();
    hetsched_hint costs();
    hetsched_hint rate_of(const OpenUnit &opened);

    UnitSet &unit_set_;
    bool trials_;
    const OpenUnit *current_ = nullptr;
    double rate_scale_ = 0;
    bool reloads_ = false;
    Clock::duration round_trip_time_{};
    Clock::duration time_left_{};
    Clock::duration reported_switch_cost_{};
    Clock::duration spent_on_trials_{};
    const OpenUnit *proposed_ = nullptr;
    unsigned proposals_ = 0;
    const Clock::time_point start_ = Clock::now();
};

} // namespace hetsched::detail
