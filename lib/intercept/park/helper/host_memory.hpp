// SPDX-License-Identifier: MIT
// Whether the host has room for a process's device memory. The driver copies it into the process's
// own address space, and too little room would have the kernel kill the job, or another.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace hetsched::intercept::park {

/// The bytes that the process could allocate without swapping: the least that the machine, any of
/// its memory cgroups, and its limit on address space allow. Clean page cache counts as free.
/// Paths begin with `root`.
std::uint64_t host_headroom(pid_t pid, const std::string &root = "");

/// What parking `bytes` needs, with a margin for the driver's own state and for others' growth.
std::uint64_t with_host_margin(std::uint64_t bytes);

} // namespace hetsched::intercept::park
