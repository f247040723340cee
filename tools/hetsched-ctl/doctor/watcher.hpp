// SPDX-License-Identifier: MIT
// Looks for the watcher among the machine's processes.
#pragma once

#include "control/host.hpp"
#include "hetsched-ctl/doctor/finding.hpp"

namespace hetsched::ctl {

Finding check_watcher(const Host &host);

} // namespace hetsched::ctl
