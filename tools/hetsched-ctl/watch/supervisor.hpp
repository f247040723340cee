// SPDX-License-Identifier: MIT
// Keeps a watcher running beside `serve`, and stops the two in order.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace hetsched::ctl {

/// A thread that runs `hetsched-ctl watch` as a child, and again whenever that ends. On SIGINT or
/// SIGTERM it asks the watcher to stop, waits a while for its last record, and then calls
/// `stop_host`. A second signal ends the wait.
class WatcherSupervisor {
  public:
    /// Call this before any thread is started. The signals then wait for the supervisor.
    static void block_signals();

    /// The host must be listening at `socket`.
    WatcherSupervisor(const std::string &socket, const std::optional<std::string> &state_dir,
                      std::function<void()> stop_host);
    WatcherSupervisor(const WatcherSupervisor &) = delete;
    WatcherSupervisor &operator=(const WatcherSupervisor &) = delete;
    ~WatcherSupervisor();

  private:
    std::thread thread_;
};

} // namespace hetsched::ctl
