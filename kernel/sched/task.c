// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A task's life: its states, and the ways into and out of a queue. */
#include "class.h"

/* How long balancing leaves a task where an administrator has sent it. */
#define HS_STAY_AFTER_ORDER	(10ULL * NSEC_PER_SEC)

/* Queues a task that is idle, or that waits elsewhere with no state there. */
int hs_task_enqueue(struct hs_task *task, struct hs_unit *unit)
{
	enum hs_state before = task->state;
	u64 since = task->state_at;
	u64 wait = task->wait;
	int err;

	if (task->order == unit->config.id) {
		task->order = 0;
		task->stay_until = task->hs->now + HS_STAY_AFTER_ORDER;
	}

	hs_unit_touch(unit);
	hs_task_set_state(task, HS_IDLE);
	err = hs_group_attach(task, unit);
	if (err) {
		hs_task_set_state(task, before);
	} else {
		task->revoked = false;
		task->lost = false;
		task->bill = 0;
		if (before == HS_IDLE)
			hs_gap_end(task);
		hs_task_set_state(task, HS_QUEUED);
		if (task->state == HS_QUEUED)
			hs_slice_wakeup(task);
	}

	/* For the task, it is all one wait. */
	if (before != HS_IDLE) {
		task->state_at = since;
		task->wait = wait;
	}
	return err;
}

/* Ends a wait, or a grant, with nothing held. */
void hs_task_fail(struct hs_task *task, int error)
{
	bool active = task->state != HS_IDLE;

	hs_offer(task, NULL);
	hs_task_set_state(task, HS_IDLE);
	task->error = error;
	if (active)
		task->hs->ops->wake(task);
}

/* Sends a waiter that cannot stay to another unit, or else ends its wait. */
void hs_task_displace(struct hs_task *task, int error)
{
	struct hs_unit *unit;

	if (task->resident || hs_place(task, &unit) || hs_task_enqueue(task, unit))
		hs_task_fail(task, error);
}

/*
 * Takes a grant away. The task is left as if it had yielded and then been
 * interrupted, so that its next checkpoint queues it again. One that has not
 * heard of the grant yet just goes on waiting.
 */
void hs_task_revoke(struct hs_task *task, u32 reason)
{
	hs_note_revocation(task, reason);
	hs_offer(task, NULL);
	if (!task->collected) {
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
		hs_unit_touch(task->unit);
		hs_task_pay(task);
	}
	if (task->state == HS_RUNNING)
		hs_gap_begin(task);
	task->revoked = false;
	task->lost = false;
	task->yielded_seq = 0;
	hs_task_fail(task, -ECANCELED);
	hs_memory_drop(task);
	hs_task_update_flag(task);
}
