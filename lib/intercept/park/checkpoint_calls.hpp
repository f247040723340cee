// SPDX-License-Identifier: MIT
// The driver's functions that parking needs.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <string>

namespace hetsched::intercept::park {

inline constexpr const char *old_driver_reason = "the driver has no checkpoint calls";

inline constexpr const char *crashing_driver_reason =
    "version 610.57.04 crashes some programs as it locks them";

/// The crash is in a thread of the driver's own, and simple programs survive, so neither holding
/// calls back nor a probe rules it out. The driver's file is named after its version.
inline bool lock_may_crash(const std::string &driver_path) {
    std::array<char, PATH_MAX> real{};
    return realpath(driver_path.c_str(), real.data()) != nullptr &&
           std::string_view(real.data()).ends_with(".so.610.57.04");
}

/// `driver` is from dlopen().
inline bool has_checkpoint_calls(void *driver) {
    constexpr std::array names{"cuCheckpointProcessGetState", "cuCheckpointProcessLock",
                               "cuCheckpointProcessCheckpoint", "cuCheckpointProcessRestore",
                               "cuCheckpointProcessUnlock"};
    return std::ranges::all_of(names,
                               [&](const char *name) { return dlsym(driver, name) != nullptr; });
}

} // namespace hetsched::intercept::park
