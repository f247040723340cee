// SPDX-License-Identifier: MIT
// One process that uses one unit and has no task.
#pragma once

#include "hetsched-ctl/outsiders/throttle.hpp"
#include "hetsched-ctl/watch/duties.hpp"

#include <memory>

namespace hetsched::ctl::outsiders {

/// A unit, as the watcher follows it.
struct WatchedUnit {
    hetsched_unit unit{};
    /// From when on we know that a program could have joined it.
    Clock::time_point since;
};

/// It becomes an outsider once it has had time to join the host. It is then charged, through a
/// connection of its own, and met with the unit's policy.
class Suspect {
  public:
    Suspect(std::shared_ptr<const ProcessHandle> process, Clock::time_point now)
        : process_(std::move(process)), first_seen_(now) {}

    [[nodiscard]] const ProcessHandle &process() const { return *process_; }

    /// Takes in a sample. `is_estimate` if the driver gave no figure for this process alone.
    void observe(const DeviceUser &user, Time window, bool is_estimate, Clock::time_point now);

    /// Charges what has been observed, if it is an outsider by now.
    void charge(const Connect &connect, const WatchedUnit &unit, Clock::time_point now);

    /// Applies the policy. Returns the part of the time for which the process may run.
    double enforce(const WatchedUnit &unit, Clock::time_point now);

    /// Whether it has used the device lately.
    [[nodiscard]] bool is_active(Clock::time_point now) const;

  private:
    bool has_had_time_to_join(Clock::time_point now);
    void add_to_host(const Connect &connect, const hetsched_unit &unit, Clock::time_point now);
    Time send_charge();
    [[nodiscard]] const char *reason_to_spare(const WatchedUnit &unit, Clock::time_point now) const;
    void say_once(const std::string &message);

    std::shared_ptr<const ProcessHandle> process_;
    Clock::time_point first_seen_;
    std::optional<Clock::time_point> first_use_, last_use_;
    std::optional<bool> has_client_;
    bool is_outsider_ = false;

    std::optional<Host> host_;
    Clock::time_point retry_at_;
    Time uncharged_{};
    std::optional<double> busy_; ///< smoothed
    std::uint64_t bytes_ = 0;
    std::uint32_t flags_ = 0;

    ShareController controller_;
    int uses_under_kill_ = 0; ///< samples that showed use
    bool just_used_ = false;
    std::vector<std::string> said_;
};

} // namespace hetsched::ctl::outsiders
