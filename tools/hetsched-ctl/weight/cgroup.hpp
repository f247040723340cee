// SPDX-License-Identifier: MIT
// Names for cgroups.
#pragma once

#include <istream>
#include <string>

namespace hetsched::ctl {

/// The "/a/b" that the host wants, for that same form or for a folder under a mount of cgroup v2.
/// `mountinfo` is as /proc/self/mountinfo. Throws UsageError.
std::string cgroup_path(const std::string &given, std::istream &mountinfo);

} // namespace hetsched::ctl
