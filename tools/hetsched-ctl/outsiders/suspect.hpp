// SPDX-License-Identifier: MIT
// One process that has a context on one unit, and may be using it outside the scheduler.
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

/// Why a process may be on a unit without being an outsider.
enum class Excuse {
    none,
    helper,     ///< see Standing::helper
    idle_tasks, ///< it has tasks or footprints, but none has asked for a device since the last
                ///< round
    busy_tasks,
};

/// It becomes an outsider once it has had time to join the host, or has used more than its excuse
/// explains. It is then charged, through a connection of its own, and met with the unit's policy.
class Suspect {
  public:
    Suspect(std::shared_ptr<const ProcessHandle> process, Clock::time_point now)
        : process_(std::move(process)), first_seen_(now) {}

    [[nodiscard]] const ProcessHandle &process() const { return *process_; }

    /// Takes in a sample. `is_estimate` if the driver gave no figure for this process alone.
    void observe(const DeviceUser &user, Time window, bool is_estimate, Excuse excuse,
                 Clock::time_point now);

    /// Charges what has been observed, if it is an outsider by now.
    void charge(const Connect &connect, const WatchedUnit &unit, Clock::time_point now);

    /// Charges what is left, for a process that has left the unit.
    void settle();

    /// Applies the policy. Returns the part of the time for which the process may run.
    double enforce(const WatchedUnit &unit, Clock::time_point now);

    /// Whether it has used the device lately, and nothing excuses that.
    [[nodiscard]] bool is_active(Clock::time_point now) const;

  private:
    [[nodiscard]] bool has_used_lately(Clock::time_point now) const;
    [[nodiscard]] Time span_of_use() const;
    [[nodiscard]] bool may_rejoin(const WatchedUnit &unit, Clock::time_point now) const;
    bool has_become_outsider(const WatchedUnit &unit, Clock::time_point now);
    void add_to_host(const Connect &connect, const hetsched_unit &unit, Clock::time_point now);
    Time send_charge();
    [[nodiscard]] const char *reason_to_spare(const WatchedUnit &unit, Clock::time_point now) const;
    void say_once(const std::string &message);

    std::shared_ptr<const ProcessHandle> process_;
    Clock::time_point first_seen_;
    std::optional<Clock::time_point> first_use_, last_use_;
    Excuse excuse_ = Excuse::none;
    bool was_scheduled_ = false;
    bool has_client_ = false; ///< one of our libraries
    bool is_outsider_ = false;

    std::optional<Host> host_;
    Clock::time_point retry_at_;
    Time uncharged_{};
    Time backlog_{}; ///< used before the host knew of it
    Clock::time_point backlog_due_;
    std::optional<double> busy_; ///< smoothed
    std::uint64_t bytes_ = 0;
    std::uint32_t flags_ = 0;

    ShareController controller_;
    int uses_under_kill_ = 0; ///< samples that showed use
    bool just_used_ = false;
    std::vector<std::string> said_;
};

} // namespace hetsched::ctl::outsiders
