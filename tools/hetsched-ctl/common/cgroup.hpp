// SPDX-License-Identifier: MIT
// Normalises cgroup paths.
#pragma once

#include <istream>
#include <string>

namespace hetsched::ctl {

/// The path from the root of cgroup v2, such as "/a/b". `given` is such a path, or a folder under a
/// mount of cgroup v2. `mountinfo` has the format of /proc/self/mountinfo. Throws UsageError.
std::string cgroup_path(const std::string &given, std::istream &mountinfo);

} // namespace hetsched::ctl
