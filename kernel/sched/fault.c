// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Giving up after a failed check.
 *
 * A broken invariant is a bug in the policy, and its queues can no longer be
 * trusted even to be emptied. So once the event has ended they are never read or
 * changed again. Scheduling is off until the host is restarted, and programs run
 * unscheduled, as they do when an administrator switches it off.
 *
 * The tasks are found through the trees of ids, which only setting up and closing
 * change. Closed tasks stay linked into the abandoned queues. What belongs to no
 * single task is kept until hs_destroy().
 */
#include "policy.h"

/* Returns true, for HS_FAIL_ON(). */
bool __cold hs_fail(struct hs_sched *hs, const char *function, const char *broken)
{
	if (hs_has_failed(hs))
		return true;
	snprintf(hs->fault, sizeof(hs->fault), "%s: %s", function, broken);
	hs->off = true;
	hs->paused = false;
	/* This ends every loop that the event is in. */
	hs->work = hs->max_work;
	hs->let_go = 1;
	hs->ops->fault(hs);
	return true;
}

static void hs_set_attention(struct hs_task *task, bool raised)
{
	if (task->attention != raised) {
		task->attention = raised;
		task->hs->ops->attention(task, raised);
	}
}

/* Ends the task's wait or grant, and has it call again. This goes by what the host was told. */
void hs_let_go(struct hs_task *task)
{
	const struct hs_ops *ops = task->hs->ops;

	if (task->let_go || !task->user || task->outsider)
		return;
	task->let_go = true;
	task->state = HS_IDLE;
	if (task->marked)
		ops->mark(task, false);
	task->marked = false;
	if (task->sharing)
		ops->sharing(task, 0);
	task->sharing = 0;
	hs_set_attention(task, true);
	ops->wake(task);
}

/* Tasks and footprints take their ids from one counter. */
static struct hs_task *hs_next_to_let_go(struct hs_sched *hs)
{
	struct hs_index *task = hs_index_from(&hs->tasks, hs->let_go);
	struct hs_index *footprint = hs_index_from(&hs->footprints, hs->let_go);
	struct hs_index *first = !task || (footprint && footprint->key < task->key) ? footprint : task;

	return first ? container_of(first, struct hs_task, id) : NULL;
}

/* Ends each event after a fault. */
void hs_let_all_go(struct hs_sched *hs)
{
	int batch = HS_EVENT_WORK / HS_STEP;

	while (hs->let_go && batch--) {
		struct hs_task *task = hs_next_to_let_go(hs);

		hs->let_go = task ? task->id.key + 1 : 0;
		if (task)
			hs_let_go(task);
	}
	hs->next_tick = hs->let_go ? min_t(u64, hs->next_tick, hs->now + HS_PAUSE) : HS_NEVER;
}

/* Frees what the task shares with others of its job, if it is the last of them. */
void hs_fault_close(struct hs_task *task)
{
	struct hs_quota *quota = task->footprint ? task->footprint->job : NULL;
	struct hs_sched *hs = task->hs;

	hs_let_go(task);
	if (task->job && !--task->job->nr_tasks)
		hs->ops->free(hs, task->job);
	task->job = NULL;
	if (quota && !--quota->nr_footprints)
		hs->ops->free(hs, quota);
}

/* The result of a request, as far as possible that which it has while scheduling is off. */
int hs_fault_answer(struct hs_task *task, struct hs_request *req)
{
	hs_let_go(task);
	switch (req->command) {
	case HETSCHED_RELEASE:
		hs_set_attention(task, false);
		return 0;
	case HETSCHED_HINT:
		return 0;
	case HETSCHED_REPORT:
		req->arg.report.others = 0;
		return 0;
	case HETSCHED_MEMORY:
		hs_set_attention(task, false);
		return -ESHUTDOWN;
	case HETSCHED_SWITCH:
		return req->arg.power.flags & HETSCHED_SWITCH_OFF ? 0 : -ENOTRECOVERABLE;
	case HETSCHED_SETUP:
	case HETSCHED_ACQUIRE:
	case HETSCHED_CHECKPOINT:
	case HETSCHED_MOVE:
	case HETSCHED_OUTSIDER_ADD:
	case HETSCHED_CHARGE:
		return -ESHUTDOWN;
	default:
		return -ENOTRECOVERABLE;
	}
}
