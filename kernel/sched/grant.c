// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Giving a waiter its grant. */
#include "policy.h"

/* @state is HS_RUNNING, or HS_BESIDE for a grant with no slot. */
void hs_grant(struct hs_task *task, enum hs_state state)
{
	struct hs_unit *unit = task->unit;
	struct hs_sched *hs = task->hs;

	task->seq++;
	task->grant_reported = false;
	task->refresh_at = hs->now + min_t(u64, HS_REFRESH, unit->config.slice_ns);
	task->switches++;
	unit->usage.grants++;
	if (task->last_unit && task->last_unit != unit->config.id &&
	    (task->setup.flags & HETSCHED_SETUP_OFFERS)) {
		task->migrations++;
		unit->usage.migrations++;
		hs_event(task, HETSCHED_EVENT_MIGRATE, task->last_unit);
	}
	task->last_unit = unit->config.id;

	task->reported_at = hs->now;
	task->report.flags &= ~HETSCHED_REPORT_IN_FLIGHT;
	task->awaited = false;

	hs_memory_take(task);
	hs_task_set_state(task, state);
	if (state == HS_RUNNING)
		hs_slice_start(task);
	hs_order_renew(task);
	/* It runs out of turn, only to save its state, and so gets no slice. */
	if (task->evict)
		task->slice_end = hs->now;
	hs_charge_pending(task);
	hs->ops->wake(task);
}

/*
 * @holder is about to give up its slot. Waking a thread on an idle CPU takes longer
 * than all the rest of a hand-over, so begin that first, for the waiter that is next
 * as things stand. It is marked now, since the CPU scheduler decides at the wake-up.
 * It cannot look at its task before this event has ended, and if the slot has gone to
 * another after all, it just sleeps again.
 */
void hs_wake_successor(struct hs_task *holder)
{
	struct hs_unit *unit = holder->unit;
	struct hs_sched *hs = unit->hs;
	struct hs_task *next;

	/* Among sharers, and where memory must be found, the guess would often be wrong. */
	if (!hs->ops->wake_early || holder->state != HS_RUNNING || unit->nr_sharers ||
	    unit->nr_held > unit->config.slots)
		return;
	next = hs_pick(unit);
	if (!next || (next->setup.memory && !next->resident))
		return;
	hs->successor = next;
	hs_update_mark(next);
	hs->ops->wake_early(next);
}

void hs_forget_successor(struct hs_sched *hs)
{
	struct hs_task *task = hs->successor;

	hs->successor = NULL;
	hs_update_mark(task);
}
