// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Moving tasks between units. A waiter with no state on its unit is pulled. A
 * holder gets an offer, which it sees at its next checkpoint. A waiter that has
 * state needs a grant to save it, and so is considered when it next holds one.
 */
#include "class.h"

/* Tasks that one pass looks at. They take turns. */
#define HS_BALANCE_BATCH	32
/* After a move, time for the task to measure its new rate. */
#define HS_QUIET_AFTER_MOVE	(250ULL * NSEC_PER_MSEC)
#define HS_QUIET_AFTER_REFUSAL	(1ULL * NSEC_PER_SEC)

bool hs_can_be_sent(struct hs_task *task, struct hs_unit *unit)
{
	return (task->setup.flags & HETSCHED_SETUP_OFFERS) && unit != task->unit &&
	       !hs_unit_accepts(unit, task);
}

/* The unit on offer. An offer that has gone stale unseen is withdrawn. */
struct hs_unit *hs_offer_standing(struct hs_task *task)
{
	struct hs_unit *unit;

	if (!task->offer)
		return NULL;
	unit = hs_unit_find(task->hs, task->offer);
	if (task->offer_told || (unit && (task->offer == task->order || hs_move_pays(task, unit))))
		return unit;
	hs_offer(task, NULL);
	return NULL;
}

void hs_offer_refuse(struct hs_task *task)
{
	task->quiet_until = task->hs->now + HS_QUIET_AFTER_REFUSAL;
	if (task->order == task->offer_told)
		task->order = 0;
	hs_offer(task, NULL);
	hs_order_renew(task);
}

/* An administrator's order lasts until the task queues there, refuses, or cannot go. */
struct hs_unit *hs_order_standing(struct hs_task *task)
{
	struct hs_unit *unit = task->order ? hs_unit_find(task->hs, task->order) : NULL;

	if (unit && hs_can_be_sent(task, unit))
		return unit;
	task->order = 0;
	return NULL;
}

/* An offer ends with its grant, so an order has to be offered again. */
void hs_order_renew(struct hs_task *task)
{
	struct hs_unit *unit = hs_order_standing(task);

	if (unit)
		hs_offer(task, unit);
}

/* Begins a trial of the unit with this id, or with zero only ends the last one. */
void hs_trial_set(struct hs_task *task, u32 id)
{
	bool verdict = task->unit && task->trial == task->unit->config.id && task->trial != id;

	task->trial = id;
	if (verdict)
		task->quiet_until = 0;
	if ((verdict || id) && task->state == HS_RUNNING && !list_empty(&task->movable_node) &&
	    !task->offer && !task->evict)
		hs_offer(task, hs_better_unit(task));
}

/* For a waiter with no state on its unit. If this fails, or @unit is NULL, it stays. */
int hs_move(struct hs_task *task, struct hs_unit *unit)
{
	u64 now = task->hs->now;
	int err;

	if (!unit)
		return 0;
	task->quiet_until = now + HS_QUIET_AFTER_MOVE + HS_PROTECT_SWITCHES * task->hint.move_ns;
	err = hs_task_enqueue(task, unit);
	/* Its group cannot be made there. Try again in a later round, not in this event. */
	if (err)
		task->stay_until = max_t(u64, task->stay_until, now + HS_ROUND / 2);
	return err;
}

/* The next task for balancing to look at, or NULL when it has seen enough. */
static struct hs_task *hs_next_movable(struct hs_sched *hs, struct hs_task **first, int *budget)
{
	struct hs_task *task;

	while ((*budget)-- > 0 && !list_empty(&hs->movable)) {
		task = list_first_entry(&hs->movable, struct hs_task, movable_node);
		if (task == *first)
			break;
		if (!*first)
			*first = task;
		list_move_tail(&task->movable_node, &hs->movable);
		if (!task->offer && !task->evict && !task->stopped)
			return task;
	}
	return NULL;
}

/*
 * The unit has a free slot and no waiter. A pull marks it dirty again, so that
 * hs_settle() comes back for any further slot.
 */
void hs_balance_idle(struct hs_unit *unit)
{
	struct hs_task *task, *first = NULL;
	int budget = HS_BALANCE_BATCH;

	while ((task = hs_next_movable(unit->hs, &first, &budget)))
		if (!hs_holds(task) && hs_move_pays(task, unit) && !hs_move(task, unit))
			return;

	first = NULL;
	budget = HS_BALANCE_BATCH;
	while (unit->nr_held + unit->nr_kept + unit->nr_offers < unit->config.slots &&
	       (task = hs_next_movable(unit->hs, &first, &budget)))
		if (hs_holds(task) && hs_move_pays(task, unit))
			hs_offer(task, unit);
}

/* The task has just been left waiting, and a unit may have been idle all along. */
void hs_balance_fresh(struct hs_task *task)
{
	hs_move(task, hs_better_unit(task));
	list_del_init(&task->fresh_node);
}

/* Evens out units that never fall idle. */
void hs_balance(struct hs_sched *hs)
{
	struct hs_task *task, *first = NULL;
	int budget = HS_BALANCE_BATCH;

	while ((task = hs_next_movable(hs, &first, &budget))) {
		struct hs_unit *unit = hs_better_unit(task);

		if (hs_holds(task))
			hs_offer(task, unit);
		else
			hs_move(task, unit);
	}
}
