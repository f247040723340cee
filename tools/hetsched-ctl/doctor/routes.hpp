// SPDX-License-Identifier: MIT
// Finds out whether programs are scheduled with no prefix, by starting some as users do.
#pragma once

#include "hetsched-ctl/doctor/finding.hpp"

#include <cstdint>

namespace hetsched::ctl {

/// Whether the machine is enabled; and if so, a launch by each route for each of `kinds`, a mask of
/// those that both the machine and a running host have. It changes no setting, and never prompts.
std::vector<Finding> check_routes(std::uint32_t kinds);

} // namespace hetsched::ctl
