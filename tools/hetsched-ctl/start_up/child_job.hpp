// SPDX-License-Identifier: MIT
// Runs what may hang, crash or keep things open in a process of its own.
#pragma once

#include "base/fd.hpp"

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

namespace hetsched::ctl {

/// A forked child that computes a string. Of our descriptors it has only the standard three, and it
/// is killed when the thread that started it ends.
class ChildJob {
  public:
    using Clock = std::chrono::steady_clock;

    /// A child that cannot be started counts as one that has ended with no answer.
    explicit ChildJob(const std::function<std::string()> &job);
    ChildJob(const ChildJob &) = delete;
    ChildJob &operator=(const ChildJob &) = delete;
    ~ChildJob();

    [[nodiscard]] Clock::duration age() const { return Clock::now() - started_; }

    bool has_ended();

    /// Waits until the child has ended, or has reached that age. Returns has_ended().
    bool wait(Clock::duration longest_age, const std::stop_token &stop = {});

    /// A child that is stuck in a driver may outlive this.
    void kill();

    /// Once the child has ended: what the job returned, if it did.
    [[nodiscard]] std::optional<std::string> answer() const;

  private:
    const Clock::time_point started_ = Clock::now();
    const Fd output_;
    pid_t pid_; ///< negative once the child has ended
};

} // namespace hetsched::ctl
