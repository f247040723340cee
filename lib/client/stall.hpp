// SPDX-License-Identifier: MIT
// Noticing that `serve` is stopped or stalled, and that it has come back.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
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

    /// How much more silence would make a stall.
    [[nodiscard]] std::chrono::nanoseconds patience_left() const { return patience_ - silence_; }

  private:
    std::chrono::nanoseconds patience_;
    std::chrono::steady_clock::time_point restarted_at_;
    std::chrono::steady_clock::time_point checked_at_;
    std::chrono::nanoseconds silence_{};
    std::uint32_t heartbeat_ = 0;
};

/// While it lives, this thread's requests to `serve` give -ETIME soon after the deadline, even if
/// the silence is still too short to be a stall. A host that runs needs a moment to answer, so each
/// request gets that much, however near the deadline is.
class AnswerDeadline {
  public:
    explicit AnswerDeadline(std::chrono::steady_clock::time_point deadline);
    AnswerDeadline(const AnswerDeadline &) = delete;
    AnswerDeadline &operator=(const AnswerDeadline &) = delete;
    ~AnswerDeadline();

    /// For how much longer to wait for an answer that is `awaited` already. Nothing if the thread
    /// has no deadline.
    static std::optional<std::chrono::nanoseconds> time_left(const std::string &path,
                                                             std::chrono::nanoseconds awaited);

    /// Whether to give that answer up now. If so, was_missed() is true from then on.
    static bool expires(const std::string &path, std::chrono::nanoseconds awaited);
    static bool was_missed();

  private:
    std::chrono::steady_clock::time_point deadline_;
    bool missed_ = false;
    AnswerDeadline *outer_;
};

/// Records for the whole process that the host at `path` does not answer. It has stalled if it is
/// still silent after `patience`, so that short deadlines add up to a stall as one long wait does.
void note_silence(const std::string &path, std::chrono::nanoseconds patience);

/// True from the end of that patience until the host answers a probe, or is gone. It never blocks,
/// so a task that runs unscheduled loses no time in looking for its host.
bool is_stalled(const std::string &path);

} // namespace hetsched::detail
