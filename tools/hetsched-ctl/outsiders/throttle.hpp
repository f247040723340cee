// SPDX-License-Identifier: MIT
// Holds a process back, by stopping it for a part of each period.
#pragma once

#include "control/status/sample.hpp"
#include "hetsched-ctl/outsiders/process.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace hetsched::ctl::outsiders {

/// Chooses how much to hold a process back, from how far ahead the host says that it is.
class ShareController {
  public:
    /// The part of the time for which it may run. With no excess, that is all of it.
    double run_fraction(Time excess, Clock::time_point now);

  private:
    double integral_ = 0;
    Clock::time_point updated_;
};

/// It has a thread, and so goes on while the caller waits for a driver or the host. The process is
/// left running once this is destroyed, or a few seconds after the last call to set(). One that its
/// user has stopped, or that has a debugger, is left as it is.
class Throttle {
  public:
    Throttle(const ProcessHandle &process, double run_fraction);

    /// With 1, the process is continued at once.
    void set(double run_fraction);

  private:
    void run(const std::stop_token &stop);
    double wait_for_setting(const std::stop_token &stop);
    bool sleep_until(Clock::time_point time, const std::stop_token &stop);
    void hold(Clock::time_point until, const std::stop_token &stop);
    void complain(std::string_view reason);

    const ProcessHandle &process_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    double run_fraction_;
    Clock::time_point expires_;
    int failed_traces_ = 0;       ///< in a row
    bool evades_signals_ = false; ///< SIGCONT does not end a pause by tracing
    bool has_complained_ = false;
    std::jthread thread_;
};

} // namespace hetsched::ctl::outsiders
