// SPDX-License-Identifier: MIT
// Names a process that is not our child, in a way that a reused pid cannot confuse.
#pragma once

#include "intercept/proc_files.hpp"

namespace hetsched::intercept::park {

struct ProcessId {
    enum class State { running, stopped, gone };

    /// The process that has this pid now.
    static ProcessId of(pid_t pid);

    [[nodiscard]] State state() const;

    /// Whether the pid is still this process's, if only as a zombie.
    [[nodiscard]] bool exists() const;

    /// Does nothing once the process has gone.
    void signal(int number) const;

    pid_t pid = 0;
    std::uint64_t start_time = 0; ///< in clock ticks since boot
};

} // namespace hetsched::intercept::park
