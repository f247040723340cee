// SPDX-License-Identifier: MIT
// Warns of drivers that a program has loaded where no interceptor stands before them.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <set>
#include <string>

namespace hetsched::ctl {

/// It reads /proc now and then, and so puts nothing into programs that use no device.
class Lookout {
  public:
    explicit Lookout(pid_t program) : program_(program) {}

    /// How long to wait before the next look.
    [[nodiscard]] std::chrono::milliseconds pause() const;

    /// Looks at the program and its descendants, and warns once of each finding.
    void look();

  private:
    using Clock = std::chrono::steady_clock;

    void inspect(pid_t pid);
    std::string why_no_layer(pid_t pid, const std::string &loader);
    void warn(pid_t pid, const std::string &driver, const std::string &reason);

    pid_t program_;
    Clock::time_point began_ = Clock::now();
    std::map<pid_t, Clock::time_point> without_layer_since_;
    std::set<std::string> said_;
};

} // namespace hetsched::ctl
