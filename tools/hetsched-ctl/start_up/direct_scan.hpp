// SPDX-License-Identifier: MIT
#pragma once

#include "devices/scan.hpp"

namespace hetsched::ctl {

/// scan_machine(), past the shim and the layer of an enabled machine. They would ask the host,
/// which may be waiting for this scan, and give the user's memory limit as a card's size. It
/// changes the environment and forks, so call it while the process has one thread.
detail::MachineScan scan_drivers_directly();

} // namespace hetsched::ctl
