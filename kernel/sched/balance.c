// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Moving tasks between units. A waiter with no state on its unit is pulled. A
 * holder gets an offer, which it sees at its next checkpoint. A waiter that has
 * state needs a grant to save it, and so is considered when it next holds one.
 *
 * An order is a HETSCHED_MIGRATE. It is delivered as an offer, whether or not
 * the move would be worthwhile.
 */
#include "policy.h"

/* After a move, time for the task to measure its new rate. */
#define HS_MOVE_COOLDOWN	(250ULL * NSEC_PER_MSEC)
#define HS_REFUSAL_COOLDOWN	(1ULL * NSEC_PER_SEC)

bool hs_can_move(struct hs_task *task, struct hs_unit *unit)
{
	return (task->setup.flags & HETSCHED_SETUP_OFFERS) && unit != task->unit &&
	       !hs_unit_accepts(unit, task);
}

/*
 * Returns the unit on offer, or NULL. Withdraws an offer that is no longer
 * worthwhile, unless it has already been reported to the task.
 */
struct hs_unit *hs_current_offer(struct hs_task *task)
{
	struct hs_unit *unit;

	if (!task->offer)
		return NULL;
	unit = hs_unit_find(task->hs, task->offer);
	if (task->offer_reported ||
	    (unit && (task->offer == task->order || hs_should_move(task, unit))))
		return unit;
	hs_set_offer(task, NULL);
	return NULL;
}

void hs_offer_refuse(struct hs_task *task)
{
	task->cooldown_until = task->hs->now + HS_REFUSAL_COOLDOWN;
	if (task->order == task->offer_reported)
		task->order = 0;
	hs_set_offer(task, NULL);
	hs_order_renew(task);
}

/*
 * Returns the unit that the task was ordered to, or NULL. An order lasts until
 * the task queues there, refuses, or can no longer go.
 */
struct hs_unit *hs_current_order(struct hs_task *task)
{
	struct hs_unit *unit = task->order ? hs_unit_find(task->hs, task->order) : NULL;

	if (unit && hs_can_move(task, unit))
		return unit;
	task->order = 0;
	return NULL;
}

/* An offer ends with its grant, so an order has to be offered again. */
void hs_order_renew(struct hs_task *task)
{
	struct hs_unit *unit = hs_current_order(task);

	if (unit)
		hs_set_offer(task, unit);
}

/* Ends the current trial, and starts one of the unit @id unless that is zero. */
void hs_trial_set(struct hs_task *task, u32 id)
{
	bool trial_ended = task->unit && task->trial == task->unit->config.id && task->trial != id;

	task->trial = id;
	if (trial_ended)
		task->cooldown_until = 0;
	if ((trial_ended || id) && task->state == HS_RUNNING && !list_empty(&task->movable_node) &&
	    !task->offer && !task->evict)
		hs_set_offer(task, hs_find_better_unit(task));
}

/*
 * Moves a waiter that has no state on its unit. On failure, or if @unit is
 * NULL, it stays.
 */
int hs_move(struct hs_task *task, struct hs_unit *unit)
{
	u64 now = task->hs->now;
	int err;

	if (!unit)
		return 0;
	task->cooldown_until = now + HS_MOVE_COOLDOWN + HS_PROTECT_SWITCHES * task->hint.move_ns;
	err = hs_task_enqueue(task, unit);
	/* Its group cannot be created there. Retry in a later round, not in this event. */
	if (err)
		task->pinned_until = max_t(u64, task->pinned_until, now + HS_ROUND / 2);
	return err;
}

/* Returns the next task to consider, or NULL at the end of the list or budget. */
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
 * Finds work for a unit that has a free slot and no waiter. A pull marks the
 * unit dirty again, so that hs_schedule() comes back for any further slot.
 */
void hs_balance_idle(struct hs_unit *unit)
{
	struct hs_task *task, *first = NULL;
	int budget = HS_BALANCE_BATCH;

	while ((task = hs_next_movable(unit->hs, &first, &budget)))
		if (!hs_holds(task) && hs_should_move(task, unit) && !hs_move(task, unit))
			return;

	first = NULL;
	budget = HS_BALANCE_BATCH;
	while (unit->nr_held + unit->nr_kept + unit->nr_offers < unit->config.slots &&
	       (task = hs_next_movable(unit->hs, &first, &budget)))
		if (hs_holds(task) && hs_should_move(task, unit))
			hs_set_offer(task, unit);
}

/* A task that was just queued may do better on a unit that was already idle. */
void hs_balance_new_waiter(struct hs_task *task)
{
	hs_move(task, hs_find_better_unit(task));
	list_del_init(&task->new_waiter_node);
}

/*
 * Periodic balancing, for units that never become idle. *@first is NULL at first.
 * Returns false once every movable task has been seen.
 */
bool hs_balance_one(struct hs_sched *hs, struct hs_task **first)
{
	int budget = 1;
	struct hs_task *task = hs_next_movable(hs, first, &budget);

	/* The budget is overdrawn if a task was passed over, and merely spent at the end. */
	if (!task)
		return budget < 0 && !list_empty(&hs->movable);
	if (hs_holds(task))
		hs_set_offer(task, hs_find_better_unit(task));
	else
		hs_move(task, hs_find_better_unit(task));
	return true;
}
