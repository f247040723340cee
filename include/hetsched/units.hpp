// SPDX-License-Identifier: MIT
// The units that tasks can ask for.
#pragma once

#include <hetsched/report.hpp>

#include <string>
#include <vector>

namespace hetsched {

/// A unit's description. For ABI stability, this struct never gains members.
struct UnitInfo {
    std::string name;
    std::vector<Kind> kinds;
    unsigned slots = 1;
    bool simulated = false;
};

/// The units of the host that a task would join now; with no such host, this machine's.
/// Thread-safe.
[[nodiscard]] HETSCHED_EXPORT std::vector<UnitInfo> units();

} // namespace hetsched
