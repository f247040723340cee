// SPDX-License-Identifier: MIT
// Describes what keeps a process from being parked.
#pragma once

#include <cstdint>

namespace hetsched::ctl {

/// Why a process cannot be parked.
struct ObstacleText {
    const char *name; ///< for JSON
    const char *cause;
    const char *remedy;
};

/// For enum hetsched_obstacle.
ObstacleText obstacle_text(std::uint32_t obstacle);

} // namespace hetsched::ctl
