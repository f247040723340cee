// SPDX-License-Identifier: MIT
// Whether the host has room for a process's device memory. The driver copies it into the process's
// own address space, and too little room would have the kernel kill the job, or another.
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <string>

namespace hetsched::intercept::park {

/// The bytes that the process could allocate without swapping: the least that the machine, any of
/// its memory cgroups, and its limit on address space allow. Clean page cache counts as free.
/// Paths begin with `root`.
std::uint64_t host_headroom(pid_t pid, const std::string &root = "");

/// What parking `bytes` needs, with a margin for the driver's own state and for others' growth.
std::uint64_t with_host_margin(std::uint64_t bytes);

/// Tells other helpers, for as long as the object lives, of host memory that a park is about to
/// take. Each helper makes its claim before it looks at the others, so two cannot miss each other.
///
/// A claim is a read lock on a range of a file that all can read, with a byte for each MiB. So it
/// works between users, needs no folder, and ends when its helper is killed. The file is the
/// driver's, which containers share with their host.
class HostMemoryClaim {
  public:
    HostMemoryClaim(const std::string &file, std::uint64_t bytes);

    /// The sum of the other claims.
    [[nodiscard]] std::uint64_t others() const;

  private:
    [[nodiscard]] std::uint64_t others_between(off_t start, off_t end) const;

    Fd file_;
};

} // namespace hetsched::intercept::park
