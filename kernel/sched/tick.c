// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The tick, and housekeeping: asking the host what has become of the tasks.
 *
 * Each unit has a list of chores, and so has the scheduler. A chore is a number of
 * small steps. A tick that has to pause notes how far it got, and the next goes on
 * from there. Tasks come and go in between, so a step may find nothing left to do.
 */
#include "footprint.h"

/* How many of a unit's tasks one tick refreshes. The lists are rotated. */
#define HS_QUEUED_BATCH		4
#define HS_THROTTLED_BATCH	32
#define HS_IDLE_BATCH		256
/* The same for ineligible tasks, over all units. */
#define HS_INELIGIBLE_BATCH	256
/* And for empty groups, and for unused budgets. */
#define HS_REAP_BATCH		256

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
	hs_update_task(task);
	if (round || task->asked)
		task->stopped = hs->ops->stopped(task);
	/* If the new group cannot be created, keep the old one until the next try. */
	hs_group_attach(task, task->unit);
}

/* Returns the first task in a list of those in one state, and moves it to the tail. */
static struct hs_task *hs_rotate(struct list_head *list)
{
	struct hs_task *task;

	if (list_empty(list))
		return NULL;
	task = list_first_entry(list, struct hs_task, state_node);
	list_move_tail(&task->state_node, list);
	return task;
}

static bool hs_refresh_waiter(struct list_head *list, bool round)
{
	struct hs_task *task = hs_rotate(list);

	if (!task || HS_FAIL_ON(task->hs, !hs_task_waits(task)))
		return false;
	hs_refresh(task, round);
	hs_task_set_state(task, HS_QUEUED);
	if (round)
		hs_check_starved(task);
	return true;
}

static void hs_refresh_holder(struct hs_task *task, bool round)
{
	const struct hs_ops *ops = task->hs->ops;

	if (HS_FAIL_ON(task->hs, !hs_holds(task)))
		return;
	if (round && ops->orphaned && ops->orphaned(task))
		hs_task_release(task);
	else if (round || task->hs->now >= task->slice_end || task->state == HS_BESIDE)
		hs_refresh(task, round);
}

/* A stop ends a blocked call in the kernel, and leaves the task idle with its memory. */
static bool hs_refresh_idle_resident(struct hs_unit *unit)
{
	struct hs_task *task = hs_rotate(&unit->idle_residents);

	/* Has it come round again? */
	if (!task || task->refreshed_in == unit->chores.round)
		return false;
	task->refreshed_in = unit->chores.round;
	hs_add_work(unit->hs, HS_STEP / 4);
	task->stopped = unit->hs->ops->stopped(task);
	return true;
}

static void hs_decay(struct hs_unit *unit)
{
	/* With a half-life of about 4 s. */
	unit->longest_delay -= unit->longest_delay >> 6;
	unit->longest_turn -= unit->longest_turn >> 6;
	unit->longest_turn = max_t(u64, unit->longest_turn, unit->config.slice_ns);
}

enum hs_unit_chore {
	HS_CHORE_HOLDERS,
	HS_CHORE_SHARERS,	/* those that the unit's other lists leave out */
	HS_CHORE_QUEUED,
	HS_TICK_CHORES,		/* the rest are only for rounds */
	HS_CHORE_OVERLAPPED = HS_TICK_CHORES,
	HS_CHORE_IDLE,
	HS_CHORE_FOOTPRINTS,
	HS_CHORE_THROTTLED,
	HS_CHORE_DECAY,
	HS_ROUND_CHORES,
};

/* Returns the most steps that the unit's current chore will take. */
static u32 hs_unit_chore_begin(struct hs_unit *unit)
{
	switch (unit->chores.chore) {
	case HS_CHORE_HOLDERS:
		unit->chores.next = unit->holders.next;
		return unit->nr_held;
	case HS_CHORE_SHARERS:
		unit->chores.next = unit->sharers.next;
		return unit->nr_sharers;
	case HS_CHORE_QUEUED:
		return min_t(u32, hs_nr_queued(unit), HS_QUEUED_BATCH);
	case HS_CHORE_OVERLAPPED:
		return min_t(u32, unit->nr_overlapped, HS_LATE_BATCH);
	case HS_CHORE_IDLE:
		return HS_IDLE_BATCH;
	case HS_CHORE_THROTTLED:
		return min_t(u32, unit->nr_throttled, HS_THROTTLED_BATCH);
	default:
		return 1;
	}
}

/* Returns false if the chore has ended. */
static bool hs_unit_chore_step(struct hs_unit *unit)
{
	bool round = unit->chores.end == HS_ROUND_CHORES;
	struct list_head *node = unit->chores.next;
	struct hs_task *task;

	switch (unit->chores.chore) {
	case HS_CHORE_HOLDERS:
		if (node == &unit->holders)
			return false;
		unit->chores.next = node->next;
		hs_refresh_holder(container_of(node, struct hs_task, state_node), round);
		return true;
	case HS_CHORE_SHARERS:
		if (node == &unit->sharers)
			return false;
		unit->chores.next = node->next;
		task = container_of(node, struct hs_task, sharer_node);
		if (task->state == HS_BESIDE && (round || task->asked))
			hs_refresh_holder(task, round);
		return true;
	case HS_CHORE_QUEUED:
		return hs_refresh_waiter(&unit->queued, round);
	case HS_CHORE_OVERLAPPED:
		task = hs_rotate(&unit->overlapped);
		if (task)
			hs_refresh_holder(task, true);
		return task;
	case HS_CHORE_IDLE:
		return hs_refresh_idle_resident(unit);
	case HS_CHORE_FOOTPRINTS:
		hs_footprints_refresh(unit);
		return false;
	case HS_CHORE_THROTTLED:
		return hs_refresh_waiter(&unit->throttled, true);
	default:
		hs_decay(unit);
		return false;
	}
}

static bool hs_has_chores(const struct hs_chores *chores)
{
	return chores->chore < chores->end;
}

static void hs_chore_stepped(struct hs_chores *chores, bool goes_on)
{
	chores->left = goes_on ? chores->left - 1 : 0;
	if (!chores->left)
		chores->chore++;
}

/* Begins the unit's chores if they are due. Returns whether it has any. */
static bool hs_unit_is_due(struct hs_unit *unit)
{
	struct hs_chores *chores = &unit->chores;
	struct hs_sched *hs = unit->hs;
	bool round = chores->round != hs->round.number;

	if (hs_has_chores(chores))
		return true;
	if (!round && hs->now < unit->next_tick)
		return false;
	chores->round = hs->round.number;
	chores->chore = 0;
	chores->end = round ? HS_ROUND_CHORES : HS_TICK_CHORES;
	return true;
}

static void hs_unit_tick(struct hs_unit *unit)
{
	struct hs_chores *chores = &unit->chores;

	hs_update_curr(unit);
	do {
		hs_add_work(unit->hs, 2);
		chores->left = chores->left ?: hs_unit_chore_begin(unit);
		hs_chore_stepped(chores, chores->left && hs_unit_chore_step(unit));
	} while (hs_has_chores(chores) && !hs_must_pause_early(unit->hs));
}

/* Returns false if it has had to pause. The next tick then begins with the next unit. */
static bool hs_tick_units(struct hs_sched *hs)
{
	struct hs_index *first = hs_index_from(&hs->units, hs->next_unit);
	struct hs_unit *unit = first ? container_of(first, struct hs_unit, id) : NULL;
	u32 left;

	for (left = hs->nr_units; left; left--, unit = hs_unit_next(hs, unit)) {
		unit = unit ?: hs_unit_next(hs, NULL);
		if (HS_FAIL_ON(hs, !unit))
			return false;
		if (!hs_unit_is_due(unit)) {
			hs->next_tick = min_t(u64, hs->next_tick, unit->next_tick);
			continue;
		}
		hs_unit_tick(unit);
		if (hs_must_pause_early(hs)) {
			hs->next_unit = unit->config.id + 1;
			return false;
		}
	}
	hs->next_unit = 0;
	return true;
}

/*
 * Retries an ineligible task. Users take turns, so that one who has thousands delays
 * nobody else's.
 */
static bool hs_retry_ineligible(struct hs_sched *hs)
{
	struct hs_round *round = &hs->round;
	struct hs_user *user;
	struct hs_task *task;

	if (list_empty(&hs->ineligible_users))
		return false;
	user = list_first_entry(&hs->ineligible_users, struct hs_user, ineligible_node);
	if (HS_FAIL_ON(hs, list_empty(&user->ineligible) || !user->nr_ineligible))
		return false;
	if (user != round->user || !round->user_left) {
		if (!round->users_left--)
			return false;
		round->user = user;
		round->user_left = min_t(u32, user->nr_ineligible, round->each);
	}
	if (!--round->user_left)
		list_move_tail(&user->ineligible_node, &hs->ineligible_users);

	task = list_first_entry(&user->ineligible, struct hs_task, ineligible_node);
	if (HS_FAIL_ON(hs, task->state != HS_INELIGIBLE))
		return false;
	list_move_tail(&task->ineligible_node, &user->ineligible);
	hs_add_work(hs, HS_STEP / 2);
	task->stopped = hs->ops->stopped(task);
	if (!task->stopped) {
		hs_update_curr(task->unit);
		hs_group_attach(task, task->unit);
	}
	hs_task_set_state(task, HS_QUEUED);
	return true;
}

enum hs_chore {
	HS_CHORE_INELIGIBLE,
	HS_CHORE_GROUPS,
	HS_CHORE_BUDGETS,
	HS_CHORE_FILL,		/* the free slots, so that balancing sees the real loads */
	HS_CHORE_BALANCE,
	HS_CHORES,
};

static u32 hs_chore_begin(struct hs_sched *hs)
{
	struct hs_round *round = &hs->round;

	switch (round->chores.chore) {
	case HS_CHORE_INELIGIBLE:
		round->user_left = 0;
		round->users_left = min_t(u32, hs->nr_ineligible_users, HS_INELIGIBLE_BATCH);
		round->each = HS_INELIGIBLE_BATCH / max_t(u32, round->users_left, 1);
		return HS_INELIGIBLE_BATCH;
	case HS_CHORE_GROUPS:
	case HS_CHORE_BUDGETS:
		round->first_kept = NULL;
		return HS_REAP_BATCH;
	case HS_CHORE_BALANCE:
		round->first_movable = NULL;
		return HS_BALANCE_BATCH;
	default:
		return 1;
	}
}

static bool hs_chore_step(struct hs_sched *hs)
{
	switch (hs->round.chores.chore) {
	case HS_CHORE_INELIGIBLE:
		return hs_retry_ineligible(hs);
	case HS_CHORE_GROUPS:
		return hs_group_reap_one(hs);
	case HS_CHORE_BUDGETS:
		return hs_budget_reap_one(hs, &hs->round.first_kept);
	case HS_CHORE_FILL:
		hs_schedule_units(hs);
		return false;
	default:
		return hs_balance_one(hs, &hs->round.first_movable);
	}
}

static void hs_tick_round(struct hs_sched *hs)
{
	struct hs_chores *chores = &hs->round.chores;

	while (hs_has_chores(chores) && !hs_has_failed(hs)) {
		hs_add_work(hs, 2);
		chores->left = chores->left ?: hs_chore_begin(hs);
		hs_chore_stepped(chores, hs_chore_step(hs));
		if (hs_must_pause_early(hs))
			break;
	}
}

/* Returns false if it has had to pause. */
static bool hs_do_chores(struct hs_sched *hs)
{
	struct hs_round *round = &hs->round;
	bool begins = hs->now >= hs->next_round && !hs_has_chores(&round->chores);
	bool done;

	if (begins) {
		hs->next_round = HS_NEVER;
		round->number++;
		round->chores = (struct hs_chores){ .end = HS_CHORES };
	} else {
		/* What is left of a round goes first, since the units' chores may never end. */
		hs_tick_round(hs);
	}
	done = !hs_has_failed(hs) && hs_tick_units(hs);
	if (begins && done)
		hs_tick_round(hs);
	return done && !hs_has_chores(&round->chores);
}

/* Goes on with the sweeps that requests have made necessary, and does not restart them. */
static void hs_resume_sweeps(struct hs_sched *hs)
{
	struct hs_unit *unit;

	hs->sweeps_due = false;
	hs_for_each_unit(unit, hs)
		if (hs_is_sweeping(unit) && list_empty(&unit->dirty_node))
			list_add_tail(&unit->dirty_node, &hs->dirty);
}

void hs_tick(struct hs_sched *hs, u64 now)
{
	hs_update_clock(hs, now);
	hs->next_tick = HS_NEVER;
	hs->ticking = true;
	if (!hs_has_failed(hs)) {
		if (hs->sweeps_due)
			hs_resume_sweeps(hs);
		hs->chores_due = !hs_do_chores(hs);
	}
	hs_schedule(hs);
	hs->ticking = false;

	/* Whatever is still due has been left for lack of time. */
	if (!hs_has_failed(hs) && hs->next_tick <= hs->now) {
		hs->next_tick = hs->now + HS_PAUSE;
		hs->paused = true;
	}
}

/*
 * Holders could not yield meanwhile, so the time counts towards no hold limit.
 * Nor is a long stall charged to whoever happened to hold a slot.
 *
 * This visits every task. The module never calls it, since a kernel does not stall.
 */
void hs_resume(struct hs_sched *hs, u64 now, u64 stall)
{
	struct hs_unit *unit;
	struct hs_task *task;

	hs_update_clock(hs, now);
	if (hs_has_failed(hs))
		return;
	hs_for_each_unit(unit, hs) {
		if (stall >= HS_LONG_STALL)
			unit->clock = min_t(u64, unit->clock + stall, hs->now);
		list_for_each_entry(task, &unit->tasks, unit_node) {
			if (stall >= HS_LONG_STALL &&
			    (task->state == HS_RUNNING || task->state == HS_STUCK))
				task->clock = min_t(u64, task->clock + stall, hs->now);
			task->asked_at = min_t(u64, task->asked_at + stall, hs->now);
			if (task->footprint)
				hs_footprint_resume(task->footprint, stall);
			if (task->wanted_at)
				task->wanted_at = min_t(u64, task->wanted_at + stall, hs->now);
		}
	}
}
