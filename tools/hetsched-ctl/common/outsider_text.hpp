// SPDX-License-Identifier: MIT
// How status and top describe an outsider.
#pragma once

#include "control/snapshot.hpp"

namespace hetsched::ctl {

/// "outside the scheduler: 'python' (pid 7), with 1G of the memory".
std::string outsider_heading(const Outsider &outsider);

/// "user bob, 40% of the device, 12s in all, throttled".
std::string outsider_use_text(const Outsider &outsider);

} // namespace hetsched::ctl
