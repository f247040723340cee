// SPDX-License-Identifier: MIT
// Starting the program of `run`, so that nothing about it differs from a direct start. A program
// that cannot be started gives status 127 if it was not found and else 126, as in a shell.
#pragma once

#include <string>
#include <vector>

namespace hetsched::ctl {

/// Replaces this process, leaving a Lookout beside it.
[[noreturn]] void become(std::vector<std::string> command);

/// Runs it as a child, looks out for it and passes signals on. Returns waitpid()'s status.
int supervise(std::vector<std::string> command);

/// Exits as the child did, or dies of the same signal.
[[noreturn]] void end_like(int status);

} // namespace hetsched::ctl
