// SPDX-License-Identifier: MIT
// Finds Slurm's jobs that run without their weights and limits.
#pragma once

#include "control/rules.hpp"

namespace hetsched::ctl {

/// Compares the cgroup tree with the host's rules, and reads what the hooks have complained of.
/// Each result is a cause, then a semicolon and the remedy.
std::vector<std::string> slurm_problems(const Rules &rules);

} // namespace hetsched::ctl
