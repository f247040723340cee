// SPDX-License-Identifier: MIT
#pragma once

#include "devices/hardware.hpp"

namespace hetsched::detail {

struct OpenCl;

/// The available devices of each platform that `cl` shows, with the platforms in order of name.
std::vector<std::vector<Hardware>> discover_opencl(const OpenCl &cl);

} // namespace hetsched::detail
