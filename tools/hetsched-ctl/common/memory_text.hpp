// SPDX-License-Identifier: MIT
// How status, top and park describe memory.
#pragma once

#include "control/obstacle.hpp"
#include "control/snapshot.hpp"
#include "hetsched-ctl/common/table.hpp"

namespace hetsched::ctl {

/// "'train' (pid 4117)".
std::string process_text(const hetsched_footprint &footprint);

/// "6G of 8G, 2G parked", for a unit's heading.
std::string memory_use_text(const UnitView &view);

/// A holder's row: PID, USER, TASK, MEMORY, LIMIT, IDLE and NOTE.
std::vector<std::string> memory_cells(const MemoryHolder &holder);
Style memory_style(const MemoryHolder &holder);

/// A line for each user who has memory on the unit.
std::vector<std::string> user_memory_lines(const UnitView &view);

/// While a process waits for memory: a line for each holder that cannot be parked, saying why.
std::vector<std::string> obstacle_lines(const UnitView &view);

} // namespace hetsched::ctl
