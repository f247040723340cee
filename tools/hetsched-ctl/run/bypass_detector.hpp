// SPDX-License-Identifier: MIT
// Warns when a program's device work bypasses the scheduler.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <set>
#include <string>

namespace hetsched::ctl {

/// Detects drivers that have done work with no interceptor of ours to see the launches. Such a
/// process may have nothing of ours in it, so this polls /proc. Each check only looks for new
/// children and new code, which is cheap. A full inspection follows those, and is otherwise ever
/// rarer.
class BypassDetector {
  public:
    explicit BypassDetector(pid_t program) : processes_{{program, {}}} {}

    /// How long to wait before the next check().
    [[nodiscard]] std::chrono::milliseconds interval() const;

    /// Inspects those of the program and its descendants that are due, and warns once of each
    /// driver.
    void check();

  private:
    using Clock = std::chrono::steady_clock;

    /// When a process was first seen with a driver and no interceptor.
    struct Suspicion {
        Clock::time_point since;
        std::chrono::milliseconds cpu_time;
    };

    struct Watched {
        Clock::time_point since = Clock::now(); ///< when it was found, or became suspect
        Clock::time_point due = since;
        std::string code_size{};
        std::map<std::string, Suspicion> suspicions{}; ///< by driver
    };

    void add_children(const std::string &list);
    void inspect(pid_t pid, Watched &watched);

    std::map<pid_t, Watched> processes_;
    std::set<std::string> reported_drivers_;
};

} // namespace hetsched::ctl
