// SPDX-License-Identifier: MIT
#pragma once

#include <sched.h>

#include <algorithm>
#include <thread>

namespace hetsched::detail {

/// How many CPUs a thread may run on; by default, the calling one. Never zero.
inline unsigned usable_cores(pid_t thread = 0) {
    cpu_set_t allowed;
    // The call fails on a machine with more CPUs than a cpu_set_t holds.
    return sched_getaffinity(thread, sizeof allowed, &allowed) == 0
               ? CPU_COUNT(&allowed)
               : std::max(std::thread::hardware_concurrency(), 1U);
}

} // namespace hetsched::detail
