// SPDX-License-Identifier: MIT
// Simulates running a plan whose estimates are wrong.
#pragma once

#include "plan/schedule.hpp"

namespace hetsched::plan {

enum class Policy {
    heft,             ///< HEFT's units and queues, whatever happens
    heft_rescheduled, ///< plans again with HEFT; a task that has started stays
    migheft,          ///< plans again with MigHEFT
};

/// Each of a task's times on a unit is multiplied by one factor, uniform in 1 +- `error`.
Workload with_errors(Workload workload, double error, std::uint64_t seed);

/// What happens when tasks take the times of `actual`. The planner knows only the estimates and,
/// once a task has passed a checkpoint on a unit, its speed there. It plans again when a piece
/// ends, or when a task is ahead or behind by `drift` of its expected time.
Schedule simulate(const Workload &estimates, const Workload &actual, Policy policy,
                  double drift = 0.02);

} // namespace hetsched::plan
