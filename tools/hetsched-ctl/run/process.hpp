// SPDX-License-Identifier: MIT
// Starting the program of `run`, so that nothing about it differs from a direct start. A program
// that cannot be started gives status 127 if it was not found and else 126, as in a shell.
#pragma once

#include "base/fd.hpp"

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace hetsched::ctl {

/// Runs `body` in a process that goes on beside the program, and gives it the program's pid. Its
/// standard output is `output`, or closed. A program that would adopt orphans gets no companion.
void start_companion(const char *name, Fd output, const std::function<int(pid_t)> &body);

/// For a companion: waits until the program has ended, or for `time`.
bool program_ends_within(std::chrono::milliseconds time);

/// Replaces this process with the program. A separate process runs a BypassDetector on it, and
/// keeps `shim_folder`, unless that is empty, in step with the CUDA driver.
[[noreturn]] void exec_program(const std::vector<std::string> &command,
                               const std::string &shim_folder);

/// Runs the program as a child, watches it likewise, and forwards signals to it. Returns
/// waitpid()'s status.
int supervise(const std::vector<std::string> &command, const std::string &shim_folder);

/// Exits as the child did, or dies of the same signal.
[[noreturn]] void exit_with_status(int status);

} // namespace hetsched::ctl
