// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The tick, and housekeeping: asking the host what has become of the tasks. */
#include "footprint.h"

/* How many of a unit's tasks one tick refreshes. The lists are rotated. */
#define HS_QUEUED_BATCH		4
#define HS_THROTTLED_BATCH	32
#define HS_IDLE_BATCH		256
/* The same for ineligible tasks, over all units. */
#define HS_INELIGIBLE_BATCH	256

/* After a longer stall of the host, its clients may have gone on without it. */
#define HS_LONG_STALL		(1ULL * NSEC_PER_SEC)

/*
 * Picks up renices, cgroup moves, new rules and stops. Checking for a stop is
 * expensive in user space, so between housekeeping rounds it is done only for
 * holders that have been asked to yield.
 */
static void hs_refresh(struct hs_task *task, bool round)
{
	struct hs_sched *hs = task->hs;

	if (!round && hs->now < task->refresh_at)
		return;
	task->refresh_at = hs->now + HS_REFRESH;
	if (round || task->asked)
		task->stopped = hs->ops->stopped(task);
	/* If the new group cannot be created, keep the old one until the next try. */
	hs_group_attach(task, task->unit);
}

/* Refreshes the first @batch waiters in @list, and moves them to its tail. */
static void hs_refresh_waiters(struct list_head *list, u32 batch, bool round)
{
	while (batch--) {
		struct hs_task *task = list_first_entry(list, struct hs_task, state_node);

		list_move_tail(&task->state_node, list);
		hs_refresh(task, round);
		hs_task_set_state(task, HS_QUEUED);
		if (round)
			hs_check_starved(task);
	}
}

/*
 * Retries ineligible tasks. Users take turns, so that one who has thousands delays
 * nobody else's.
 */
static void hs_refresh_ineligible(struct hs_sched *hs)
{
	u32 users = min_t(u32, hs->nr_ineligible_users, HS_INELIGIBLE_BATCH);
	u32 each = HS_INELIGIBLE_BATCH / max_t(u32, users, 1);

	while (users--) {
		struct hs_user *user = list_first_entry(&hs->ineligible_users, struct hs_user,
							ineligible_node);
		u32 batch = min_t(u32, user->nr_ineligible, each);

		list_move_tail(&user->ineligible_node, &hs->ineligible_users);
		while (batch--) {
			struct hs_task *task = list_first_entry(&user->ineligible, struct hs_task,
								ineligible_node);

			list_move_tail(&task->ineligible_node, &user->ineligible);
			task->stopped = hs->ops->stopped(task);
			if (!task->stopped)
				hs_group_attach(task, task->unit);
			hs_task_set_state(task, HS_QUEUED);
		}
	}
}

/* A stop ends a blocked call in the kernel, and leaves the task idle with its memory. */
static void hs_refresh_idle_residents(struct hs_unit *unit)
{
	struct hs_task *task, *first = NULL;
	int batch = HS_IDLE_BATCH;

	while (batch-- && !list_empty(&unit->idle_residents)) {
		task = list_first_entry(&unit->idle_residents, struct hs_task, state_node);
		if (task == first)
			break;
		first = first ?: task;
		list_move_tail(&task->state_node, &unit->idle_residents);
		task->stopped = unit->hs->ops->stopped(task);
	}
}

static void hs_refresh_holder(struct hs_task *task, bool round)
{
	const struct hs_ops *ops = task->hs->ops;

	if (round && ops->orphaned && ops->orphaned(task))
		hs_task_release(task);
	else if (round || task->hs->now >= task->slice_end || task->state == HS_BESIDE)
		hs_refresh(task, round);
}

static void hs_refresh_overlapped(struct hs_unit *unit)
{
	u32 batch = min_t(u32, unit->nr_overlapped, HS_LATE_BATCH);

	while (batch--) {
		struct hs_task *task = list_first_entry(&unit->overlapped, struct hs_task,
							state_node);

		list_move_tail(&task->state_node, &unit->overlapped);
		hs_update_task(task);
		hs_refresh_holder(task, true);
	}
}

/* Refreshes the sharers that the unit's other lists leave out. */
static void hs_refresh_sharers(struct hs_unit *unit, bool round)
{
	struct hs_task *task;

	hs_for_each_sharer(task, unit)
		if (task->state == HS_BESIDE && (round || task->asked))
			hs_refresh_holder(task, round);
}

static void hs_unit_tick(struct hs_unit *unit, bool round)
{
	struct hs_task *task, *next;

	hs_update_curr(unit);
	list_for_each_entry_safe(task, next, &unit->holders, state_node)
		hs_refresh_holder(task, round);
	hs_refresh_sharers(unit, round);
	hs_refresh_waiters(&unit->queued, min_t(u32, hs_nr_queued(unit), HS_QUEUED_BATCH), round);

	if (round) {
		hs_refresh_overlapped(unit);
		hs_refresh_idle_residents(unit);
		hs_footprints_refresh(unit);
		hs_refresh_waiters(&unit->throttled,
				   min_t(u32, unit->nr_throttled, HS_THROTTLED_BATCH), round);
		/* Decay, with a half-life of about 4 s. */
		unit->longest_delay -= unit->longest_delay >> 6;
		unit->longest_turn -= unit->longest_turn >> 6;
		unit->longest_turn = max_t(u64, unit->longest_turn, unit->config.slice_ns);
	}
}

void hs_tick(struct hs_sched *hs, u64 now)
{
	struct hs_unit *unit;
	bool round;

	hs_update_clock(hs, now);
	round = hs->now >= hs->next_round;
	hs->next_tick = HS_NEVER;

	hs_for_each_unit(unit, hs) {
		if (round || hs->now >= unit->next_tick)
			hs_unit_tick(unit, round);
		else
			hs->next_tick = min_t(u64, hs->next_tick, unit->next_tick);
	}

	if (round) {
		hs->next_round = HS_NEVER;
		hs_refresh_ineligible(hs);
		hs_group_reap(hs);
		hs_budgets_reap(hs);
		/* Fill the free slots first, so that balancing sees the real loads. */
		hs_schedule(hs);
		hs_balance(hs);
	}
	hs_schedule(hs);
}

/*
 * Holders could not yield meanwhile, so the time counts towards no hold limit.
 * Nor is a long stall charged to whoever happened to hold a slot.
 */
void hs_resume(struct hs_sched *hs, u64 now, u64 stall)
{
	struct hs_unit *unit;
	struct hs_task *task;

	hs_update_clock(hs, now);
	hs_for_each_unit(unit, hs) {
		if (stall >= HS_LONG_STALL)
			unit->clock = min_t(u64, unit->clock + stall, hs->now);
		list_for_each_entry(task, &unit->tasks, unit_node) {
			task->asked_at = min_t(u64, task->asked_at + stall, hs->now);
			if (task->footprint)
				hs_footprint_resume(task->footprint, stall);
			if (task->wanted_at)
				task->wanted_at = min_t(u64, task->wanted_at + stall, hs->now);
		}
	}
}
