// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Charging for time, which precedes every change to a unit or to a task's state. */
#include "outsider.h"

/* A task that is left to run beside others is in nobody's way, and runs up little debt. */
#define HS_BESIDE_LEAD	(4 * HS_OVERLAP_TURN)

void hs_update_clock(struct hs_sched *hs, u64 now)
{
	hs->now = max_t(u64, hs->now, now);
}

/*
 * Time taken by priority counts towards a party's share, but the party is
 * entitled to it even beyond that share. So it causes at most this much debt,
 * which does not starve the party once it is ordinary. That is enough for an
 * ordinary turn followed by one with priority, neither of which is forgiven.
 */
static u64 hs_priority_lead(const struct hs_unit *unit)
{
	return (HS_MAX_CREDIT + 2 * unit->longest_turn) * unit->config.slots;
}

/* Adds device time to every counter but the unit's own. */
void hs_count_time(struct hs_task *task, u64 delta)
{
	struct hs_group *group = task->se.parent;

	task->runtime += delta;
	hs_group_add_time(group, delta);
	if (group->account)
		group->account->counts.busy_ns += delta;
	hs_tally_time(task, delta);
	task->hs->ops->account(task, delta);
}

/* Charges for what outsiders have left of @claimed, and returns that for the unit's counter. */
static u64 hs_charge(struct hs_task *task, u64 claimed)
{
	u64 delta = claimed, priority_cost = claimed;
	bool late = task->state > HS_RUNNING;
	struct hs_unit *unit = task->unit;
	u64 max_lead = HS_NEVER;

	if (hs_has_outsiders(unit)) {
		delta = hs_remainder_claim(unit, claimed);
		hs_contend_note(task, claimed, delta);
		priority_cost = hs_priority_cost(task, claimed);
	}
	hs_count_time(task, delta);
	hs_add_work(task->hs, 4 * (2 + task->se.parent->depth + task->nr_budgets));

	if (late)
		max_lead = HS_MAX_DEBT;
	else if (task->boosted || (task->nr_budgets && hs_has_priority(task)))
		max_lead = hs_priority_lead(unit);
	else if (task->state == HS_BESIDE && !task->asked)
		max_lead = HS_BESIDE_LEAD;
	hs_fair_charge(&task->se, delta, max_lead);
	if (!task->nr_budgets)
		return delta;

	/* Long steps or slices must not stretch a little priority into a lot. */
	hs_spend_priority(task, priority_cost,
			  task->boosted && (task->state != HS_RUNNING || hs_nr_queued(unit)));
	hs_spend_limits(task, delta);
	return delta;
}

/* Charges the holder of a slot up to now. hs_budgets_refill() must follow. */
void hs_charge_slot(struct hs_task *task)
{
	u64 delta = task->hs->now - task->clock;

	if (!delta)
		return;
	task->clock = task->hs->now;
	if (!task->stopped && hs_pays_by_report(task)) {
		task->unit->unclaimed += delta;
	} else if (!task->stopped) {
		task->unit->usage.busy_ns += hs_charge(task, delta);
	} else if (task->state == HS_RUNNING && task->asked) {
		/*
		 * Charge this when the holder resumes or exits. Otherwise it
		 * could block the slot for free by stopping itself.
		 */
		task->pending_charge += delta;
	} else if (task->state == HS_STUCK && task->se.nr_running) {
		/* A runner that is not charged would hold min_vruntime back. */
		hs_fair_add_nr(&task->se, 0, -1);
	}
}

static u32 hs_load(const struct hs_task *task)
{
	if (task->stopped || !(hs_pays_by_report(task) || hs_has_leftover(task)))
		return 0;
	if (task->state == HS_RUNNING || task->unit->draining)
		return HETSCHED_LOAD_SCALE;
	return task->report.busy;
}

/* Adds to each sharer's shortfall its part of @delta, and returns the sum of the shortfalls. */
static u64 hs_add_shortfalls(struct hs_unit *unit, u64 delta)
{
	struct hs_task *task;
	u32 load = 0;
	u64 sum = 0;

	hs_add_work(unit->hs, 3 * unit->nr_sharers);
	hs_for_each_sharer(task, unit)
		load += hs_load(task);
	hs_for_each_sharer(task, unit) {
		if (!hs_load(task))
			continue;
		task->shortfall = min_t(u64, HS_OVERLAP_TURN, task->shortfall + 1 +
					mul_u64_u32_div(delta, hs_load(task), load));
		sum += task->shortfall;
	}
	return sum;
}

/*
 * Sharers are charged what they report, which leaves out the driver's switches and
 * idle waits, and cannot be verified. So the time for which they keep others off
 * the device is counted too. What no report claims of it is divided among them,
 * each by how far its reports fall short of an equal part.
 */
static void hs_charge_unclaimed(struct hs_unit *unit, u64 delta)
{
	u64 sum = hs_add_shortfalls(unit, delta);
	struct hs_task *task;
	u64 excess;

	if (unit->unclaimed <= (s64)HS_REPORT_LAG)
		return;
	excess = unit->unclaimed - HS_REPORT_LAG;
	unit->unclaimed = HS_REPORT_LAG;

	hs_for_each_sharer(task, unit) {
		u64 part;

		if (!hs_load(task))
			continue;
		part = mul_u64_u32_div(excess, div64_u64(task->shortfall << 20, sum), 1 << 20);
		task->shortfall -= min_t(u64, task->shortfall, part);
		if (part)
			unit->usage.busy_ns += hs_charge(task, part);
	}
}

/* Charges the unit up to now. A wide unit's holders are left to hs_check_holders(). */
void hs_charge_unit(struct hs_unit *unit)
{
	struct hs_sched *hs = unit->hs;
	u64 delta = hs->now - unit->clock;
	struct hs_group *group;
	struct hs_task *task;

	if (!delta)
		return;
	unit->clock = hs->now;
	unit->nr_refilled = 0;
	if (hs_has_outsiders(unit))
		hs_remainder_update(unit, delta);

	if (!hs_is_wide(unit))
		list_for_each_entry(task, &unit->holders, state_node)
			hs_charge_slot(task);
	/*
	 * A drain reserves the device in full. A deferral reserves half, since the
	 * tasks for whose sake others wait have work for at least half of the time.
	 */
	if (unit->draining)
		unit->unclaimed += delta;
	else if (unit->defers && !unit->nr_held)
		unit->unclaimed += delta / 2;
	if (hs_is_reserved(unit))
		hs_charge_unclaimed(unit, delta);
	list_for_each_entry(group, &unit->kept, kept_node)
		hs_fair_charge(&group->se, hs_remainder_of(unit, min_t(u64, delta, group->keep_for)),
			       group->prepaid_by ? hs_priority_lead(unit) : HS_NEVER);
	hs_fair_update(unit);
	if (unit->budgets.rb_node) {
		hs_budgets_expire(unit);
		hs_budgets_refill(unit);
	}
}

/* Has hs_schedule() look at the unit, and at each of its holders. */
void hs_resched(struct hs_unit *unit)
{
	unit->sweep.restart = true;
	if (list_empty(&unit->dirty_node))
		list_add_tail(&unit->dirty_node, &unit->hs->dirty);
}

void hs_update_curr(struct hs_unit *unit)
{
	hs_resched(unit);
	if (unit->clock != unit->hs->now)
		hs_charge_unit(unit);
}

/*
 * hs_update_curr() skips a wide unit's holders, and overlapped ones, of which there
 * can be any number. This also charges @task if it is such a one.
 */
void hs_update_task(struct hs_task *task)
{
	u64 now = task->hs->now;

	hs_update_curr(task->unit);
	if (task->state < HS_RUNNING || task->clock == now)
		return;
	if (task->state != HS_OVERLAPPED)
		hs_charge_slot(task);
	else if (!task->stopped)
		hs_charge(task, now - task->clock);
	task->clock = now;
	hs_budgets_refill(task->unit);
}

/*
 * Charges a task that has a unit, in any state, for time that it has reported
 * there: runtime, counters, virtual runtime and budgets.
 */
void hs_charge_task(struct hs_task *task, u64 delta)
{
	struct hs_unit *unit = task->unit;

	hs_update_curr(unit);
	unit->usage.busy_ns += hs_charge(task, delta);
	hs_fair_update(unit);
	hs_budgets_refill(unit);
}

/* Applies the charge that was deferred for a holder. */
void hs_charge_pending(struct hs_task *task)
{
	if (task->pending_charge)
		hs_fair_charge(&task->se, task->pending_charge, HS_NEVER);
	task->pending_charge = 0;
}
