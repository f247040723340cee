// SPDX-License-Identifier: MIT
// Starting the program of `run`, so that nothing about it differs from a direct start. A program
// that cannot be started gives status 127 if it was not found and else 126, as in a shell.
#pragma once

#include <string>
#include <vector>

namespace hetsched::ctl {

/// Replaces this process with the program. A separate process runs a BypassDetector on it.
[[noreturn]] void exec_program(const std::vector<std::string> &command);

/// Runs the program as a child, with a BypassDetector, and forwards signals to it. Returns
/// waitpid()'s status.
int supervise(const std::vector<std::string> &command);

/// Exits as the child did, or dies of the same signal.
[[noreturn]] void exit_with_status(int status);

} // namespace hetsched::ctl
