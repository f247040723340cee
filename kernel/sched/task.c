// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Putting a task on a unit's queue, and taking it off the queue or the unit. */
#include "policy.h"

/* How long a task stays pinned to the unit that it was ordered to. */
#define HS_PIN_AFTER_ORDER	(10ULL * NSEC_PER_SEC)

/* Queues a task that is idle, or that waits elsewhere with no state there. */
int hs_task_enqueue(struct hs_task *task, struct hs_unit *unit)
{
	enum hs_state before = task->state;
	u64 since = task->state_at;
	u64 wait = task->wait;
	int err;

	if (task->order == unit->config.id) {
		task->order = 0;
		task->pinned_until = task->hs->now + HS_PIN_AFTER_ORDER;
	}

	hs_update_curr(unit);
	hs_task_set_state(task, HS_IDLE);
	err = hs_group_attach(task, unit);
	if (err) {
		hs_task_set_state(task, before);
	} else {
		task->revoked = false;
		task->state_lost = false;
		task->pending_charge = 0;
		if (before == HS_IDLE)
			hs_gap_end(task);
		hs_sharer_add(task);
		hs_defer_wakeup(task);
		hs_task_set_state(task, HS_QUEUED);
		if (task->state == HS_QUEUED)
			hs_wakeup_preempt(task);
	}

	/* A move between queues counts as one continuous wait. */
	if (before != HS_IDLE) {
		task->state_at = since;
		task->wait = wait;
	}
	return err;
}

/* Ends the task's wait or grant. A blocked call returns @error. */
void hs_task_cancel(struct hs_task *task, int error)
{
	bool active = task->state != HS_IDLE;

	hs_set_offer(task, NULL);
	hs_task_set_state(task, HS_IDLE);
	task->error = error;
	if (active)
		task->hs->ops->wake(task);
}

/* Moves a waiter that cannot stay to another unit, or else cancels its wait. */
void hs_task_relocate(struct hs_task *task, int error)
{
	struct hs_unit *unit;

	if (task->resident || hs_select_unit(task, &unit) || hs_task_enqueue(task, unit))
		hs_task_cancel(task, error);
}

/*
 * Takes a grant away. The task is left as if it had yielded and then been
 * interrupted, so that its next checkpoint queues it again. If the grant has
 * not been reported yet, the task just goes on waiting.
 */
void hs_task_revoke(struct hs_task *task, u32 reason)
{
	hs_record_revocation(task, reason);
	hs_set_offer(task, NULL);
	if (!task->grant_reported) {
		if (!task->was_resident)
			hs_memory_drop(task);
		hs_task_set_state(task, HS_QUEUED);
		return;
	}
	task->yielded_seq = task->seq;
	task->revoked = true;
	hs_task_set_state(task, HS_IDLE);
}

void hs_task_release(struct hs_task *task)
{
	if (hs_holds(task)) {
		hs_update_task(task);
		hs_charge_pending(task);
	}
	if (task->state == HS_RUNNING && !hs_is_sharer(task))
		hs_gap_begin(task);
	task->revoked = false;
	task->state_lost = false;
	task->yielded_seq = 0;
	hs_task_cancel(task, -ECANCELED);
	hs_memory_drop(task);
	hs_update_attention(task);
}
