// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Jobs: a user's overlapping tasks that get their turns together.
 *
 * When one task of a job is picked for a slot, the job's turn begins. Its other
 * tasks on that unit then run beside it, and those that wait on other units take
 * the slots there if that is fair enough. The tasks of a job may be independent,
 * so by default none waits for another. But once one has stalled while another
 * was held back, the job counts as coupled: it then starts on all of its units
 * or on none, and stops on all at once.
 */
#include "policy.h"

/* Further tasks form jobs of their own, which bounds every walk. */
#define HS_MAX_JOB_TASKS	128
/* One stall may be a kernel that merely runs long, so it is forgotten in the end. */
#define HS_COUPLED_FOR		(10ULL * NSEC_PER_SEC)

#define hs_for_each_member(member, job) list_for_each_entry(member, &(job)->tasks, job_node)

/* Puts the task in the job that its setup names. Takes over @spare, a zeroed job. */
void hs_job_join(struct hs_task *task, struct hs_job *spare)
{
	struct hs_index *index = hs_index_find(&task->user->jobs, task->setup.job);
	struct hs_job *job = index ? container_of(index, struct hs_job, name) : NULL;

	if (job && job->nr_tasks < HS_MAX_JOB_TASKS) {
		task->hs->ops->free(task->hs, spare);
	} else {
		job = spare;
		INIT_LIST_HEAD(&job->tasks);
		if (!index)
			hs_index_add(&task->user->jobs, &job->name, task->setup.job);
	}
	list_add_tail(&task->job_node, &job->tasks);
	job->nr_tasks++;
	task->job = job;
}

void hs_job_leave(struct hs_task *task)
{
	struct hs_job *job = task->job;

	if (!job || HS_FAIL_ON(task->hs, hs_is_sharer(task)))
		return;
	task->job = NULL;
	list_del(&task->job_node);
	if (--job->nr_tasks)
		return;
	if (job->name.key)
		rb_erase(&job->name.node, &task->user->jobs);
	task->hs->ops->free(task->hs, job);
}

bool hs_job_is_coupled(const struct hs_task *task)
{
	return task->job->nr_tasks > 1 && task->hs->now < task->job->coupled_until;
}

/*
 * A task that is over a time limit is let in whenever another stalls for it. Once
 * that has run up a debt, the others must wait too. To stop them sooner could starve
 * the job, since its limits on several units need never be open at the same time.
 */
bool hs_job_is_overdrawn(const struct hs_task *task)
{
	const struct hs_task *member;

	if (hs_job_is_coupled(task))
		hs_for_each_member(member, task->job)
			if (member != task && hs_is_sharer(member) && hs_is_overdrawn(member))
				return true;
	return false;
}

/* Has the task's job just begun a turn on another unit? */
bool hs_job_turn_is_fresh(const struct hs_task *task)
{
	const struct hs_job *job = task->job;

	return job->turn_unit != task->unit->config.id && task->hs->now < job->join_until;
}

/* Returns a task whose slot @task may take in its job's turn, or NULL if there is none. */
static struct hs_task *hs_find_victim(const struct hs_task *task)
{
	struct hs_task *holder;

	hs_add_work(task->hs, task->unit->nr_sharers);
	hs_for_each_sharer(holder, task->unit) {
		bool over = holder->asked || task->hs->now >= holder->slice_end;

		if (holder->state != HS_RUNNING || holder->job == task->job ||
		    hs_has_priority(holder))
			continue;
		if (hs_has_priority(task) ||
		    ((over || !hs_job_turn_is_fresh(holder)) &&
		     !hs_fair_leads(task, holder, over ? HS_OVERLAP_TURN : 0)))
			return holder;
	}
	return NULL;
}

/*
 * May a waiter take a slot out of order, because its job has a turn elsewhere?
 * Sets *@victim to the holder that would lose it, or to NULL if one is free.
 */
bool hs_job_may_join(struct hs_task *task, struct hs_task **victim)
{
	struct hs_unit *unit = task->unit;
	const struct hs_task *next;

	*victim = NULL;
	if (task->stopped || hs_is_throttled(task))
		return false;
	next = hs_fair_pick(unit);
	if (!hs_has_priority(task) &&
	    (hs_has_urgent(unit) || (next && hs_fair_leads(task, next, HS_OVERLAP_TURN))))
		return false;
	if (hs_has_free_slot(unit))
		return true;
	*victim = hs_find_victim(task);
	return *victim;
}

/* Can the job of a task that has been picked run on all the units that it needs? */
bool hs_job_can_start(struct hs_task *task)
{
	struct hs_task *member, *victim;

	if (!hs_job_is_coupled(task))
		return true;
	hs_for_each_member(member, task->job) {
		if (member->unit == task->unit || !hs_is_sharer(member) || member->stopped)
			continue;
		if (member->turn_over)
			return false;
		/* Among tasks that cannot overlap, it has to wait to be picked. */
		if (task->hs->now < member->unit->exclusive_until)
			continue;
		if (hs_task_waits(member) && !hs_job_may_join(member, &victim))
			return false;
	}
	return true;
}

/* The task has been picked for a slot. Reschedules the units where its job's tasks wait. */
void hs_job_start_turn(struct hs_task *task)
{
	struct hs_job *job = task->job;
	struct hs_task *member;

	job->turn_unit = task->unit->config.id;
	job->turn_end = task->slice_end;
	job->join_until = task->hs->now + (task->slice_end - task->hs->now) / 2;
	hs_for_each_member(member, job)
		if (hs_is_sharer(member) && hs_task_waits(member))
			hs_resched(member->unit);
}

/* One task of a coupled job must yield its slot, and so the others must too. */
void hs_job_end_turn(struct hs_job *job)
{
	struct hs_task *member;

	job->join_until = 0;
	hs_for_each_member(member, job) {
		if (hs_is_sharer(member) && member->state == HS_RUNNING) {
			member->turn_over = true;
			hs_resched(member->unit);
		}
	}
}

/* The task's work may be waiting for another task of its job. Lets those that wait go on. */
void hs_job_stalled(struct hs_task *task)
{
	struct hs_task *member;

	hs_for_each_member(member, task->job) {
		if (member != task && hs_is_sharer(member) && hs_task_waits(member) &&
		    !member->stopped) {
			task->job->coupled_until = task->hs->now + HS_COUPLED_FOR;
			member->awaited = true;
			hs_resched(member->unit);
		}
	}
}
