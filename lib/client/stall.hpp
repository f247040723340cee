// SPDX-License-Identifier: MIT
// Noticing that `serve` is stopped or stalled, and that it has come back.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace hetsched::detail {

/// Measures for how long a host has been silent on one connection.
class StallTimer {
  public:
    /// expired() should be called at least this often during a wait.
    static constexpr std::chrono::milliseconds interval{200};

    explicit StallTimer(std::chrono::nanoseconds patience) : patience_(patience) {}

    /// `heartbeat` is the host's word as it is now, or zero if that is unknown.
    void restart(std::uint32_t heartbeat);
    bool expired(const std::string &path, std::uint32_t heartbeat);

    [[nodiscard]] std::chrono::nanoseconds since_restart() const {
        return std::chrono::steady_clock::now() - restarted_at_;
    }

  private:
    std::chrono::nanoseconds patience_;
    std::chrono::steady_clock::time_point restarted_at_;
    std::chrono::steady_clock::time_point checked_at_;
    std::chrono::nanoseconds silence_{};
    std::uint32_t heartbeat_ = 0;
};

/// Records for the whole process that the host at `path` does not answer.
void note_stall(const std::string &path);

/// True from note_stall() until the host answers a probe, or is gone. It never blocks, so a task
/// that runs unscheduled loses no time in looking for its host.
bool is_stalled(const std::string &path);

} // namespace hetsched::detail
