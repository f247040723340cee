// SPDX-License-Identifier: MIT
// Which units one run can use, and how.
#pragma once

#include "runtime/task/backend.hpp"
#include "runtime/task/meter.hpp"

#include <list>
#include <optional>

namespace hetsched::detail {

UnitInfo unit_info(const hetsched_unit &unit);

/// The kinds through which the task may use the unit, given its code and the settings. Opens
/// nothing.
std::vector<unsigned> usable_kinds(const Definition &task, const Settings &settings,
                                   const UnitInfo &unit);

/// A unit that the run has opened. It outlasts a host, whose ids do not.
struct Place {
    std::string name;
    std::string identity;
    unsigned kind = 0;
    std::unique_ptr<Session> session;

    std::uint32_t id = 0;   ///< in the latest list of units; zero if the host was not told of it
    bool exclusive = false; ///< overlap there destroys work
    bool failed = false;    ///< the task's code did, and the run keeps away
    bool too_small = false;
    bool tried = false;

    Meter meter;
    // The latest of each that was real work: code that runs in place loads and saves nothing.
    std::optional<Clock::duration> load_time;
    std::optional<Clock::duration> save_time;
    std::uint64_t done_on_leaving = 0;
    std::optional<std::size_t> row; ///< in Tally::units, from the first visit on

    [[nodiscard]] bool is_listed() const { return id != 0 && !failed; }

    /// A driver may still be compiling in the first step.
    [[nodiscard]] bool needs_warming() const { return kind != HETSCHED_KIND_CPU; }
};

class Places {
  public:
    /// Throws if the task has code for nothing that the settings allow and this process can reach.
    Places(const Definition &task, const Settings &settings);

    /// For each kind, as the host should hear it.
    [[nodiscard]] const std::array<std::uint32_t, HETSCHED_KIND_SLOTS> &affinity() const {
        return affinity_;
    }

    /// The kinds or units asked for, as in "cpu,opencl".
    [[nodiscard]] std::string wanted() const;

    /// Throws if the settings name something that is neither a kind nor one of these units.
    void check_names(const std::vector<hetsched_unit> &units) const;

    /// Opens the units that will do, and drops the rest. May compile, so hold no grant.
    void keep_usable(std::vector<hetsched_unit> &units);

    /// Why keep_usable() last dropped a unit that was asked for; empty if it dropped none.
    [[nodiscard]] const std::string &obstacle() const { return obstacle_; }

    /// Null unless keep_usable() has kept such a unit.
    Place *find(const hetsched_unit &unit);

    /// Notes that these, and no others, are the units that the host may choose among.
    void list(const std::vector<hetsched_unit> &units);

    [[nodiscard]] std::list<Place> &all() { return places_; }

    /// Whether the run would have somewhere to go if this unit failed.
    [[nodiscard]] bool has_other_than(const Place &place) const;

    /// This machine's units, as a host would find them, with ids from 1.
    [[nodiscard]] std::vector<hetsched_unit> local_units() const;

    /// The unit, among usable ones, where the task expects to be fastest.
    const hetsched_unit &best(const std::vector<hetsched_unit> &units);

    /// Time spent opening units.
    [[nodiscard]] Clock::duration preparation() const { return preparation_; }

  private:
    bool open(const hetsched_unit &unit, std::vector<unsigned> kinds);

    const Definition &task_;
    const Settings &settings_;
    std::array<std::uint32_t, HETSCHED_KIND_SLOTS> affinity_{};
    std::list<Place> places_;
    std::string obstacle_;
    Clock::duration preparation_{};
};

} // namespace hetsched::detail
