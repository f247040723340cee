// SPDX-License-Identifier: MIT
// Finds the job or the container that a cgroup belongs to.
#pragma once

#include <string_view>

namespace hetsched::ctl::usage {

/// The path up to its outermost Slurm job or container, or all of it if it has none.
std::string_view job_cgroup(std::string_view path);

} // namespace hetsched::ctl::usage
