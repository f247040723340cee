// SPDX-License-Identifier: MIT
// hetsched-probe cuda|opencl launches an empty kernel, and asks the host whether that made it a
// task.
#pragma once

#include <string_view>

namespace hetsched::ctl::probe {

inline constexpr const char *program = "hetsched-probe";
inline constexpr unsigned most_seconds = 60;

// Its answer is a line that begins with one of these. Drivers may print others.
inline constexpr std::string_view scheduled = "probe: scheduled";
/// Followed by the file of the driver or the OpenCL loader.
inline constexpr std::string_view not_intercepted = "probe: not intercepted ";
inline constexpr std::string_view no_task = "probe: no task";
/// Followed by the cause.
inline constexpr std::string_view failed = "probe: failed ";

} // namespace hetsched::ctl::probe
