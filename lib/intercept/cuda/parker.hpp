// SPDX-License-Identifier: MIT
// Parks the process through the driver's checkpoint calls.
#pragma once

#include "intercept/gate.hpp"

namespace hetsched::intercept::cuda {

/// Call it before the first context on a card is made, outside any DriverCall. It registers the
/// Parker, and under `run` starts the probe if there is a host that could park.
void context_created(const Device &device);

/// Returns once no probe of ours needs room on a card, or after a few seconds. It is cheap when
/// there is none.
void wait_for_probe();

} // namespace hetsched::intercept::cuda
