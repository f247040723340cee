/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface between the scheduling policy and its hosts.
 *
 * The policy is a state machine: requests and the time go in, decisions come
 * out through struct hs_ops. It has no clock, lock, allocator or I/O. The host
 * makes one call at a time, and after each one arranges for hs_tick() to be
 * called at hs_sched.next_tick. An early or late tick does no harm. No call
 * takes long: what a storm of events leaves to do is spread over many ticks.
 */
#ifndef _HS_HOST_H
#define _HS_HOST_H

#include "types.h"

#define HS_NEVER	(~0ULL)

/* From hs_handle() and hs_wait_check(): the caller has to wait for wake(). */
#define HS_BLOCKED	1

/*
 * A task's user, nice level and cgroups. @level lists the cgroups outermost
 * first; @depth can exceed HS_MAX_DEPTH, but only that many are stored.
 */
struct hs_identity {
	u32 uid;
	s32 nice;
	u64 cgroup;			/* any number that changes when cgroup_path() does */
	u32 depth;
	struct hs_level {
		u64 id;
		u32 weight;
	} level[HS_MAX_DEPTH];

	/* The rest belongs to the policy: what the rules for @unit make of the task. */
	const struct hs_unit *unit;
	struct hs_level unix_group;	/* none if its weight is zero */
	struct hs_level user;
	u32 nr_parties;			/* can exceed HS_MAX_BUDGETS, like @depth */
	struct hs_membership {
		struct hs_party *party;	/* NULL for a cgroup that has yet to become one */
		u64 patterns;		/* those that match a cgroup */
		u32 len;		/* of a cgroup's part of @path */
	} parties[HS_MAX_BUDGETS];	/* with priority or a limit */
	const char *path;		/* as given to hs_add_named_cgroups() */
};

/* The host's callbacks. None may sleep, or call into the policy except as noted. */
struct hs_ops {
	/* Zeroed memory for a small object, or NULL. */
	void *(*alloc)(struct hs_sched *hs, size_t size);
	void (*free)(struct hs_sched *hs, void *object);

	/* Fills in @who, whose depth is zero; may call hs_add_named_cgroups() if it has a unit. */
	void (*identify)(struct hs_task *task, struct hs_identity *who);
	/*
	 * The task's v2 cgroup, good until the next callback; empty if unknown. A long
	 * one may be cut after HETSCHED_PATH_LEN bytes. This may be slow: it is called
	 * when a task first comes to a unit, and when its cgroup has changed.
	 */
	const char *(*cgroup_path)(struct hs_task *task);
	/*
	 * Is the task's process stopped by a signal, or frozen? The host may
	 * cache the answer briefly if hs_task_may_overlap(), because a stale
	 * one does no harm there.
	 */
	bool (*stopped)(struct hs_task *task);
	/* Optional: has a holder's process exited, with no hs_task_close()? */
	bool (*orphaned)(struct hs_task *task);
	bool (*in_group)(struct hs_task *task, u32 gid);

	/*
	 * The CPU scheduler should begin to favour the task's thread (reported before
	 * wake()), or cease to. A unit has such tasks only in its slots and as sharers.
	 */
	void (*mark)(struct hs_task *task, bool marked);
	/*
	 * The task's wait has ended, and hs_wait_check() returns the result. Or it
	 * is a footprint, and its attention flag has been raised.
	 */
	void (*wake)(struct hs_task *task);
	/*
	 * Optional: the task will probably get a grant in this event. Its thread can
	 * begin to wake on another CPU meanwhile. wake() follows if the guess is right.
	 */
	void (*wake_early)(struct hs_task *task);
	/* Sets or clears the attention flag in the task's shared page. */
	void (*attention)(struct hs_task *task, bool raised);
	/* Sets the HETSCHED_SHARING_* flags there. */
	void (*sharing)(struct hs_task *task, u32 flags);
	void (*account)(struct hs_task *task, u64 delta_ns);
	void (*kill)(struct hs_task *task);
	/* A check has failed, and hs_sched.fault says which. Called at most once. */
	void (*fault)(struct hs_sched *hs);
	/* Optional: an event has been added to the log. */
	void (*trace)(struct hs_task *task, const struct hetsched_event *event);

	/*
	 * Translate ids into the namespaces of @viewer, the current caller. A
	 * process that it cannot see has pid zero. The uid -1 is never mapped.
	 */
	s32 (*view_pid)(struct hs_task *viewer, struct hs_task *task);
	u32 (*view_uid)(struct hs_task *viewer, u32 uid);
	u32 (*view_gid)(struct hs_task *viewer, u32 gid);
};

union hs_arg {
	struct hs_header {
		u32 size;
		u32 flags;
	} header;
	struct hetsched_info info;
	struct hetsched_list list;
	struct hetsched_setup setup;
	struct hetsched_hint hint;
	struct hetsched_wait wait;
	struct hetsched_leave release;
	struct hetsched_report report;
	struct hetsched_memory memory;
	struct hetsched_unit unit;
	struct hetsched_target target;
	struct hetsched_weight weight;
	struct hetsched_rule rule;
	struct hetsched_switch power;
	struct hetsched_process process;
	struct hetsched_charge charge;
};

struct hs_request {
	u32 command;
	/* The caller may administer; read only if hs_checks_admin(). */
	bool admin;
	/* Identifies the calling thread: not zero, and unique in the host. */
	u64 thread;
	/* For HETSCHED_OUTSIDER_ADD: see hs_makes_outsider(). */
	bool found;
	/* For HETSCHED_LIST: room for hs_list_bytes(). */
	void *records;
	union hs_arg arg;
};

void hs_init(struct hs_sched *hs, const struct hs_ops *ops, u64 features);

/* Optional, before the first request: keeps events in @log, which is zeroed. */
static inline void hs_start_log(struct hs_sched *hs, struct hs_log *log)
{
	hs->log = log;
}

/* Optional: lowers the limit of each user's tasks from HS_MAX_TASKS. */
static inline void hs_limit_tasks(struct hs_sched *hs, u32 max_tasks)
{
	hs->max_tasks = max_tasks;
}

/*
 * Has an administrator's command yet to reach some task, because there are many?
 * Ticks see to that. So that the command has taken effect when it returns, the
 * host calls hs_tick() until this is false, and may drop its lock in between.
 */
static inline bool hs_has_backlog(const struct hs_sched *hs)
{
	return hs->backlog.pending && !hs->fault[0];
}

/*
 * For testing the way out, by administrators only: miscounts the first unit's
 * waiters, so that a check fails. Returns -ENODEV if there is no unit.
 */
int hs_inject_fault(struct hs_sched *hs, u64 now);

/* Frees everything. Every task must have been closed. */
void hs_destroy(struct hs_sched *hs);
void hs_tick(struct hs_sched *hs, u64 now);
/* The host has served nobody for @stall up to @now. Call it before anything else. */
void hs_resume(struct hs_sched *hs, u64 now, u64 stall);

void hs_task_open(struct hs_sched *hs, struct hs_task *task);

/*
 * After hs_task_open(), unless the process is in HS_HOST_PID_NS. A namespace's
 * @id can be reused once it has gone, so the task is taken to share it only with
 * what happened from @since on. Pass HS_NEVER if @id may stand for several.
 */
static inline void hs_task_set_pid_ns(struct hs_task *task, u64 id, u64 since)
{
	task->pid_ns = id;
	task->pid_ns_since = since;
}

/*
 * After hs_task_open(), if the host can tell: @id is not zero, and is the same for
 * the tasks of one process. Its memory on a unit is then counted only once.
 */
static inline void hs_task_set_process(struct hs_task *task, u64 id)
{
	task->process = id;
}

/* Ends the task; the policy keeps no pointer to it. May be repeated. */
void hs_task_close(struct hs_task *task, u64 now);
/* Fills in a zeroed record but for its pid and uid, if the task is set up. */
void hs_task_describe(struct hs_task *task, struct hetsched_task *out, u64 now);
/* A call that gave -EAGAIN would do so again. */
bool hs_task_waits(const struct hs_task *task);
/* It is between grants, and has a rule for priority. May be called from hs_ops.mark(). */
bool hs_task_expects_priority(const struct hs_task *task);

static inline bool hs_task_is_footprint(const struct hs_task *task)
{
	return task->footprint;
}

/* For poll(). */
static inline bool hs_task_is_ready(const struct hs_task *task)
{
	return hs_task_is_footprint(task) ? task->attention : !hs_task_waits(task);
}

/* Does the unit's overrun mode allow overlap? The task must have a unit. */
static inline bool hs_task_may_overlap(const struct hs_task *task)
{
	return task->unit->config.overrun == HETSCHED_OVERRUN_SHARE;
}

/* Does the task stand for its whole process, whichever thread calls? */
static inline bool hs_task_is_process(const struct hs_task *task)
{
	return task->setup.flags & HETSCHED_SETUP_OVERLAP;
}

/* Would @req make a footprint, whose nice level and cgroup are the main thread's? */
static inline bool hs_makes_footprint(const struct hs_request *req)
{
	return req->command == HETSCHED_SETUP && (req->arg.header.flags & HETSCHED_SETUP_FOOTPRINT);
}

static inline bool hs_task_is_outsider(const struct hs_task *task)
{
	return task->outsider;
}

/*
 * Would @req make the task an outsider? Then the host looks the process up, sets
 * @req->found, and has its callbacks describe that process instead of the opener.
 * If hs_handle() fails, they go back to the opener.
 */
static inline bool hs_makes_outsider(const struct hs_task *task, const struct hs_request *req)
{
	return req->command == HETSCHED_OUTSIDER_ADD && req->admin && !task->user;
}

/* Was the task's last accepted call that could wait made by @req's thread? */
static inline bool hs_is_last_caller(const struct hs_task *task, const struct hs_request *req)
{
	return task->thread == req->thread;
}

/*
 * Checks the size that a caller gave, and returns how many bytes of the
 * argument the policy knows, or an error. The host copies those into
 * hs_request.arg, and gives -E2BIG unless the rest are zero.
 */
int hs_command_size(u32 command, u32 size);
bool hs_command_exists(u32 command);
bool hs_command_is_admin(u32 command);
/* Does the result depend on hs_request.admin? The command and argument must be set. */
bool hs_checks_admin(const struct hs_request *req);
/* Does the command take a struct hetsched_wait? */
bool hs_command_waits(u32 command);
/* Does success write the argument back? */
bool hs_command_replies(u32 command);
size_t hs_list_bytes(const struct hetsched_list *list);

/*
 * Returns 0, a negative errno or HS_BLOCKED. After HS_BLOCKED the host calls
 * hs_wait_check() at each wake(), or hs_wait_abort() for a signal or at the
 * deadline. hs_wait_abort() returns @error unless the wait has already ended.
 */
int hs_handle(struct hs_task *task, struct hs_request *req, u64 now);
int hs_wait_check(struct hs_task *task, struct hs_request *req);
int hs_wait_abort(struct hs_task *task, struct hs_request *req, int error, u64 now);

/* Has an administrator set a rule for any cgroup? If not, paths do not matter. */
bool hs_has_named_cgroups(const struct hs_sched *hs);
/*
 * Applies the administrator's rules for the cgroups along a task's v2 @path.
 * The first @aligned levels of @who are the path's first components; weights
 * there are overridden, and other cgroups with weights become new levels.
 * @path must stay as it is until the next identify(), or the end of the event.
 */
void hs_add_named_cgroups(struct hs_sched *hs, struct hs_identity *who,
			  const char *path, u32 aligned);

#endif /* _HS_HOST_H */
