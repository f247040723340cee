// SPDX-License-Identifier: MIT
// What a compiler's log says about the cause of a failure.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

namespace hetsched::detail {

/// Whether the log blames the machine or the device, so that the source may well be right.
inline bool blames_resources(const std::string &log) {
    constexpr std::array phrases{
        "No space left on device", "Disk quota exceeded",    "Read-only file system",
        "Too many open files",     "Cannot allocate memory", "out of memory",
        "uses too much",      // NVIDIA: "... shared data", "... local data"
        "exceeds limit",      // AMD: "local memory (N) exceeds limit (M)"
        "requires cl_khr_fp", // Clang, for a device without doubles or halves
    };
    return std::ranges::any_of(
        phrases, [&](const char *phrase) { return strcasestr(log.c_str(), phrase) != nullptr; });
}

} // namespace hetsched::detail
