// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A task's life: its states, and the ways into and out of a queue. */
#include "class.h"

/* How long balancing leaves a task where an administrator has sent it. */
#define HS_STAY_AFTER_ORDER	(10ULL * NSEC_PER_SEC)

bool hs_task_waits(const struct hs_task *task)
{
	return task->state == HS_QUEUED || task->state == HS_PARKED;
}

void hs_task_update_flag(struct hs_task *task)
{
	bool raised = task->revoked;

	if (hs_holds(task))
		raised = task->state != HS_RUNNING || task->asked || task->offer || task->evict;
	if (raised != task->attention) {
		task->attention = raised;
		task->hs->ops->attention(task, raised);
	}
}

/* Adds the task to its unit's counts for its state, or with -1 takes it out. */
static void hs_task_tally(struct hs_task *task, int sign)
{
	struct hs_unit *unit = task->unit;

	if (task->state != HS_IDLE)
		task->hs->nr_active += sign;
	if (task->state == HS_PARKED)
		unit->nr_parked += sign;
	if (task->state == HS_RUNNING || task->state == HS_STUCK)
		unit->nr_held += sign;
	if (task->state == HS_STUCK)
		unit->nr_stuck += sign;
	if (task->state == HS_LAPSED)
		unit->nr_lapsed += sign;
}

static void hs_task_end_grant(struct hs_task *task)
{
	hs_slice_end(task);
	list_del(&task->user_node);
	task->hs->ops->hold(task, false);
	task->evict = false;
	task->evict_told = false;
	hs_event(task, HETSCHED_EVENT_YIELD, 0);
}

/*
 * The one place where a task's state, and its place in lists and trees, change.
 * A task that is known to be stopped is parked instead of queued.
 */
void hs_task_set_state(struct hs_task *task, enum hs_state state)
{
	bool waited = hs_task_waits(task);
	struct hs_unit *unit = task->unit;
	struct hs_sched *hs = task->hs;
	bool held = hs_holds(task);
	int waiting, running;

	if (state == HS_QUEUED && task->stopped)
		state = HS_PARKED;
	if (state == task->state)
		return;
	hs_task_touch(task);

	hs_task_tally(task, -1);
	task->state = state;
	hs_task_tally(task, 1);

	waiting = (state == HS_QUEUED) - (int)task->se.nr_waiting;
	running = (hs_holds(task) && state != HS_LAPSED) - (int)task->se.nr_running;
	if (waiting || running)
		hs_fair_count(&task->se, waiting, running);

	if (state == HS_IDLE)
		list_del_init(&task->state_node);
	else if (state == HS_QUEUED)
		list_move_tail(&task->state_node, &unit->queued);
	else if (state == HS_PARKED)
		list_move_tail(&task->state_node, &unit->parked);
	else if (state == HS_LAPSED)
		list_move_tail(&task->state_node, &unit->lapsed);
	else if (!held)
		list_move_tail(&task->state_node, &unit->holders);

	if (held && !hs_holds(task))
		hs_task_end_grant(task);
	if (!held && hs_holds(task)) {
		list_add(&task->user_node, &task->user->holders);
		hs->ops->hold(task, true);
		hs_event(task, HETSCHED_EVENT_GRANT, 0);
	} else if (waited != hs_task_waits(task)) {
		hs_event(task, waited ? HETSCHED_EVENT_DEQUEUE : HETSCHED_EVENT_ENQUEUE, 0);
	}

	if (state == HS_QUEUED)
		task->queued_at = hs->now;
	if (waited && !hs_task_waits(task))
		task->wait += hs->now - task->state_at;
	if (waited != hs_task_waits(task) || held != hs_holds(task))
		task->state_at = hs->now;

	hs_movable_update(task);
	hs_task_update_flag(task);
}

/* For a holder. */
void hs_task_pay(struct hs_task *task)
{
	if (task->bill)
		hs_fair_charge(&task->se, task->bill);
	task->bill = 0;
}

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

void hs_task_open(struct hs_sched *hs, struct hs_task *task)
{
	memset(task, 0, sizeof(*task));
	task->hs = hs;
	task->se.weight = HS_WEIGHT_UNIT;
	INIT_LIST_HEAD(&task->unit_node);
	INIT_LIST_HEAD(&task->state_node);
	INIT_LIST_HEAD(&task->resident_node);
	INIT_LIST_HEAD(&task->movable_node);
	INIT_LIST_HEAD(&task->fresh_node);
}

void hs_task_close(struct hs_task *task, u64 now)
{
	struct hs_sched *hs = task->hs;

	task->closed = true;
	if (!task->user)
		return;

	hs_begin(hs, now);
	hs_task_release(task);
	hs_group_detach(task);
	rb_erase(&task->id.node, &hs->tasks);
	task->user->nr_tasks--;
	hs_user_put(hs, task->user);
	task->user = NULL;
	hs_settle(hs);
}
