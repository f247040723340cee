// SPDX-License-Identifier: MIT
#include "unit/invariants.hpp"

#include <stdexcept>

namespace hetsched::sim {

void require(bool condition, const char *what) {
    if (!condition) {
        throw std::logic_error(what);
    }
}

void InvariantChecker::check(const std::vector<u32> &units) {
    for (const auto &task : sim_.all()) {
        require(task->accounted.count() == static_cast<s64>(task->runtime),
                "the host is told of all the time that is charged");
        require(!task->blocked || hs_task_waits(task.get()), "no wake-up is lost");
        require(task->holds == (task->state >= HS_RUNNING), "the host knows who holds");
        require(!task->holds || task->resident, "a holder has room");
        require(task->state != HS_STUCK || task->attention, "a late holder's flag is up");
    }
    for (const u32 id : units) {
        if (hs_unit *unit = sim_.unit(id)) {
            check_unit(*unit);
            check_free_slot(*unit);
        }
    }
    if (snapshots_.size() > 2 * units.size()) {
        std::erase_if(snapshots_, [&](const auto &entry) { return !sim_.unit(entry.first); });
    }
}

void InvariantChecker::check_unit(const hs_unit &unit) {
    Snapshot now{sim_.time(), 0, 0, 0};
    u32 queued = 0;
    u32 holders = 0;
    u32 waiters = 0;
    u64 memory = 0;
    std::pair<u32, u32> accounted;
    for (hs_index *index = hs_index_from(&unit.accounts, 0); index != nullptr;
         index = hs_index_from(&unit.accounts, index->key + 1)) {
        const hetsched_account &counts = container_of(index, hs_account, uid)->counts;
        accounted.first += counts.running;
        accounted.second += counts.waiting;
    }
    for (const auto &task : sim_.all()) {
        if (task->unit == &unit) {
            const bool in_slot = task->holds && task->state < HS_OVERLAPPED;
            now.held += in_slot;
            now.working += in_slot && !task->stopped;
            holders += task->holds;
            waiters += hs_task_waits(task.get());
            queued += task->state == HS_QUEUED;
            memory += task->resident ? task->setup.memory : 0;
        }
    }

    const u64 uncharged = now.working * (now.at.count() - unit.clock);
    now.busy = unit.usage.busy_ns + uncharged;
    Snapshot &before = snapshots_.try_emplace(unit.config.id, now).first->second;
    // An administrator may set fewer slots than are held; then no more are granted.
    require(now.held <= std::max(unit.config.slots, before.held), "slots are never exceeded");
    require(now.held == unit.nr_held && queued == unit.root.se.nr_waiting, "counts are right");
    require(accounted == std::pair(holders, waiters), "the users' accounts add up");
    require(memory == unit.usage.memory, "memory is counted");
    require(unit.config.memory == 0 || memory <= unit.config.memory, "memory is never exceeded");
    require(queued == 0 || now.held + unit.nr_kept >= unit.config.slots,
            "no slot is free while a task waits for it");

    require(now.busy == before.busy + before.working * (now.at - before.at).count(),
            "time is conserved");
    before = now;
}

void InvariantChecker::check_free_slot(hs_unit &unit) {
    const u64 now = sim_.time().count();
    for (const list_head *node = unit.kept.next; node != &unit.kept; node = node->next) {
        const hs_group *group = container_of(node, hs_group, kept_node);
        require(now - group->released_at <= static_cast<u64>(Time(2ms).count()),
                "a slot is kept for 2 ms at most");
    }
    if (unit.nr_held + unit.nr_kept >= unit.config.slots || unit.config.flags != 0) {
        return;
    }

    // A waiter with no state, and at least as fast here, should have been pulled to this slot.
    const unsigned kind = __builtin_ctz(unit.config.kinds);
    for (const auto &task : sim_.all()) {
        if (task->state != HS_QUEUED || task->resident || task->offer != 0 ||
            task->hint.move_ns != 0 || task->rates[0].unit != 0 || task->setup.memory != 0 ||
            unit.nr_offers != 0 || unit.nr_stuck != 0) {
            continue;
        }
        const u32 *affinity = task->setup.affinity;
        // A task that was pinned is reconsidered in the next round.
        require(affinity[kind] < affinity[__builtin_ctz(task->unit->config.kinds)] ||
                    task->unit->nr_kept != 0 || now <= task->pinned_until + Time(100ms).count(),
                "no slot is free while a task that could use it waits elsewhere");
    }
}

} // namespace hetsched::sim
