// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Correcting the driver's shares among tasks that run beside each other.
 *
 * The driver gives each process with work an equal time slice, which needs no
 * correcting unless a task delays one that it is ahead of. Such a task is
 * deferred until the other has caught up. That must not leave the device idle for
 * little gain, so it depends on what the others could do with the time.
 */
#include "policy.h"

/* The lead at which a task is deferred. Charges arrive in lumps of about this size. */
#define HS_DEFER_LEAD	(10ULL * NSEC_PER_MSEC)
/* The demand with which tasks that each have gaps keep a device busy between them. */
#define HS_FULL_DEMAND	(2 * HETSCHED_LOAD_SCALE)
/* A task that has been busy for less of the time has gone quiet, whatever it was before. */
#define HS_MIN_BUSY	(HETSCHED_LOAD_SCALE / 4)

static bool hs_fills_device(const struct hs_task *task)
{
	return (task->report.flags & (HETSCHED_REPORT_SATURATING | HETSCHED_REPORT_BURSTY)) &&
	       task->report.busy >= HS_MIN_BUSY;
}

/* Do other users than the holder's wait for the slot, and is @task ahead of one? */
static bool hs_leads_waiter(const struct hs_task *task, const struct hs_task *holder, u64 margin)
{
	const struct hs_task *waiter;

	list_for_each_entry(waiter, &task->unit->sharers, sharer_node)
		if (waiter->state == HS_QUEUED && waiter->se.parent != holder->se.parent &&
		    hs_fair_leads(task, waiter, margin))
			return true;
	return false;
}

/* @task is ahead of @other, which can fill the device. Must it give way? */
static bool hs_gives_way(const struct hs_task *task, const struct hs_task *other, u64 margin)
{
	/* Between two that saturate, the slot decides. */
	if (hs_saturates(task))
		return !hs_saturates(other);
	if (hs_fair_outnumbers(task, other) || (hs_fills_device(task) && hs_saturates(other)))
		return true;
	/* To the driver, all that take turns at the slot are one process. */
	return other->state == HS_RUNNING && hs_leads_waiter(task, other, margin);
}

/*
 * A light task gives way only where the driver favours it: as a rule, if its party
 * has more processes running than its weight warrants. For the sake of another light
 * task, the rest must also keep the device busy. Those that are further ahead do not
 * count for that, so that a party's tasks take it in turn to be deferred.
 */
bool hs_should_defer(const struct hs_task *task)
{
	u64 margin = task->deferred ? 0 : HS_DEFER_LEAD;
	const struct hs_task *other;
	bool outnumbers = false;
	u32 demand = 0;

	if (hs_has_priority(task))
		return false;

	list_for_each_entry(other, &task->unit->sharers, sharer_node) {
		if (other == task || !hs_holds(other) || !hs_sharer_is_live(other))
			continue;
		if (!hs_fair_leads(other, task, HS_DEFER_LEAD))
			demand += hs_fills_device(other) ? HETSCHED_LOAD_SCALE :
				  min_t(u32, other->report.demand, other->report.busy);
		if (other->job == task->job || other->report.busy < HS_MIN_BUSY ||
		    !hs_fair_leads(task, other, margin))
			continue;

		if (hs_fills_device(other) && hs_gives_way(task, other, margin))
			return true;
		outnumbers |= hs_fair_outnumbers(task, other);
	}
	return outnumbers && demand >= HS_FULL_DEMAND && !hs_job_is_coupled(task);
}
