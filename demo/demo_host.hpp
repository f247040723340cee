// SPDX-License-Identifier: MIT
// The host that the demonstration runs on, and the screen that shows it.
#pragma once

#include "control/host.hpp"
#include "support/host.hpp"

namespace hetsched::demo {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Thrown by DemoHost::pause(), so that destructors clean up.
struct Interrupted {
    int signal;
};

/// The demonstration's host, with two units (the CPU and one OpenCL device), and its live display.
class DemoHost {
  public:
    explicit DemoHost(support::Host::Kind kind);

    [[nodiscard]] const support::Host &control() const { return host_; }
    [[nodiscard]] const std::string &device() const { return device_; }

    /// Under emulation everything is slower, and starting a program most of all.
    [[nodiscard]] bool emulated() const { return emulated_; }

    ctl::Snapshot snapshot() { return observer_.snapshot(); }
    Seconds busy(const std::string &unit);

    /// Sleeps for one frame.
    void pause() const;

    /// Begins a part of the demonstration.
    void begin_part(const std::string &title);

    /// Draws the queues under the title and `notes`: every frame on a terminal, else every few
    /// seconds.
    void show(const ctl::Snapshot &snapshot, const std::vector<std::string> &notes);

    /// Clears the terminal, or else prints a blank line.
    void clear() const;

  private:
    support::Host host_;
    ctl::Host observer_;
    std::string device_;
    bool emulated_;
    bool terminal_;
    std::string title_;
    Clock::time_point next_plain_;
};

} // namespace hetsched::demo
