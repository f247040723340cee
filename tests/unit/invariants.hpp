// SPDX-License-Identifier: MIT
// The policy's invariants, which must hold after every event.
#pragma once

#include "support/simulated_host.hpp"

#include <set>

namespace hetsched::sim {

/// Throws std::logic_error with `what` unless the condition holds.
void require(bool condition, const char *what);

/// Checks the sums, limits, claims and promises of a unit's footprints.
void check_footprints(Sim &sim, hs_unit &unit);

/// Checks the policy's counters against the tasks and the host's own records.
class InvariantChecker {
  public:
    explicit InvariantChecker(Sim &sim) : sim_(sim) {}

    void check(const std::vector<u32> &units);
    /// Only those that hold in any crowd, and even while work is left for later ticks.
    void check_counts(const std::vector<u32> &units);
    /// Those too that hold once no work is left, however many events it took.
    void check_unhurried(const std::vector<u32> &units);
    /// Says that the next event is a report of so much device time.
    void expect_report(const Task &task, Time claimed);
    /// Says that the next event charges an outsider so much.
    void expect_charge(const Task &task, Time used);

  private:
    struct Snapshot {
        Time at{};
        u32 held = 0;    ///< slots
        u32 working = 0; ///< of those, by holders that are neither sharers nor known to be stopped
        u32 beside = 0;
        u32 sharing = 0;   ///< the slots that sharers can be charged for
        u64 busy = 0;      ///< what the policy should have counted up to `at`
        u64 uncharged = 0; ///< the most that sharers still owe
        bool has_outsiders = false;
    };

    void check_tasks();
    Snapshot count(const hs_unit &unit);
    void check_unit(const hs_unit &unit);
    void check_memory(const hs_unit &unit);
    void check_totals(const hs_unit &unit);
    void check_outsiders(const hs_unit &unit);
    void check_ineligible();
    void check_budgets(const hs_unit &unit);
    void check_holders(const hs_unit &unit);
    void check_free_slot(hs_unit &unit);
    void check_time(const hs_unit &unit, Snapshot &now, const Snapshot &before) const;
    void check_jobs();
    void check_sharer(const Task &task);
    void check_sharers(hs_unit &unit);

    Sim &sim_;
    u32 most_slots_ = 4;
    const hs_unit *reported_on_ = nullptr;
    Time claimed_{};
    const hs_unit *charged_on_ = nullptr;
    Time charged_{};
    std::map<u64, u64> seqs_; ///< each task's latest grant
    std::set<u64> waived_;    ///< tasks whose memory has been waived since they became resident
    std::map<u32, Snapshot> snapshots_;
    std::map<u64, Time> budgeted_at_; ///< when each task last had a budget
};

} // namespace hetsched::sim
