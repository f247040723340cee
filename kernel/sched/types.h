/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The class's state. Hosts embed a struct hs_sched and their struct hs_task,
 * and read hs_sched.next_tick; everything else belongs to the class, under the
 * host's one lock. Times are in nanoseconds on the host's monotonic clock.
 */
#ifndef _HS_TYPES_H
#define _HS_TYPES_H

#ifdef __KERNEL__
#include <linux/bug.h>
#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/nospec.h>
#include <linux/rbtree.h>
#include <linux/string.h>
#include <linux/time64.h>
#else
#include "user/env.h"
#endif

#include <linux/hetsched.h>

#define HS_MAX_UNITS	256
#define HS_MAX_SLOTS	1024
#define HS_MAX_TASKS	4096	/* of one user */
#define HS_MAX_GROUPS	16384	/* made by one user */
#define HS_MAX_DEPTH	32
#define HS_MAX_WEIGHTS	65536
#define HS_MAX_ACCOUNTS	65536
#define HS_LOG_EVENTS	4096	/* a power of two */
#define HS_RATES	8	/* units for which a task's rate is remembered */

/* A member of a tree that is ordered by a number. */
struct hs_index {
	struct rb_node node;
	u64 key;
};

/* One user's counters on one unit. They outlast the user's groups. */
struct hs_account {
	struct hs_index id;		/* in hs_sched.accounts */
	struct hs_index uid;		/* in unit->accounts */
	u64 clock;			/* waiting is counted up to here */
	struct hetsched_account counts;
};

/* The latest events, by their numbers. */
struct hs_log {
	struct hetsched_event events[HS_LOG_EVENTS];
};

/* Whoever competes: a task among its user's tasks, or a group in its parent. */
struct hs_entity {
	struct hs_group *parent;
	struct rb_node wait_node;	/* in parent->waiters while nr_waiting */
	struct list_head run_node;	/* in parent->runners while nr_running */
	u64 vruntime;
	u64 lag;			/* virtual time owed to it at left_at */
	u64 left_at;			/* when it last neither ran nor waited */
	u32 weight;			/* HS_WEIGHT_UNIT by default */
	u32 nr_waiting;			/* tasks, at any depth */
	u32 nr_running;			/* slots charged, at any depth */
};

/* A cgroup, a user or the root, on one unit. Only users have tasks. */
struct hs_group {
	struct hs_entity se;
	struct rb_root_cached waiters;	/* children, by virtual runtime */
	struct list_head runners;
	u64 min_vruntime;		/* of the children; never goes back */
	struct hs_departure {		/* the child that left last */
		u64 vruntime;
		u64 lag;
		u64 at;
		u32 weight;
	} last;

	struct hs_unit *unit;
	struct hs_user *maker;		/* whose quota it counts against */
	struct hs_index id;		/* in hs_sched.groups */
	struct hs_index name;		/* cgroup id or uid, in parent->children */
	struct hs_index active;		/* uid, in unit->active_users while it is */
	struct rb_root children[2];	/* for each enum hetsched_group_type */
	struct list_head busy_node;	/* in unit->busy while se.nr_running */
	struct list_head empty_node;	/* in hs_sched.empty while !refs */
	u64 empty_at;
	u32 refs;			/* child groups and tasks */
	u32 type;
	u32 depth;

	/* A user's slot can be kept across a short gap between two grants. */
	struct list_head kept_node;	/* in unit->kept */
	u64 released_at;		/* zero once the gap has ended */
	bool short_gap;

	struct hs_account *account;	/* a user's, if there is one */
	u64 runtime;
	u64 recent;
	u64 recent_epoch;
};

struct hs_unit {
	struct hs_sched *hs;
	struct hs_index id;		/* in hs_sched.units */
	struct hetsched_unit config;
	struct hs_group root;

	struct list_head tasks;		/* all whose group is here, idle ones too */
	struct list_head holders;	/* all but the lapsed, who may be very many */
	struct list_head lapsed;
	struct list_head queued;	/* waiters that can be picked */
	struct list_head parked;	/* waiters that are stopped or lack room */
	struct list_head residents;	/* tasks that take memory here */
	struct list_head kept;		/* groups, in the order of expiry */
	struct list_head busy;		/* groups */
	struct list_head dirty_node;	/* in hs_sched.dirty */
	struct list_head idle_node;	/* in hs_sched.idle */
	struct rb_root active_users;	/* groups that hold or wait */
	struct rb_root accounts;
	u32 nr_users;			/* in that tree */
	u32 nr_held;			/* slots with a holder */
	u32 nr_kept;
	u32 nr_stuck;			/* slots with a late holder */
	u32 nr_lapsed;
	u32 nr_parked;
	u32 nr_offers;			/* made to tasks elsewhere */

	u64 clock;			/* holders are charged up to here */
	u64 next_tick;
	u64 longest_turn;		/* slice plus yield delay, slowly forgotten */
	u64 revoked_at;
	struct hetsched_usage usage;
};

struct hs_user {
	struct hs_index uid;		/* in hs_sched.users */
	struct list_head holders;
	u32 nr_tasks;
	u32 nr_groups;
};

enum hs_state {
	HS_IDLE,
	HS_QUEUED,
	HS_PARKED,	/* waits, but is out of the tree */
	HS_RUNNING,
	HS_STUCK,	/* late, and still in its slot */
	HS_OVERLAPPED,	/* late, and its slot has gone to another */
	HS_LAPSED,	/* overlapped, and no longer charged */
};

struct hs_task {
	struct hs_sched *hs;
	struct hs_user *user;		/* NULL until set up, and once closed */
	struct hs_index id;		/* in hs_sched.tasks */
	struct hetsched_setup setup;
	struct hs_entity se;
	struct hs_unit *unit;		/* of se.parent */
	struct list_head unit_node;	/* in unit->tasks */
	struct list_head state_node;	/* in unit->holders, lapsed, queued or parked */
	struct list_head user_node;	/* in user->holders */
	struct list_head resident_node;
	struct list_head movable_node;
	struct list_head fresh_node;

	enum hs_state state;
	u64 state_at;
	u64 queued_at;			/* on this unit */
	u64 thread;
	u64 seq;			/* of the latest grant */
	u64 yielded_seq;		/* a call that names this goes on waiting */
	int error;			/* why its wait ended without a grant */
	s32 nice;
	u32 reason;
	bool closed;
	bool collected;			/* has been told of its grant */
	bool attention;
	bool stopped;
	bool revoked;
	bool lost;			/* its unit was removed under it */

	u64 slice_end;
	u64 asked_at;			/* to yield, if asked */
	u64 ask_lapses_at;		/* asked again before then, asked_at stands */
	u64 late_at;
	u64 clock;			/* if lapsed, its time is counted up to here */
	u64 refresh_at;			/* ticks ask the host about it from then */
	u64 bill;			/* time that it has cost others */
	bool asked;
	bool cut_short;			/* a waker has shortened its slice */
	bool killed;

	bool resident;			/* has state on its unit */
	bool was_resident;		/* before its latest grant */
	bool evict;
	bool evict_told;
	bool evict_refused;

	u32 trial;			/* a unit that it wants to measure */
	u32 offer;			/* a unit's id */
	u32 offer_told;			/* the one that it last heard of */
	u32 order;			/* the unit that it was told to go to */
	u64 quiet_until;		/* only a free slot moves it before then */
	u64 stay_until;			/* nothing does */
	struct hetsched_hint hint;	/* clamped */
	struct hs_rate {		/* the latest first */
		u64 rate;
		u32 unit;
		u32 affinity;
	} rates[HS_RATES];

	struct hs_account *account;	/* its group's, when it last began to wait */
	u32 last_unit;
	u64 runtime;
	u64 wait;
	u64 switches;
	u64 migrations;
};

struct hs_sched {
	const struct hs_ops *ops;
	struct hs_log *log;
	u64 last_event;
	u64 now;
	u64 next_tick;			/* HS_NEVER while there is nothing to do */
	u64 next_round;			/* of housekeeping */
	u64 features;
	u64 last_id;			/* of all but units */
	u32 last_unit;
	u32 nr_units;
	u32 nr_weights;
	u32 nr_accounts;
	u32 nr_active;			/* tasks that hold or wait */
	bool off;

	struct rb_root units;
	struct rb_root tasks;
	struct rb_root groups;
	struct rb_root users;
	struct rb_root accounts;
	struct rb_root weights;
	struct rb_root weights_by_name[2]; /* for each enum hetsched_group_type */
	struct list_head dirty;		/* units that have to be looked at */
	struct list_head idle;		/* units that may pull, within one event */
	struct list_head empty;		/* groups, the oldest first */
	struct list_head movable;	/* tasks that balancing may move */
	struct list_head fresh;		/* of those, the waiters new in this event */
};

#endif /* _HS_TYPES_H */
