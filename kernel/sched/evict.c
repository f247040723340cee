// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Making room in a unit's memory. A task's state stays on the unit across a
 * yield, and is evicted only when the next task to run would not fit.
 *
 * Only the task itself can save its state. If it is stopped, or does not answer,
 * the waiter could wait for ever beside an idle device. So after a while that
 * task's memory is waived: it no longer counts, and the waiter takes its chance
 * with the device's driver. When the task comes back, it is the one to make room.
 */
#include "footprint.h"

/* The most residents that one scan visits. Real devices hold far fewer. */
#define HS_EVICT_BATCH	256
/* The most waiters for which one dispatch walks the footprints to no avail. */
#define HS_RECLAIM_BATCH 8

/* Outlasts a brief stop, and lets balancing find the waiter another unit first. */
#define HS_STOPPED_PATIENCE	(5 * HS_ROUND)
/*
 * A task that runs is probably in a long step, or saving. Waiving its memory would
 * make the waiter's allocation fail, where waiting would have succeeded.
 */
#define HS_RUNNING_PATIENCE	(60ULL * NSEC_PER_SEC)

static bool hs_can_save(const struct hs_task *task)
{
	return (task->setup.flags & HETSCHED_SETUP_EVICTION) && !task->evict_refused;
}

static bool hs_can_evict(struct hs_task *task)
{
	if (!hs_can_save(task) || task->stopped)
		return false;
	if (task->state == HS_RUNNING)
		return task->hs->now >= task->slice_end;
	/* A time limit must not keep memory from others, so saving may exceed it. */
	return task->state == HS_QUEUED || task->state == HS_THROTTLED || hs_holds(task);
}

static void hs_evict(struct hs_task *task)
{
	task->evict = true;
	task->wanted_at = task->hs->now;
	hs_update_attention(task);
}

/* Is it stopped, or has it still to answer, or is it not there to be asked? */
static bool hs_is_silent(const struct hs_task *task)
{
	return task->stopped || task->evict || (task->state == HS_IDLE && hs_can_save(task));
}

static bool hs_was_waited_for(const struct hs_task *task)
{
	u64 patience = task->stopped ? HS_STOPPED_PATIENCE :
		       max_t(u64, HS_RUNNING_PATIENCE, task->unit->config.hold_limit_ns);

	return task->wanted_at && task->hs->now - task->wanted_at >= patience;
}

/* False if the pending evictions already make room, or if no evictions could. */
static bool hs_eviction_helps(const struct hs_evict_scan *scan, const struct hs_task *task)
{
	return scan->available < task->setup.memory &&
	       scan->available + scan->evictable >= task->setup.memory;
}

/*
 * Returns the resident to evict for @task, or NULL if that would not help.
 * Prefers a waiter to a holder, and then the task that ran most recently: tasks
 * take turns, so it will be the last to need its state again.
 */
static struct hs_task *hs_choose_victim(struct hs_task *task, struct hs_evict_scan *scan)
{
	struct hs_task *resident, *victim = NULL;
	int budget = HS_EVICT_BATCH;

	/* One dispatch may pass over thousands of waiters, and must not scan for each. */
	if (scan->valid && !hs_eviction_helps(scan, task))
		return NULL;

	scan->valid = true;
	scan->available = hs_memory_available(task->unit);
	scan->evictable = 0;
	list_for_each_entry(resident, &task->unit->residents, resident_node) {
		if (!budget--)
			break;
		hs_add_work(task->hs, 4);
		if (resident->evict) {
			if (!hs_was_waited_for(resident))
				scan->available += resident->setup.memory;
		} else if (hs_can_evict(resident)) {
			scan->evictable += resident->setup.memory;
			if (!victim || hs_holds(victim) || !hs_holds(resident))
				victim = resident;
		}
	}
	return hs_eviction_helps(scan, task) ? victim : NULL;
}

/*
 * Waives what @task lacks even after every possible eviction, as far as silent
 * residents have been waited for. Returns whether it waived any.
 */
static bool hs_waive_for(struct hs_task *task, struct hs_evict_scan *scan)
{
	u64 room = scan->available + scan->evictable;
	struct hs_unit *unit = task->unit;
	struct hs_task *resident, *next;
	int budget = HS_EVICT_BATCH;
	u64 before = unit->waived;

	if (scan->waived || room >= task->setup.memory)
		return false;
	scan->waived = true;

	list_for_each_entry_safe(resident, next, &unit->residents, resident_node) {
		if (room + unit->waived - before >= task->setup.memory)
			break;
		if (!budget--) {
			/* Rotate the list, so that the next scan starts here. */
			list_move_tail(&unit->residents, &resident->resident_node);
			break;
		}
		hs_add_work(task->hs, 4);
		if (!hs_is_silent(resident))
			continue;
		if (!resident->wanted_at)
			resident->wanted_at = task->hs->now;
		else if (hs_was_waited_for(resident))
			hs_memory_set_waived(resident, true);
	}
	return unit->waived != before;
}

/* The task holds a grant or is about to. If its memory was waived, it counts again. */
void hs_memory_recount(struct hs_task *task)
{
	bool fits;

	if (!task->waived)
		return;
	fits = hs_memory_fits(task->unit, task);
	hs_memory_set_waived(task, false);
	if (!fits && hs_can_save(task))
		hs_evict(task);
}

/* Does a task that fits beside the other tasks have to wait for a park or a restore? */
static bool hs_waits_for_parking(struct hs_task *task, struct hs_evict_scan *scan)
{
	if (task->resident || !task->setup.memory)
		return false;
	if (scan->nr_reclaims < HS_RECLAIM_BATCH && !hs_reclaim_for_task(task))
		return false;
	scan->nr_reclaims++;
	return true;
}

/*
 * Called when @task is next for a free slot. Returns the task that gets the
 * slot: @task, or a waiter that must save its state to make room. Returns NULL
 * after changing the queue, waiving memory or starting a holder's eviction; the
 * caller then picks again.
 */
struct hs_task *hs_memory_admit(struct hs_task *task, struct hs_evict_scan *scan)
{
	struct hs_unit *unit = task->unit;
	struct hs_task *victim;

	if (!task->resident && task->setup.memory) {
		if (task->setup.memory > min_t(u64, unit->config.memory ?: HS_MAX_MEMORY,
					       hs_quota_limit(task))) {
			hs_task_relocate(task, -EFBIG);
			return NULL;
		}
		if (!hs_quota_fits_task(task)) {
			hs_task_set_state(task, HS_INELIGIBLE);
			return NULL;
		}
	}

	if (task->resident || hs_memory_fits(unit, task)) {
		if (hs_waits_for_parking(task, scan)) {
			hs_task_set_state(task, HS_INELIGIBLE);
			return NULL;
		}
		scan->valid = false;
		hs_memory_recount(task);
		return task;
	}

	victim = hs_choose_victim(task, scan);
	if (!victim) {
		if (hs_waive_for(task, scan))
			scan->valid = false;
		else
			hs_task_set_state(task, HS_INELIGIBLE);
		return NULL;
	}
	scan->valid = false;

	if (!hs_holds(victim) && unit->hs->ops->stopped(victim)) {
		victim->stopped = true;
		hs_task_set_state(victim, HS_INELIGIBLE);
		return NULL;
	}
	hs_evict(victim);
	return hs_holds(victim) ? NULL : victim;
}
