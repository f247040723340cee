// SPDX-License-Identifier: MIT
// The paths of cgroups, and patterns for them.
#pragma once

#include <istream>
#include <string>
#include <string_view>
#include <vector>

namespace hetsched::ctl {

/// The path from the root of cgroup v2, such as "/a/b". `given` is such a path, or a folder under a
/// mount of cgroup v2. `mountinfo` has the format of /proc/self/mountinfo. Throws UsageError.
std::string cgroup_path(const std::string &given, std::istream &mountinfo);

/// The cgroups that a process in `cgroup` belongs to, outermost first: "/a" and "/a/b" for "/a/b".
/// As in the host, those with too long a path for a rule are left out.
std::vector<std::string> cgroups_along(std::string_view cgroup);

/// Whether a rule for `path`, which may be a pattern, is for this very cgroup.
bool names_cgroup(std::string_view path, std::string_view cgroup);

} // namespace hetsched::ctl
