// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The calls that return holding a grant: acquire, checkpoint and move. */
#include "policy.h"

static void hs_fill_answer(struct hs_task *task, struct hetsched_wait *arg)
{
	const struct hetsched_unit *config = &task->unit->config;

	task->grant_reported = true;
	arg->seq = task->seq;
	arg->unit = config->id;
	arg->kind = hs_best_kind(task, task->unit);
	arg->grant_flags = config->overrun == HETSCHED_OVERRUN_WAIT ? HETSCHED_GRANT_EXCLUSIVE : 0;
	arg->answer = HETSCHED_ANSWER_RUN;
	arg->target = 0;

	if (task->evict) {
		/* It has reached a checkpoint, and now needs time to save. */
		if (!task->evict_reported)
			task->wanted_at = task->hs->now;
		task->evict_reported = true;
		arg->answer = HETSCHED_ANSWER_EVICT;
	} else if (task->offer) {
		task->offer_reported = task->offer;
		arg->answer = HETSCHED_ANSWER_OFFER;
		arg->target = task->offer;
	}
}

int hs_wait_check(struct hs_task *task, struct hs_request *req)
{
	if (hs_has_failed(task->hs)) {
		hs_let_go(task);
		return -ESHUTDOWN;
	}
	if (hs_task_waits(task))
		return HS_BLOCKED;
	if (hs_holds(task)) {
		hs_fill_answer(task, &req->arg.wait);
		return 0;
	}
	/* A task that was acquiring had no state to lose, so report the error only once. */
	if (req->command == HETSCHED_ACQUIRE)
		task->state_lost = false;
	return task->error ?: -ECANCELED;
}

int hs_wait_abort(struct hs_task *task, struct hs_request *req, int error, u64 now)
{
	if (!hs_task_waits(task) || hs_has_failed(task->hs))
		return hs_wait_check(task, req);

	hs_update_clock(task->hs, now);
	hs_task_cancel(task, -ECANCELED);
	hs_schedule(task->hs);
	return error;
}

/* Does @thread hold a grant through another of the user's tasks? */
static bool hs_holds_another(const struct hs_task *task, u64 thread)
{
	struct hs_index *index = hs_index_from(&task->user->holders, thread);
	struct rb_node *next;

	if (index != &task->holder)
		return index && index->key == thread;
	next = rb_next(&index->node);
	return next && rb_entry(next, struct hs_index, node)->key == thread;
}

/* The checks that each of these calls makes before it changes anything. */
static int hs_wait_check_caller(struct hs_task *task, struct hs_request *req)
{
	if (req->arg.wait.pad)
		return -EOPNOTSUPP;
	if (task->footprint)
		return -EINVAL;
	if (task->hs->off)
		return -ESHUTDOWN;
	if (!(req->arg.wait.flags & HETSCHED_WAIT_NONBLOCK) && hs_holds_another(task, req->thread))
		return -EDEADLK;
	return 0;
}

/* Records the caller as the task's thread. Since it is calling, it is not stopped. */
static void hs_wait_enter(struct hs_task *task, struct hs_request *req)
{
	if (hs_holds(task) && task->thread != req->thread) {
		rb_erase(&task->holder.node, &task->user->holders);
		hs_index_add(&task->user->holders, &task->holder, req->thread);
	}
	task->thread = req->thread;
	if (task->state != HS_IDLE) {
		hs_update_task(task);
		/* If the new group cannot be created, keep the old one. */
		hs_group_attach(task, task->unit);
	}
	if (hs_holds(task))
		hs_charge_pending(task);
	task->stopped = false;
	if (!task->evict)
		task->wanted_at = 0;
	if (hs_task_waits(task))
		hs_task_set_state(task, HS_QUEUED);
}

/* Queues the task, unless it already waits or holds. */
static int hs_wait_resume(struct hs_task *task, bool saved)
{
	struct hs_unit *unit = task->unit;
	int err;

	if (task->state != HS_IDLE)
		return 0;
	if (saved)
		hs_memory_drop(task);
	else if (task->state_lost)
		return -EIDRM;

	/* An interrupted wait resumes on its unit, which may be the target of a move. */
	if (!task->resident &&
	    (task->order || !task->yielded_seq || !unit || hs_unit_accepts(unit, task))) {
		err = hs_select_unit(task, &unit);
		if (err)
			return err == -ENODEV && task->state_lost ? -EIDRM : err;
	}
	return hs_task_enqueue(task, unit);
}

int hs_wait_acquire(struct hs_task *task, struct hs_request *req)
{
	int err = req->arg.wait.seq ? -EINVAL : hs_wait_check_caller(task, req);

	if (err)
		return err;
	if (hs_holds(task) && task->grant_reported)
		return task->thread == req->thread &&
		       !(req->arg.wait.flags & HETSCHED_WAIT_NONBLOCK) ? -EDEADLK : -EBUSY;

	hs_wait_enter(task, req);
	if (task->state == HS_IDLE)
		task->yielded_seq = 0;
	/* Only a caller that polls still has to be told, once, that its unit is gone. */
	if (!(req->arg.wait.flags & HETSCHED_WAIT_NONBLOCK))
		task->state_lost = false;
	err = hs_wait_resume(task, true);
	task->state_lost = false;
	return err;
}

static void hs_yield(struct hs_task *task, bool saved)
{
	struct hs_unit *target = NULL;

	if (saved) {
		target = hs_current_offer(task) ?: hs_current_order(task);
		task->unit->usage.evictions += task->evict;
	}

	task->yielded_seq = task->seq;
	hs_task_set_state(task, HS_QUEUED);
	/* The unit's mode may have changed, or a sharer left, since the task acquired. */
	hs_sharer_add(task);
	hs_set_offer(task, NULL);
	if (!saved)
		return;

	hs_memory_drop(task);
	if (target && !hs_unit_accepts(target, task))
		hs_move(task, target);
}

static void hs_checkpoint(struct hs_task *task, bool saved)
{
	bool offered = hs_current_offer(task);

	hs_memory_recount(task);
	if (task->evict_reported && !saved) {
		task->evict = false;
		task->evict_reported = false;
		task->evict_refused = true;
	}

	if (task->evict || offered) {
		if (saved)
			hs_yield(task, true);
	} else if (hs_check_preempt(task)) {
		/*
		 * Last chance for an offer: a resident waiter cannot move until
		 * its next turn.
		 */
		if (!saved && !list_empty(&task->movable_node))
			hs_set_offer(task, hs_find_better_unit(task));
		if (!task->offer)
			hs_yield(task, saved);
	}
}

/* Returns 1 for the first call on the task's grant, 0 for a repeat, or a negative errno. */
static int hs_wait_check_seq(struct hs_task *task, struct hs_request *req)
{
	u64 seq = req->arg.wait.seq;
	int err = hs_wait_check_caller(task, req);

	if (err)
		return err;
	if (hs_holds(task) && task->grant_reported && seq == task->seq)
		return 1;
	if (seq && seq == task->yielded_seq)
		return 0;
	return seq == task->seq && !hs_holds(task) ? -ENOMSG : -ESTALE;
}

int hs_wait_checkpoint(struct hs_task *task, struct hs_request *req)
{
	bool saved = req->arg.wait.flags & HETSCHED_WAIT_SAVED;
	int first = hs_wait_check_seq(task, req);

	if (first < 0)
		return first;
	if (first && task->asked && !task->evict && !task->offer)
		hs_wake_successor(task);
	hs_wait_enter(task, req);
	if (!first)
		return hs_wait_resume(task, saved);
	hs_checkpoint(task, saved);
	return 0;
}

int hs_wait_move(struct hs_task *task, struct hs_request *req)
{
	bool commit = !(req->arg.wait.flags & HETSCHED_WAIT_REFUSE);
	int first = hs_wait_check_seq(task, req);

	if (first < 0)
		return first;
	/* Becoming late withdraws an offer, even one that the task is saving for. */
	if (first && !task->offer_reported && task->state <= HS_RUNNING)
		return -ENOMSG;

	hs_wait_enter(task, req);
	if (!first)
		return hs_wait_resume(task, commit);

	if (commit) {
		hs_yield(task, true);
	} else {
		hs_offer_refuse(task);
		hs_checkpoint(task, false);
	}
	return 0;
}
