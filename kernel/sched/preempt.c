// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Taking a slot from its holder: slice expiry, wake-up preemption and overruns.
 *
 * A holder is asked to yield exactly while its slice is over and it would not
 * be picked again, or a waiter has priority over it, or it is over its time
 * limit. The request is withdrawn when that is no longer true.
 *
 * Every event on a unit checks all of its holders, unless the unit is wide. Then
 * ticks sweep round them, a batch at a time, and charge each as they come to it.
 * It ends once it has gone all the way round with nothing changing, so a holder
 * is at most a few milliseconds late to be asked. A task's own calls never wait
 * for the sweep: they charge and check that task.
 */
#include "policy.h"

/*
 * Lengthens the current slice for a higher switch cost. A holder can usually
 * measure that cost only after its slice has begun.
 */
void hs_slice_extend(struct hs_task *task)
{
	u64 length = task->cut_short ? hs_switch_costs(task, HS_PROTECT_SWITCHES) :
				       hs_slice_length(task);

	hs_update_curr(task->unit);
	if (task->evict || hs_has_urgent(task->unit))
		return;
	task->slice_end = max_t(u64, task->slice_end, task->state_at + length);
}

/*
 * A waker that is owed time shortens the slice of the holder that owes it most.
 * If switches are expensive, frequent wakers could keep the unit busy with
 * switching. So the holder keeps the slot for HS_PROTECT_SWITCHES switch costs,
 * and the waker is charged as many. A waker with priority need only do this to
 * holders that have priority too, and does not wait for their switch costs.
 */
void hs_wakeup_preempt(struct hs_task *waker)
{
	struct hs_task *holder, *victim = NULL;
	struct hs_unit *unit = waker->unit;
	bool priority = hs_has_priority(waker);
	int batch = HS_HOLDER_BATCH;
	u64 most = HS_GRANULARITY;
	u64 protection, end;

	if (unit->nr_held + unit->nr_kept + hs_nr_queued(unit) <= unit->config.slots)
		return;

	list_for_each_entry(holder, &unit->holders, state_node) {
		u64 owed;

		/* Those that have held for longest come first. */
		if (!batch--)
			break;
		hs_add_work(unit->hs, 2);
		if (holder->state != HS_RUNNING || hs_has_priority(holder) != priority)
			continue;
		/* A sharer that yields between two launches wakes at once, and is no sleeper. */
		if (hs_is_sharer(waker) && hs_is_sharer(holder) && !priority)
			continue;
		owed = hs_fair_owed(waker, holder);
		if (owed <= HS_GRANULARITY)
			continue;
		/* Prefer a holder that is not already yielding to another waiter. */
		if (!victim || (victim->asked && !holder->asked) ||
		    (victim->asked == holder->asked && owed > most)) {
			victim = holder;
			most = owed;
		}
	}
	if (!victim)
		return;

	protection = priority ? 0 : hs_switch_costs(victim, HS_PROTECT_SWITCHES);
	end = max_t(u64, unit->hs->now, victim->state_at + protection);
	if (end < victim->slice_end) {
		victim->slice_end = end;
		victim->cut_short = true;
	}
	/*
	 * Hints cannot be verified, so charge the smaller of the two switch
	 * costs: a holder must not be able to reduce a waker's share by
	 * overstating its own.
	 */
	if (victim->cut_short)
		waker->pending_charge = min_t(u64, protection,
					      hs_switch_costs(waker, HS_PROTECT_SWITCHES));
}

/*
 * When a holder that is over its time limit must yield. If it would have to pay
 * for a switch, it may first run up enough debt to make the switch worthwhile.
 */
static u64 hs_throttle_time(const struct hs_task *task)
{
	if (!hs_is_throttled(task))
		return HS_NEVER;
	return hs_nr_queued(task->unit) ?
	       task->state_at + hs_switch_costs(task, HS_PROTECT_SWITCHES) : 0;
}

void hs_set_asked(struct hs_task *task, bool ask)
{
	u64 now = task->hs->now;

	/* A waiter that signals keep interrupting must not restart the hold limit. */
	if (ask && !task->asked && now >= task->ask_expires_at)
		task->asked_at = now;
	if (!ask && task->asked && now >= task->slice_end)
		task->ask_expires_at = now + HS_ROUND;
	task->asked = ask;
	hs_update_attention(task);
}

/* Asks a holder to yield, or stops asking. Returns whether it should yield. */
bool hs_check_preempt(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;
	u64 now = task->hs->now;
	bool ask = unit->nr_held > unit->config.slots;

	if (task->state != HS_RUNNING)
		return task->state != HS_BESIDE || task->asked;

	/* Every such holder is asked, and the first to answer provides the slot. */
	if (hs_has_urgent(unit) && !hs_has_priority(task) && !hs_has_free_slot(unit))
		ask = true;
	if (now >= hs_throttle_time(task) || task->turn_over)
		ask = true;

	if (!ask && hs_nr_queued(unit) && now >= task->slice_end) {
		/* A stopped holder is not charged, and would stay first for ever. */
		ask = task->stopped || !hs_is_next(task, 0);
		if (!ask)
			hs_slice_start(task);
	}

	hs_set_asked(task, ask);
	return ask;
}

void hs_overrun(struct hs_task *task)
{
	u32 mode = task->unit->config.overrun;

	hs_set_offer(task, NULL);

	if (mode == HETSCHED_OVERRUN_SHARE) {
		hs_record_revocation(task, HETSCHED_REASON_LATE);
		hs_task_set_state(task, HS_OVERLAPPED);
		return;
	}

	/* The slot stays occupied until the task, and its work on the device, are gone. */
	hs_task_set_state(task, HS_STUCK);
	if (mode == HETSCHED_OVERRUN_KILL) {
		hs_record_revocation(task, HETSCHED_REASON_KILLED);
		task->killed = true;
		task->unit->nr_dying++;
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
	/* A stopped holder cannot yield, and nobody is charged for the idle slot. */
	if (task->stopped && hs_task_may_overlap(task))
		return true;
	return task->hs->now - task->asked_at >= unit->config.hold_limit_ns;
}

/*
 * Returns when the holder must next be checked, if nothing else happens. A
 * holder that has been asked to yield normally does so soon. Its check is timed
 * so that the next holder's slice can end at the same tick, which saves the
 * host from reprogramming its timer at each switch.
 */
static u64 hs_next_check(const struct hs_task *task)
{
	const struct hs_unit *unit = task->unit;
	u64 limit = task->asked_at + unit->config.hold_limit_ns;
	u64 check = task->asked_at + unit->config.slice_ns + hs_slice_slack(unit);
	u64 now = task->hs->now;

	if (task->state != HS_RUNNING || !hs_nr_queued(unit))
		return HS_NEVER;
	if (!task->asked)
		return min_t(u64, task->slice_end, hs_throttle_time(task));
	if (limit <= now)
		return HS_NEVER;
	return min_t(u64, limit, check > now ? check : now + HS_REFRESH);
}

/* Returns the holder that the sweep has come to, and moves it on. */
static struct hs_task *hs_sweep_next(struct hs_unit *unit)
{
	struct hs_sweep *sweep = &unit->sweep;
	struct hs_task *task;

	if (sweep->next == &unit->holders)
		sweep->next = unit->holders.next;
	if (HS_FAIL_ON(unit->hs, sweep->next == &unit->holders))
		return NULL;
	task = container_of(sweep->next, struct hs_task, state_node);
	sweep->next = sweep->next->next;
	sweep->left--;
	return task;
}

/* Returns whether the holder's slot should be taken from it. */
static bool hs_check_holder(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;

	hs_check_preempt(task);
	unit->next_tick = min_t(u64, unit->next_tick, hs_next_check(task));
	return hs_is_overdue(task) && unit->nr_dying < hs_nr_queued(unit);
}

/* Checks the next batch of a wide unit's holders. Stops at one that is overdue, and returns it. */
static struct hs_task *hs_sweep(struct hs_unit *unit)
{
	struct hs_task *task, *overdue = NULL;
	struct hs_sweep *sweep = &unit->sweep;
	int batch = HS_HOLDER_BATCH;

	if (sweep->restart) {
		sweep->restart = false;
		sweep->left = unit->nr_held;
		unit->next_tick = HS_NEVER;
	}
	if (sweep->charged >= unit->nr_held || (sweep->charged && !sweep->left)) {
		sweep->charged = 0;
		sweep->groups_left = unit->nr_busy;
	}
	if (sweep->groups_left) {
		do
			sweep->groups_left -= hs_fair_update_next(unit);
		while (sweep->groups_left && --batch && !hs_must_pause(unit->hs));
		return NULL;
	}

	while (!overdue && batch-- && sweep->left && (task = hs_sweep_next(unit))) {
		hs_add_work(unit->hs, HS_STEP / 4);
		hs_charge_slot(task);
		hs_budgets_refill(unit);
		sweep->charged++;
		if (hs_check_holder(task))
			overdue = task;
		if (hs_must_pause(unit->hs))
			break;
	}
	return overdue;
}

/*
 * Checks the holders, and sets the unit's next tick. Handles at most one
 * overrun, and then returns true so that the caller dispatches again: the slot
 * that it frees may be all that the waiters need. For the same reason it handles
 * none unless @may_overrun, while there are still slots to grant.
 */
bool hs_check_holders(struct hs_unit *unit, bool may_overrun)
{
	struct hs_task *task, *overdue = NULL;

	if (hs_is_wide(unit)) {
		overdue = unit->hs->ticking ? hs_sweep(unit) : NULL;
	} else {
		unit->next_tick = HS_NEVER;
		hs_add_work(unit->hs, 2 * unit->nr_held);
		list_for_each_entry(task, &unit->holders, state_node)
			if (hs_check_holder(task) && !overdue)
				overdue = task;
	}

	if (!overdue)
		return false;
	if (!may_overrun) {
		unit->sweep.restart = true;
		return false;
	}
	hs_overrun(overdue);
	return true;
}
