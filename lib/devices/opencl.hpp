// SPDX-License-Identifier: MIT
#pragma once

#include "devices/hardware.hpp"

namespace hetsched::detail {

/// The available devices of each OpenCL platform, with the platforms in order of name.
std::vector<std::vector<Hardware>> discover_opencl();

} // namespace hetsched::detail
