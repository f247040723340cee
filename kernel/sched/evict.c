// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Making room in a unit's memory. A task's state stays on the unit across a
 * yield, and is evicted only when the next task to run would not fit.
 */
#include "class.h"

/* Residents that one decision looks at. Real devices hold far fewer. */
#define HS_EVICT_SCAN	1024

static bool hs_can_evict(struct hs_task *task)
{
	if (!(task->setup.flags & HETSCHED_SETUP_EVICTION) || task->evict_refused || task->stopped)
		return false;
	if (task->state == HS_RUNNING)
		return task->hs->now >= task->slice_end;
	return task->state == HS_QUEUED;
}

/* Not if the evictions under way will make room, or if no number of them would. */
static bool hs_eviction_helps(const struct hs_survey *survey, const struct hs_task *task)
{
	return survey->coming < task->setup.memory &&
	       survey->coming + survey->possible >= task->setup.memory;
}

/*
 * The resident to evict for @task, if that helps. Tasks take turns, so the one
 * that ran last will need its state again last; but any waiter goes before a
 * holder.
 */
static struct hs_task *hs_choose_victim(struct hs_task *task, struct hs_survey *survey)
{
	struct hs_task *resident, *victim = NULL;
	int budget = HS_EVICT_SCAN;

	/* One pass may park thousands of waiters, and must not scan for each. */
	if (survey->made && !hs_eviction_helps(survey, task))
		return NULL;

	*survey = (struct hs_survey){ .made = true, .coming = hs_room(task->unit) };
	list_for_each_entry(resident, &task->unit->residents, resident_node) {
		if (!budget--)
			break;
		if (resident->evict) {
			survey->coming += resident->setup.memory;
		} else if (hs_can_evict(resident)) {
			survey->possible += resident->setup.memory;
			if (!victim || hs_holds(victim) || !hs_holds(resident))
				victim = resident;
		}
	}
	return hs_eviction_helps(survey, task) ? victim : NULL;
}

/*
 * It is @task's turn for a free slot. Returns who gets the slot: the task, or a
 * waiter that must save to make room for it. Otherwise it has changed the queue,
 * and the caller picks again.
 */
struct hs_task *hs_memory_admit(struct hs_task *task, struct hs_survey *survey)
{
	struct hs_unit *unit = task->unit;
	struct hs_task *victim;

	if (task->resident || hs_memory_fits(unit, task)) {
		survey->made = false;
		return task;
	}

	if (task->setup.memory > unit->config.memory) {
		hs_task_displace(task, -EFBIG);
		return NULL;
	}

	victim = hs_choose_victim(task, survey);
	if (!victim) {
		hs_task_set_state(task, HS_PARKED);
		return NULL;
	}
	survey->made = false;

	if (!hs_holds(victim) && unit->hs->ops->stopped(victim)) {
		victim->stopped = true;
		hs_task_set_state(victim, HS_PARKED);
		return NULL;
	}
	victim->evict = true;
	hs_task_update_flag(victim);
	return hs_holds(victim) ? NULL : victim;
}
