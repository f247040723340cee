// SPDX-License-Identifier: MIT
// The folder in which the watcher keeps usage records.
#pragma once

#include "control/command.hpp"

namespace hetsched::ctl {

inline constexpr const char *system_state_dir = "/var/lib/hetsched";

inline constexpr Option state_dir_option{"--state-dir", "DIR",
                                         "Keep usage here (the system's: /var/lib/hetsched)"};

/// Returns 0 if the folder can be written to, or an errno. What it makes is open to all, who ask
/// for their records through a socket inside.
int make_state_dir(const std::string &path);

/// The absolute path that --state-dir names, if it is given. The folder is made if need be. Throws
/// UsageError if it can never do; a disk that is full or failing is left to the recorder to report.
std::optional<std::string> given_state_dir(const Arguments &arguments);

} // namespace hetsched::ctl
