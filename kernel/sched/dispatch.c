// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Granting free slots to waiters. */
#include "policy.h"

/*
 * Thousands of waiters can be stopped at once, or not fit. One event passes over
 * this many, and leaves the rest to a tick after this delay.
 */
#define HS_PASS_BATCH	512
#define HS_PASS_DELAY	(100ULL * NSEC_PER_USEC)

/* Returns false if it has run out of its batch. */
static bool hs_dispatch(struct hs_unit *unit)
{
	struct hs_evict_scan scan = { .valid = false };
	struct hs_task *task;

	unit->draining = false;
	hs_overlap_admit(unit);
	while (hs_has_free_slot(unit) && (task = hs_pick(unit))) {
		if (unit->hs->nr_passed >= HS_PASS_BATCH)
			return false;
		unit->hs->nr_passed++;
		task->stopped = unit->hs->ops->stopped(task);
		if (task->stopped) {
			hs_task_set_state(task, HS_INELIGIBLE);
			continue;
		}
		if (!hs_overlap_allows(task)) {
			unit->draining = task->state == HS_QUEUED;
			if (unit->draining)
				break;
			continue;
		}
		task = hs_memory_admit(task, &scan);
		if (!task)
			continue;
		unit->hs->nr_passed--;
		hs_grant(task, HS_RUNNING);
		if (hs_is_sharer(task)) {
			hs_job_start_turn(task);
			hs_overlap_admit(unit);
		}
	}
	return true;
}

static void hs_schedule_unit(struct hs_unit *unit)
{
	struct hs_sched *hs = unit->hs;
	struct hs_index *timer;
	u64 gap_ends;
	bool done;

	do {
		hs_throttle(unit);
		gap_ends = hs_gaps_expire(unit, hs->now);
		done = hs_dispatch(unit);
	} while (!list_empty(&unit->dirty_budgets) || hs_check_holders(unit) ||
		 hs_overlap_check(unit));

	timer = hs_index_from(&unit->budget_timers, 0);
	if (timer)
		unit->next_tick = min_t(u64, unit->next_tick, timer->key);
	unit->next_tick = min_t(u64, unit->next_tick, gap_ends);
	if (!done)
		unit->next_tick = min_t(u64, unit->next_tick, hs->now + HS_PASS_DELAY);
	hs->next_tick = min_t(u64, hs->next_tick, unit->next_tick);

	list_del_init(&unit->dirty_node);
	if (done && hs_has_room(unit))
		list_move_tail(&unit->idle_node, &hs->idle);
	else
		list_del_init(&unit->idle_node);
}

/* Makes the decisions that follow from an event, and sets the next tick. */
void hs_schedule(struct hs_sched *hs)
{
	/* Tasks move only when every unit has filled its slots. */
	for (;;) {
		struct hs_unit *unit;

		if (!list_empty(&hs->dirty)) {
			hs_schedule_unit(list_first_entry(&hs->dirty, struct hs_unit, dirty_node));
		} else if (!list_empty(&hs->new_waiters)) {
			hs_balance_new_waiter(list_first_entry(&hs->new_waiters, struct hs_task,
							       new_waiter_node));
		} else if (!list_empty(&hs->idle)) {
			unit = list_first_entry(&hs->idle, struct hs_unit, idle_node);
			list_del_init(&unit->idle_node);
			hs_balance_idle(unit);
		} else {
			break;
		}
	}

	hs->nr_passed = 0;
	if (hs->next_round == HS_NEVER &&
	    (hs->nr_active || !list_empty(&hs->empty) || !list_empty(&hs->unused_budgets)))
		hs->next_round = hs->now + HS_ROUND;
	hs->next_tick = min_t(u64, hs->next_tick, hs->next_round);
}
