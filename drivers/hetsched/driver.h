/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The module: the host that runs the policy in the kernel.
 *
 * Lock order:
 *
 *   hs_lock
 *     hs_file.wait's lock, and the run-queue locks of a wake-up
 *     the timer's base lock
 *     a process's signal lock
 *     kernfs's rename lock
 *
 * The CPU scheduler never calls into the module, so nothing nests the other way.
 * Nothing sleeps or touches user memory under hs_lock, and so no task, however
 * stuck, can keep it. The timer takes it in soft interrupts.
 */
#ifndef _HS_DRIVER_H
#define _HS_DRIVER_H

#include <linux/fs.h>
#include <linux/sched.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include <sched/host.h>

#include "compat.h"

/* The process that a task stands for: the opener, or an outsider. */
struct hs_subject {
	struct pid *pid;		/* referenced */
	const struct cred *cred;	/* referenced */
	u32 uid;			/* who is charged, in the initial namespace */
};

struct hs_threads {
	unsigned int nr;
	struct task_struct *thread[HETSCHED_HINT_THREADS];	/* referenced */
};

/* A thread that is blocked in a call. It lies on that thread's stack. */
struct hs_sleeper {
	struct list_head node;		/* hs_lock; in hs_file.sleepers */
	struct hs_request *req;		/* hs_lock, until @result is set */
	int result;			/* HS_BLOCKED until then: see hs_answer_sleepers() */
};

/* One open file. Fields whose comment names no lock are constant after open(). */
struct hs_file {
	struct hs_task task;		/* hs_lock */
	struct task_struct *thread;	/* hs_lock; the last to wait or an outsider's, referenced */
	struct hs_threads named;	/* hs_lock; by the last hint */
	bool named_held;		/* hs_lock; with sched_accel_hold() */
	struct list_head standby_node;	/* hs_lock */
	struct list_head sleepers;	/* hs_lock */
	struct list_head woken_node;	/* hs_lock; empty while that is free */
	bool expected;			/* hs_lock to write; woken early in this event */
	struct pid *owner;		/* the process that opened it */
	fl_owner_t table;		/* the opener's descriptor table; only compared */
	struct hs_subject subject;	/* hs_lock */
	struct hetsched_page *page;
	wait_queue_head_t wait;
};

static inline struct hs_file *hs_file_of(struct hs_task *task)
{
	return container_of(task, struct hs_file, task);
}

static inline bool hs_current_owns(const struct hs_file *file)
{
	return task_tgid(current) == file->owner;
}

/* host.c */
extern spinlock_t hs_lock;
extern struct hs_sched hs_sched;	/* hs_lock */
u64 hs_host_lock(void) __acquires(&hs_lock);
void hs_host_unlock(void) __releases(&hs_lock);
struct task_struct *hs_swap_thread(struct hs_file *file, struct task_struct *thread);

/* file.c */
extern const struct file_operations hs_fops;

/* ioctl.c */
long hs_ioctl(struct file *filp, unsigned int command, unsigned long arg);

/* threads.c */
void hs_threads_get(struct hs_threads *threads, const struct hetsched_hint *hint);
void hs_threads_put(struct hs_threads *threads);
void hs_swap_named(struct hs_file *file, struct hs_threads *threads);
void hs_mark_named(struct hs_file *file, bool marked);
void hs_unhold_named(struct hs_file *file);
void hs_prune_standby(void);

/* watch.c */
void hs_trace(struct hs_task *task, const struct hetsched_event *event);
void hs_show_fdinfo(struct seq_file *m, struct file *filp);

/* identity.c */
void hs_subject_init(struct hs_subject *subject, struct pid *pid, const struct cred *cred);
void hs_subject_put(struct hs_subject *subject);
void hs_identify(struct hs_task *task, struct hs_identity *who);
const char *hs_cgroup_path(struct hs_task *task);
bool hs_stopped(struct hs_task *task);
bool hs_orphaned(struct hs_task *task);
bool hs_in_group(struct hs_task *task, u32 gid);
s32 hs_view_pid(struct hs_task *viewer, struct hs_task *task);
u32 hs_view_uid(struct hs_task *viewer, u32 uid);
u32 hs_view_gid(struct hs_task *viewer, u32 gid);

#endif /* _HS_DRIVER_H */
