// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Room for the tasks' state. State stays on a unit across a yield, and is saved
 * only when the task whose turn it is would not fit.
 */
#include "class.h"

/* Residents that one decision looks at. Real devices hold far fewer. */
#define HS_EVICT_SCAN	1024

static u64 hs_room(const struct hs_unit *unit)
{
	return unit->config.memory - min_t(u64, unit->config.memory, unit->usage.memory);
}

bool hs_memory_fits(const struct hs_unit *unit, const struct hs_task *task)
{
	return !unit->config.memory || task->setup.memory <= hs_room(unit);
}

void hs_memory_take(struct hs_task *task)
{
	task->was_resident = task->resident;
	if (!task->resident)
		task->unit->usage.memory += task->setup.memory;
	task->resident = true;
	if (task->setup.memory)
		list_move_tail(&task->resident_node, &task->unit->residents);
}

void hs_memory_drop(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;
	struct hs_task *waiter, *next;
	u64 room;

	if (!task->resident)
		return;
	task->resident = false;
	task->evict_refused = false;
	hs_movable_update(task);
	if (!task->setup.memory)
		return;

	unit->usage.memory -= task->setup.memory;
	list_del_init(&task->resident_node);

	/* Only as many as fit together; housekeeping gives the rest their turns. */
	room = hs_room(unit);
	list_for_each_entry_safe(waiter, next, &unit->parked, state_node) {
		if (!waiter->stopped && waiter->setup.memory <= room) {
			room -= waiter->setup.memory;
			hs_task_set_state(waiter, HS_QUEUED);
		}
	}
}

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
