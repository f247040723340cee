// SPDX-License-Identifier: MIT
#pragma once

#include <sys/stat.h>

#include <optional>

namespace hetsched::detail {

/// Whether this process sees the pids that drivers report. Nothing if /proc does not say.
inline std::optional<bool> in_initial_pid_namespace() {
    constexpr ino_t initial = 0xeffffffc; // PROC_PID_INIT_INO
    struct stat status {};
    return stat("/proc/self/ns/pid", &status) == 0 ? std::optional(status.st_ino == initial)
                                                   : std::nullopt;
}

} // namespace hetsched::detail
