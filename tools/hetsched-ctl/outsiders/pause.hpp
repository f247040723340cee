// SPDX-License-Identifier: MIT
// Two ways to stop a process for a moment. With both, the kernel continues it if we die.
#pragma once

#include "control/status/sample.hpp"
#include "hetsched-ctl/outsiders/process.hpp"

#include <array>

namespace hetsched::ctl::outsiders {

/// SIGSTOP, and SIGCONT when this is destroyed, unless somebody else has sent SIGSTOP meanwhile.
/// The process must be running. If we die, a pipe with F_SETSIG closes, and Linux sends SIGCONT.
class SignalPause {
  public:
    explicit SignalPause(const ProcessHandle &process);
    SignalPause(const SignalPause &) = delete;
    SignalPause &operator=(const SignalPause &) = delete;
    ~SignalPause();

    /// Why the process was not stopped, or zero.
    [[nodiscard]] int error() const { return error_; }

    /// Whether somebody else has continued it.
    [[nodiscard]] bool was_undone() const;

  private:
    int stop();

    const ProcessHandle &process_;
    std::array<Fd, 2> pipe_;
    int error_;
};

/// A child attaches to each thread with ptrace, and exits at `until` or when this is destroyed. The
/// process's parent sees nothing, and signals wait. No debugger can attach meanwhile.
class TracePause {
  public:
    TracePause(const ProcessHandle &process, Clock::time_point until);
    TracePause(const TracePause &) = delete;
    TracePause &operator=(const TracePause &) = delete;
    ~TracePause() { end(); }

    /// False if the process could not be traced.
    bool end();

  private:
    pid_t tracer_;
};

} // namespace hetsched::ctl::outsiders
