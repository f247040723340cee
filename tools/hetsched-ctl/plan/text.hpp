// SPDX-License-Identifier: MIT
// What `plan` prints for people.
#pragma once

#include "control/plan/report.hpp"

namespace hetsched::ctl {

void print_plan(const PlanReport &report);

} // namespace hetsched::ctl
