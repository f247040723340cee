// SPDX-License-Identifier: MIT
// Which units a task can use, and through which kind.
#pragma once

#include "runtime/task/backend.hpp"
#include "runtime/task/rate_meter.hpp"

#include <list>
#include <map>
#include <optional>

namespace hetsched::detail {

UnitInfo unit_info(const hetsched_unit &unit);

/// The kinds through which the task may use the unit, given its code and the settings. Opens
/// nothing.
std::vector<unsigned> usable_kinds(const Definition &task, const Settings &settings,
                                   const UnitInfo &unit);

/// A unit that the run has opened. It is known by name and identity, because ids change when the
/// host restarts.
struct OpenUnit {
    std::string name;
    std::string identity;
    std::uint32_t kinds = 0; ///< the unit's
    unsigned kind = 0;       ///< the one that the run uses
    std::unique_ptr<Session> session;

    std::uint32_t id = 0;   ///< in the latest list of units; zero if the host was not told of it
    bool exclusive = false; ///< two tasks on it at once would destroy each other's work
    bool failed = false;    ///< the task's code failed on it, so the run avoids it
    bool too_small = false;
    bool tried = false;

    RateMeter meter;
    // How long the latest load and save took. Empty for code that runs in place, which does
    // neither.
    std::optional<Clock::duration> load_time;
    std::optional<Clock::duration> save_time;
    std::uint64_t done_on_leaving = 0;
    std::optional<std::size_t> report_index; ///< in ReportData::units, from the first visit on

    [[nodiscard]] bool is_listed() const { return id != 0 && !failed; }

    /// As why_excluded().
    [[nodiscard]] std::optional<std::string> exclusion() const;

    /// A driver may still be compiling in the first step.
    [[nodiscard]] bool needs_warm_up() const { return kind != HETSCHED_KIND_CPU; }
};

/// The units that one run has opened, and the choice of those that it can use.
class UnitSet {
  public:
    /// Throws if the task has code for nothing that the settings allow and this process can reach.
    UnitSet(const Definition &task, const Settings &settings);

    /// The task's affinity for each kind, to be sent to the host.
    [[nodiscard]] const std::array<std::uint32_t, HETSCHED_KIND_SLOTS> &affinity() const {
        return affinity_;
    }

    /// The kinds or units asked for, as in "cpu,opencl".
    [[nodiscard]] std::string wanted() const;

    /// Throws if the settings name something that is neither a kind nor one of these units.
    void check_names(const std::vector<hetsched_unit> &units) const;

    /// Opens the usable units, and removes the rest from the list. May compile, so hold no grant.
    void keep_usable(std::vector<hetsched_unit> &units);

    /// Why keep_usable() last dropped a unit that was asked for; empty if it dropped none.
    [[nodiscard]] const std::string &last_rejection() const { return last_rejection_; }

    /// Why it last dropped one that excludes this user; empty if it dropped none.
    [[nodiscard]] const std::string &last_exclusion() const { return last_exclusion_; }

    /// Null unless keep_usable() has kept such a unit.
    OpenUnit *find(const hetsched_unit &unit);

    /// Notes that these, and no others, are the units that the host may choose among.
    void set_listed(const std::vector<hetsched_unit> &units);

    [[nodiscard]] std::list<OpenUnit> &all() { return opened_; }

    /// Sets aside every unit but this one.
    void keep_ready(const OpenUnit &opened);

    /// Whether the run would have somewhere to go if this unit failed.
    [[nodiscard]] bool has_other_than(const OpenUnit &opened) const;

    /// This machine's units, as a host would find them, with ids from 1.
    [[nodiscard]] std::vector<hetsched_unit> local_units() const;

    /// The unit, among usable ones, where the task expects to be fastest.
    const hetsched_unit &best(const std::vector<hetsched_unit> &units);

    /// Time spent opening units.
    [[nodiscard]] Clock::duration time_opening() const { return time_opening_; }

  private:
    bool open(const hetsched_unit &unit, std::vector<unsigned> kinds);
    std::unique_ptr<Session> open_session(const hetsched_unit &unit, unsigned kind);
    void keep_likeliest_ready();

    const Definition &task_;
    const Settings &settings_;
    std::array<std::uint32_t, HETSCHED_KIND_SLOTS> affinity_{};
    std::list<OpenUnit> opened_;
    std::string last_rejection_;
    std::string last_exclusion_;
    /// Why a device failed to open, by unit name and kind. The run does not try it again.
    std::map<std::pair<std::string, unsigned>, std::string> faults_;
    std::vector<std::string> new_faults_; ///< of which the user has not been told
    Clock::duration time_opening_{};
};

} // namespace hetsched::detail
