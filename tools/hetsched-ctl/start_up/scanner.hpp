// SPDX-License-Identifier: MIT
// Scans for devices without loading their drivers into this process.
#pragma once

#include "devices/scan.hpp"
#include "hetsched-ctl/start_up/child_job.hpp"

namespace hetsched::ctl {

/// Runs scan_machine() in a child. An open driver would keep a card from being reset or divided,
/// and one that has failed to start fails for the rest of its process's life.
class Scanner {
  public:
    /// Starts a scan unless one is under way, and waits until it is `patience` old. If the drivers
    /// have not answered by then, the result has the other units, and a problem that says so.
    detail::MachineScan scan(ChildJob::Clock::duration patience, const std::stop_token &stop = {});

    /// Whether the last scan() left its child running.
    [[nodiscard]] bool is_busy() const { return child_.has_value(); }

  private:
    std::optional<ChildJob> child_;
    /// When to give a scan up. It doubles each time, since many cold cards can take minutes.
    ChildJob::Clock::duration limit_ = std::chrono::seconds(30);
    bool given_up_ = false;
};

} // namespace hetsched::ctl
