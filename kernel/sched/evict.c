// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Making room in a unit's memory. A task's state stays on the unit across a
 * yield, and is evicted only when the next task to run would not fit.
 */
#include "policy.h"

/* The most residents that one scan visits. Real devices hold far fewer. */
#define HS_EVICT_BATCH	1024

static bool hs_can_evict(struct hs_task *task)
{
	if (!(task->setup.flags & HETSCHED_SETUP_EVICTION) || task->evict_refused || task->stopped)
		return false;
	if (task->state == HS_RUNNING)
		return task->hs->now >= task->slice_end;
	/* A time limit must not keep memory from others, so saving may exceed it. */
	return task->state == HS_QUEUED || task->state == HS_THROTTLED;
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

	/* One dispatch may park thousands of waiters, and must not scan for each. */
	if (scan->valid && !hs_eviction_helps(scan, task))
		return NULL;

	*scan = (struct hs_evict_scan){
		.valid = true,
		.available = hs_memory_available(task->unit),
	};
	list_for_each_entry(resident, &task->unit->residents, resident_node) {
		if (!budget--)
			break;
		if (resident->evict) {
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
 * Called when @task is next for a free slot. Returns the task that gets the
 * slot: @task, or a waiter that must save its state to make room. Returns NULL
 * after changing the queue or starting a holder's eviction; the caller then
 * picks again.
 */
struct hs_task *hs_memory_admit(struct hs_task *task, struct hs_evict_scan *scan)
{
	struct hs_unit *unit = task->unit;
	struct hs_task *victim;

	if (task->resident || hs_memory_fits(unit, task)) {
		scan->valid = false;
		return task;
	}

	if (task->setup.memory > unit->config.memory) {
		hs_task_relocate(task, -EFBIG);
		return NULL;
	}

	victim = hs_choose_victim(task, scan);
	if (!victim) {
		hs_task_set_state(task, HS_PARKED);
		return NULL;
	}
	scan->valid = false;

	if (!hs_holds(victim) && unit->hs->ops->stopped(victim)) {
		victim->stopped = true;
		hs_task_set_state(victim, HS_PARKED);
		return NULL;
	}
	victim->evict = true;
	hs_update_attention(victim);
	return hs_holds(victim) ? NULL : victim;
}
