// SPDX-License-Identifier: MIT
// Converts a program's estimate to the planner's costs.
#pragma once

#include "plan/workload.hpp"

#include <hetsched/graph.hpp>

namespace hetsched::detail {

/// One cost in seconds for each unit, or none at all if the estimate covers no usable unit.
/// Throws Errc::usage for a name that is neither a kind nor a unit, or an impossible number.
std::vector<plan::Cost> costs_of(const Estimate &estimate, std::span<const UnitInfo> units,
                                 const std::vector<bool> &usable);

} // namespace hetsched::detail
