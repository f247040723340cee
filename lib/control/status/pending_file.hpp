// SPDX-License-Identifier: MIT
// The file through which `status` and `doctor` learn what a host's start-up still waits for.
#pragma once

#include <string>
#include <vector>

namespace hetsched::ctl {

/// Replaces the list of the host at `address`. An empty list removes the file. A failure is no
/// error, since the log has the same lines.
void write_pending(const std::string &address, const std::vector<std::string> &problems);

/// Each is a cause, then a semicolon and the remedy, and is printable ASCII.
std::vector<std::string> read_pending(const std::string &address);

} // namespace hetsched::ctl
