// SPDX-License-Identifier: MIT
// Divides device time that the driver gives only for several processes together.
#pragma once

#include "control/status/sample.hpp"

#include <functional>

namespace hetsched::ctl::outsiders {

/// For MPS clients, and for cards with no figure for each process. A process that uses no CPU time
/// launches nothing, so it gets no part. The others get equal parts, less while they are stopped.
class Estimator {
  public:
    /// The part of the time for which we let a process run.
    using RunFraction = std::function<double(pid_t)>;

    /// Divides `sample.shared_busy` among the users that have no `busy`. If there is no such
    /// figure, only those that are active are left with none.
    void divide(Sample &sample, const RunFraction &run_fraction, Clock::time_point now);

  private:
    struct Activity {
        Time cpu_time{};
        Clock::time_point read{}, active_until{};
    };

    std::map<pid_t, Activity> activities_;
};

} // namespace hetsched::ctl::outsiders
