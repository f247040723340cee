// SPDX-License-Identifier: MIT
// What `hetsched-ctl status` and hetsched.status() report.
#pragma once

#include "control/snapshot.hpp"

namespace hetsched::ctl {

/// Fills in each unit's `outsiders`, if NVML knows the unit's device.
void find_outsiders(Snapshot &snapshot);

/// The host's state, with its outsiders and warnings. Throws if there is no host.
Snapshot read_status();

std::string status_json(const Snapshot &snapshot);

} // namespace hetsched::ctl
