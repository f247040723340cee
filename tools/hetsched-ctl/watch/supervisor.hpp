// SPDX-License-Identifier: MIT
// Keeps a watcher running beside `serve`, and stops the two in order.
#pragma once

#include <atomic>
#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <thread>

namespace hetsched::ctl {

/// A thread that runs `hetsched-ctl watch` as a child, and again whenever that ends. On SIGINT or
/// SIGTERM it asks the watcher to stop, calls `stop_host` as soon as it has read the host for the
/// last time, since what the host counts after that is lost, and waits a while for its end. A
/// second signal shortens the wait.
class WatcherSupervisor {
  public:
    /// From the watcher, after that reading. It is ignored unless `serve` is stopping, and by
    /// default in any other parent.
    static constexpr int host_released = SIGURG;

    /// Call this before any thread is started. The signals then wait for the supervisor.
    static void block_signals();

    /// The host must be listening at `socket`.
    WatcherSupervisor(const std::string &socket, const std::optional<std::string> &state_dir,
                      std::function<void()> stop_host);
    WatcherSupervisor(const WatcherSupervisor &) = delete;
    WatcherSupervisor &operator=(const WatcherSupervisor &) = delete;
    ~WatcherSupervisor();

  private:
    std::atomic<bool> stopping_ = false;
    std::thread thread_;
};

} // namespace hetsched::ctl
