// SPDX-License-Identifier: MIT
// Finds this machine's devices.
#pragma once

#include <linux/hetsched.h>

#include <string>
#include <vector>

namespace hetsched::detail {

/// The CPU and each OpenCL and CUDA device, ready for HETSCHED_UNIT_ADD: `cpu`, with a slot for
/// each core, comes first. A card that both APIs show is one unit. Missing drivers are no error.
/// The configured FPGA boards follow, and the simulated FPGA comes last.
std::vector<hetsched_unit> scan_units();

/// The units for a host that other processes share.
struct MachineScan {
    std::vector<hetsched_unit> units;
    /// Why units may be missing that a later scan would find. Each is a cause, then a semicolon and
    /// the remedy.
    std::vector<std::string> problems;
};

/// As scan_units(), but with every MIG instance, and not only the one that this process could use.
/// The drivers stay open until the process ends.
MachineScan scan_machine();

/// The part of that which needs no driver: the CPU, the boards and the simulated FPGA.
MachineScan scan_without_drivers();

/// Throws Errc::usage, naming the line, for a configuration that the scans only warn about.
void check_scan_config();

} // namespace hetsched::detail
