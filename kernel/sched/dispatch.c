// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Granting free slots to waiters, and the tick. */
#include "policy.h"

/* How many of a unit's tasks one tick refreshes. The lists are rotated. */
#define HS_QUEUED_BATCH	4
#define HS_PARKED_BATCH	32
#define HS_LATE_BATCH	32

static void hs_dispatch(struct hs_unit *unit)
{
	struct hs_evict_scan scan = { .valid = false };
	struct hs_task *task;

	unit->draining = false;
	hs_overlap_admit(unit);
	while (hs_has_free_slot(unit) && (task = hs_pick(unit))) {
		task->stopped = unit->hs->ops->stopped(task);
		if (task->stopped) {
			hs_task_set_state(task, HS_PARKED);
			continue;
		}
		if (!hs_overlap_allows(task)) {
			unit->draining = task->state == HS_QUEUED;
			if (unit->draining)
				break;
			continue;
		}
		task = hs_memory_admit(task, &scan);
		if (!task)
			continue;
		hs_grant(task, HS_RUNNING);
		if (hs_is_sharer(task)) {
			hs_job_start_turn(task);
			hs_overlap_admit(unit);
		}
	}
}

static void hs_schedule_unit(struct hs_unit *unit)
{
	struct hs_sched *hs = unit->hs;
	struct hs_index *timer;
	u64 gap_ends;

	do {
		hs_throttle(unit);
		gap_ends = hs_gaps_expire(unit, hs->now);
		hs_dispatch(unit);
	} while (!list_empty(&unit->dirty_budgets) || hs_check_holders(unit) ||
		 hs_overlap_check(unit));

	timer = hs_index_from(&unit->budget_timers, 0);
	if (timer)
		unit->next_tick = min_t(u64, unit->next_tick, timer->key);
	unit->next_tick = min_t(u64, unit->next_tick, gap_ends);
	hs->next_tick = min_t(u64, hs->next_tick, unit->next_tick);

	list_del_init(&unit->dirty_node);
	if (hs_has_room(unit))
		list_move_tail(&unit->idle_node, &hs->idle);
	else
		list_del_init(&unit->idle_node);
}

/* Makes the decisions that follow from an event, and sets the next tick. */
void hs_schedule(struct hs_sched *hs)
{
	/* Tasks move only when every unit has filled its slots. */
	for (;;) {
		struct hs_unit *unit;

		if (!list_empty(&hs->dirty)) {
			hs_schedule_unit(list_first_entry(&hs->dirty, struct hs_unit, dirty_node));
		} else if (!list_empty(&hs->new_waiters)) {
			hs_balance_new_waiter(list_first_entry(&hs->new_waiters, struct hs_task,
							       new_waiter_node));
		} else if (!list_empty(&hs->idle)) {
			unit = list_first_entry(&hs->idle, struct hs_unit, idle_node);
			list_del_init(&unit->idle_node);
			hs_balance_idle(unit);
		} else {
			break;
		}
	}

	if (hs->next_round == HS_NEVER && (hs->nr_active || !list_empty(&hs->empty)))
		hs->next_round = hs->now + HS_ROUND;
	hs->next_tick = min_t(u64, hs->next_tick, hs->next_round);
}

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
		hs_refresh_waiters(&unit->parked, min_t(u32, unit->nr_parked, HS_PARKED_BATCH),
				   round);
		hs_refresh_waiters(&unit->throttled,
				   min_t(u32, unit->nr_throttled, HS_PARKED_BATCH), round);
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
		hs_group_reap(hs);
		/* Fill the free slots first, so that balancing sees the real loads. */
		hs_schedule(hs);
		hs_balance(hs);
	}
	hs_schedule(hs);
}
