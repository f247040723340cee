// SPDX-License-Identifier: MIT
// The property tests' random events in a large crowd, for measuring the longest call or tick.
#pragma once

#include "unit/random_events.hpp"

namespace hetsched::sim {

/// Runs random events on a unit with 1,024 slots and a few smaller ones. Chance would never stop
/// every holder at once, or limit every waiter, so surges of that kind come in between. The
/// invariants are checked only after each surge, since a check visits every task.
class Storm : private RandomEvents {
  public:
    /// Odd seeds have as few users as their quotas allow, and even ones a user for four tasks.
    Storm(u64 seed, std::size_t tasks);

    using RandomEvents::sim;

    void blow();
    /// What is going on, for a report.
    [[nodiscard]] const char *phase() const { return phase_; }

  private:
    void add_footprints_and_outsiders();
    void pause_if(const std::function<bool(const Task &)> &stops);
    void set_for_all(u32 setting, u64 value);
    void list_all();
    void surge(const char *name, const std::function<void()> &action);

    const char *phase_ = "gathering";
};

} // namespace hetsched::sim
