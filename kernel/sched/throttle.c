// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Moving waiters off the queue while a time limit holds them back, and on again. */
#include "policy.h"

/* The most throttled tasks that one visit to a budget looks at, and when it goes on. */
#define HS_RELEASE_BATCH	HS_MAX_SLOTS
#define HS_RELEASE_DELAY	(1ULL * NSEC_PER_MSEC)

static struct hs_task *hs_first_linked(struct list_head *links)
{
	return list_first_entry(links, struct hs_budget_link, node)->task;
}

/* Returns false if there are more tasks to release. */
static bool hs_release_throttled(struct hs_budget *budget)
{
	int batch = HS_RELEASE_BATCH;

	while (!list_empty(&budget->throttled) && hs_budget_admits(budget)) {
		struct hs_task *task = hs_first_linked(&budget->throttled);

		if (!batch--)
			return false;
		hs_task_set_state(task, HS_QUEUED);
		/* It has to wait for another of its parties, so move it to that one's list. */
		if (task->state == HS_THROTTLED) {
			hs_budgets_count(task, -1);
			hs_budgets_count(task, 1);
		}
	}
	return true;
}

/* Acts on the unit's dirty budgets. Afterwards no queued task is over a limit. */
void hs_throttle(struct hs_unit *unit)
{
	while (!list_empty(&unit->dirty_budgets)) {
		struct hs_budget *budget = list_first_entry(&unit->dirty_budgets, struct hs_budget,
							    dirty_node);
		bool done;

		while (budget->limit.parts && !budget->limit.open && budget->nr_queued)
			hs_task_set_state(hs_first_linked(&budget->queued), HS_THROTTLED);
		done = hs_release_throttled(budget);
		hs_budget_set_timer(budget, done ? HS_NEVER : HS_RELEASE_DELAY);
		list_del_init(&budget->dirty_node);
	}
}
