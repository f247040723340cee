// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Sharers: the overlapping tasks that hold, wait or have work in flight on a unit
 * in overrun mode "share". This file keeps their list and takes their reports, and
 * overlap.c schedules them.
 */
#include "outsider.h"

/* Further tasks take exclusive turns, which bounds every walk. */
#define HS_MAX_SHARERS		128
#define HS_MAX_USER_SHARERS	48

/* Called for a task that is being queued. */
void hs_sharer_add(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;
	const struct hs_task *other;
	u32 own = 0;

	if (!task->job || hs_is_sharer(task) || !hs_task_may_overlap(task) ||
	    unit->nr_sharers >= HS_MAX_SHARERS)
		return;
	hs_add_work(unit->hs, unit->nr_sharers);
	hs_for_each_sharer(other, unit)
		own += other->user == task->user;
	if (own >= HS_MAX_USER_SHARERS)
		return;
	list_add_tail(&task->sharer_node, &unit->sharers);
	unit->nr_sharers++;
}

/* The task must not be HS_BESIDE or ineligible. */
void hs_sharer_remove(struct hs_task *task)
{
	if (!hs_is_sharer(task))
		return;
	hs_update_curr(task->unit);
	if (task->unit->chores.next == &task->sharer_node)
		task->unit->chores.next = task->sharer_node.next;
	list_del_init(&task->sharer_node);
	if (!--task->unit->nr_sharers)
		task->unit->defers = false;
	task->report.flags &= ~HETSCHED_REPORT_IN_FLIGHT;
	task->awaited = false;
	task->turn_over = false;
	hs_set_sharing(task, 0);
}

void hs_set_sharing(struct hs_task *task, u32 sharing)
{
	if (task->sharing != sharing) {
		task->sharing = sharing;
		task->hs->ops->sharing(task, sharing);
	}
}

static u32 hs_others_busy(const struct hs_task *task)
{
	const struct hs_task *other;
	u32 busy = 0;

	hs_for_each_sharer(other, task->unit)
		if (other != task && (hs_holds(other) ? hs_sharer_is_live(other) :
							hs_has_leftover(other)))
			busy += other->report.busy;
	return busy;
}

static void hs_charge_report(struct hs_task *task, u64 delta)
{
	struct hs_group *user = task->se.parent;
	struct hs_unit *unit = task->unit;
	u32 slots = unit->config.slots;
	u64 now = task->hs->now;

	/*
	 * The groups above pay too, so a user's reports together can claim no more
	 * than the unit's time. What they leave out can be claimed for a while.
	 */
	if (now - user->claimed_to > HS_SILENCE)
		user->claimed_to = now - HS_SILENCE;
	delta = min_t(u64, delta, (now - user->claimed_to) * slots);
	/* Beyond its equal part, a task pays only for time that no other has claimed. */
	if (hs_is_reserved(unit))
		delta = min_t(u64, delta,
			      max_t(u64, task->shortfall, unit->unclaimed + HS_REPORT_LAG));
	user->claimed_to += div_u64(delta, slots);
	task->shortfall -= min_t(u64, task->shortfall, delta);

	hs_charge_task(task, delta);
	if (hs_is_reserved(unit) || !hs_holds(task))
		unit->unclaimed = max_t(s64, unit->unclaimed - (s64)delta, -(s64)HS_REPORT_LAG);
}

/* A task that knows its costs reports less device time than it had work in flight. */
static void hs_note_in_flight(struct hs_task *task, const struct hetsched_report *arg)
{
	u64 elapsed = min_t(u64, task->hs->now - task->reported_at, HS_SILENCE);
	u64 in_flight = elapsed * min_t(u32, arg->busy, HETSCHED_LOAD_SCALE) / HETSCHED_LOAD_SCALE;

	hs_contend_note(task, hs_excess(in_flight, arg->device_ns), 0);
}

void hs_sharer_report(struct hs_task *task, struct hetsched_report *arg)
{
	bool on_device;

	hs_update_task(task);
	/* Work gets on the device only under a grant. */
	on_device = hs_holds(task) || (task->report.flags & HETSCHED_REPORT_IN_FLIGHT);
	if (hs_has_outsiders(task->unit) && hs_pays_by_report(task))
		hs_note_in_flight(task, arg);
	task->stopped = false;
	task->reported_at = task->hs->now;
	task->report.flags = arg->flags;
	if (!on_device)
		task->report.flags &= ~(HETSCHED_REPORT_IN_FLIGHT | HETSCHED_REPORT_STALLED);
	task->report.busy = min_t(u32, arg->busy, HETSCHED_LOAD_SCALE);
	task->report.demand = min_t(u32, arg->demand, HETSCHED_LOAD_SCALE);

	/* Any other holder is charged by the clock. */
	if (hs_holds(task) ? hs_pays_by_report(task) : on_device)
		hs_charge_report(task, arg->device_ns);
	if (task->report.flags & HETSCHED_REPORT_STALLED)
		hs_job_stalled(task);
	arg->others = hs_others_busy(task);
}
