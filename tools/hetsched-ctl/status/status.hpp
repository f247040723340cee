// SPDX-License-Identifier: MIT
// The parts of `hetsched-ctl status`.
#pragma once

#include "hetsched-ctl/common/snapshot.hpp"

namespace hetsched::ctl {

/// Fills in each unit's `outsiders`, if NVML knows the unit's device.
void find_outsiders(Snapshot &snapshot);

void print_json(const Snapshot &snapshot);

} // namespace hetsched::ctl
