// SPDX-License-Identifier: MIT
// Runs the watcher's duties, each in a thread.
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <stop_token>
#include <vector>

namespace hetsched::ctl {

struct Duty {
    const char *action; ///< completes "cannot ..."
    std::function<void(const std::stop_token &)> run;
    /// For how long the exit waits for it.
    std::chrono::milliseconds time_to_stop = std::chrono::seconds(2);
};

/// A duty that throws is called again, after a pause that grows. One that returns is done.
class DutyThreads {
  public:
    explicit DutyThreads(const std::vector<Duty> &duties);

    /// Returns false if a duty has not ended in its time. Its thread runs on, so the process must
    /// then end with _exit().
    [[nodiscard]] bool stop();

  private:
    std::stop_source stop_;
    std::vector<std::pair<Duty, std::future<void>>> running_;
};

} // namespace hetsched::ctl
