// SPDX-License-Identifier: MIT
// A process that uses a GPU outside the scheduler: it has no task or footprint on the host.
#pragma once

#include <linux/hetsched.h>

#include <cstdint>
#include <optional>
#include <string>

namespace hetsched::ctl {

struct Outsider {
    unsigned pid = 0;
    std::string name{}; ///< empty if /proc does not show it
    std::optional<std::uint64_t> memory{};
    /// The host's record, if the watcher has added it.
    std::optional<hetsched_outsider> charged{};
};

/// 0 to 1, of the device lately.
inline double busy_part(const hetsched_outsider &outsider) {
    return static_cast<double>(outsider.busy) / HETSCHED_LOAD_SCALE;
}

inline bool is_measured(const hetsched_outsider &outsider) {
    return (outsider.flags & HETSCHED_OUTSIDER_UNMEASURED) == 0;
}

inline bool is_throttled(const hetsched_outsider &outsider) {
    return (outsider.flags & HETSCHED_OUTSIDER_THROTTLED) != 0;
}

inline bool uses_mps(const hetsched_outsider &outsider) {
    return (outsider.flags & HETSCHED_OUTSIDER_MPS) != 0;
}

/// It uses the device, or would if it were not held back.
inline bool competes(const hetsched_outsider &outsider) {
    return outsider.busy != 0 || is_throttled(outsider);
}

/// The host does not tell this caller whose it is.
inline bool is_hidden(const hetsched_outsider &outsider) {
    return outsider.pid == 0 && outsider.name[0] == '\0';
}

} // namespace hetsched::ctl
