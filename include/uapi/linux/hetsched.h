/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * hetsched: fair sharing of accelerators. This header is the specification.
 *
 * A unit is a device with one or more slots. A task is what queues for them;
 * a grant is its right to one slot. Each open file of /dev/hetsched can become
 * one task, with HETSCHED_SETUP. The file serves only the process that opened
 * it, and the task ends when that process closes its last descriptor for the
 * file, even if other processes still have one.
 *
 * Every argument begins with its size and flags. A struct only ever grows at
 * its end: the host accepts any size from the first published one up to
 * HETSCHED_MAX_ARG, provided that the bytes it does not know are zero. Command
 * numbers do not encode the size. Unknown flags and non-zero padding are
 * refused. Strings end with a NUL. Pids, user and group ids and deadlines are
 * those of the caller's namespaces. A call that fails writes nothing back.
 *
 * Each errno has one meaning:
 *
 * ENOTTY	Unknown command.
 * E2BIG	The argument is too long, or its unknown tail is not zero.
 * EOPNOTSUPP	Unknown flag, kind or mode, or non-zero padding.
 * EINVAL	The argument is too short, or a field is out of range.
 * EFAULT	A bad address.
 * ENOMEM	The host is out of memory. Nothing has changed.
 * EBADFD	The file belongs to another process.
 * EPERM	The command is for administrators: CAP_SYS_ADMIN in the initial
 *		user namespace, both now and when the file was opened. Others
 *		may only migrate and park their own tasks.
 * EACCES	Every suitable unit is restricted to a group that the opener
 *		was not in.
 * ENODEV	No such unit, or none of a kind that the task accepts.
 * EFBIG	The task needs more memory than any suitable unit has, or than
 *		its limit there allows.
 * EIDRM	The unit that the task held or waited for was removed, or its
 *		memory there revoked, and it cannot continue. It holds nothing.
 * ESRCH	No such task, or no such process.
 * EEXIST	A unit has that name or identity already.
 * ENOSPC	The table of units, of rules, or of a unit's footprints or outsiders is full.
 * EDQUOT	The user is at the limit of tasks, groups, footprints, outsiders or cgroups
 *		that match patterns, or of their share of a user-space host's descriptors.
 * ENFILE	A user-space host has no descriptors left for another user.
 * ELOOP	The caller's groups nest deeper than the limit, or it is in more
 *		than 16 parties that have priority or a limit.
 * ENXIO	The file is not a task: HETSCHED_SETUP comes first.
 * EBUSY	The task holds a grant, waits, or is a footprint on a unit, and the
 *		command needs it not to.
 * EDEADLK	The call could block, and the thread holds a grant that the call
 *		does not give up. Nothing has changed.
 * ESTALE	The sequence number is not that of the task's last grant.
 * ENOMSG	There is nothing to answer or act on: no offer, or no grant.
 * EXDEV	The task cannot be moved to that unit.
 * EAGAIN	HETSCHED_WAIT_NONBLOCK: the task holds nothing and is queued.
 * ETIMEDOUT	The deadline passed. The task holds nothing and is not queued.
 * EINTR	A signal arrived. The task holds nothing and is not queued.
 * ECANCELED	Another thread released or ended the task during the wait.
 * ESHUTDOWN	Scheduling is switched off. The task holds nothing.
 * ENOTRECOVERABLE  The command is for administrators, and HETSCHED_HOST_FAULT is set.
 */
#ifndef _UAPI_LINUX_HETSCHED_H
#define _UAPI_LINUX_HETSCHED_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define HETSCHED_IOCTL_TYPE	0xE6

#define HETSCHED_INFO		_IO(HETSCHED_IOCTL_TYPE, 0x00)
#define HETSCHED_LIST		_IO(HETSCHED_IOCTL_TYPE, 0x01)
#define HETSCHED_SETUP		_IO(HETSCHED_IOCTL_TYPE, 0x02)
#define HETSCHED_HINT		_IO(HETSCHED_IOCTL_TYPE, 0x03)
#define HETSCHED_ACQUIRE	_IO(HETSCHED_IOCTL_TYPE, 0x04)
#define HETSCHED_CHECKPOINT	_IO(HETSCHED_IOCTL_TYPE, 0x05)
#define HETSCHED_MOVE		_IO(HETSCHED_IOCTL_TYPE, 0x06)
#define HETSCHED_RELEASE	_IO(HETSCHED_IOCTL_TYPE, 0x07)
#define HETSCHED_REPORT		_IO(HETSCHED_IOCTL_TYPE, 0x10)
#define HETSCHED_MEMORY		_IO(HETSCHED_IOCTL_TYPE, 0x11)
/* For administrators; HETSCHED_MIGRATE and HETSCHED_PARK also for a task's own user. */
#define HETSCHED_UNIT_ADD	_IO(HETSCHED_IOCTL_TYPE, 0x08)
#define HETSCHED_UNIT_SET	_IO(HETSCHED_IOCTL_TYPE, 0x09)
#define HETSCHED_UNIT_REMOVE	_IO(HETSCHED_IOCTL_TYPE, 0x0a)
#define HETSCHED_WEIGHT_SET	_IO(HETSCHED_IOCTL_TYPE, 0x0b)
#define HETSCHED_REVOKE		_IO(HETSCHED_IOCTL_TYPE, 0x0c)
#define HETSCHED_MIGRATE	_IO(HETSCHED_IOCTL_TYPE, 0x0d)
#define HETSCHED_SWITCH		_IO(HETSCHED_IOCTL_TYPE, 0x0e)
#define HETSCHED_RULE_SET	_IO(HETSCHED_IOCTL_TYPE, 0x0f)
#define HETSCHED_PARK		_IO(HETSCHED_IOCTL_TYPE, 0x12)
#define HETSCHED_OUTSIDER_ADD	_IO(HETSCHED_IOCTL_TYPE, 0x13)
#define HETSCHED_CHARGE		_IO(HETSCHED_IOCTL_TYPE, 0x14)

#define HETSCHED_MAX_ARG	4096	/* bytes in one argument */
#define HETSCHED_MAX_LIST	65536	/* bytes that one HETSCHED_LIST returns */
#define HETSCHED_NAME_LEN	32
#define HETSCHED_IDENTITY_LEN	128
#define HETSCHED_PATH_LEN	256
#define HETSCHED_FAULT_LEN	128
#define HETSCHED_KIND_SLOTS	8
#define HETSCHED_SETUP_UNITS	64
#define HETSCHED_HINT_THREADS	8
#define HETSCHED_MAX_AFFINITY	10000
#define HETSCHED_MAX_WEIGHT	10000
#define HETSCHED_DEFAULT_WEIGHT	100

/* The API used to run on a unit. A mask of kinds has bit (1 << kind) for each. */
enum hetsched_kind {
	HETSCHED_KIND_CPU	= 0,
	HETSCHED_KIND_OPENCL	= 1,
	HETSCHED_KIND_CUDA	= 2,
	HETSCHED_KIND_FPGA	= 3,
	HETSCHED_KIND_CUSTOM	= 4,
};

/* The unit allows overlap: the task may yield with work in flight. */
#define HETSCHED_SHARING_OVERLAP	(1 << 0)
/* No other job is on the unit, and no limit applies: nothing need be held back. */
#define HETSCHED_SHARING_ALONE		(1 << 1)
/* The grant takes a slot, which keeps others waiting: release it when idle. */
#define HETSCHED_SHARING_SLOT		(1 << 2)
/* A task that cannot overlap has waited lately: finish the work, then yield. */
#define HETSCHED_SHARING_DRAIN		(1 << 3)
/* Keep little in flight: the turn is ending, or a party with priority is about. */
#define HETSCHED_SHARING_SHALLOW	(1 << 4)
/* The task has priority, and others are held back until it releases. */
#define HETSCHED_SHARING_PRIORITY	(1 << 5)
/* The job's tasks wait for each other: yield where a step ends. */
#define HETSCHED_SHARING_COUPLED	(1 << 6)

/**
 * struct hetsched_page - what mmap() of one page at offset 0 shows, read-only
 * @attention: not zero when the holder should call HETSCHED_CHECKPOINT. While
 *	it is zero, a checkpoint needs no system call. For a footprint, the call
 *	is HETSCHED_MEMORY.
 * @pad: zero
 * @sharing: HETSCHED_SHARING_*, for a holder with HETSCHED_SETUP_OVERLAP
 *
 * The mapping cannot be made writable, and a forked child does not inherit it.
 */
struct hetsched_page {
	__u32 attention;
	__u32 pad;
	__u32 sharing;
};

#define HETSCHED_FEATURE_OFFERS		(1 << 0)
#define HETSCHED_FEATURE_EVICTION	(1 << 1)
#define HETSCHED_FEATURE_FAIR_CLASS	(1 << 2) /* the kernel has CONFIG_SCHED_ACCEL */
#define HETSCHED_FEATURE_TRIALS		(1 << 3) /* HETSCHED_HINT_TRY */
#define HETSCHED_FEATURE_WATCH		(1 << 4) /* the lists of accounts and events */
#define HETSCHED_FEATURE_RULES		(1 << 5) /* HETSCHED_RULE_SET and its list */
#define HETSCHED_FEATURE_OVERLAP	(1 << 6) /* HETSCHED_SETUP_OVERLAP, HETSCHED_REPORT */
#define HETSCHED_FEATURE_USER_MIGRATE	(1 << 7) /* users may migrate their own tasks */
#define HETSCHED_FEATURE_FOOTPRINTS	(1 << 8) /* and HETSCHED_SETTING_MEMORY_LIMIT */
#define HETSCHED_FEATURE_TOTALS		(1 << 9) /* their list; HETSCHED_REPORT_UNSCHEDULED */
#define HETSCHED_FEATURE_OUTSIDERS	(1 << 10)
#define HETSCHED_FEATURE_PATTERNS	(1 << 11) /* in the paths of cgroups */
#define HETSCHED_FEATURE_THREADS	(1 << 12) /* hetsched_hint.threads */

#define HETSCHED_HOST_OFF		(1 << 0)
/*
 * The host has found a bug in itself, and stays off until it is restarted. It still
 * lists its units, rules, counters and events, but no tasks or groups.
 */
#define HETSCHED_HOST_FAULT		(1 << 1)

/**
 * struct hetsched_info - HETSCHED_INFO: features and limits
 * @size: sizeof(struct hetsched_info)
 * @flags: zero
 * @features: out: HETSCHED_FEATURE_*
 * @state: out: HETSCHED_HOST_*
 * @max_units: out
 * @max_slots: out: of one unit
 * @max_tasks: out: of one user
 * @max_groups: out: groups that one user's tasks may create
 * @max_depth: out: cgroups that carry a weight, from the root down to a task
 * @max_weights: out: rules, including those made by HETSCHED_WEIGHT_SET
 * @pad: zero
 * @fault: out: with HETSCHED_HOST_FAULT, the check that failed; otherwise empty
 */
struct hetsched_info {
	__u32 size;
	__u32 flags;
	__aligned_u64 features;
	__u32 state;
	__u32 max_units;
	__u32 max_slots;
	__u32 max_tasks;
	__u32 max_groups;
	__u32 max_depth;
	__u32 max_weights;
	__u32 pad;
	char fault[HETSCHED_FAULT_LEN];
};

/* The answers, besides HETSCHED_ANSWER_RUN, that a task understands. */
#define HETSCHED_SETUP_OFFERS		(1 << 0)
#define HETSCHED_SETUP_EVICTION		(1 << 1)
/*
 * The task stands for all of its process's work on one unit, and that work can
 * share the device with other processes'. In overrun mode "share" it may get a
 * grant that takes no slot. It must call HETSCHED_REPORT while it holds a grant
 * or has work in flight. Its nice level and cgroup are the main thread's. It
 * names exactly one unit, has no memory, and takes no other flag.
 */
#define HETSCHED_SETUP_OVERLAP		(1 << 2)
/*
 * The task is a footprint: it stands for all of its process's memory on one unit,
 * whether or not the process has a grant. It calls HETSCHED_MEMORY, gets EINVAL
 * from the calls that wait, and is in HETSCHED_LIST_FOOTPRINTS instead of
 * HETSCHED_LIST_TASKS. Its nice level and cgroup are the main thread's. It names
 * exactly one unit, and takes no other flag. Unless @memory is zero, it limits
 * the sum over the user's footprints on that unit that have the same @job.
 * Only a file's first setup can make a footprint, and it stays one: it can be
 * redefined once its unit has been removed. A unit has 512, of which a user can
 * have half of what the others leave.
 */
#define HETSCHED_SETUP_FOOTPRINT	(1 << 3)

/**
 * struct hetsched_setup - HETSCHED_SETUP: make the file a task, or redefine it
 * @size: sizeof(struct hetsched_setup)
 * @flags: HETSCHED_SETUP_*
 * @id: out: the task's id, never reused
 * @memory: bytes that the task's state takes on a unit
 * @name: shown in listings; any bytes
 * @affinity: for each kind, the task's relative speed there, at most
 *	HETSCHED_MAX_AFFINITY; zero where it cannot run. One must not be zero.
 * @units: ids of the only units to use, ended by zero unless full; all zero for
 *	any unit of the right kind
 * @job: with HETSCHED_SETUP_OVERLAP, any number but zero: a user's tasks with
 *	the same one get their turns together. Likewise not zero for a footprint
 *	with @memory. Else zero.
 *
 * A task that holds a grant or waits gets EBUSY. The task keeps its id, its
 * virtual runtime and its counters, and no longer has state on any unit.
 */
struct hetsched_setup {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
	__aligned_u64 memory;
	char name[HETSCHED_NAME_LEN];
	__u32 affinity[HETSCHED_KIND_SLOTS];
	__u32 units[HETSCHED_SETUP_UNITS];
	__aligned_u64 job;
};

/*
 * Asks for a trial of @unit, on which the task has no rate yet and can afford to
 * measure one; @rate is ignored. The host assumes that the unit is fast until
 * the next hint with a rate or with this flag, and moves the task back at once
 * if the unit proves slow.
 */
#define HETSCHED_HINT_TRY		(1 << 0)

/**
 * struct hetsched_hint - HETSCHED_HINT: what a task has measured about itself
 * @size: sizeof(struct hetsched_hint)
 * @flags: HETSCHED_HINT_*
 * @unit: the unit on which @rate was measured; zero if there is no @rate
 * @pad: zero
 * @rate: work done for each second of a grant. Only the ratios between a task's
 *	rates count, so choose a measure of work that gives 2^10 to 2^40.
 * @left_ns: grant time needed to finish at @rate; zero if unknown
 * @switch_ns: time lost each time that the task gets its unit back
 * @move_ns: time that saving the state and loading it elsewhere takes
 * @threads: the threads that feed the device, as gettid() gives them. Numbers that
 *	are not of the caller's own threads, such as zero, are ignored.
 *
 * Values are clamped, never refused. Each call replaces @left_ns, @switch_ns,
 * @move_ns and @threads.
 *
 * On a patched Linux 6.1 or 6.12, a holder's thread runs first when it wakes: the
 * last to wait, or the main one with HETSCHED_SETUP_OVERLAP. So do @threads, and if
 * the task has a rule for priority they do between its grants too.
 */
struct hetsched_hint {
	__u32 size;
	__u32 flags;
	__u32 unit;
	__u32 pad;
	__aligned_u64 rate;
	__aligned_u64 left_ns;
	__aligned_u64 switch_ns;
	__aligned_u64 move_ns;
	__s32 threads[HETSCHED_HINT_THREADS];
};

/* Return EAGAIN instead of sleeping; poll() for POLLIN, then repeat the call. */
#define HETSCHED_WAIT_NONBLOCK		(1 << 0)
/* HETSCHED_CHECKPOINT: the task has no state on the unit, and can go anywhere. */
#define HETSCHED_WAIT_SAVED		(1 << 1)
/* HETSCHED_MOVE: turn the offer down. */
#define HETSCHED_WAIT_REFUSE		(1 << 2)

enum hetsched_answer {
	/* Work on the unit. */
	HETSCHED_ANSWER_RUN	= 0,
	/* Save and commit to the move, or refuse it, with HETSCHED_MOVE. */
	HETSCHED_ANSWER_OFFER	= 1,
	/*
	 * Save, free the unit's memory, and call HETSCHED_CHECKPOINT with
	 * HETSCHED_WAIT_SAVED. Calling it without is a refusal.
	 */
	HETSCHED_ANSWER_EVICT	= 2,
};

/* Overlap on this unit destroys work: its overrun mode is "wait". */
#define HETSCHED_GRANT_EXCLUSIVE	(1 << 0)

/**
 * struct hetsched_wait - the calls that return holding a grant
 * @size: sizeof(struct hetsched_wait)
 * @flags: HETSCHED_WAIT_*
 * @seq: in: the grant held (zero for HETSCHED_ACQUIRE); out: the one held now
 * @deadline_ns: CLOCK_MONOTONIC time at which to stop waiting; zero for never
 * @unit: out: the unit held
 * @kind: out: the kind, among the unit's, for which the task's affinity is best
 * @answer: out: enum hetsched_answer
 * @target: out: the unit on offer, with HETSCHED_ANSWER_OFFER
 * @grant_flags: out: HETSCHED_GRANT_*
 * @pad: zero
 *
 * HETSCHED_ACQUIRE queues the task where it should finish first, and waits.
 *
 * HETSCHED_CHECKPOINT says that nothing is in flight, unless the task has just
 * reported HETSCHED_REPORT_IN_FLIGHT. It returns at once if the
 * task may go on or has something to answer, and otherwise yields and waits.
 * The task's state stays on the unit, and the same unit comes back, unless
 * HETSCHED_WAIT_SAVED is set.
 *
 * HETSCHED_MOVE answers an offer. A commit says that the state is saved: the
 * task yields, and waits for the target, or for another unit if that has gone.
 * A refusal goes on as HETSCHED_CHECKPOINT.
 *
 * After EAGAIN, ETIMEDOUT or EINTR, repeat the call unchanged to go on waiting;
 * SA_RESTART does the same. The old @seq shows that the task has yielded
 * already, so it never yields twice. If a grant arrives together with a signal
 * or the deadline, the call returns the grant. A task whose grant was revoked
 * is treated as having yielded: its next checkpoint waits for a new one.
 */
struct hetsched_wait {
	__u32 size;
	__u32 flags;
	__aligned_u64 seq;
	__aligned_u64 deadline_ns;
	__u32 unit;
	__u32 kind;
	__u32 answer;
	__u32 target;
	__u32 grant_flags;
	__u32 pad;
};

/**
 * struct hetsched_leave - HETSCHED_RELEASE: give up grant, queue and memory
 * @size: sizeof(struct hetsched_leave)
 * @flags: zero
 * @seq: the task's last grant, or zero for whatever it has
 *
 * Also succeeds if the task has nothing. The task can acquire again.
 */
struct hetsched_leave {
	__u32 size;
	__u32 flags;
	__aligned_u64 seq;
};

#define HETSCHED_LOAD_SCALE		1024

/* The task yields, or has yielded, with work still on the device. */
#define HETSCHED_REPORT_IN_FLIGHT	(1 << 0)
/* It can fill the device by itself, and so takes turns with others that can. */
#define HETSCHED_REPORT_SATURATING	(1 << 1)
/* It fills the device in bursts, for at least half of the time. */
#define HETSCHED_REPORT_BURSTY		(1 << 2)
/* Its work is not progressing, and may be waiting for another task of its job. */
#define HETSCHED_REPORT_STALLED		(1 << 3)
/*
 * The process used @device_ns while it had no host. It is added to the task's total, and not
 * charged. A user's sum on a unit stops at the uptime. Other flags and fields are ignored.
 */
#define HETSCHED_REPORT_UNSCHEDULED	(1 << 4)

/**
 * struct hetsched_report - HETSCHED_REPORT: how an overlapping task uses its unit
 * @size: sizeof(struct hetsched_report)
 * @flags: HETSCHED_REPORT_*
 * @device_ns: device time used since the last report, and time for which the task
 *	left its slot idle. It is charged, up to the time that has passed. So is a
 *	part of any time for which others waited and that no report claims.
 * @busy: the part of recent time for which it had work on the device
 * @demand: the part of the device that it would use if it never had to wait
 * @others: out: the sum of @busy over the unit's other tasks
 * @pad: zero
 *
 * Parts are out of HETSCHED_LOAD_SCALE, and are clamped. Report about every 10 ms,
 * and when the flags change. The call never waits. Without HETSCHED_SETUP_OVERLAP
 * it gives EINVAL.
 */
struct hetsched_report {
	__u32 size;
	__u32 flags;
	__aligned_u64 device_ns;
	__u32 busy;
	__u32 demand;
	__u32 others;
	__u32 pad;
};

/* The process's memory is on its way to host memory. */
#define HETSCHED_MEMORY_PARKING		(1 << 0)
/* All of it is there, until the restore has ended. */
#define HETSCHED_MEMORY_PARKED		(1 << 1)
/* The request may wait for busy processes, and for a turn. */
#define HETSCHED_MEMORY_PATIENT		(1 << 2)
/* The request was granted, and the process is taking the memory. */
#define HETSCHED_MEMORY_TAKING		(1 << 3)
/* The driver cannot tell what is free: the unit's memory decides, and @free is ignored. */
#define HETSCHED_MEMORY_BY_COUNT	(1 << 4)

/* Why a process cannot be parked. Skip values that you do not know. */
enum hetsched_obstacle {
	HETSCHED_OBSTACLE_NONE		= 0,
	HETSCHED_OBSTACLE_DRIVER	= 1,	/* the driver or the API has no way to */
	HETSCHED_OBSTACLE_UNPROVEN	= 2,	/* not yet tried on this driver: by hand only */
	HETSCHED_OBSTACLE_PROBE_FAILED	= 3,	/* a throwaway process did not survive it */
	HETSCHED_OBSTACLE_MANAGED	= 4,	/* it has managed memory */
	HETSCHED_OBSTACLE_SHARED	= 5,	/* it shares memory with another process */
	HETSCHED_OBSTACLE_NCCL		= 6,	/* it uses NCCL */
	HETSCHED_OBSTACLE_MIG		= 7,	/* it is on a MIG instance */
	HETSCHED_OBSTACLE_CAPTURE	= 8,	/* it is capturing a graph */
	HETSCHED_OBSTACLE_HOST_MEMORY	= 9,	/* there is too little host memory */
	HETSCHED_OBSTACLE_BUSY		= 10,	/* its work or its calls did not end in time */
	HETSCHED_OBSTACLE_HELPER	= 11,	/* the helper program could not run */
	HETSCHED_OBSTACLE_PROFILER	= 12,	/* a profiler or a debugger is attached */
};

/* The answer to a request for memory. */
enum hetsched_room {
	/* Take it, or there is no request. */
	HETSCHED_ROOM_GRANTED	= 0,
	/* Wait briefly: others are reporting, parking or taking memory. */
	HETSCHED_ROOM_SOON	= 1,
	/* Wait for a turn, or for others to free memory. Only if HETSCHED_MEMORY_PATIENT. */
	HETSCHED_ROOM_WAIT	= 2,
	/* Refused: others have the memory, and the request is not patient. */
	HETSCHED_ROOM_BUSY	= 3,
	/* Refused: it would pass a limit. */
	HETSCHED_ROOM_LIMIT	= 4,
	/* Refused: it would not fit even if all other counted memory were freed. */
	HETSCHED_ROOM_NEVER	= 5,
	/* Refused: those that have the memory wait too, and nobody can be parked. */
	HETSCHED_ROOM_DEADLOCK	= 6,
	/* Refused: it has waited for the unit's @memory_wait_ns. */
	HETSCHED_ROOM_TIMEOUT	= 7,
};

/* What the host asks of a footprint's process. */
enum hetsched_order {
	HETSCHED_ORDER_NONE		= 0,
	/* Park, unless it has been idle for less than the unit's @park_after_ns. */
	HETSCHED_ORDER_PARK_IDLE	= 1,
	/* Park: its turn is over, or it waits for memory itself. */
	HETSCHED_ORDER_PARK_TURN	= 2,
	/* Park, and stay so until the program needs the device: HETSCHED_PARK. */
	HETSCHED_ORDER_PARK_BY_HAND	= 3,
	/* Ask for room and restore: HETSCHED_PARK_UNDO. */
	HETSCHED_ORDER_UNPARK		= 4,
};

#define HETSCHED_UNLIMITED	(~0ULL)

/**
 * struct hetsched_memory - HETSCHED_MEMORY: a footprint's state, and the host's view of it
 * @size: sizeof(struct hetsched_memory)
 * @flags: HETSCHED_MEMORY_*
 * @bytes: what the process has on the unit, or parked, with allocations in progress
 * @want: zero, or the request: the bytes that it asks for beyond @bytes. If it is
 *	parked, the room that it needs in all to come back: @bytes, a margin, and
 *	any allocation that was waiting. It is then never refused by a limit, and
 *	if it is patient, not at all.
 * @free: with @want, what the device has free just now. If the driver has refused
 *	the allocation although it should fit, less than @want. Measure it anew for
 *	each call. A request that only extends @allowance may give HETSCHED_UNLIMITED,
 *	but then gets HETSCHED_ROOM_SOON while room is being kept for anybody.
 * @idle_ns: for how long the process has not used the driver or the device
 * @swap_ns: how long parking it and restoring it take together; zero if unknown
 * @obstacle: enum hetsched_obstacle, as things stand
 * @failure: enum hetsched_obstacle: why the last order to park was not carried out.
 *	Give it once. HETSCHED_OBSTACLE_NONE otherwise.
 * @room: out: enum hetsched_room
 * @order: out: enum hetsched_order. It is given until @flags or @failure answers it.
 * @allowance: out: @bytes may grow to this with no request, for as long as the
 *	page's attention flag is clear, and until @bytes is read for the next call;
 *	HETSCHED_UNLIMITED if nothing bounds it, and zero while room is being kept
 * @limit: out: the least of the limits that apply, or HETSCHED_UNLIMITED
 * @headroom: out: what those limits have left beyond @bytes, or HETSCHED_UNLIMITED
 * @reclaimable: out: the bytes of others that an impatient request would get parked
 *
 * The call never waits, and each one replaces the last. Repeat it when the attention
 * flag is raised, which poll() shows as POLLIN; soon after any field changes; about
 * once a second while the process is active; and about ten times a second during a
 * request, since memory may be freed unseen.
 *
 * A granted request keeps its room, and holds back others' allocations as needed,
 * while calls repeat it with HETSCHED_MEMORY_TAKING. A refusal ends the request.
 * The call gives EIDRM once the unit has been removed. While scheduling is off, it
 * records @bytes and @flags and gives ESHUTDOWN, unless there is an order to give and
 * no request. Switching off or on raises the flag.
 */
struct hetsched_memory {
	__u32 size;
	__u32 flags;
	__aligned_u64 bytes;
	__aligned_u64 want;
	__aligned_u64 free;
	__aligned_u64 idle_ns;
	__aligned_u64 swap_ns;
	__u32 obstacle;
	__u32 failure;
	__u32 room;
	__u32 order;
	__aligned_u64 allowance;
	__aligned_u64 limit;
	__aligned_u64 headroom;
	__aligned_u64 reclaimable;
};

/* What happens to a holder that does not yield within the hold limit. */
enum hetsched_overrun {
	HETSCHED_OVERRUN_DEFAULT = 0,	/* wait for an FPGA, else share */
	HETSCHED_OVERRUN_SHARE	 = 1,	/* the next waiter starts beside it, and at
					 * once if the holder is stopped
					 */
	HETSCHED_OVERRUN_WAIT	 = 2,	/* the others go on waiting */
	HETSCHED_OVERRUN_KILL	 = 3,	/* its process gets SIGKILL */
};

/* What the watcher does about a process that uses a unit with no task. */
enum hetsched_outsiders {
	HETSCHED_OUTSIDERS_REPORT	= 0,	/* only charges it */
	HETSCHED_OUTSIDERS_THROTTLE	= 1,	/* stops it while it is ahead of its share */
	HETSCHED_OUTSIDERS_KILL		= 2,
};

#define HETSCHED_UNIT_SIMULATED		(1 << 0) /* not real hardware */
#define HETSCHED_UNIT_DRAINING		(1 << 1) /* tasks move away if they can */
#define HETSCHED_UNIT_RESTRICTED	(1 << 2) /* only for members of @gid, and root */
#define HETSCHED_UNIT_NO_PARKING	(1 << 3) /* processes are parked only by hand */

/**
 * struct hetsched_unit - HETSCHED_UNIT_ADD and HETSCHED_UNIT_SET
 * @size: sizeof(struct hetsched_unit)
 * @flags: HETSCHED_UNIT_*
 * @id: ADD: zero, and out: the new id, never reused. SET: the unit to change.
 * @kinds: mask of kinds, not empty
 * @slots: grants at one time; default 1
 * @overrun: enum hetsched_overrun
 * @gid: with HETSCHED_UNIT_RESTRICTED; else zero
 * @pad: zero
 * @memory: bytes for the tasks' state; zero for no limit
 * @slice_ns: the base slice, 100 us to 1 hour; default 10 ms
 * @max_slice_ns: the longest that switch costs make a slice, from @slice_ns to
 *	1 hour; default 1 s (10 s for an FPGA), or @slice_ns if that is longer
 * @hold_limit_ns: time to answer a request to yield, 1 ms to 1 hour; default 2 s
 * @name: unique; letters, digits and "_-.", beginning with a letter or digit
 * @identity: unique unless empty; printable ASCII that tells which device it is
 * @park_after_ns: how long a process is idle before it may be parked to make room,
 *	1 ms to 30 days; default 30 s
 * @memory_wait_ns: the longest that an allocation waits for room, 1 ms to 30 days;
 *	default 10 minutes
 * @outsiders: enum hetsched_outsiders. The host only keeps it.
 * @pad2: zero
 *
 * Zero selects a default, and both calls write back the values in force. SET
 * replaces every setting, so start from the unit as listed; @name, @identity
 * and @kinds cannot change. A new restriction does not remove tasks that are
 * already on the unit.
 */
struct hetsched_unit {
	__u32 size;
	__u32 flags;
	__u32 id;
	__u32 kinds;
	__u32 slots;
	__u32 overrun;
	__u32 gid;
	__u32 pad;
	__aligned_u64 memory;
	__aligned_u64 slice_ns;
	__aligned_u64 max_slice_ns;
	__aligned_u64 hold_limit_ns;
	char name[HETSCHED_NAME_LEN];
	char identity[HETSCHED_IDENTITY_LEN];
	__aligned_u64 park_after_ns;
	__aligned_u64 memory_wait_ns;
	__u32 outsiders;
	__u32 pad2;
};

/* HETSCHED_PARK: bring the process back. */
#define HETSCHED_PARK_UNDO		(1 << 0)

/**
 * struct hetsched_target - HETSCHED_UNIT_REMOVE, HETSCHED_REVOKE, HETSCHED_MIGRATE
 *	and HETSCHED_PARK
 * @size: sizeof(struct hetsched_target)
 * @flags: zero, or for HETSCHED_PARK, HETSCHED_PARK_UNDO
 * @task: a task's id; zero for HETSCHED_UNIT_REMOVE
 * @unit: a unit's id; zero for HETSCHED_REVOKE and HETSCHED_PARK
 * @pad: zero
 *
 * Removing a unit revokes its grants and sends its waiters elsewhere, or wakes
 * them with EIDRM. Revoking frees the slot at once and raises the holder's
 * attention flag; a task with no grant loses its memory on the unit instead.
 * Migrating offers the unit to a task that holds a grant or waits, and that
 * understands offers, even if the unit is slower, until it moves or refuses.
 *
 * HETSCHED_PARK takes a footprint, and only gives it the order, even while
 * scheduling is off: HETSCHED_LIST_FOOTPRINTS shows what comes of it.
 *
 * A caller who is no administrator can migrate or park a task that is charged to
 * the same user and whose process it can see, and not to a unit that is draining.
 */
struct hetsched_target {
	__u32 size;
	__u32 flags;
	__aligned_u64 task;
	__u32 unit;
	__u32 pad;
};

enum hetsched_group_type {
	HETSCHED_GROUP_USER	= 0,
	HETSCHED_GROUP_CGROUP	= 1,
	HETSCHED_GROUP_GID	= 2,	/* the members of a Unix group, together */
};

/**
 * struct hetsched_weight - HETSCHED_WEIGHT_SET, and a record of HETSCHED_LIST_WEIGHTS
 * @size: sizeof(struct hetsched_weight)
 * @flags: zero
 * @type: HETSCHED_GROUP_USER or HETSCHED_GROUP_CGROUP
 * @uid: for a user; else zero
 * @weight: 1 to HETSCHED_MAX_WEIGHT, or zero to forget the entry
 * @pad: zero
 * @path: for a cgroup, its path from the root of the v2 hierarchy, as "/a/b"; else empty.
 *	It need not exist yet. Its weight overrides cpu.weight. In up to 64 paths, "*" matches
 *	any bytes of a component and "?" one. Each cgroup that matches has the rule for itself,
 *	unless its own path, or a pattern with more literal bytes, has one for that setting.
 */
struct hetsched_weight {
	__u32 size;
	__u32 flags;
	__u32 type;
	__u32 uid;
	__u32 weight;
	__u32 pad;
	char path[HETSCHED_PATH_LEN];
};

enum hetsched_setting {
	/* 1 to HETSCHED_MAX_WEIGHT. */
	HETSCHED_SETTING_WEIGHT		= 0,
	/*
	 * Parts in HETSCHED_WHOLE_UNIT of each unit's time for which the party
	 * goes before all others. Beyond that it is ordinary.
	 */
	HETSCHED_SETTING_PRIORITY	= 1,
	/* The most parts of each unit's time that it gets, even if the unit is idle. */
	HETSCHED_SETTING_TIME_LIMIT	= 2,
	/* The most bytes that it has on each unit, parked ones included; up to 16 TiB. */
	HETSCHED_SETTING_MEMORY_LIMIT	= 3,
};

#define HETSCHED_WHOLE_UNIT	1000000	/* all the time of all a unit's slots */

/**
 * struct hetsched_rule - HETSCHED_RULE_SET, and a record of HETSCHED_LIST_RULES
 * @size: sizeof(struct hetsched_rule)
 * @flags: zero
 * @type: enum hetsched_group_type: what kind of party the rule is for
 * @id: a user's or a Unix group's; zero for a cgroup
 * @setting: enum hetsched_setting
 * @pad: zero
 * @value: as @setting says, parts being at most HETSCHED_WHOLE_UNIT; zero to forget it
 * @unit: the name of the only unit on which the rule holds, which need not exist
 *	yet; empty for every unit. A rule for one unit overrides one for all.
 * @path: as in struct hetsched_weight
 *
 * A party has at most one rule for each @setting and @unit. A weight for a user
 * or a cgroup on every unit is the entry that HETSCHED_WEIGHT_SET makes, and only
 * those rules are also in HETSCHED_LIST_WEIGHTS. At most 1024 Unix groups can
 * have rules.
 *
 * A task is in the Unix groups that the opener of its file was in. Those with
 * weights are a level between cgroups and users; a member of several is in the
 * heaviest, and of equal ones in that with the lowest gid.
 *
 * Priority and time limits count a party's tasks on a unit together, wherever
 * they are among the groups. Every limit of every party that a task is in
 * applies, and overrides priority. The priority of any one party is enough.
 * Either saves up at most 100 ms for each slot. Time taken beyond either by not
 * yielding is a debt, of at most 10 minutes for each slot, which only time or
 * forgetting the rule clears.
 */
struct hetsched_rule {
	__u32 size;
	__u32 flags;
	__u32 type;
	__u32 id;
	__u32 setting;
	__u32 pad;
	__aligned_u64 value;
	char unit[HETSCHED_NAME_LEN];
	char path[HETSCHED_PATH_LEN];
};

/**
 * struct hetsched_process - HETSCHED_OUTSIDER_ADD: make the file an outsider
 * @size: sizeof(struct hetsched_process)
 * @flags: zero
 * @id: out: the outsider's id, from the same series as those of tasks
 * @pid: the process, which is somebody else's
 * @unit: the unit's id
 * @name: shown in listings; any bytes
 *
 * An outsider stands for a process that uses a unit with no task. It has that
 * process's user, groups, cgroup and nice level, and lasts until the file is
 * closed. It is in HETSCHED_LIST_OUTSIDERS only. The host never signals it.
 * A file that is a task or an outsider already gets EBUSY.
 */
struct hetsched_process {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
	__s32 pid;
	__u32 unit;
	char name[HETSCHED_NAME_LEN];
};

/* The watcher is holding the process back, so it would use more than it does. */
#define HETSCHED_OUTSIDER_THROTTLED	(1 << 0)
/* It is a client of NVIDIA's Multi-Process Service. */
#define HETSCHED_OUTSIDER_MPS		(1 << 1)
/* The driver does not tell its device time. */
#define HETSCHED_OUTSIDER_UNMEASURED	(1 << 2)

/**
 * struct hetsched_charge - HETSCHED_CHARGE: what an outsider has used
 * @size: sizeof(struct hetsched_charge)
 * @flags: HETSCHED_OUTSIDER_*
 * @device_ns: device time since the last call, or before the first. It is charged
 *	as a task's is: to virtual runtime, time limits, the account and the total.
 * @bytes: its memory on the unit, which is recorded but counts towards no limit
 * @busy: the part of the device that it has used lately, out of HETSCHED_LOAD_SCALE.
 *	For a few seconds, the unit's tasks are charged at most what outsiders leave.
 * @pad: zero
 * @excess_ns: out: the device time by which its user, or a group above, is ahead of
 *	another that would use much more of the unit, or is beyond a time limit, less
 *	a margin; at most about 6 s. Zero if there is no reason to hold it back.
 *
 * The call never waits. It gives ENXIO unless the file is an outsider, EIDRM once
 * the unit has been removed, and ESHUTDOWN while scheduling is off.
 */
struct hetsched_charge {
	__u32 size;
	__u32 flags;
	__aligned_u64 device_ns;
	__aligned_u64 bytes;
	__u32 busy;
	__u32 pad;
	__aligned_u64 excess_ns;
};

#define HETSCHED_SWITCH_OFF		(1 << 0)

/**
 * struct hetsched_switch - HETSCHED_SWITCH: turn scheduling off or on
 * @size: sizeof(struct hetsched_switch)
 * @flags: HETSCHED_SWITCH_OFF, or zero for on
 *
 * Switching off revokes every grant and ends every wait. Units and rules stay.
 */
struct hetsched_switch {
	__u32 size;
	__u32 flags;
};

enum hetsched_list_what {
	HETSCHED_LIST_UNITS	= 0,	/* struct hetsched_unit */
	HETSCHED_LIST_USAGE	= 1,	/* struct hetsched_usage */
	HETSCHED_LIST_TASKS	= 2,	/* struct hetsched_task */
	HETSCHED_LIST_GROUPS	= 3,	/* struct hetsched_group */
	HETSCHED_LIST_WEIGHTS	= 4,	/* struct hetsched_weight */
	HETSCHED_LIST_ACCOUNTS	= 5,	/* struct hetsched_account */
	HETSCHED_LIST_EVENTS	= 6,	/* struct hetsched_event */
	HETSCHED_LIST_RULES	= 7,	/* struct hetsched_rule */
	HETSCHED_LIST_FOOTPRINTS = 8,	/* struct hetsched_footprint */
	HETSCHED_LIST_OUTSIDERS	= 9,	/* struct hetsched_outsider */
	HETSCHED_LIST_TOTALS	= 10,	/* struct hetsched_total */
};

/**
 * struct hetsched_list - HETSCHED_LIST: read records, oldest first
 * @size: sizeof(struct hetsched_list)
 * @flags: zero
 * @what: enum hetsched_list_what
 * @record_size: the caller's size of one record, 8 to HETSCHED_MAX_ARG and a
 *	multiple of 8. Records are cut or padded with zeros to it; each one's
 *	size field says how much of it the host knew.
 * @count: in: room at @records, not zero; out: records written
 * @pad: zero
 * @cursor: in: zero at first; out: where to go on, or zero after the last record
 * @records: the buffer's address
 *
 * The records of one call describe one instant. A call may return fewer than there
 * is room for, so only @cursor says whether more follow.
 */
struct hetsched_list {
	__u32 size;
	__u32 flags;
	__u32 what;
	__u32 record_size;
	__u32 count;
	__u32 pad;
	__aligned_u64 cursor;
	__aligned_u64 records;
};

/* Why a slot was taken from its holder. */
enum hetsched_reason {
	HETSCHED_REASON_NONE	= 0,
	HETSCHED_REASON_LATE	= 1,	/* overrun mode "share" */
	HETSCHED_REASON_KILLED	= 2,	/* overrun mode "kill" */
	HETSCHED_REASON_ADMIN	= 3,	/* HETSCHED_REVOKE */
	HETSCHED_REASON_REMOVED	= 4,	/* HETSCHED_UNIT_REMOVE */
	HETSCHED_REASON_OFF	= 5,	/* HETSCHED_SWITCH */
};

/**
 * struct hetsched_usage - a unit's counters
 * @size: bytes that the host filled
 * @flags: zero
 * @unit: its id
 * @running: slots in use; grants that take none count for those that are free
 * @waiting: tasks
 * @last_reason: enum hetsched_reason, for the latest of @revocations
 * @last_name: the name of the task that was revoked, unless that is hidden
 * @last_ago_ns: how long ago that was
 * @memory: bytes of state on the unit, and of footprints that are not parked. It can
 *	exceed the unit's, since nobody waits long for a task that is stopped or does
 *	not answer an eviction.
 * @busy_ns: time for which slots were held, summed over the slots; for tasks that
 *	report, the time that they were charged
 * @grants: so far
 * @migrations: tasks that came from another unit
 * @evictions: states saved to make room
 * @revocations: slots taken from their holders
 */
struct hetsched_usage {
	__u32 size;
	__u32 flags;
	__u32 unit;
	__u32 running;
	__u32 waiting;
	__u32 last_reason;
	char last_name[HETSCHED_NAME_LEN];
	__aligned_u64 last_ago_ns;
	__aligned_u64 memory;
	__aligned_u64 busy_ns;
	__aligned_u64 grants;
	__aligned_u64 migrations;
	__aligned_u64 evictions;
	__aligned_u64 revocations;
};

enum hetsched_state {
	HETSCHED_STATE_IDLE	= 0,
	HETSCHED_STATE_WAITING	= 1,
	HETSCHED_STATE_RUNNING	= 2,
	HETSCHED_STATE_LATE	= 3,	/* a holder past the hold limit */
	HETSCHED_STATE_REVOKED	= 4,	/* lost its grant, and has not called since */
};

#define HETSCHED_TASK_ASKED		(1 << 0) /* has been asked to yield */
#define HETSCHED_TASK_STOPPED		(1 << 1) /* its process is stopped or frozen */
#define HETSCHED_TASK_RESIDENT		(1 << 2) /* has state on the unit */
#define HETSCHED_TASK_NO_ROOM		(1 << 3) /* waits for memory */
#define HETSCHED_TASK_LIMITED		(1 << 4) /* waits because of a time limit */
#define HETSCHED_TASK_PRIORITY		(1 << 5) /* goes before others at present */
#define HETSCHED_TASK_BESIDE		(1 << 6) /* has a grant that takes no slot */

/**
 * struct hetsched_task - a task, as listed
 * @size: bytes that the host filled
 * @flags: HETSCHED_TASK_*
 * @id: as from HETSCHED_SETUP
 * @group: the id of its user's struct hetsched_group on @unit; zero if no @unit
 * @pid: zero if the process is outside the caller's namespace
 * @uid: the user who is charged
 * @unit: the unit that it holds, waits for or last used; zero if none
 * @state: enum hetsched_state
 * @nice: as last read
 * @reason: enum hetsched_reason, for the last slot that was taken from it
 * @name: as from HETSCHED_SETUP; not safe to print as it is
 * @memory: as from HETSCHED_SETUP
 * @vruntime_ns: comparable within @group; wraps around
 * @runtime_ns: time holding grants, in all; if it reports, the time charged
 * @wait_ns: time waiting, in all
 * @state_ns: time for which it has now held, waited or been idle
 * @switches: grants so far
 * @migrations: grants on another unit than the one before
 *
 * A task is hidden from a caller whose pid namespace its process is outside. Only
 * @id, @unit and @state are then given; @uid is the overflow id, and the rest zero.
 */
struct hetsched_task {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
	__aligned_u64 group;
	__s32 pid;
	__u32 uid;
	__u32 unit;
	__u32 state;
	__s32 nice;
	__u32 reason;
	char name[HETSCHED_NAME_LEN];
	__aligned_u64 memory;
	__aligned_u64 vruntime_ns;
	__aligned_u64 runtime_ns;
	__aligned_u64 wait_ns;
	__aligned_u64 state_ns;
	__aligned_u64 switches;
	__aligned_u64 migrations;
};

#define HETSCHED_FOOTPRINT_PARKING	(1 << 0) /* on its way to host memory */
#define HETSCHED_FOOTPRINT_PARKED	(1 << 1) /* there, until the restore has ended */
#define HETSCHED_FOOTPRINT_RESTORING	(1 << 2) /* parked, and on its way back */
#define HETSCHED_FOOTPRINT_WAITING	(1 << 3) /* waits for memory */
#define HETSCHED_FOOTPRINT_ORDERED	(1 << 4) /* has yet to answer an order */
#define HETSCHED_FOOTPRINT_STOPPED	(1 << 5) /* its process is stopped or frozen */

/**
 * struct hetsched_footprint - a process's memory on one unit, as listed
 * @size: bytes that the host filled
 * @flags: HETSCHED_FOOTPRINT_*
 * @id: as from HETSCHED_SETUP
 * @pid: zero if the process is outside the caller's namespace
 * @uid: the user who is charged
 * @unit: the unit's id
 * @obstacle: enum hetsched_obstacle, as last reported
 * @failure: the same for the last order to park, until the next one
 * @pad: zero
 * @name: as from HETSCHED_SETUP; not safe to print as it is
 * @bytes: on the unit, or parked
 * @want: what it waits for
 * @limit: the least of the limits that apply, or HETSCHED_UNLIMITED
 * @idle_ns: for how long it has been idle
 * @state_ns: for how long it has now been parked, waiting, or neither
 * @parks: so far
 *
 * A hidden footprint gives only @flags, @id, @unit and @bytes, as a hidden task does.
 */
struct hetsched_footprint {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
	__s32 pid;
	__u32 uid;
	__u32 unit;
	__u32 obstacle;
	__u32 failure;
	__u32 pad;
	char name[HETSCHED_NAME_LEN];
	__aligned_u64 bytes;
	__aligned_u64 want;
	__aligned_u64 limit;
	__aligned_u64 idle_ns;
	__aligned_u64 state_ns;
	__aligned_u64 parks;
};

/**
 * struct hetsched_outsider - a process that uses a unit with no task, as listed
 * @size: bytes that the host filled
 * @flags: HETSCHED_OUTSIDER_*, as last charged
 * @id: as from HETSCHED_OUTSIDER_ADD
 * @group: the id of its user's struct hetsched_group on @unit
 * @pid: zero if the process is outside the caller's namespace
 * @uid: the user who is charged
 * @unit: the unit's id
 * @busy: as last charged
 * @name: not safe to print as it is
 * @bytes: as last charged
 * @runtime_ns: time charged, in all
 *
 * A hidden one gives only @id, @unit, @busy and @bytes, as a hidden task does.
 */
struct hetsched_outsider {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
	__aligned_u64 group;
	__s32 pid;
	__u32 uid;
	__u32 unit;
	__u32 busy;
	char name[HETSCHED_NAME_LEN];
	__aligned_u64 bytes;
	__aligned_u64 runtime_ns;
};

/**
 * struct hetsched_group - a user, Unix group or cgroup on one unit, as listed
 * @size: bytes that the host filled
 * @flags: zero
 * @id: never reused
 * @parent: the parent group's id; zero at the top level of the unit
 * @unit: the unit's id
 * @type: enum hetsched_group_type
 * @uid: for a user; for a Unix group, its gid
 * @weight: in force, 1 to HETSCHED_MAX_WEIGHT
 * @running: slots that it is being charged for, at any depth
 * @waiting: waiters in it that can be picked, at any depth
 * @runtime_ns: time charged to it
 * @recent_ns: the same, halved every second
 *
 * A user has one group in each cgroup where they have tasks. A group is dropped
 * a second or more after its last task, once it owes the others nothing.
 */
struct hetsched_group {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
	__aligned_u64 parent;
	__u32 unit;
	__u32 type;
	__u32 uid;
	__u32 weight;
	__u32 running;
	__u32 waiting;
	__aligned_u64 runtime_ns;
	__aligned_u64 recent_ns;
};

/**
 * struct hetsched_account - one user's counters on one unit
 * @size: bytes that the host filled
 * @flags: zero
 * @unit: the unit's id
 * @uid: the user who is charged
 * @running: holders
 * @waiting: waiters
 * @busy_ns: the tasks' @runtime_ns on the unit, late time included
 * @wait_ns: time waiting, summed over the tasks
 * @grants: so far
 * @migrations: tasks that came from another unit
 * @revocations: slots taken from the user's holders
 *
 * An account lasts as long as its unit. A host keeps 65536; later users are
 * scheduled like any other, but have none.
 */
struct hetsched_account {
	__u32 size;
	__u32 flags;
	__u32 unit;
	__u32 uid;
	__u32 running;
	__u32 waiting;
	__aligned_u64 busy_ns;
	__aligned_u64 wait_ns;
	__aligned_u64 grants;
	__aligned_u64 migrations;
	__aligned_u64 revocations;
};

/* No task, footprint or outsider adds to it at present. */
#define HETSCHED_TOTAL_IDLE		(1 << 0)

/**
 * struct hetsched_total - what one user has used of one unit, from one cgroup
 * @size: bytes that the host filled
 * @flags: HETSCHED_TOTAL_*
 * @id: never reused by this host
 * @since_ns: when it began, on the host's CLOCK_MONOTONIC. With @id, it tells a
 *	total from those of earlier hosts since the boot.
 * @uid: the user who is charged
 * @pad: zero
 * @unit: the unit's name
 * @busy_ns: device time, @outside_ns included
 * @outside_ns: device time of outsiders
 * @wait_ns: time waiting for a grant, summed over the tasks
 * @memory_wait_ns: time waiting for memory, likewise
 * @memory_mib_ms: memory on the unit over time, in MiB times milliseconds
 * @path: the v2 cgroup, cut at a slash if it is too long; empty for the rest of
 *	a user's use once they have too many totals
 *
 * Counters only grow, so that a recorder can take differences. A total outlives its
 * tasks and its unit: it is dropped only when there is no room for a new one and it
 * has been idle for ten minutes. Only administrators see other users' totals.
 */
struct hetsched_total {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
	__aligned_u64 since_ns;
	__u32 uid;
	__u32 pad;
	char unit[HETSCHED_NAME_LEN];
	__aligned_u64 busy_ns;
	__aligned_u64 outside_ns;
	__aligned_u64 wait_ns;
	__aligned_u64 memory_wait_ns;
	__aligned_u64 memory_mib_ms;
	char path[HETSCHED_PATH_LEN];
};

/* Skip types that you do not know. */
enum hetsched_event_type {
	HETSCHED_EVENT_ENQUEUE	= 0,	/* a wait begins */
	HETSCHED_EVENT_DEQUEUE	= 1,	/* a wait ends with no grant */
	HETSCHED_EVENT_GRANT	= 2,	/* a wait ends with a grant */
	HETSCHED_EVENT_YIELD	= 3,	/* the grant ends, in whatever way */
	HETSCHED_EVENT_MIGRATE	= 4,	/* before a grant; detail: the last unit's id */
	HETSCHED_EVENT_REVOKE	= 5,	/* detail: enum hetsched_reason */
};

/**
 * struct hetsched_event - something that happened to a task
 * @size: bytes that the host filled
 * @flags: zero
 * @seq: counts from 1, and serves as a cursor
 * @time_ns: on the host's CLOCK_MONOTONIC, whatever the caller's namespace
 * @ago_ns: how long ago that was
 * @task: the task's id
 * @type: enum hetsched_event_type
 * @detail: as the type says; else zero
 * @unit: the unit's id
 * @uid: the user who is charged
 * @pid: zero if the task has ended, or is outside the caller's namespace
 * @pad: zero
 * @name: the task's; not safe to print as it is
 *
 * The host keeps the latest 4096. A gap in @seq shows that some were missed.
 *
 * For a hidden task, @uid is the overflow id and @name is empty. In an inner pid
 * namespace, a task that has ended is hidden too, unless it was in that very
 * namespace and the caller's file was open at the time of the event.
 */
struct hetsched_event {
	__u32 size;
	__u32 flags;
	__aligned_u64 seq;
	__aligned_u64 time_ns;
	__aligned_u64 ago_ns;
	__aligned_u64 task;
	__u32 type;
	__u32 detail;
	__u32 unit;
	__u32 uid;
	__s32 pid;
	__u32 pad;
	char name[HETSCHED_NAME_LEN];
};

#endif /* _UAPI_LINUX_HETSCHED_H */
