// SPDX-License-Identifier: MIT
// How short a plan could be at best.
#pragma once

#include "plan/dag.hpp"

namespace hetsched::plan {

/// No plan is shorter than this, up to rounding, even one that splits tasks.
double lower_bound(const Workload &workload, const Dag &dag);

/// For each task, its time on its fastest unit. No split is faster.
std::vector<double> least_times(const Workload &workload);

/// For each task, the least time that must pass after it ends.
std::vector<double> least_tails(const Dag &dag, const std::vector<double> &least_times);

} // namespace hetsched::plan
