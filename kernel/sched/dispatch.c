// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Granting free slots to waiters. */
#include "policy.h"

/* The most waiters that one pass picks, so that the holders are looked after meanwhile. */
#define HS_PICK_BATCH	16

/* Gives a free slot to the task that has been picked, or passes it over. Else returns false. */
static bool hs_dispatch_one(struct hs_task *task, struct hs_evict_scan *scan)
{
	struct hs_unit *unit = task->unit;

	task->stopped = unit->hs->ops->stopped(task);
	/* hs_throttle() may not have come to it yet. */
	if (task->stopped || (task->nr_budgets && hs_is_throttled(task))) {
		hs_task_set_state(task, HS_QUEUED);
		return true;
	}
	if (unit->nr_sharers && !hs_overlap_allows(task)) {
		unit->draining = task->state == HS_QUEUED;
		return !unit->draining;
	}
	task = hs_memory_admit(task, scan);
	if (!task)
		return true;
	hs_grant(task, HS_RUNNING);
	if (hs_is_sharer(task)) {
		hs_job_start_turn(task);
		hs_overlap_admit(unit);
	}
	return true;
}

/* Returns false if it has had to pause. Thousands of waiters can be stopped, or not fit. */
static bool hs_dispatch(struct hs_unit *unit)
{
	struct hs_evict_scan scan = { .valid = false };
	struct hs_sched *hs = unit->hs;
	int batch = HS_PICK_BATCH;
	struct hs_task *task;
	bool admitted;

	unit->draining = false;
	/* Those that still wait are about to be sent away. */
	if (hs->off)
		return true;

	admitted = !unit->nr_sharers || hs_overlap_admit(unit);
	while (hs_has_free_slot(unit) && (task = hs_pick(unit))) {
		if (HS_FAIL_ON(hs, task->state != HS_QUEUED || task->unit != unit))
			return false;
		if (!hs_dispatch_one(task, &scan))
			break;
		if (!--batch || hs_must_pause(hs))
			return false;
	}
	return admitted;
}

/* Returns true if the unit needs no further pass, and then has set its next tick. */
static bool hs_schedule_pass(struct hs_unit *unit)
{
	struct hs_sched *hs = unit->hs;
	struct hs_index *timer;
	u64 gap_ends;
	bool done;

	hs_add_work(hs, HS_STEP / 4);
	done = list_empty(&unit->dirty_budgets) || hs_throttle(unit);
	gap_ends = unit->nr_kept ? hs_gaps_expire(unit, hs->now) : HS_NEVER;
	done &= hs_dispatch(unit);
	if (hs_has_failed(hs))
		return false;
	/* The grants may have used up a limit, which comes first if there is time. */
	if (done && !list_empty(&unit->dirty_budgets) && !hs_must_pause(hs))
		return false;

	if (hs_check_holders(unit, done && !hs->off) ||
	    (unit->nr_sharers && hs_overlap_check(unit)))
		return false;
	if (!done || !list_empty(&unit->dirty_budgets) || (hs->ticking && hs_is_sweeping(unit)))
		return false;

	timer = unit->budget_timers.rb_node ? hs_index_from(&unit->budget_timers, 0) : NULL;
	if (timer)
		unit->next_tick = min_t(u64, unit->next_tick, timer->key);
	unit->next_tick = min_t(u64, unit->next_tick, gap_ends);
	return true;
}

static void hs_schedule_unit(struct hs_unit *unit)
{
	struct hs_sched *hs = unit->hs;

	if (unit->removed) {
		list_del_init(&unit->dirty_node);
		return;
	}

	/* It may have been dirty since an earlier event. */
	if (unit->clock != hs->now)
		hs_charge_unit(unit);
	while (!hs_schedule_pass(unit)) {
		if (hs_must_pause(hs)) {
			list_move_tail(&unit->dirty_node, &hs->dirty);
			list_del_init(&unit->idle_node);
			return;
		}
	}
	hs->sweeps_due |= hs_is_sweeping(unit);
	hs->next_tick = min_t(u64, hs->next_tick, unit->next_tick);

	list_del_init(&unit->dirty_node);
	if (hs_has_room(unit) && !list_empty(&hs->movable))
		list_move_tail(&unit->idle_node, &hs->idle);
	else
		list_del_init(&unit->idle_node);
}

/* Finds a better unit for a new waiter, or else work for an idle unit. */
static bool hs_balance_next(struct hs_sched *hs)
{
	struct hs_unit *unit;

	if (!list_empty(&hs->new_waiters)) {
		hs_balance_new_waiter(list_first_entry(&hs->new_waiters, struct hs_task,
						       new_waiter_node));
	} else if (!list_empty(&hs->idle)) {
		unit = list_first_entry(&hs->idle, struct hs_unit, idle_node);
		list_del_init(&unit->idle_node);
		hs_balance_idle(unit);
	} else {
		return false;
	}
	hs_add_work(hs, HS_STEP / 4);
	return true;
}

/*
 * Tasks move only when every unit has filled its slots. But a wide unit may be
 * dirty for ever, so an event that pauses moves one all the same.
 */
void hs_schedule_units(struct hs_sched *hs)
{
	do {
		while (!list_empty(&hs->dirty)) {
			hs_schedule_unit(list_first_entry(&hs->dirty, struct hs_unit, dirty_node));
			if (hs_must_pause(hs))
				break;
		}
	} while (!hs_has_failed(hs) && !hs->off && hs_balance_next(hs) && !hs_must_pause(hs));
}

/* Ends an event: makes the decisions that follow from it, and sets the next tick. */
void hs_schedule(struct hs_sched *hs)
{
	if (hs_has_backlog(hs))
		hs_backlog_run(hs);
	if (!hs_has_failed(hs))
		hs_schedule_units(hs);
	if (hs->successor)
		hs_forget_successor(hs);
	hs->work = 0;
	if (hs_has_failed(hs)) {
		hs_let_all_go(hs);
		return;
	}

	hs->paused = hs_has_backlog(hs) || hs->sweeps_due || hs->chores_due ||
		     !list_empty(&hs->dirty) ||
		     (!hs->off && (!list_empty(&hs->new_waiters) || !list_empty(&hs->idle)));
	if (hs->paused)
		hs->next_tick = min_t(u64, hs->next_tick, hs->now + HS_PAUSE);
	if (hs->next_round == HS_NEVER &&
	    (hs->nr_active || !list_empty(&hs->empty) || !list_empty(&hs->unused_budgets)))
		hs->next_round = hs->now + HS_ROUND;
	hs->next_tick = min_t(u64, hs->next_tick, hs->next_round);
}
