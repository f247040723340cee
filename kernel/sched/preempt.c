// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * How long a slot stays with someone: slices, wake-up preemption, overruns, and
 * the short gaps across which a slot is kept.
 *
 * A holder is asked to yield exactly while its slice is over and it would not
 * be picked again. The request is withdrawn when that ceases to be so.
 */
#include "class.h"

/* A holder usually learns its switch cost by paying it, with its slice begun. */
void hs_slice_extend(struct hs_task *task)
{
	u64 length = task->cut_short ? hs_switch_costs(task, HS_PROTECT_SWITCHES) : hs_slice(task);

	if (task->evict)
		return;
	hs_unit_touch(task->unit);
	task->slice_end = max_t(u64, task->slice_end, task->state_at + length);
}

/*
 * A waker that is owed time cuts short the slice of the holder that owes it
 * most. Where a switch is dear, frequent wakers would leave the unit little but
 * switching; so the holder keeps the slot for some switch costs, and the waker
 * pays as many.
 */
void hs_slice_wakeup(struct hs_task *waker)
{
	struct hs_task *holder, *debtor = NULL;
	struct hs_unit *unit = waker->unit;
	u64 most = HS_GRANULARITY;
	u64 protection, end;

	if (unit->nr_held + unit->nr_kept + hs_nr_queued(unit) <= unit->config.slots)
		return;

	list_for_each_entry(holder, &unit->holders, state_node) {
		u64 owed;

		if (holder->state != HS_RUNNING)
			continue;
		owed = hs_fair_owed(waker, holder);
		if (owed <= HS_GRANULARITY)
			continue;
		/* A holder that yields anyway does so for someone else. */
		if (!debtor || (debtor->asked && !holder->asked) ||
		    (debtor->asked == holder->asked && owed > most)) {
			debtor = holder;
			most = owed;
		}
	}
	if (!debtor)
		return;

	protection = hs_switch_costs(debtor, HS_PROTECT_SWITCHES);
	end = max_t(u64, unit->hs->now, debtor->state_at + protection);
	if (end < debtor->slice_end) {
		debtor->slice_end = end;
		debtor->cut_short = true;
	}
	/* Hints are only claims: a holder's alone must not cost anyone else a share. */
	if (debtor->cut_short)
		waker->bill = min_t(u64, protection, hs_switch_costs(waker, HS_PROTECT_SWITCHES));
}

/* Asks a holder to yield, or stops asking. Returns whether it should yield. */
bool hs_slice_review(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;
	u64 now = task->hs->now;
	bool ask = unit->nr_held > unit->config.slots;

	if (task->state != HS_RUNNING)
		return true;

	if (!ask && hs_nr_queued(unit) && now >= task->slice_end) {
		/* A stopped holder is not charged, and would stay first for ever. */
		ask = task->stopped || !hs_fair_is_first(&task->se, 0);
		if (!ask)
			hs_slice_start(task);
	}

	/* A waiter that signals keep interrupting must not restart the hold limit. */
	if (ask && !task->asked && now >= task->ask_lapses_at)
		task->asked_at = now;
	if (!ask && task->asked && now >= task->slice_end)
		task->ask_lapses_at = now + HS_ROUND;
	task->asked = ask;
	hs_task_update_flag(task);
	return ask;
}

static void hs_overrun(struct hs_task *task)
{
	u32 mode = task->unit->config.overrun;

	if (task->state == HS_RUNNING)
		task->late_at = task->hs->now;
	hs_offer(task, NULL);

	if (mode == HETSCHED_OVERRUN_SHARE) {
		hs_note_revocation(task, HETSCHED_REASON_LATE);
		hs_task_set_state(task, HS_OVERLAPPED);
		return;
	}

	/* The slot is free when the task has gone, and its device work with it. */
	hs_task_set_state(task, HS_STUCK);
	if (mode == HETSCHED_OVERRUN_KILL) {
		hs_note_revocation(task, HETSCHED_REASON_KILLED);
		task->killed = true;
		task->hs->ops->kill(task);
	}
}

static bool hs_is_overdue(const struct hs_task *task)
{
	const struct hs_unit *unit = task->unit;

	/* The administrator may have changed the mode since it became late. */
	if (task->state == HS_STUCK)
		return !task->killed && unit->config.overrun != HETSCHED_OVERRUN_WAIT;
	if (task->state != HS_RUNNING || !task->asked)
		return false;
	/* It cannot answer, and nobody would pay for the idle slot. */
	if (task->stopped && hs_task_may_overlap(task))
		return true;
	return task->hs->now - task->asked_at >= unit->config.hold_limit_ns;
}

/*
 * When the holder must next be looked at, if nothing else happens. One that has
 * been asked will normally yield soon. The tick that checks on it is set where
 * its successor's slice can end, so that a hand-over costs the host no timer.
 */
static u64 hs_next_review(const struct hs_task *task)
{
	const struct hs_unit *unit = task->unit;
	u64 limit = task->asked_at + unit->config.hold_limit_ns;
	u64 check = task->asked_at + unit->config.slice_ns + hs_slack(unit);
	u64 now = task->hs->now;

	if (task->state != HS_RUNNING || !hs_nr_queued(unit))
		return HS_NEVER;
	if (!task->asked)
		return task->slice_end;
	if (limit <= now)
		return HS_NEVER;
	return min_t(u64, limit, check > now ? check : now + HS_REFRESH);
}

/*
 * Reviews every holder, and sets the unit's next tick. Deals with at most one
 * overrun, and then returns true: the slot that it frees may be all that the
 * waiters need.
 */
bool hs_slices_review(struct hs_unit *unit)
{
	struct hs_task *task, *overdue = NULL;
	u32 dying = 0;

	unit->next_tick = HS_NEVER;
	if (unit->nr_kept)
		unit->next_tick = list_first_entry(&unit->kept, struct hs_group,
						   kept_node)->released_at + HS_SHORT_GAP;

	list_for_each_entry(task, &unit->holders, state_node) {
		hs_slice_review(task);
		dying += task->killed && task->state == HS_STUCK;
		if (!overdue && hs_is_overdue(task))
			overdue = task;
		unit->next_tick = min_t(u64, unit->next_tick, hs_next_review(task));
	}

	if (!overdue || dying >= hs_nr_queued(unit))
		return false;
	hs_overrun(overdue);
	return true;
}

/*
 * A task that releases between short bursts would lose the slot each time for a
 * whole step of someone else's, however much it is owed. So a user who is owed
 * time, and came back quickly last time, keeps the slot for a moment and is
 * charged for it. Called for a running task that is about to release.
 */
void hs_gap_begin(struct hs_task *task)
{
	struct hs_group *group = task->se.parent;
	struct hs_unit *unit = task->unit;

	if (!list_empty(&group->kept_node))
		return;
	hs_unit_touch(unit);
	group->released_at = task->hs->now;

	if (group->short_gap && hs_nr_queued(unit) &&
	    unit->nr_held + unit->nr_kept <= unit->config.slots &&
	    hs_fair_is_first(&task->se, HS_GRANULARITY)) {
		list_add_tail(&group->kept_node, &unit->kept);
		unit->nr_kept++;
		hs_fair_count(&group->se, 0, 1);
	}
}

static void hs_unkeep(struct hs_group *group)
{
	list_del_init(&group->kept_node);
	group->unit->nr_kept--;
	hs_fair_count(&group->se, 0, -1);
}

/* Called for an idle task that is about to be queued. */
void hs_gap_end(struct hs_task *task)
{
	struct hs_group *group = task->se.parent;
	u64 gap = task->hs->now - group->released_at;

	if (!group->released_at)
		return;
	group->released_at = 0;
	group->short_gap = gap < HS_SHORT_GAP;
	if (!list_empty(&group->kept_node)) {
		hs_fair_bill(&task->se, min_t(u64, gap, HS_SHORT_GAP));
		hs_unkeep(group);
	}
}

/* Frees the kept slots whose time is up at @now. */
void hs_gaps_expire(struct hs_unit *unit, u64 now)
{
	struct hs_group *group, *next;

	list_for_each_entry_safe(group, next, &unit->kept, kept_node) {
		if (now - group->released_at < HS_SHORT_GAP)
			break;
		group->short_gap = false;
		hs_unkeep(group);
	}
}
