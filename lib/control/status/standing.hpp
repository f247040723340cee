// SPDX-License-Identifier: MIT
// Tells outsiders from the other processes that a driver lists.
#pragma once

#include "control/status/sample.hpp"

#include <span>
#include <vector>

namespace hetsched::ctl::outsiders {

enum class Standing {
    scheduled,
    exempt,   ///< such as a daemon of the Multi-Process Service
    helper,   ///< it looks like one of ours, which have contexts but hardly compute
    outsider, ///< and its pid is valid here
    foreign,  ///< an outsider whose pid may be of another namespace
    unknown,  ///< it may be a scheduled process under another pid
};

/// One for each user. `task_pids` are those of the host's tasks and footprints. Unless they were
/// listed after the sample was taken, a process that was just starting may be missing.
std::vector<Standing> classify(const Sample &sample, std::span<const unsigned> task_pids);

/// Any program can take any name, so these two go by the file that the process runs.
bool is_mps_server(pid_t pid);
bool is_display_server(pid_t pid);

} // namespace hetsched::ctl::outsiders
