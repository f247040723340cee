// SPDX-License-Identifier: MIT
// Finds this machine's devices.
#pragma once

#include <linux/hetsched.h>

#include <vector>

namespace hetsched::detail {

/// The CPU and each OpenCL and CUDA device, ready for HETSCHED_UNIT_ADD: `cpu`, with a slot for
/// each core, comes first. A card seen in both ways is one unit. Missing drivers are no error.
std::vector<hetsched_unit> scan_units();

} // namespace hetsched::detail
