// SPDX-License-Identifier: MIT
// Runs the administrator's loader.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace hetsched::detail {

/// Runs a program as this process's user, with no shell and nothing of its environment, and waits.
/// The program inherits `lock` alone, unless that is negative. Throws Errc::device, with the end of
/// its output, unless it succeeds in time.
void run_load_command(const std::vector<std::string> &words, std::chrono::nanoseconds timeout,
                      int lock);

} // namespace hetsched::detail
