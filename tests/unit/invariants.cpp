// SPDX-License-Identifier: MIT
#include "unit/invariants.hpp"

#include <stdexcept>

namespace hetsched::sim {
namespace {

bool is_listed(const list_head &node) {
    return node.next != &node;
}

bool is_on(const list_head &list, const list_head &node) {
    const list_head *at = list.next;
    while (at != &list && at != &node) {
        at = at->next;
    }
    return at == &node;
}

} // namespace

void require(bool condition, const char *what) {
    if (!condition) {
        throw std::logic_error(what);
    }
}

void InvariantChecker::check_tasks() {
    for (const auto &task : sim_.all()) {
        require(task->accounted.count() == static_cast<s64>(task->runtime),
                "the host is told of all the time that is charged");
        require(!task->blocked || hs_task_waits(task.get()), "no wake-up is lost");
        require(task->favoured == (task->state == HS_BESIDE || task->state == HS_RUNNING ||
                                   task->state == HS_STUCK),
                "the CPU scheduler favours exactly the holders that have not lost their slots");
        require(!task->holds() || task->resident, "a holder has room");
        require(task->state != HS_STUCK || task->attention, "a late holder's flag is up");
        if (task->nr_budgets != 0) {
            budgeted_at_[task->id.key] = sim_.time();
        }
    }
    check_ineligible();
}

void InvariantChecker::check_counts(const std::vector<u32> &units) {
    check_tasks();
    for (const u32 id : units) {
        if (const hs_unit *unit = sim_.unit(id)) {
            most_slots_ = std::max(most_slots_, unit->config.slots);
            count(*unit);
            check_outsiders(*unit);
        }
    }
}

void InvariantChecker::check_unhurried(const std::vector<u32> &units) {
    check_counts(units);
    for (const u32 id : units) {
        if (hs_unit *unit = sim_.unit(id); unit != nullptr && !sim_.sched().paused) {
            check_footprints(sim_, *unit);
            check_totals(*unit);
            check_budgets(*unit);
            check_holders(*unit);
        }
    }
}

void InvariantChecker::check_holders(const hs_unit &unit) {
    if (hs_nr_queued(&unit) == 0) {
        return;
    }
    require(!hs_has_free_slot(&unit) || unit.nr_sharers != 0, "no slot is free while a task waits");
    // A tick that is due may have been put off once.
    const u64 tick = sim_.sched().next_tick - HS_PAUSE;
    for (const auto &task : sim_.all()) {
        if (task->unit == &unit && task->state == HS_RUNNING) {
            const u64 late_at = task->asked_at + unit.config.hold_limit_ns;
            require(task->asked ? tick <= late_at || unit.nr_dying >= hs_nr_queued(&unit)
                                : tick <= task->slice_end,
                    "a holder is looked at when its slice ends, and when it becomes late");
        }
    }
}

void InvariantChecker::check(const std::vector<u32> &units) {
    check_tasks();
    check_jobs();
    for (const u32 id : units) {
        if (hs_unit *unit = sim_.unit(id)) {
            check_unit(*unit);
            check_memory(*unit);
            check_footprints(sim_, *unit);
            check_totals(*unit);
            check_outsiders(*unit);
            check_sharers(*unit);
            check_budgets(*unit);
            check_holders(*unit);
            check_free_slot(*unit);
        }
    }
    reported_on_ = charged_on_ = nullptr;
    if (snapshots_.size() > 2 * units.size()) {
        std::erase_if(snapshots_, [&](const auto &entry) { return !sim_.unit(entry.first); });
    }
}

void InvariantChecker::expect_report(const Task &task, Time claimed) {
    reported_on_ = task.unit;
    claimed_ = claimed;
}

void InvariantChecker::expect_charge(const Task &task, Time used) {
    charged_on_ = task.unit;
    charged_ = std::min<Time>(used, 24h);
}

/// Slots are charged by the clock. Sharers pay at most what they report and the time that passes.
/// Beside outsiders, both may pay less.
void InvariantChecker::check_time(const hs_unit &unit, Snapshot &now,
                                  const Snapshot &before) const {
    const u64 elapsed = (now.at - before.at).count();
    const u64 outside = charged_on_ == &unit ? charged_.count() : 0;
    const u64 by_sharers = now.busy - before.busy - before.working * elapsed - outside;
    const Time claimed =
        reported_on_ == &unit ? std::min<Time>(claimed_, 1s * unit.config.slots) : 0s;
    const u64 most = before.uncharged + before.sharing * elapsed + claimed.count();
    require(by_sharers <= most || (before.has_outsiders && static_cast<s64>(by_sharers) < 0),
            "time is conserved");
    now.uncharged = Time(unit.clock) == now.at ? 0 : most - by_sharers;
}

InvariantChecker::Snapshot InvariantChecker::count(const hs_unit &unit) {
    Snapshot now{.at = sim_.time(), .has_outsiders = hs_has_outsiders(&unit)};
    u32 queued = 0;
    u32 holders = 0;
    u32 waiters = 0;
    u32 dying = 0;
    std::pair<u32, u32> accounted;
    for (hs_index *index = hs_index_from(&unit.accounts, 0); index != nullptr;
         index = hs_index_from(&unit.accounts, index->key + 1)) {
        const hetsched_account &counts = container_of(index, hs_account, uid)->counts;
        accounted.first += counts.running;
        accounted.second += counts.waiting;
    }
    for (const auto &task : sim_.all()) {
        if (task->unit == &unit) {
            const bool in_slot = task->state == HS_RUNNING || task->state == HS_STUCK;
            now.held += in_slot;
            (hs_is_sharer(task.get()) ? now.sharing : now.working) += in_slot && !task->stopped;
            // There is a limit to the accounts.
            holders += task->holds() && task->account != nullptr;
            waiters += hs_task_waits(task.get()) && task->account != nullptr;
            dying += task->state == HS_STUCK && task->was_killed && task->killed;
            queued += task->state == HS_QUEUED;
        }
    }
    require(now.held == unit.nr_held && queued == unit.root.se.nr_waiting && dying == unit.nr_dying,
            "counts are right");
    require(accounted == std::pair(holders, waiters), "the users' accounts add up");
    return now;
}

void InvariantChecker::check_unit(const hs_unit &unit) {
    Snapshot now = count(unit);
    now.sharing = std::max(now.sharing + unit.draining, std::min(unit.nr_sharers, 1U));
    now.busy = unit.usage.busy_ns + now.working * (now.at.count() - unit.clock);
    Snapshot &before = snapshots_.try_emplace(unit.config.id, now).first->second;
    // An administrator may set fewer slots than are held; then no more are granted.
    // After a change of mode, a late task that had no slot occupies one.
    now.beside = unit.nr_beside;
    require(now.held <=
                std::max(unit.config.slots, before.held) + std::min(before.beside, unit.nr_stuck),
            "slots are never exceeded");
    check_time(unit, now, before);
    before = now;
}

void InvariantChecker::check_memory(const hs_unit &unit) {
    u64 memory = 0;
    u64 waived = 0;
    u64 never_waived = 0;
    for (const auto &task : sim_.all()) {
        if (task->unit != &unit) {
            continue;
        }
        if (!task->resident) {
            require(!task->waived, "only a resident's memory is waived");
            waived_.erase(task->id.key);
            continue;
        }
        if (task->waived && waived_.insert(task->id.key).second) {
            require(task->stopped || (task->setup.flags & HETSCHED_SETUP_EVICTION) != 0,
                    "a task that cannot save keeps its memory unless it is stopped");
        }
        require(!task->waived || !task->holds() || task->attention,
                "a holder whose memory was waived is called back");
        const bool counts = task->setup.memory != 0 && !task->waived;
        require(counts == is_listed(task->resident_node), "memory that counts can be found");
        require(task->state != HS_IDLE || counts == is_listed(task->state_node),
                "an idle task is watched exactly while its memory counts");
        memory += task->setup.memory;
        waived += task->waived ? task->setup.memory : 0;
        never_waived += waived_.contains(task->id.key) ? 0 : task->setup.memory;
    }
    require(memory == unit.usage.memory && waived == unit.waived, "memory is counted");
    require(unit.config.memory == 0 || never_waived <= unit.config.memory,
            "memory is exceeded only by tasks that were silent");
}

void InvariantChecker::check_totals(const hs_unit &unit) {
    const rb_root *totals = &sim_.sched().totals.by_id;
    u64 bytes = unit.usage.memory + hs_footprint_bytes(&unit);
    u64 busy = 0;
    u32 waiting = 0;
    u32 tasks = 0;
    for (const auto &task : sim_.all()) {
        if (task->unit == &unit) {
            ++tasks;
            bytes += task->outsider != nullptr ? task->outsider->bytes : 0;
            waiting += task->footprint != nullptr ? hs_is_waiting(task->footprint)
                                                  : hs_task_waits(task.get());
        }
    }
    for (hs_index *index = hs_index_from(&unit.accounts, 0); index != nullptr;
         index = hs_index_from(&unit.accounts, index->key + 1)) {
        busy += container_of(index, hs_account, uid)->counts.busy_ns;
    }
    for (hs_index *index = hs_index_from(totals, 0); index != nullptr;
         index = hs_index_from(totals, index->key + 1)) {
        const hs_total &total = *container_of(index, hs_total, id);
        if (total.unit == unit.config.id) {
            bytes -= total.rates.bytes;
            busy -= total.counts.busy_ns;
            waiting -= total.rates.waiting + total.rates.memory_waiting;
            tasks -= total.refs;
        }
    }
    require(busy == 0, "the totals add up to the accounts");
    require(bytes == 0, "the totals count the unit's memory");
    require(waiting == 0 && tasks == 0, "the totals count every task, and those that wait");
}

void InvariantChecker::check_outsiders(const hs_unit &unit) {
    u32 outsiders = 0;
    u32 busy = 0;
    for (const auto &task : sim_.all()) {
        if (task->unit != &unit || task->outsider == nullptr) {
            continue;
        }
        require(task->state == HS_IDLE && !task->attention && !task->was_killed,
                "an outsider is never queued, granted or signalled");
        ++outsiders;
        busy += is_listed(task->outsider->node) ? task->outsider->busy : 0;
    }
    require(outsiders == unit.outside.nr_outsiders && busy == unit.outside.busy,
            "outsiders and their load are counted");

    u32 contenders = 0;
    const list_head &list = unit.outside.contenders;
    for (const list_head *node = list.next; node != &list; node = node->next) {
        ++contenders;
    }
    require(contenders == unit.outside.nr_contenders, "contenders are counted");
}

void InvariantChecker::check_ineligible() {
    std::map<const hs_user *, u32> ineligible;
    for (const auto &task : sim_.all()) {
        if (task->state == HS_INELIGIBLE) {
            ++ineligible[task->user];
            require(!task->stopped ||
                        !(is_listed(task->state_node) || is_listed(task->movable_node)),
                    "a stopped waiter is in no list that others' tasks are found through");
        }
    }
    const list_head &users = sim_.sched().ineligible_users;
    require(ineligible.size() == sim_.sched().nr_ineligible_users,
            "users with ineligible tasks are counted");
    for (const list_head *node = users.next; node != &users; node = node->next) {
        const hs_user *user = container_of(node, hs_user, ineligible_node);
        require(ineligible[user] == user->nr_ineligible && ineligible.erase(user) == 1,
                "each user's ineligible tasks are counted");
    }
    require(ineligible.empty(), "every ineligible task will be retried");
}

void InvariantChecker::check_budgets(const hs_unit &unit) {
    bool urgent = false;
    bool evicting = false;
    bool ordinary_holder_goes_on = false;
    for (const auto &owned : sim_.all()) {
        const Task *task = owned.get();
        if (task->unit != &unit) {
            continue;
        }
        const bool throttled = hs_is_throttled(task);
        require(!throttled || task->state != HS_QUEUED, "a task over its limit is not queued");
        require(throttled || task->state != HS_THROTTLED, "only a spent limit holds a task back");
        require(!throttled || task->state != HS_RUNNING || task->attention ||
                    task->hint.switch_ns != 0,
                "a holder over its limit is asked to yield");
        urgent |= task->state == HS_QUEUED && hs_has_priority(task);
        evicting |= task->evict;
        ordinary_holder_goes_on |=
            task->state == HS_RUNNING && !hs_has_priority(task) && !task->attention;
    }
    require(urgent == hs_has_urgent(&unit), "the unit knows whether a waiter has priority");
    require(!urgent || hs_has_free_slot(&unit) ||
                (!ordinary_holder_goes_on && (unit.nr_kept == 0 || evicting)),
            "a waiter with priority waits only for a checkpoint");

    for (hs_index *index = hs_index_from(&unit.budgets, 0); index != nullptr;
         index = hs_index_from(&unit.budgets, index->key + 1)) {
        const hs_budget &budget = *container_of(index, hs_budget, party);
        const hs_party &owner = *budget.owner;
        require(owner.patterns ==
                    hs_patterns_matching(unit.hs, owner.path, std::strlen(owner.path)),
                "a cgroup knows which patterns match it");
        require(budget.limit.parts ==
                        hs_setting(&owner, owner.patterns, &unit, HETSCHED_SETTING_TIME_LIMIT) &&
                    budget.memory.limit ==
                        hs_setting(&owner, owner.patterns, &unit, HETSCHED_SETTING_MEMORY_LIMIT),
                "a budget follows the rules at once");
        require(is_listed(budget.unused_node) == (budget.refs == 0), "unused budgets are listed");
        require(budget.refs != 0 ||
                    is_on(owner.nr_budgeted != 0 ? unit.hs->kept_budgets : unit.hs->unused_budgets,
                          budget.unused_node),
                "a budget that neither a task nor a rule of its own keeps will be freed");
        // The number of slots may have been lowered since the last refill.
        require(std::max(budget.priority.credit, budget.limit.credit) <=
                    Time(100ms).count() * most_slots_,
                "credit is bounded");
        require(budget.refs == 0 || budget.limit.parts == 0 || budget.limit.open ||
                    budget.timer.key >= sim_.sched().next_tick,
                "a spent limit will be looked at again");
    }
}

void InvariantChecker::check_free_slot(hs_unit &unit) {
    const u64 now = sim_.time().count();
    for (const list_head *node = unit.kept.next; node != &unit.kept; node = node->next) {
        const hs_group *group = container_of(node, hs_group, kept_node);
        require(now - group->released_at <= group->keep_for && Time(group->keep_for) <= 22ms,
                "a slot is kept only briefly");
    }
    if (!hs_has_room(&unit) || unit.nr_sharers != 0 || unit.config.flags != 0) {
        return;
    }

    // A waiter with no state, and at least as fast here, should have been pulled to this slot.
    const unsigned kind = __builtin_ctz(unit.config.kinds);
    for (const auto &task : sim_.all()) {
        if (task->state != HS_QUEUED || task->setup.units[0] != 0 || task->resident ||
            task->offer != 0 || task->hint.move_ns != 0 || task->rates[0].unit != 0 ||
            task->setup.memory != 0 || unit.nr_offers != 0 || unit.nr_stuck != 0) {
            continue;
        }
        // A time limit may be the reason, and is reconsidered in the round after it ends.
        if (const auto found = budgeted_at_.find(task->id.key);
            found != budgeted_at_.end() && sim_.time() <= found->second + 100ms) {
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
