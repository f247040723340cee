// SPDX-License-Identifier: MIT
// Warns when a program's device work bypasses the scheduler.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <set>
#include <string>

namespace hetsched::ctl {

/// Detects drivers that a program has loaded without our interceptor in front of them. It polls
/// /proc, so that nothing has to be injected into programs that use no device.
class BypassDetector {
  public:
    explicit BypassDetector(pid_t program) : program_(program) {}

    /// How long to wait before the next check().
    [[nodiscard]] std::chrono::milliseconds interval() const;

    /// Inspects the program and its descendants, and warns once of each finding.
    void check();

  private:
    using Clock = std::chrono::steady_clock;

    void inspect(pid_t pid);
    std::string why_no_layer(pid_t pid, const std::string &loader);
    void warn(pid_t pid, const std::string &driver, const std::string &reason);

    pid_t program_;
    Clock::time_point began_ = Clock::now();
    std::map<pid_t, Clock::time_point> without_layer_since_;
    std::set<std::string> reported_drivers_;
};

} // namespace hetsched::ctl
