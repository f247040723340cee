// SPDX-License-Identifier: MIT
// Turns what a run has measured into hints for its host.
#pragma once

#include "runtime/task/unit_set.hpp"

namespace hetsched::detail {

class Advisor {
  public:
    Advisor(Places &places, bool trials) : places_(places), trials_(trials) {}

    /// The run is on this unit from now on.
    void arrive(Place &place) { here_ = &place; }

    /// The time to pass the state through its portable form.
    void carried(Clock::duration time) { carry_time_ = time; }

    /// Whether the state had to leave the unit at the last yield.
    void yielded(bool unloaded) { reloads_ = unloaded; }

    /// After a load: a hint, if the cost of a switch is far from what the host was told.
    std::optional<hetsched_hint> loaded();

    /// After a new rate: that, and a unit to try if the run can afford to.
    std::vector<hetsched_hint> measured(Progress progress);

    /// The run is about to arrive there. Returns whether that is a trial.
    bool accept(Place &place);

    /// All that is known, for a host that knows nothing of the run.
    std::vector<hetsched_hint> history();

  private:
    [[nodiscard]] Clock::duration switch_cost() const;
    [[nodiscard]] Clock::duration move_cost(const Place &to) const;
    [[nodiscard]] Clock::duration trial_cost(const Place &place) const;
    Place *next_trial();
    hetsched_hint costs();
    hetsched_hint rate_of(const Place &place);

    Places &places_;
    bool trials_;
    const Place *here_ = nullptr;
    double rate_scale_ = 0;
    bool reloads_ = false;
    Clock::duration carry_time_{};
    Clock::duration left_{};
    Clock::duration told_switch_cost_{};
    Clock::duration spent_on_trials_{};
    const Place *proposed_ = nullptr;
    unsigned proposals_ = 0;
    const Clock::time_point start_ = Clock::now();
};

} // namespace hetsched::detail
