// SPDX-License-Identifier: MIT
// Who has a unit's memory: footprints, which are counted, and tasks' state, which is declared.
#pragma once

#include <linux/hetsched.h>

#include <cstdint>
#include <map>
#include <vector>

namespace hetsched::ctl {

using Footprints = std::vector<hetsched_footprint>;

inline bool takes_memory(const hetsched_task &task) {
    return (task.flags & HETSCHED_TASK_RESIDENT) != 0 && task.memory != 0;
}

inline bool is_parked(const hetsched_footprint &footprint) {
    return (footprint.flags & HETSCHED_FOOTPRINT_PARKED) != 0;
}

inline bool waits_for_memory(const hetsched_footprint &footprint) {
    return (footprint.flags & HETSCHED_FOOTPRINT_WAITING) != 0;
}

/// An idle task that stands for the footprint. It takes memory even if that is parked.
hetsched_task as_task(const hetsched_footprint &footprint);

/// A process that has memory on a unit, or waits for some.
struct MemoryHolder : hetsched_footprint {
    /// If not, it has no footprint, and the fields describe its tasks' state.
    bool counted = true;
};

struct MemoryTotal {
    std::uint64_t bytes = 0; ///< parked ones too
    std::uint64_t parked = 0;
    std::uint64_t wanted = 0;

    void add(const hetsched_footprint &holder);
};

/// One unit's memory.
struct UnitMemory {
    std::vector<MemoryHolder> holders{}; ///< waiters first, then by size
    /// By the id of the task that stands for each.
    std::map<std::uint64_t, hetsched_footprint> footprints{};

    UnitMemory() = default;

    /// Gives each of the unit's footprints to one of its process's `tasks`, adding a task if there
    /// is none. That task then has the memory, and waits if the footprint does.
    UnitMemory(std::uint32_t unit, const Footprints &all, std::vector<hetsched_task> &tasks);

    /// Null if the task stands for none.
    [[nodiscard]] const hetsched_footprint *footprint_of(const hetsched_task &task) const;

    [[nodiscard]] bool any_counted() const;
    [[nodiscard]] MemoryTotal total() const;
    [[nodiscard]] std::map<std::uint32_t, MemoryTotal> by_user() const;

  private:
    void add_declared(std::uint32_t unit, const std::vector<hetsched_task> &tasks);
    void attach(MemoryHolder &holder, std::vector<hetsched_task> &tasks);
};

} // namespace hetsched::ctl
