// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Moving waiters off the queue while a time limit holds them back, and on again. */
#include "policy.h"

/* The most tasks that one pass moves, so that granting slots goes on meanwhile. */
#define HS_THROTTLE_BATCH	16

static struct hs_task *hs_first_linked(struct list_head *links)
{
	return list_first_entry(links, struct hs_budget_link, node)->task;
}

/* Moves one of the party's tasks off the queue, or on. Returns false if none is to be moved. */
static bool hs_throttle_one(struct hs_budget *budget)
{
	struct hs_sched *hs = budget->unit->hs;
	struct hs_task *task;

	if (budget->limit.parts && !budget->limit.open && budget->nr_queued) {
		if (HS_FAIL_ON(hs, list_empty(&budget->queued)))
			return false;
		task = hs_first_linked(&budget->queued);
		if (HS_FAIL_ON(hs, task->state != HS_QUEUED))
			return false;
		hs_task_set_state(task, HS_THROTTLED);
		return true;
	}
	if (list_empty(&budget->throttled) || !hs_budget_admits(budget))
		return false;

	task = hs_first_linked(&budget->throttled);
	if (HS_FAIL_ON(hs, task->state != HS_THROTTLED))
		return false;
	hs_task_set_state(task, HS_QUEUED);
	/* It has to wait for another of its parties, so move it to that one's list. */
	if (task->state == HS_THROTTLED) {
		hs_add_work(hs, HS_STEP);
		hs_budgets_count(task, -1);
		hs_budgets_count(task, 1);
	}
	return true;
}

/*
 * Acts on the unit's dirty budgets. Returns true once no queued task is over a
 * limit, and false if it has left some budgets for the next pass.
 */
bool hs_throttle(struct hs_unit *unit)
{
	int batch = HS_THROTTLE_BATCH;
	struct hs_sched *hs = unit->hs;

	while (!list_empty(&unit->dirty_budgets)) {
		struct hs_budget *budget = list_first_entry(&unit->dirty_budgets, struct hs_budget,
							    dirty_node);

		if (budget->clock != hs->now)
			hs_budget_refill(budget);
		if (!hs_throttle_one(budget)) {
			hs_budget_set_timer(budget);
			list_del_init(&budget->dirty_node);
			hs_add_work(hs, HS_STEP / 4);
		} else if (!--batch || hs_must_pause(hs)) {
			list_move_tail(&budget->dirty_node, &unit->dirty_budgets);
			return false;
		}
		/* Every event dirties the holders' budgets, so to pause among them would never end. */
		if (unit->nr_refilled)
			unit->nr_refilled--;
		else if (hs_must_pause(hs))
			break;
	}
	return list_empty(&unit->dirty_budgets);
}
