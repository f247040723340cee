// SPDX-License-Identifier: MIT
#include "unit/invariants.hpp"

#include <stdexcept>

namespace hetsched::sim {

void promise(bool kept, const char *what) {
    if (!kept) {
        throw std::logic_error(what);
    }
}

void Auditor::check(const std::vector<u32> &units) {
    for (const auto &task : sim_.all()) {
        promise(task->accounted.count() == static_cast<s64>(task->runtime),
                "the host is told of all the time that is charged");
        promise(!task->blocked || hs_task_waits(task.get()), "no wake-up is lost");
        promise(task->holds == (task->state >= HS_RUNNING), "the host knows who holds");
        promise(!task->holds || task->resident, "a holder has room");
        promise(task->state != HS_STUCK || task->flag, "a late holder's flag is up");
    }
    for (const u32 id : units) {
        if (hs_unit *unit = sim_.unit(id)) {
            check_unit(*unit);
            check_free_slot(*unit);
        }
    }
    if (ledgers_.size() > 2 * units.size()) {
        std::erase_if(ledgers_, [&](const auto &entry) { return !sim_.unit(entry.first); });
    }
}

void Auditor::check_unit(const hs_unit &unit) {
    Ledger now{sim_.time(), 0, 0, 0};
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
    Ledger &before = ledgers_.try_emplace(unit.config.id, now).first->second;
    // An administrator may lower the number below what is held; then no more are given out.
    promise(now.held <= std::max(unit.config.slots, before.held), "slots are never exceeded");
    promise(now.held == unit.nr_held && queued == unit.root.se.nr_waiting, "counts are right");
    promise(accounted == std::pair(holders, waiters), "the users' accounts add up");
    promise(memory == unit.usage.memory, "memory is counted");
    promise(unit.config.memory == 0 || memory <= unit.config.memory, "memory is never exceeded");
    promise(queued == 0 || now.held + unit.nr_kept >= unit.config.slots,
            "no slot is free while a task waits for it");

    promise(now.busy == before.busy + before.working * (now.at - before.at).count(),
            "time is conserved");
    before = now;
}

void Auditor::check_free_slot(hs_unit &unit) {
    const u64 now = sim_.time().count();
    for (const list_head *node = unit.kept.next; node != &unit.kept; node = node->next) {
        const hs_group *group = container_of(node, hs_group, kept_node);
        promise(now - group->released_at <= static_cast<u64>(Time(2ms).count()),
                "a slot is kept for 2 ms at most");
    }
    if (unit.nr_held + unit.nr_kept >= unit.config.slots || unit.config.flags != 0) {
        return;
    }

    // A task with no state anywhere, that is at least as fast here, has nothing to lose by coming.
    const unsigned kind = __builtin_ctz(unit.config.kinds);
    for (const auto &task : sim_.all()) {
        if (task->state != HS_QUEUED || task->resident || task->offer != 0 ||
            task->hint.move_ns != 0 || task->rates[0].unit != 0 || task->setup.memory != 0 ||
            unit.nr_offers != 0 || unit.nr_stuck != 0) {
            continue;
        }
        const u32 *affinity = task->setup.affinity;
        // A task that was held back is looked at again in the next round.
        promise(affinity[kind] < affinity[__builtin_ctz(task->unit->config.kinds)] ||
                    task->unit->nr_kept != 0 || now <= task->pinned_until + Time(100ms).count(),
                "no slot is free while a task that could use it waits elsewhere");
    }
}

} // namespace hetsched::sim
