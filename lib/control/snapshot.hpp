// SPDX-License-Identifier: MIT
// The state of a host, arranged by unit for `status` and `top`.
#pragma once

#include "control/memory.hpp"
#include "control/outsider.hpp"
#include "control/rules.hpp"
#include "control/shares.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hetsched::ctl {

enum class WaitsFor { nothing, slot, memory, late_holder, limit };

/// A unit, with its counters, tasks and shares.
struct UnitView {
    hetsched_unit unit{};
    hetsched_usage usage{};
    std::vector<hetsched_task> holders{};          ///< late ones too; longest holder first
    std::vector<hetsched_task> waiters{};          ///< longest waiter first
    std::vector<hetsched_task> idle_with_memory{}; ///< parked ones too
    UnitMemory memory{};
    std::vector<Share> shares{};       ///< of users, by uid
    std::vector<Share> group_shares{}; ///< of Unix groups, by gid
    std::vector<ShareRow> share_tree{};
    /// Those that the watcher charges, as the host lists them; the busiest first.
    std::vector<hetsched_outsider> charged_outsiders{};
    /// Those that this command has found itself. Unset if NVML gave no answer for this unit.
    std::optional<std::vector<Outsider>> outsiders{};

    /// Both kinds, each process once.
    [[nodiscard]] std::vector<Outsider> all_outsiders() const;

    /// False while an outsider's device time is unknown. Shares are then of the rest only.
    [[nodiscard]] bool all_use_measured() const;

    /// Whether a task holds or waits, or an outsider competes.
    [[nodiscard]] bool in_use() const;

    [[nodiscard]] WaitsFor waits_for(const hetsched_task &task) const;
};

struct Revoked {
    hetsched_task task;
    std::string unit; ///< empty if it has been removed
};

struct Snapshot {
    bool kernel = false;
    std::string address;
    hetsched_info info{};
    std::vector<UnitView> units;
    std::vector<Revoked> revoked;
    Rules rules;
    std::vector<std::string> warnings; ///< only `status` looks for them
    std::vector<unsigned> pids;        ///< of every task and footprint

    [[nodiscard]] bool off() const { return (info.state & HETSCHED_HOST_OFF) != 0; }
    [[nodiscard]] bool fair_class() const {
        return (info.features & HETSCHED_FEATURE_FAIR_CLASS) != 0;
    }

    /// Fills `units` and `revoked`. The lists are from different instants, so a record may name a
    /// unit or a parent that is not there; it is left out.
    void join(const std::vector<hetsched_unit> &listed, const std::vector<hetsched_usage> &usage,
              std::vector<hetsched_task> tasks, const std::vector<hetsched_group> &groups,
              const Footprints &footprints = {},
              const std::vector<hetsched_outsider> &outsiders = {});
};

/// For enum hetsched_state.
const char *state_name(std::uint32_t state);

} // namespace hetsched::ctl
