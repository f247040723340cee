// SPDX-License-Identifier: MIT
// The driver's functions that parking needs.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>

namespace hetsched::intercept::park {

inline constexpr const char *old_driver_reason = "the driver has no checkpoint calls";

/// `driver` is from dlopen().
inline bool has_checkpoint_calls(void *driver) {
    constexpr std::array names{"cuCheckpointProcessGetState", "cuCheckpointProcessLock",
                               "cuCheckpointProcessCheckpoint", "cuCheckpointProcessRestore",
                               "cuCheckpointProcessUnlock"};
    return std::ranges::all_of(names,
                               [&](const char *name) { return dlsym(driver, name) != nullptr; });
}

} // namespace hetsched::intercept::park
