// SPDX-License-Identifier: MIT
#pragma once

#include "devices/fpga_config.hpp"

#include <linux/hetsched.h>

namespace hetsched::detail {

inline constexpr std::string_view board_identity_prefix = "fpga:board:";
inline constexpr std::string_view simulator_identity = "fpga:simulated";

/// The boards, and then the simulated FPGA.
std::vector<hetsched_unit> register_window_units(const std::vector<BoardConfig> &boards);

/// The same for the configured boards. If the configuration is wrong, this warns
/// once and gives no boards, so that tasks for other units can still run.
std::vector<hetsched_unit> register_window_units();

} // namespace hetsched::detail
