// SPDX-License-Identifier: MIT
// A thread's scheduling attributes as Linux gives them, and a CPU on which threads have to wait.
#pragma once

#include "support/files.hpp"
#include "support/process.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <deque>

namespace hetsched::support {

/// struct sched_attr.
struct CpuAttributes {
    std::uint32_t size = sizeof(CpuAttributes);
    std::uint32_t policy = SCHED_OTHER;
    std::uint64_t flags = 0;
    std::int32_t nice = 0;
    std::uint32_t priority = 0;
    std::int64_t slice_ns = 0;
    std::uint64_t deadline_ns = 0;
    std::uint64_t period_ns = 0;

    /// Zero is the caller.
    static CpuAttributes of(pid_t thread = 0) {
        CpuAttributes found;
        syscall(SYS_sched_getattr, thread, &found, sizeof found, 0);
        return found;
    }

    [[nodiscard]] bool apply() const { return syscall(SYS_sched_setattr, 0, this, 0) == 0; }
    bool operator==(const CpuAttributes &) const = default;
};

inline bool kernel_boosts() {
    return read_file("/sys/kernel/debug/sched/features").find("ACCEL_BOOST") != std::string::npos;
}

/// Why a holder on a crowded CPU would get no short slice here, or nothing.
inline std::optional<std::string> why_no_slice_is_advised(bool on_module) {
    if (CpuAttributes::of().slice_ns == 0) {
        return "custom slices need Linux 6.12";
    }
    if (on_module && kernel_boosts()) {
        return "with the boost, a holder does not wait for a CPU";
    }
    if (access("/proc/self/schedstat", R_OK) != 0) {
        return "the kernel lacks CONFIG_SCHED_INFO";
    }
    return std::nullopt;
}

/// Confines the caller, and its later threads and children, to one CPU that has three hogs. It
/// also lowers the caller's priority, since Linux 7.3 often lets a sleeper preempt its equals.
[[nodiscard]] inline std::deque<Process> crowd_one_cpu() {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    std::deque<Process> hogs;
    while (hogs.size() < 3) {
        hogs.push_back(Process::fork([] {
            while (std::chrono::steady_clock::now().time_since_epoch().count() != 0) {
            }
            return 0;
        }));
    }
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 8);
    return hogs;
}

} // namespace hetsched::support
