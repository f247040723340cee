// SPDX-License-Identifier: MIT
// The state of a host, arranged by unit for `status` and `top`.
#pragma once

#include "hetsched-ctl/common/memory.hpp"
#include "hetsched-ctl/common/rules.hpp"
#include "hetsched-ctl/common/shares.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hetsched::ctl {

enum class WaitsFor { nothing, slot, memory, late_holder, limit };

/// A process that uses a GPU outside the scheduler: it has no task or footprint on the host.
struct Outsider {
    unsigned pid = 0;
    std::string name{}; ///< empty if /proc does not show it
    std::optional<std::uint64_t> memory{};
};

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
    /// Unset if NVML gave no answer for this unit.
    std::optional<std::vector<Outsider>> outsiders{};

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
              const Footprints &footprints = {});
};

/// For enum hetsched_state.
const char *state_name(std::uint32_t state);

} // namespace hetsched::ctl
