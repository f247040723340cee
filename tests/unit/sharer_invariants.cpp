// SPDX-License-Identifier: MIT
// The invariants that concern overlapping tasks and their jobs.
#include "unit/invariants.hpp"

#include <utility>

namespace hetsched::sim {
namespace {

constexpr u64 refresh = Time(10ms).count();

/// Must a task that cannot overlap wait for this one's work?
bool is_on_device(const Task &task) {
    if (hs_is_sharer(&task) && !hs_task_may_overlap(&task)) {
        return task.state == HS_BESIDE || hs_has_leftover(&task);
    }
    if (task.state == HS_BESIDE) {
        return !task.stopped;
    }
    return hs_is_sharer(&task) && hs_has_leftover(&task) &&
           task.hs->now - task.leftover_at < task.unit->config.hold_limit_ns;
}

bool is_deferred(const Task &task) {
    return task.deferred && task.state != HS_IDLE;
}

bool page_has(const Task &task, u32 flag) {
    return (task.page_sharing & flag) != 0;
}

} // namespace

void InvariantChecker::check_jobs() {
    std::map<const hs_job *, u32> members;
    for (const auto &task : sim_.all()) {
        require((task->job != nullptr) == hs_task_is_process(task.get()),
                "exactly the overlapping tasks have a job");
        if (task->job != nullptr) {
            ++members[task->job];
            require(task->job->name.key == task->setup.job, "a task is in the job that it named");
        }
        require(hs_is_sharer(task.get()) ||
                    (task->page_sharing == 0 && !is_deferred(*task) && task->state != HS_BESIDE),
                "a task that is no sharer is not treated as one");
    }
    for (const auto &[job, count] : members) {
        require(job->nr_tasks == count, "a job counts its tasks");
    }
}

void InvariantChecker::check_sharer(const Task &task) {
    const hs_unit &unit = *task.unit;
    const u64 now = sim_.time().count();
    const bool overlaps = unit.config.overrun == HETSCHED_OVERRUN_SHARE;

    require(!is_deferred(task) || sim_.sched().next_tick <= now + refresh,
            "a deferred task will be looked at again");
    require(!task.turn_over || (task.holds() && task.attention), "a turn that is over is ended");
    if (task.state == HS_BESIDE) {
        require(task.attention || (overlaps && !hs_is_throttled(&task)),
                "a task that must not overlap, or is over its limit, is asked to yield");
        require(!task.asked || task.stopped ||
                    now - task.asked_at <= unit.config.hold_limit_ns + refresh,
                "a task with no slot becomes late like any other");
    }
    if (!task.holds()) {
        return;
    }

    require(page_has(task, HETSCHED_SHARING_OVERLAP) == overlaps &&
                page_has(task, HETSCHED_SHARING_SLOT) == (task.state != HS_BESIDE),
            "the page says how the task is charged");
    if (page_has(task, HETSCHED_SHARING_ALONE)) {
        require(!hs_has_limit(&task), "a task with a limit is never left alone");
        for (const auto &other : sim_.all()) {
            const bool active = other->state == HS_QUEUED || other->state == HS_RUNNING ||
                                other->state == HS_BESIDE;
            require(other->unit != &unit || !active || other->job == task.job ||
                        (other->job != nullptr &&
                         (!hs_sharer_is_live(other.get()) || !hs_sharer_is_live(&task))),
                    "a task that is told that it is alone is");
        }
    }
}

void InvariantChecker::check_sharers(hs_unit &unit) {
    u32 sharers = 0;
    u32 beside = 0;
    u32 exclusive = 0;
    bool newly_exclusive = false;
    bool on_device = false;
    bool goes_on = false;
    for (const auto &task : sim_.all()) {
        if (task->unit != &unit) {
            continue;
        }
        const bool granted = std::exchange(seqs_[task->id.key], task->seq) != task->seq;
        if (hs_is_sharer(task.get())) {
            check_sharer(*task);
            ++sharers;
            beside += task->state == HS_BESIDE;
            on_device |= is_on_device(*task);
            goes_on |= task->state == HS_BESIDE && !task->attention;
        } else if (task->state == HS_RUNNING || task->state == HS_STUCK) {
            ++exclusive;
            newly_exclusive |= granted;
        }
    }
    require(sharers == unit.nr_sharers && beside == unit.nr_beside, "sharers are counted");

    if (exclusive >= unit.config.slots) {
        require(!newly_exclusive || !on_device || unit.nr_stuck != 0,
                "the last slot waits for the sharers' work");
        require(!goes_on, "no sharer goes on while tasks that cannot overlap have all slots");
    }
    if (hs_nr_queued(&unit) != 0 && hs_has_free_slot(&unit)) {
        require(sharers != 0 && (!hs_is_sharer(hs_pick(&unit)) ||
                                 unit.config.overrun != HETSCHED_OVERRUN_SHARE),
                "no slot is free while a task waits for it, except in a drain");
        require(!goes_on, "a drain asks every sharer to yield");
        require(sim_.sched().next_tick <= sim_.time().count() + refresh,
                "a drain will be looked at again");
        // The last tick saw the work, and the next will see that its time is up.
        require(on_device || sim_.time().count() != static_cast<s64>(unit.clock),
                "a drain waits only for work on the device");
    }
}

} // namespace hetsched::sim
