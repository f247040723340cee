// SPDX-License-Identifier: MIT
// Finds this machine's devices.
#pragma once

#include <linux/hetsched.h>

#include <vector>

namespace hetsched::detail {

/// The CPU and each OpenCL and CUDA device, ready for HETSCHED_UNIT_ADD: `cpu`, with a slot for
/// each core, comes first. A card that both APIs show is one unit. Missing drivers are no error.
/// The configured FPGA boards follow, and the simulated FPGA comes last.
std::vector<hetsched_unit> scan_units();

/// Throws Errc::usage, naming the line, for a configuration that scan_units() only warns about.
void check_scan_config();

} // namespace hetsched::detail
