// SPDX-License-Identifier: MIT
#pragma once

#include "devices/hardware.hpp"

namespace hetsched::detail {

struct OpenCl;

/// A query for clGetPlatformInfo and clGetDeviceInfo that only our layer answers, with the index of
/// the platform or device before the layer reordered them. OpenCL's own numbers have 16 bits.
inline constexpr std::uint32_t query_driver_index = 0x68657473;

/// The available devices of each platform that `cl` shows, with the platforms in order of name.
std::vector<std::vector<Hardware>> discover_opencl(const OpenCl &cl);

} // namespace hetsched::detail
