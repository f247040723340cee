/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The policy's state. Hosts embed a struct hs_sched and their struct hs_task,
 * and read hs_sched.next_tick and fault; everything else belongs to the policy,
 * under the host's one lock. Times are in nanoseconds on the host's monotonic clock.
 */
#ifndef _HS_TYPES_H
#define _HS_TYPES_H

#ifdef __KERNEL__
#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/nospec.h>
#include <linux/overflow.h>
#include <linux/rbtree.h>
#include <linux/string.h>
#include <linux/time64.h>
#else
#include "user/env.h"
#endif

#include <linux/hetsched.h>

#define HS_MAX_UNITS	256
#define HS_MAX_SLOTS	1024
#define HS_MAX_TASKS	4096	/* for each user */
#define HS_MAX_GROUPS	16384	/* created by each user */
#define HS_MAX_DEPTH	32
#define HS_MAX_RULES	65536
#define HS_MAX_GIDS	1024	/* Unix groups with rules */
#define HS_MAX_BUDGETS	16	/* parties with priority or a time limit, of one task */
#define HS_MAX_PATTERN_BUDGETS 16384	/* of cgroups that only patterns give one */
#define HS_MAX_ACCOUNTS	65536
#define HS_LOG_EVENTS	4096	/* a power of two */
#define HS_RATES	8	/* units for which a task's rate is remembered */

#define HS_GROUP_TYPES	(HETSCHED_GROUP_GID + 1)

/* A node of a red-black tree that is ordered by @key. */
struct hs_index {
	struct rb_node node;
	u64 key;
};

/* One user's counters on one unit. They outlive the user's groups. */
struct hs_account {
	struct hs_index id;		/* in hs_sched.accounts */
	struct hs_index uid;		/* in unit->accounts */
	u64 clock;			/* wait_ns is up to date as of this time */
	u64 unscheduled;		/* time reported as such, which only totals count */
	struct hetsched_account counts;
};

/* The rates at which a total grows, or one task's part of them. */
struct hs_tally {
	u64 bytes;
	u32 waiting;
	u32 memory_waiting;
};

/* One user's counters on one unit, from one cgroup. They outlive the unit. */
struct hs_total {
	struct hs_user_totals *owner;	/* see total.c */
	struct hs_index id;		/* in hs_sched.totals.by_id */
	struct hs_index own_id;		/* in owner->by_id */
	struct hs_index name;		/* hash of the unit and path, in owner->by_name */
	struct list_head idle_node;	/* in hs_sched.totals.idle while !refs */
	struct list_head own_idle_node;	/* in owner->idle, likewise */
	u64 idle_at;
	u32 refs;			/* tasks */
	u32 unit;			/* id of their unit */
	struct hs_tally rates;
	u64 clock;			/* they are counted up to this time */
	u64 byte_ms;			/* what has yet to make up a MiB for a millisecond */
	struct hetsched_total counts;
};

struct hs_totals {
	struct rb_root by_id;
	struct rb_root users;
	struct list_head idle;		/* the longest idle first */
	u32 count;
};

/* A ring buffer of events, indexed by sequence number. */
struct hs_log {
	struct hetsched_event events[HS_LOG_EVENTS];
	u64 pid_ns[HS_LOG_EVENTS];	/* of each event's task */
};

#define HS_HOST_PID_NS		0ULL		/* the host's own */
#define HS_OUTER_PID_NS		(~0ULL)		/* any that the host cannot see into */

/* Decides who may see the details of something that a task did, even once it has ended. */
struct hs_origin {
	u64 task;			/* id */
	u64 pid_ns;
	u64 time;
};

/* A token bucket of slot time. */
struct hs_bucket {
	s64 credit;			/* negative for debt */
	u64 outside;			/* outsiders' debt, which is kept apart */
	u32 parts;			/* of HETSCHED_WHOLE_UNIT; zero if there is no rule */
	bool open;			/* has credit to spend: see hs_bucket_refill() */
	bool overdrawn;			/* has been deep in debt since it was last open */
};

/* What counts towards a memory limit. */
struct hs_bytes {
	u64 used;			/* with the requests that the limits have passed */
	u64 slack;			/* what allowances permit beyond that */
	u64 wanted;			/* requests that the limits have yet to pass */
};

/* A memory limit, and the sums over the tasks that it applies to: see quota.c. */
struct hs_quota {
	u64 limit;			/* zero if there is none */
	struct hs_bytes sum;
	u64 stamp;			/* scratch for hs_quota_admit() */
	u32 nr_footprints;
};

/* What is left of one party's priority, time limit and memory limit on one unit. */
struct hs_budget {
	struct hs_unit *unit;
	struct hs_party *owner;
	struct hs_user *creator;	/* if made for a pattern: whose quota it counts against */
	struct hs_index party;		/* the owner's id, in unit->budgets */
	struct hs_index timer;		/* in unit->budget_timers, unless its key is zero */
	struct list_head dirty_node;	/* in unit->dirty_budgets */
	struct list_head spent_node;	/* in unit->spent_budgets */
	struct list_head unused_node;	/* in hs_sched.unused_budgets or kept_budgets while !refs */
	struct list_head urgent_node;	/* in unit->urgent */
	struct list_head queued;	/* links of its queued tasks, the oldest first */
	struct list_head throttled;	/* links of the tasks that wait for it */
	struct hs_bucket priority;
	struct hs_bucket limit;
	struct hs_quota memory;
	s64 arrears;			/* of the priority: see contend.c */
	u64 arrears_at;
	u64 clock;			/* the buckets are refilled up to this time */
	u32 refs;			/* tasks */
	u32 nr_queued;
	u32 nr_held;			/* slots */
};

/* A task's membership of a party that has a budget. */
struct hs_budget_link {
	struct hs_budget *budget;
	struct hs_task *task;
	struct list_head node;		/* in budget->queued or throttled */
};

/* A scheduling entity: a task in its user's group, or a group in its parent. */
struct hs_entity {
	struct hs_group *parent;
	struct rb_node wait_node;	/* in parent->waiters while nr_waiting */
	struct list_head run_node;	/* in parent->runners while nr_running */
	u64 vruntime;
	u64 lag;			/* virtual time that it was owed at left_at */
	u64 left_at;			/* when it last became inactive */
	u32 weight;			/* HS_WEIGHT_UNIT by default */
	u32 nr_waiting;			/* queued tasks, at any depth */
	u32 nr_running;			/* grants being charged, at any depth */
	u32 nr_processes;		/* scratch for defer.c */
	struct hs_residence {		/* in the unit's memory: see turn.c */
		u64 vtime;
		u64 seen_at;		/* it last contended, or zero */
		u64 charged;		/* real time, by the update at seen_at */
	} residence;
};

/* A group's share beside outsiders: see contend.c. */
struct hs_contention {
	u64 vtime;
	u64 seen_at;			/* it was last charged or contended, or zero */
	u64 outside_at;			/* an outsider in it last used the unit, or zero */

	u64 floor;			/* of the children's vtime */
	u64 least;			/* scratch for the next floor */
	u64 stamp;			/* of the last update in which a child contended */

	/* Only for a user. */
	struct list_head node;		/* in unit->outside.contenders */
	u64 until;			/* it contends */
	u64 arrears;			/* the most that one of its priorities is owed */
	struct hs_demand {		/* of its tasks */
		u64 since;
		u64 present;		/* time waiting, or with work in flight */
		u64 used;
	} demand;
};

/* A cgroup, a Unix group, a user or the root, on one unit. Only users have tasks. */
struct hs_group {
	struct hs_entity se;
	struct rb_root_cached waiters;	/* children with queued tasks, by vruntime */
	struct list_head runners;	/* children that are being charged */
	u32 nr_runners;
	struct hs_entity *curr;		/* see hs_fair_update() */
	u64 min_vruntime;		/* of the children; never decreases */
	struct hs_departure {		/* the last child to become inactive */
		u64 vruntime;
		u64 lag;
		u64 at;
		u32 weight;
	} last;
	struct hs_turns {		/* about the children's residence.vtime */
		u64 first;		/* the least among those that wait */
		u64 last;		/* the most that one has been charged up to */
		u64 floor;		/* none is left further behind */
		u64 next_floor;
		u64 stamp;		/* of the update that set first */
	} turns;
	struct hs_contention contention;

	struct hs_unit *unit;
	struct hs_user *creator;	/* the user whose quota it counts against */
	struct hs_index id;		/* in hs_sched.groups */
	struct hs_index name;		/* cgroup id, gid or uid, in parent->children */
	struct hs_index active;		/* uid, in unit->active_users while active */
	struct rb_root children[HS_GROUP_TYPES];
	struct list_head busy_node;	/* in unit->busy while se.nr_running */
	struct list_head empty_node;	/* in hs_sched.empty while !refs */
	u64 empty_at;			/* when it joined the tail of that list */
	u32 refs;			/* child groups and tasks */
	u32 type;
	u32 depth;
	bool for_outsider;		/* it counts against no quota of tasks' groups */

	/* A user can keep a slot across a gap between grants: see gap.c. */
	struct list_head kept_node;	/* in unit->kept */
	u64 released_at;		/* start of the current gap, or zero */
	u64 keep_for;			/* how long after that the slot is kept */
	u64 mean_gap;			/* a moving average; zero before the first gap */
	u64 prepaid_by;			/* id of the task whose priority paid for keep_for */
	bool short_gap;			/* the last gap was under HS_SHORT_GAP */

	u64 claimed_to;			/* its sharers have reported the time up to here */
	struct hs_account *account;	/* for a user's group; may be NULL */
	u64 runtime;
	u64 recent;			/* runtime, halved about every second */
	u64 recent_epoch;
};

enum hs_stage {
	HS_NO_REQUEST,
	HS_REQUESTED,	/* the limits have yet to pass it */
	HS_ADMITTED,	/* it waits for room */
	HS_PROMISED,	/* granted, and the process is taking the memory */
};

/* A process's memory on one unit. Its task is always HS_IDLE. */
struct hs_footprint {
	struct hs_task *task;
	struct list_head node;		/* in unit->memory.footprints, while it has a unit */
	struct hs_index process;	/* in unit->memory.processes, likewise */
	struct hs_quota *job;		/* shared; each member has its own limit */
	u64 identified_at;

	/* From its last call. */
	u32 flags;
	u32 obstacle;
	u64 bytes;
	u64 want;
	u64 swap_ns;
	u64 active_at;			/* the process last used the device; may wrap */
	u64 called_at;			/* zero before the first */
	u64 seen_freed;			/* the unit's counters at that time */
	u64 seen_taken;

	u64 declared;			/* by the resident tasks of the same process */
	u64 undeclared;			/* its part of unit->memory.undeclared */
	u64 allowance;
	u64 limit;			/* as it was last told */
	u64 asked_at;			/* since when a call is due, or zero */
	bool withdrawn;			/* that call will end its allowance */

	enum hs_stage stage;
	u32 answer;			/* enum hetsched_room; the last to this request */
	u64 request_at;
	u64 lack;			/* the room that the request lacked last */
	u64 departed;			/* bytes of footprints that ended during it */
	u64 departed_at;
	u64 capacity;			/* the unit's, as it saw it before that; or zero */
	u64 asked_others_at;		/* it asked those who share its limits, or zero */
	bool contends;			/* parking others would make room for it */
	u64 suspended;			/* the bytes that it waited for when it began to park */

	u64 promise;			/* the bytes granted */
	u64 target;			/* what it will then have on the unit */
	u64 promised_at;
	bool exclusive;			/* the promise holds others' allocations back */
	bool starts_turn;

	u32 order;			/* enum hetsched_order */
	bool order_given;		/* a call has returned it */
	u32 failure;			/* enum hetsched_obstacle */
	u32 nr_failures;		/* in a row */
	u64 leaving_at;			/* it was ordered to park, or began to */
	u64 retry_at;			/* it is not parked automatically before this */
	u64 resident_at;		/* its turn began */
	u64 state_at;
	u64 parks;

	/* Scratch for reclaim.c. */
	u32 victim;			/* enum hs_victim */
	struct rb_node victim_node;
	struct list_head chosen_node;
};

/* A unit's footprints, and the request for which room is being made: see room.c. */
struct hs_unit_memory {
	struct list_head footprints;	/* the least recently identified first */
	struct rb_root processes;
	u32 nr_footprints;
	u32 nr_promises;
	u32 nr_exclusive;		/* promises */
	u64 undeclared;			/* bytes resident, beyond what tasks have declared */
	u64 freed;			/* bytes so far; wraps around */
	u64 taken;			/* the same, of promises that have ended */
	u64 added_at;
	u64 rejoin_until;		/* a restarted host has yet to hear of everyone */
	u64 progress_at;		/* a park or a restore was last seen under way */

	struct hs_footprint *claimant;
	u64 claimed_at;
	u64 capacity;			/* bytes free, and those of resident footprints */
	bool surveyed;			/* the claimant knows that the others have answered */
	bool reserved;			/* it is going to fit, so its room is kept */

	u64 clock;			/* residence is charged up to this time */
	u64 turn_at;			/* the latest turn began, or nobody contended */
	u64 longest_turn;
};

/* A process that uses a unit with no grant. Its task is always HS_IDLE. */
struct hs_outsider {
	struct hs_task *task;
	struct list_head unit_node;	/* in unit->outside.all, while it has a unit */
	struct list_head node;		/* in unit->outside.charged, for a while after a charge */

	/* From its last charge. */
	u64 charged_at;
	u64 bytes;
	u32 busy;
	u32 flags;

	bool light;			/* it would use no more if others were stopped */
	u64 light_until;		/* that has been seen */
	u64 spare;			/* recent time for which it has left the device idle */
	u64 disturbed_until;		/* its figures reflect its being stopped */
	u64 limited_until;		/* it has been beyond a time limit lately */
};

/* A unit's outsiders, and those who contend with them. */
struct hs_outside {
	struct list_head all;
	struct list_head charged;	/* the least recently charged first */
	struct list_head contenders;	/* users' groups */
	u32 nr_outsiders;
	u32 nr_contenders;
	u32 busy;			/* the sum over the charged */
	u64 span;			/* a stretch of recent time */
	u64 claimed;			/* what tasks have claimed in it */
	u64 stamp;			/* of the last hs_contend_update() */
	u64 arrears;			/* the most that a contender was owed then */
};

/* A walk along one group's runners that can take several events: see fair.c. */
struct hs_group_pass {
	const struct hs_group *group;	/* only compared */
	u64 floor;
	u64 extreme;			/* the least vruntime so far if @limits, else the most */
	u32 left;
	bool limits;			/* it applies @floor, and does not look for it */
};

/* A walk round unit->holders that can take several events: see preempt.c. */
struct hs_sweep {
	struct list_head *next;
	u32 left;
	u32 charged;			/* since the groups were last brought up to date */
	u32 groups_left;
	struct hs_group_pass pass;
	bool restart;			/* something has changed since it began */
};

/* How far a tick has got with a unit's chores, or with the scheduler's: see tick.c. */
struct hs_chores {
	u64 round;			/* the last that they have begun */
	u32 chore;
	u32 end;			/* they are done when @chore reaches this */
	u32 left;			/* steps of the current one, or zero before it begins */
	struct list_head *next;		/* in unit->holders or unit->sharers */
};

/* A device, with its slots and its run queue. */
struct hs_unit {
	struct hs_sched *hs;
	struct hs_index id;		/* in hs_sched.units */
	struct hetsched_unit config;
	struct hs_group root;

	struct list_head tasks;		/* all whose group is here, idle ones too */
	struct list_head holders;	/* except overlapped ones, which can be very many */
	struct list_head overlapped;
	struct list_head queued;	/* waiters that can be picked */
	struct list_head ineligible;	/* waiters that do not fit, and are not stopped */
	struct list_head throttled;	/* waiters that a time limit holds back */
	struct list_head sharers;	/* see sharer.c */
	struct list_head residents;	/* tasks whose memory here is not waived */
	struct list_head idle_residents; /* those of them that neither hold nor wait */
	struct list_head kept;		/* groups that keep a slot */
	struct list_head busy;		/* groups that are being charged */
	struct list_head dirty_node;	/* in hs_sched.dirty */
	struct list_head idle_node;	/* in hs_sched.idle */
	struct list_head removed_node;	/* in hs_sched.backlog.removed */
	struct rb_root active_users;	/* users' groups that hold or wait, by uid */
	struct rb_root accounts;
	struct rb_root budgets;
	struct rb_root budget_timers;	/* budgets, by when a bucket will open or close */
	struct list_head dirty_budgets;	/* those that hs_throttle() must visit */
	struct list_head spent_budgets;	/* those that hs_budgets_refill() must visit */
	u32 nr_refilled;		/* at @clock, less those that hs_throttle() has seen */
	struct list_head urgent;	/* those with priority left, and queued tasks */
	struct hs_task *starved;	/* queued or running out of turn: see pick.c */
	u32 nr_users;			/* in active_users */
	u32 nr_busy;
	u32 nr_held;			/* slots with a holder */
	u32 nr_kept;			/* slots kept across a gap */
	u32 nr_stuck;			/* slots with a late holder */
	u32 nr_dying;			/* of those, with one that has been killed */
	u32 nr_overlapped;
	u32 nr_sharers;
	u32 nr_beside;
	u32 next_deferred;		/* position of the next sharer to decide about */
	bool removed;			/* it only waits to be emptied: see backlog.c */
	bool driver_is_fair;		/* sharers that saturate need no turns */
	bool draining;			/* the picked task waits for the sharers' work */
	bool defers;			/* some sharer is deferred for the sake of others */
	u32 nr_ineligible;
	u32 nr_throttled;
	u32 nr_offers;			/* offers of this unit to tasks elsewhere */

	struct hs_sweep sweep;
	struct hs_chores chores;
	u64 clock;			/* it is charged up to this time */
	u64 next_tick;
	u64 longest_turn;		/* decaying maximum of slice + yield delay */
	u64 longest_delay;		/* the same of the delay alone, without priority */
	u64 priority_at;		/* a party with a priority rule was last active */
	u64 starved_after;		/* no task is picked as starved before this */
	s64 unclaimed;			/* see hs_charge_unclaimed() */
	u64 defer_at;			/* when to decide next which sharers to defer */
	u64 light_until;		/* a light sharer has been busy lately */
	u64 crowded_until;		/* it has had sharers of several jobs lately */
	u64 exclusive_until;		/* and a task that cannot overlap, lately */
	u64 waived;			/* bytes of usage.memory that nobody waits for */
	struct hs_origin revoked;	/* of the last revocation */
	struct hetsched_usage usage;	/* whose memory leaves out the footprints */
	struct hs_unit_memory memory;
	struct hs_outside outside;
};

/* A user's overlapping tasks that get their turns together. */
struct hs_job {
	struct hs_index name;		/* in user->jobs, unless its key is zero */
	struct list_head tasks;
	u32 nr_tasks;
	u32 turn_unit;			/* id of the unit on which its last turn began */
	u64 join_until;			/* tasks on other units can join that turn */
	u64 turn_end;
	u64 coupled_until;
	u64 stamp;			/* see struct hs_census */
};

/* One user's quotas and grants, across all units. */
struct hs_user {
	struct hs_index uid;		/* in hs_sched.users */
	struct rb_root holders;		/* by thread */
	struct list_head ineligible;
	struct list_head ineligible_node; /* in hs_sched.ineligible_users, if it has any */
	struct rb_root jobs;
	u32 nr_tasks;
	u32 nr_ineligible;
	u32 nr_groups;
	u32 nr_outsiders;		/* these count neither as tasks, nor their groups as groups */
	u32 nr_outsider_groups;
	u32 nr_budgets;
};

/*
 * A task's states. hs_task_set_state() makes every transition.
 *
 *                      +-- waiters -----------------------------+
 *         1: enqueue   |            2                           |
 *   IDLE --------------+-> QUEUED ----> INELIGIBLE  THROTTLED   |
 *    ^ ^               |    | ^   <----               ^  |      |
 *    | |  4: cancel    |    | |     3              10 |  | 11   |
 *    | +---------------+    | +-----------------------+--+      |
 *    |                 +----|---------------^-------------------+
 *    |             5: grant |               | 6: yield
 *    |                 +----v---------------+-------- holders --+
 *    |                 |             8                          |
 *    |    7: release   |  RUNNING ---------> OVERLAPPED <--+    |
 *    +-----------------+   ^ |                   ^         |    |
 *                      |   | |  8             9  |         |    |
 *                      |   | +-----> STUCK ------+         | 8  |
 *                      |   | 12                            |    |
 *                      |   +-------> BESIDE ---------------+    |
 *                      +----------------------------------------+
 *
 * An arrow that starts at a box starts at any state in it.
 *
 *  1. The task acquires, or repeats a checkpoint or move after an interruption
 *     or a revocation. A waiter that changes units passes through IDLE.
 *  2. Its process is found stopped, or it is next to run and does not fit in
 *     the unit's memory: either evictions are under way, or none would help.
 *     Or it waits for a memory limit, or for footprints to be parked or restored.
 *  3. Memory is freed, the task calls again, or housekeeping retries it.
 *  4. A signal, the deadline, a release or close, or scheduling switched off;
 *     its memory revoked; or its unit removed or shrunk, and it cannot move.
 *  5. A slot is free, and the task is next to run or must save its state to
 *     make room for the one that is.
 *  6. It yields at a checkpoint or commits to a move, or its grant is revoked
 *     before it was reported. It becomes QUEUED, unless 2 or 10 applies.
 *  7. It releases, closes or exits, or its grant is revoked: by an
 *     administrator, by the unit's removal, or by switching scheduling off.
 *  8. Another task is queued, and the holder has not yielded within the hold
 *     limit. Overrun mode "share" leads to OVERLAPPED, and at once if the holder
 *     is stopped; "wait" and "kill" lead to STUCK. From BESIDE, no other task
 *     need be queued.
 *  9. An administrator changes the mode to "share" before the holder is killed.
 * 10. One of its parties has used up its time limit. Whatever would make the
 *     task QUEUED then makes it THROTTLED.
 * 11. All of its parties have credit again.
 * 12. A sharer gains or loses a slot, and keeps its grant. It can also be granted
 *     BESIDE from any waiting state, and is INELIGIBLE while deferred: see overlap.c.
 *
 * The order of the values matters: hs_holds() is true from HS_BESIDE on.
 */
enum hs_state {
	HS_IDLE,	/* neither holds nor waits */
	HS_QUEUED,	/* waits, and can be picked */
	HS_INELIGIBLE,	/* waits, and cannot be picked */
	HS_THROTTLED,	/* waits for a time limit, and cannot be picked */
	HS_BESIDE,	/* holds a grant with no slot */
	HS_RUNNING,	/* holds a slot */
	HS_STUCK,	/* late to yield, and still occupies its slot */
	HS_OVERLAPPED,	/* late to yield, and its slot was freed for another task */
};

/* One client of the scheduler. It holds or waits for at most one slot. */
struct hs_task {
	struct hs_sched *hs;
	struct hs_user *user;		/* NULL until set up, and once closed */
	struct hs_index id;		/* in hs_sched.tasks, footprints or outsiders */
	struct hetsched_setup setup;
	struct hs_entity se;
	struct hs_unit *unit;		/* of se.parent */
	struct list_head unit_node;	/* in unit->tasks */
	struct list_head state_node;	/* in the unit's list for its state */
	struct hs_index holder;		/* in user->holders */
	struct list_head ineligible_node; /* in user->ineligible */
	struct list_head resident_node;	/* in unit->residents */
	struct list_head movable_node;	/* in hs_sched.movable */
	struct list_head new_waiter_node; /* in hs_sched.new_waiters */

	u64 pid_ns;			/* see hs_task_set_pid_ns() */
	u64 pid_ns_since;
	u64 process;			/* see hs_task_set_process() */

	enum hs_state state;
	u64 state_at;			/* when it began to wait, hold or be idle */
	u64 queued_at;			/* when it last became HS_QUEUED */
	u64 thread;			/* of the last accepted call that can wait */
	u64 seq;			/* sequence number of the latest grant */
	u64 yielded_seq;		/* a call with this seq resumes its wait */
	int error;			/* why its wait ended without a grant */
	s32 nice;
	u32 reason;			/* enum hetsched_reason of the last revocation */
	bool closed;
	bool let_go;			/* see fault.c */
	bool grant_reported;		/* a call has returned the latest grant */
	bool attention;			/* the flag in the task's page */
	bool marked;			/* as last told to hs_ops.mark() */
	bool stopped;			/* its process was last seen stopped or frozen */
	bool revoked;			/* lost its grant, and has not queued since */
	bool state_lost;		/* its unit was removed, or its memory revoked */

	u64 slice_end;
	u64 asked_at;			/* when it was asked to yield */
	u64 ask_expires_at;		/* a new request before then keeps asked_at */
	u64 clock;			/* a holder is charged up to here, unless HS_BESIDE */
	u64 refresh_at;			/* when a tick may next ask the host about it */
	u64 refreshed_in;		/* the last round that asked about it as an idle resident */
	u64 pending_charge;		/* time that it cost others, not yet charged */
	bool asked;			/* it should yield at its next checkpoint */
	bool cut_short;			/* a waker has shortened its slice */
	bool boosted;			/* its slice began with priority */
	bool killed;

	struct hs_job *job;		/* set exactly with HETSCHED_SETUP_OVERLAP */
	struct list_head job_node;	/* in job->tasks */
	struct list_head sharer_node;	/* in unit->sharers */
	struct hs_usage {		/* from its last report */
		u32 flags;
		u32 busy;
		u32 demand;
	} report;
	u32 sharing;			/* the flags in its page */
	u64 reported_at;		/* or granted, if that is later */
	u64 shortfall;			/* see hs_charge_unclaimed() */
	u64 leftover_at;		/* when its last grant ended */
	bool deferred;			/* it must wait although the device may have room */
	bool awaited;			/* it waits, and another task of its job has stalled */
	bool turn_over;			/* it must yield, because its coupled job does */

	u32 nr_budgets;
	struct hs_budget_link budgets[HS_MAX_BUDGETS];

	struct hs_footprint *footprint;	/* set exactly with HETSCHED_SETUP_FOOTPRINT */
	struct hs_outsider *outsider;	/* set exactly after HETSCHED_OUTSIDER_ADD */
	struct hs_bytes counted;	/* its part of each of its quotas' sums */
	u64 declared_to;		/* id of the footprint that knows of its memory */

	bool resident;			/* has state on its unit */
	bool was_resident;		/* resident before its latest grant */
	bool evict;			/* it should save its state and free the memory */
	bool evict_reported;
	bool evict_refused;
	bool waived;			/* nobody waits for its memory: see evict.c */
	u64 wanted_at;			/* since when a waiter needs its memory, or zero */

	u32 trial;			/* id of a unit that it wants to measure */
	u32 offer;			/* id of the unit on offer to it */
	u32 offer_reported;		/* the offer that a call has returned */
	u32 order;			/* id of the unit from HETSCHED_MIGRATE */
	u64 cooldown_until;		/* until then, it moves only to take a free slot */
	u64 pinned_until;		/* until then, balancing does not move it */
	struct {
		u64 left_ns, switch_ns, move_ns;
	} hint;				/* from struct hetsched_hint, clamped */
	struct hs_rate {		/* measured rates, the latest first */
		u64 rate;
		u32 unit;
		u32 affinity;
	} rates[HS_RATES];

	struct hs_account *account;	/* its group's, when it last began to wait */
	struct hs_total *total;		/* may be NULL */
	u64 cgroup;			/* hs_identity.cgroup, when that total was found */
	struct hs_tally tally;
	u32 last_unit;			/* id of the unit of its latest grant */
	u64 runtime;
	u64 wait;
	u64 switches;
	u64 migrations;
};

/* What administrators' commands have yet to do: see backlog.c. A cursor is an id, or zero. */
struct hs_backlog {
	struct list_head removed;	/* units */
	u64 stop;			/* tasks, once scheduling is off */
	u64 notify;			/* footprints, once it is off or on again */
	struct hs_party *rematch;	/* the next cgroup, after a change to a pattern */
	u64 reload_patterns;		/* the bits of those whose budgets have changed */
	u64 reload;			/* footprints, after a change to a memory limit */
	u64 trim;			/* and then their units */
	bool pending;
};

/* The state of the housekeeping that belongs to no unit. */
struct hs_round {
	u64 number;
	struct hs_chores chores;
	const struct hs_user *user;	/* whose ineligible tasks are being retried; only compared */
	u32 user_left;			/* of them */
	u32 users_left;
	u32 each;			/* the most for one user */
	struct hs_budget *first_kept;	/* only compared */
	struct hs_task *first_movable;	/* likewise */
};

/* The scheduler: all the units, tasks and rules of one host. */
struct hs_sched {
	const struct hs_ops *ops;
	struct hs_log *log;
	u64 last_event;
	u64 now;
	u64 next_tick;			/* HS_NEVER while there is nothing to do */
	u64 next_round;			/* when housekeeping is next due */
	u64 features;
	u64 last_id;			/* shared by tasks, groups, rules, accounts, totals */
	u64 last_stamp;
	u32 last_unit;
	u32 nr_units;
	u32 nr_rules;
	u32 nr_memory_limits;		/* rules */
	u32 nr_parties[HS_GROUP_TYPES];	/* with rules */
	u32 nr_pattern_budgets;		/* those that have a creator */
	u32 nr_accounts;
	u32 nr_active;			/* tasks that hold or wait */
	u32 nr_ineligible_users;
	u32 work;			/* done by this event: see policy.h */
	u32 max_work;
	u32 next_unit;			/* id of the one with which the next tick begins */
	u32 max_tasks;			/* for each user */
	bool off;
	bool ticking;			/* this event is a tick */
	bool sweeps_due;		/* a wide unit waits for one */
	bool chores_due;		/* the last tick did not finish them */
	bool paused;			/* the last event left work for the next */
	struct hs_backlog backlog;
	struct hs_round round;
	struct hs_task *successor;	/* woken early in this event: see grant.c */

	struct rb_root units;
	struct rb_root tasks;
	struct rb_root footprints;	/* their tasks */
	struct rb_root outsiders;	/* likewise */
	struct rb_root groups;
	struct rb_root users;
	struct rb_root accounts;
	struct rb_root rules;
	struct rb_root weights;		/* the rules in HETSCHED_LIST_WEIGHTS */
	struct rb_root parties[HS_GROUP_TYPES];
	struct list_head patterns;	/* each overrides those after it */
	u64 pattern_bits;
	u64 budgeted_patterns;		/* the bits of those with priority or a limit */
	struct list_head unused_budgets; /* with no tasks, and only patterns' rules */
	struct list_head kept_budgets;	/* with no tasks, and rules of their own */
	struct hs_totals totals;
	struct list_head dirty;		/* units that hs_schedule() must visit */
	struct list_head idle;		/* units with a free slot, yet to be balanced */
	struct list_head empty;		/* groups with no refs, the oldest first */
	struct list_head ineligible_users; /* users with ineligible tasks */
	struct list_head movable;	/* tasks that balancing may move */
	struct list_head new_waiters;	/* movable tasks just queued, likewise */

	char fault[HETSCHED_FAULT_LEN];	/* the check that failed, or empty: see fault.c */
	u64 let_go;			/* id of the next task to let go after that */
};

#endif /* _HS_TYPES_H */
