// SPDX-License-Identifier: MIT
// The invariants of footprints and memory limits.
#include "unit/invariants.hpp"

namespace hetsched::sim {
namespace {

/// What a quota's members add up to.
struct Members {
    hs_bytes sum{};
    u32 footprints = 0;
    u64 usable_slack = 0; ///< of those whose flags are clear
    u64 limit = 0;        ///< the greatest under which any of that was handed out
};

void add_member(Members &members, const Task &task, u64 limit) {
    members.sum.used += task.counted.used;
    members.sum.slack += task.counted.slack;
    members.sum.wanted += task.counted.wanted;
    members.footprints += task.footprint != nullptr;
    if (!task.attention && task.counted.slack != 0) {
        members.usable_slack += task.counted.slack;
        members.limit = std::max(members.limit, limit != 0 ? limit : HETSCHED_UNLIMITED);
    }
}

void check_quotas(Sim &sim, hs_unit &unit) {
    std::map<const hs_quota *, Members> quotas;
    for (hs_index *index = hs_index_from(&unit.budgets, 0); index != nullptr;
         index = hs_index_from(&unit.budgets, index->key + 1)) {
        quotas[&container_of(index, hs_budget, party)->memory];
    }
    for (const auto &task : sim.all()) {
        if (task->unit != &unit) {
            continue;
        }
        for (u32 i = 0; i < task->nr_budgets; ++i) {
            const hs_quota &quota = task->budgets[i].budget->memory;
            add_member(quotas[&quota], *task, quota.limit);
        }
        if (task->footprint != nullptr && task->footprint->job != nullptr) {
            add_member(quotas[task->footprint->job], *task, task->setup.memory);
        }
    }
    for (const auto &[quota, members] : quotas) {
        require(quota->sum.used == members.sum.used && quota->sum.slack == members.sum.slack &&
                    quota->sum.wanted == members.sum.wanted &&
                    quota->nr_footprints == members.footprints,
                "a quota's sums are those of its members");
        require(members.usable_slack == 0 || sim.sched().off ||
                    members.sum.used + members.usable_slack <= members.limit,
                "allowances that can be used are within the limits");
    }
}

void check_footprint(Sim &sim, const Task &task) {
    const hs_footprint &fp = *task.footprint;
    u64 declared = 0;
    for (const auto &other : sim.all()) {
        declared += other->declared_to == task.id.key ? other->setup.memory : 0;
    }
    require(task.state == HS_IDLE, "a footprint has no grants");
    require(fp.declared == declared, "a process's declared memory is known to its footprint");
    require(task.counted.used + declared >= fp.bytes, "all bytes count, parked or not");
    require(fp.stage != HS_NO_REQUEST ||
                task.counted.used + declared == std::max(fp.bytes + fp.suspended, declared),
            "nothing else counts without a request");
    require(fp.asked_at == 0 || task.attention, "who is asked has the flag raised");
    require(fp.order == 0 || fp.order_given || task.attention || sim.sched().off,
            "an order is announced");
    require(!hs_holds_back(task.unit) || task.attention || fp.allowance == 0 || sim.sched().off,
            "nobody can allocate unasked while room is kept");
    require(!hs_is_parked(&fp) || fp.stage != HS_PROMISED || fp.exclusive ||
                (fp.flags & HETSCHED_MEMORY_TAKING) != 0,
            "the room for a restore is kept");
}

} // namespace

void check_footprints(Sim &sim, hs_unit &unit) {
    u32 footprints = 0;
    u32 promises = 0;
    u32 exclusive = 0;
    u64 undeclared = 0;
    for (const auto &task : sim.all()) {
        if (task->unit != &unit) {
            continue;
        }
        if (task->footprint == nullptr) {
            require(task->counted.used == (task->resident ? task->setup.memory : 0),
                    "a task's memory counts while it is resident");
            continue;
        }
        check_footprint(sim, *task);
        ++footprints;
        undeclared += hs_excess(hs_resident_bytes(task->footprint), task->footprint->declared);
        promises += task->footprint->stage == HS_PROMISED;
        exclusive += task->footprint->stage == HS_PROMISED && task->footprint->exclusive;
    }
    require(promises == unit.memory.nr_promises && undeclared == hs_footprint_bytes(&unit),
            "the sums that placement reads are right");
    require(footprints == unit.memory.nr_footprints && exclusive == unit.memory.nr_exclusive,
            "footprints and their promises are counted");
    const hs_footprint *claimant = unit.memory.claimant;
    require(claimant != nullptr ? claimant->stage == HS_ADMITTED : !unit.memory.reserved,
            "room is kept only for a request that waits");
    if (footprints != 0 || sim.sched().nr_memory_limits != 0) {
        check_quotas(sim, unit);
    }
}

} // namespace hetsched::sim
