// SPDX-License-Identifier: MIT
// The host that the demonstration runs on, and the screen that shows it.
#pragma once

#include "hetsched-ctl/common/host.hpp"
#include "support/host.hpp"

namespace hetsched::demo {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Thrown by Stage::pause(), so that destructors clean up.
struct Interrupted {
    int signal;
};

/// A host with two units: the CPU and one OpenCL device.
class Stage {
  public:
    explicit Stage(support::Host::Kind kind);

    [[nodiscard]] const support::Host &host() const { return host_; }
    [[nodiscard]] const std::string &device() const { return device_; }

    /// Under emulation everything is slower, and starting a program most of all.
    [[nodiscard]] bool emulated() const { return emulated_; }

    ctl::Snapshot snapshot() { return observer_.snapshot(); }
    Seconds busy(const std::string &unit);

    /// Sleeps for one frame.
    void pause() const;

    /// Begins a part of the demonstration.
    void announce(const std::string &title);

    /// Draws the queues under the title and `notes`: on a terminal always, else now and then.
    void show(const ctl::Snapshot &snapshot, const std::vector<std::string> &notes);

    /// Makes room for the summary.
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
