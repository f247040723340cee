// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Sharers: the overlapping tasks that hold, wait or have work in flight on a unit
 * in overrun mode "share". This file keeps their list and takes their reports, and
 * overlap.c schedules them.
 */
#include "policy.h"

/* Further tasks take exclusive turns, which bounds every walk. */
#define HS_MAX_SHARERS	128
/* A sharer that has not reported for so long is taken to have nothing on the device. */
#define HS_SILENCE	(1ULL * NSEC_PER_SEC)

/* Called for a task that is being queued. */
void hs_sharer_add(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;

	if (task->job && !hs_is_sharer(task) && hs_task_may_overlap(task) &&
	    unit->nr_sharers < HS_MAX_SHARERS) {
		list_add_tail(&task->sharer_node, &unit->sharers);
		unit->nr_sharers++;
	}
}

/* The task must not be HS_BESIDE or parked. */
void hs_sharer_remove(struct hs_task *task)
{
	if (!hs_is_sharer(task))
		return;
	hs_update_curr(task->unit);
	list_del_init(&task->sharer_node);
	if (!--task->unit->nr_sharers)
		task->unit->defers = false;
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

/* Can what the task last reported still be believed? */
bool hs_sharer_is_live(const struct hs_task *task)
{
	return !task->stopped && task->hs->now - task->reported_at < HS_SILENCE;
}

/* Has it yielded with work that is still on the device? */
bool hs_has_leftover(const struct hs_task *task)
{
	return !hs_holds(task) && (task->report.flags & HETSCHED_REPORT_IN_FLIGHT) &&
	       hs_sharer_is_live(task);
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
	struct hs_unit *unit = task->unit;
	u64 now = task->hs->now;

	/* Time that a report leaves out can be claimed by later ones, for a while. */
	if (now - task->charged_to > HS_SILENCE)
		task->charged_to = now - HS_SILENCE;
	delta = min_t(u64, delta, now - task->charged_to);
	task->charged_to += delta;
	task->shortfall -= min_t(u64, task->shortfall, delta);

	hs_charge_task(task, delta);
	if (unit->nr_held || unit->defers || !hs_holds(task))
		unit->unclaimed = max_t(s64, unit->unclaimed - (s64)delta, -(s64)HS_REPORT_LAG);
}

int hs_report(struct hs_task *task, struct hs_request *req)
{
	struct hetsched_report *arg = &req->arg.report;

	if (arg->pad)
		return -EOPNOTSUPP;
	if (!task->job)
		return -EINVAL;

	arg->others = 0;
	if (!task->unit || task->hs->off)
		return 0;

	hs_update_task(task);
	task->stopped = false;
	if (!(task->report.flags & HETSCHED_REPORT_IN_FLIGHT))
		task->leftover_at = task->hs->now;
	task->reported_at = task->hs->now;
	task->report.flags = arg->flags;
	task->report.busy = min_t(u32, arg->busy, HETSCHED_LOAD_SCALE);
	task->report.demand = min_t(u32, arg->demand, HETSCHED_LOAD_SCALE);

	/* Any other holder is charged by the clock. */
	if (!hs_holds(task) || hs_pays_by_report(task))
		hs_charge_report(task, arg->device_ns);
	if (arg->flags & HETSCHED_REPORT_STALLED)
		hs_job_stalled(task);
	arg->others = hs_others_busy(task);
	return 0;
}
