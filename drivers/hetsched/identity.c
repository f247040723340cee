// SPDX-License-Identifier: GPL-2.0
/* The callbacks that report a task's user, cgroups and process state. */
#include <linux/bsearch.h>
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/sched/jobctl.h>
#include <linux/user_namespace.h>

#include "driver.h"

/* Set in the ids of v1 cgroups, which could otherwise collide with v2 ids. */
#define HS_V1_LEVEL	BIT_ULL(62)

/*
 * A user can have thousands of subordinate uids, so charge them all to the
 * owner of the outermost user namespace. The exception is a namespace that root
 * owns, whose uids may be different people.
 */
static u32 hs_charged_uid(const struct cred *cred)
{
	const struct user_namespace *ns = cred->user_ns;

	while (ns->level > 1)
		ns = ns->parent;
	if (ns->level && !uid_eq(ns->owner, GLOBAL_ROOT_UID))
		return from_kuid(&init_user_ns, ns->owner);
	return from_kuid(&init_user_ns, cred->euid);
}

/* Consumes a reference to @pid and one to @cred. */
void hs_subject_init(struct hs_subject *subject, struct pid *pid, const struct cred *cred)
{
	subject->pid = pid;
	subject->cred = cred;
	subject->uid = hs_charged_uid(cred);
}

void hs_subject_put(struct hs_subject *subject)
{
	put_pid(subject->pid);
	put_cred(subject->cred);
}

static bool hs_cpu_cgroups_are_v2(void)
{
#ifdef CONFIG_CGROUP_SCHED
	return cgroup_subsys_on_dfl(cpu_cgrp_subsys);
#else
	return false;
#endif
}

static void hs_add_fair_levels(struct task_struct *thread, struct hs_identity *who)
{
	static struct sched_accel_level levels[HS_MAX_DEPTH];	/* hs_lock */
	u64 mark = hs_cpu_cgroups_are_v2() ? 0 : HS_V1_LEVEL;
	u32 i;

	who->depth = sched_accel_levels(thread, levels, HS_MAX_DEPTH);
	for (i = 0; i < min_t(u32, who->depth, HS_MAX_DEPTH); i++) {
		who->level[i].id = levels[i].id | mark;
		who->level[i].weight = levels[i].weight;
	}
}

#ifdef CONFIG_CGROUPS
/* A v2 cgroup cannot be renamed, so its id stands for its path. */
static u64 hs_cgroup_id(struct task_struct *thread)
{
	u64 id;

	rcu_read_lock();
	id = cgroup_id(task_dfl_cgroup(thread));
	rcu_read_unlock();
	return id;
}

const char *hs_cgroup_path(struct hs_task *task)
{
	/* Longer than any configured path, so that a truncated path cannot match one. */
	static char path[HETSCHED_PATH_LEN + 2];		/* hs_lock */
	struct cgroup *cgrp;

	lockdep_assert_held(&hs_lock);
	path[0] = '\0';
	rcu_read_lock();
	cgrp = task_dfl_cgroup(hs_file_of(task)->thread);
	/* No configured path is deeper, and cgroup_path() is quadratic in the depth. */
	cgroup_path(cgroup_ancestor(cgrp, min(cgrp->level, HETSCHED_PATH_LEN / 2)),
		    path, sizeof(path));
	rcu_read_unlock();
	return path;
}
#else
static u64 hs_cgroup_id(struct task_struct *thread)
{
	return 0;
}

const char *hs_cgroup_path(struct hs_task *task)
{
	return "";
}
#endif

/* The reference on the thread keeps its cgroups too, even once it has exited. */
void hs_identify(struct hs_task *task, struct hs_identity *who)
{
	struct hs_file *file = hs_file_of(task);

	lockdep_assert_held(&hs_lock);
	who->uid = file->subject.uid;
	who->nice = task_nice(file->thread);
	who->cgroup = hs_cgroup_id(file->thread);
	hs_add_fair_levels(file->thread, who);
	if (who->unit && hs_has_named_cgroups(&hs_sched))
		hs_add_named_cgroups(&hs_sched, who, hs_cgroup_path(task),
				     hs_cpu_cgroups_are_v2() ? who->depth : 0);
}

/* cgroup_task_frozen() alone is also true of a parent that waits in vfork(). */
static bool hs_in_frozen_cgroup(struct task_struct *thread)
{
	return cgroup_task_frozen(thread) && (READ_ONCE(thread->jobctl) & JOBCTL_TRAP_FREEZE);
}

/* This is inherently racy. The policy asks again periodically. */
bool hs_stopped(struct hs_task *task)
{
	struct task_struct *thread = hs_file_of(task)->thread;

	lockdep_assert_held(&hs_lock);
	return task_is_stopped_or_traced(thread) || hs_in_frozen_cgroup(thread) ||
	       hs_in_freezer(thread);
}

/* Catches a process that shared its descriptor table, and so closed nothing at exit. */
bool hs_orphaned(struct hs_task *task)
{
	lockdep_assert_held(&hs_lock);
	return !atomic_read(&hs_file_of(task)->thread->signal->live);
}

static int hs_compare_gids(const void *a, const void *b)
{
	const kgid_t *left = a, *right = b;

	return gid_gt(*left, *right) - gid_lt(*left, *right);
}

bool hs_in_group(struct hs_task *task, u32 gid)
{
	const struct cred *cred = hs_file_of(task)->subject.cred;
	kgid_t wanted = make_kgid(&init_user_ns, gid);

	return gid_eq(cred->egid, wanted) ||
	       bsearch(&wanted, cred->group_info->gid, cred->group_info->ngroups,
		       sizeof(wanted), hs_compare_gids);
}

s32 hs_view_pid(struct hs_task *viewer, struct hs_task *task)
{
	return pid_vnr(hs_file_of(task)->subject.pid);
}

u32 hs_view_uid(struct hs_task *viewer, u32 uid)
{
	return from_kuid_munged(current_user_ns(), make_kuid(&init_user_ns, uid));
}

u32 hs_view_gid(struct hs_task *viewer, u32 gid)
{
	return from_kgid_munged(current_user_ns(), make_kgid(&init_user_ns, gid));
}
