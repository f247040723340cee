// SPDX-License-Identifier: GPL-2.0
/*
 * The threads that a task has named in a hint, which the CPU scheduler favours
 * along with the task's own thread.
 *
 * A task with priority gives its grant back between requests, and must get a CPU
 * to ask for the next one. So its threads stay held, on standby. The policy bounds
 * the tasks that it marks; idle ones have to be bounded here.
 */
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "driver.h"

#define HS_MAX_STANDBY	64

static LIST_HEAD(hs_standby);		/* hs_lock; oldest first */
static unsigned int hs_nr_standby;	/* hs_lock */

/* Takes references to those of the hint's threads that are in the caller's process. */
void hs_threads_get(struct hs_threads *threads, const struct hetsched_hint *hint)
{
	struct task_struct *thread;
	unsigned int i;

	threads->nr = 0;
	rcu_read_lock();
	for (i = 0; i < HETSCHED_HINT_THREADS; i++) {
		if (hint->threads[i] <= 0)
			continue;
		thread = pid_task(find_vpid(hint->threads[i]), PIDTYPE_PID);
		if (thread && same_thread_group(thread, current))
			threads->thread[threads->nr++] = get_task_struct(thread);
	}
	rcu_read_unlock();
}

void hs_threads_put(struct hs_threads *threads)
{
	while (threads->nr)
		put_task_struct(threads->thread[--threads->nr]);
}

static void hs_hold_named(struct hs_file *file, bool hold)
{
	unsigned int i;

	if (hold == file->named_held)
		return;
	file->named_held = hold;
	for (i = 0; i < file->named.nr; i++) {
		if (hold)
			sched_accel_hold(file->named.thread[i]);
		else
			sched_accel_unhold(file->named.thread[i]);
	}
}

/* Exchanges the task's named threads with @threads, references and all. */
void hs_swap_named(struct hs_file *file, struct hs_threads *threads)
{
	bool held = file->named_held;

	lockdep_assert_held(&hs_lock);
	hs_hold_named(file, false);
	swap(file->named, *threads);
	hs_hold_named(file, held);
}

static void hs_leave_standby(struct hs_file *file)
{
	if (!list_empty(&file->standby_node)) {
		list_del_init(&file->standby_node);
		hs_nr_standby--;
	}
}

/* For a task that is not marked. */
void hs_unhold_named(struct hs_file *file)
{
	lockdep_assert_held(&hs_lock);
	hs_leave_standby(file);
	hs_hold_named(file, false);
}

/* Follows hs_ops.mark(). */
void hs_mark_named(struct hs_file *file, bool marked)
{
	lockdep_assert_held(&hs_lock);
	hs_leave_standby(file);
	if (marked || !file->named.nr || !hs_task_expects_priority(&file->task)) {
		hs_hold_named(file, marked);
		return;
	}

	list_add_tail(&file->standby_node, &hs_standby);
	if (++hs_nr_standby > HS_MAX_STANDBY)
		hs_unhold_named(list_first_entry(&hs_standby, struct hs_file, standby_node));
}

/* Follows whatever may have ended a priority: an administrator's command, or a fault. */
void hs_prune_standby(void)
{
	struct hs_file *file, *next;

	lockdep_assert_held(&hs_lock);
	list_for_each_entry_safe(file, next, &hs_standby, standby_node)
		if (!hs_task_expects_priority(&file->task))
			hs_unhold_named(file);
}
