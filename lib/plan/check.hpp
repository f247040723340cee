// SPDX-License-Identifier: MIT
// Checks that a schedule is valid for its workload. It shares no code with the planners.
#pragma once

#include "plan/schedule.hpp"

namespace hetsched::plan {

/// What is wrong with a plan for the whole workload, in words: the first few faults, or nothing.
std::vector<std::string> check(const Workload &workload, const Schedule &schedule);

} // namespace hetsched::plan
