// SPDX-License-Identifier: MIT
// Finds out whether programs' device memory can be counted and parked here.
#pragma once

#include "hetsched-ctl/doctor/finding.hpp"
#include "hetsched-ctl/unit/names.hpp"

namespace hetsched::ctl {

/// About this machine's devices. It parks a throwaway process on one of the cards, which takes
/// some seconds, and renews the verdict in the user's cache.
std::vector<Finding> parking_on_devices(const Units &devices);

/// About the host, and its units' settings.
std::vector<Finding> parking_on_host(const hetsched_info &info, const Units &units);

} // namespace hetsched::ctl
