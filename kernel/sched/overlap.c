// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Scheduling a unit's sharers.
 *
 * A sharer needs a slot only to keep others off the device: if it saturates it,
 * if it has priority, or to have a turn among tasks that cannot overlap.
 * Otherwise it runs beside whichever sharer has the slot. Either way it is charged
 * what it reports. One sharer takes over from another with no wait: the old holder is
 * moved beside the new one until it has yielded. A task that cannot overlap gets
 * its slot only when the sharers' work has left the device.
 */
#include "policy.h"

/* How long after another job has left a sharer counts as alone. */
#define HS_CROWD_LINGER		(100ULL * NSEC_PER_MSEC)
/* For this last part of its turn a holder keeps little in flight, to overlap the next less. */
#define HS_TURN_TAIL		(6ULL * NSEC_PER_MSEC)

/* Who is on the unit. A change to any task's state outdates it. */
struct hs_census {
	u64 stamp;		/* equals hs_job.stamp for jobs that are in their turn here */
	bool exclusive;		/* a task that cannot overlap holds or is queued */
	bool closed;		/* such tasks have all the slots, or are about to */
	bool priority;		/* a sharer with priority holds */
	bool crowded;		/* nobody is alone */
};

static void hs_take_census(struct hs_unit *unit, struct hs_census *census)
{
	u32 held = unit->nr_held + unit->nr_kept;
	u32 queued = hs_nr_queued(unit);
	struct hs_sched *hs = unit->hs;
	const struct hs_job *job = NULL;
	struct hs_task *task;
	bool in_turn = false;

	census->stamp = ++hs->last_stamp;
	census->priority = false;
	hs_add_work(hs, 2 * unit->nr_sharers);
	hs_for_each_sharer(task, unit) {
		held -= task->state == HS_RUNNING;
		queued -= task->state == HS_QUEUED;
		if (task->state == HS_RUNNING && !task->asked) {
			task->job->stamp = census->stamp;
			in_turn = true;
		}
		if (hs_holds(task) ? !hs_sharer_is_live(task) : task->stopped)
			continue;
		census->priority |= hs_holds(task) && hs_has_priority(task);
		if (job && job != task->job)
			unit->crowded_until = hs->now + HS_CROWD_LINGER;
		job = task->job;
	}

	census->exclusive = held || queued;
	if (census->exclusive)
		unit->exclusive_until = hs->now + HS_SHALLOW_LINGER;
	census->closed = held + (in_turn ? 0 : queued) >= unit->config.slots ||
			 unit->config.overrun != HETSCHED_OVERRUN_SHARE;
	census->crowded = hs->now < unit->crowded_until || hs->now < unit->exclusive_until ||
			  unit->nr_overlapped || census->closed;
}

static bool hs_must_be_shallow(const struct hs_task *task)
{
	return hs_had_priority(task->unit) && !hs_has_priority_rule(task);
}

static bool hs_is_alone(const struct hs_task *task, const struct hs_census *census)
{
	return !census->crowded && !hs_has_limit(task) && !hs_must_be_shallow(task);
}

static bool hs_needs_slot(const struct hs_task *task, const struct hs_census *census)
{
	if (hs_is_alone(task, census))
		return false;
	return hs_has_priority(task) || (hs_saturates(task) && !task->unit->driver_is_fair);
}

static bool hs_may_run_beside(const struct hs_task *task, const struct hs_census *census)
{
	if (census->closed || hs_is_throttled(task) || task->deferred || task->turn_over)
		return false;
	if (hs_has_priority(task))
		return true;
	return !census->priority && !hs_has_urgent(task->unit) &&
	       (task->job->stamp == census->stamp || !hs_needs_slot(task, census));
}

static bool hs_may_start_beside(const struct hs_task *task, const struct hs_census *census)
{
	if (task->awaited)
		return !census->closed;
	/* The first task with priority takes the slot, which holds the others back. */
	if (hs_has_priority(task) && !census->priority && !hs_is_alone(task, census))
		return false;
	return hs_may_run_beside(task, census);
}

static void hs_give_slot(struct hs_task *task)
{
	if (hs_holds(task)) {
		task->asked = false;
		hs_task_set_state(task, HS_RUNNING);
		hs_slice_start(task);
	} else {
		hs_grant(task, HS_RUNNING);
	}
}

static void hs_move_beside(struct hs_task *task)
{
	bool boosted = task->boosted;

	hs_slice_end(task);
	task->slice_end = task->hs->now;
	hs_task_set_state(task, HS_BESIDE);
	/* The end of its turn is still to be reported. */
	task->boosted = boosted;
}

/* Gives a slot to a sharer that need not be picked for it. Returns whether it did. */
static bool hs_try_slot(struct hs_task *task, const struct hs_census *census)
{
	struct hs_task *victim;

	if ((task->state != HS_BESIDE && !hs_task_waits(task)) || task->turn_over ||
	    task->job->stamp == census->stamp || !hs_needs_slot(task, census))
		return false;

	if (hs_job_turn_is_fresh(task) && !census->exclusive && !census->closed &&
	    hs_job_may_join(task, &victim)) {
		if (victim)
			hs_move_beside(victim);
		task->deferred = false;
		hs_give_slot(task);
		task->slice_end = task->job->turn_end;
		return true;
	}

	if (task->state != HS_BESIDE || !hs_has_free_slot(task->unit) || census->closed ||
	    task->deferred || hs_is_throttled(task) || !hs_sharer_is_live(task) ||
	    !hs_is_next(task, 0) || !hs_job_can_start(task))
		return false;
	hs_give_slot(task);
	hs_job_start_turn(task);
	return true;
}

/*
 * Gives grants and slots to the sharers that need not wait to be picked. The unit
 * must have some. Returns false if it has had to pause.
 */
bool hs_overlap_admit(struct hs_unit *unit)
{
	struct hs_census census;
	struct hs_task *task;
	bool done = true;

	hs_defer_update(unit);
	hs_take_census(unit, &census);
	hs_for_each_sharer(task, unit) {
		if (!hs_try_slot(task, &census))
			continue;
		hs_take_census(unit, &census);
		done = !hs_must_pause(unit->hs);
		if (!done)
			break;
	}

	hs_for_each_sharer(task, unit) {
		if (!hs_task_waits(task) || task->stopped || !hs_may_start_beside(task, &census))
			continue;
		hs_grant(task, HS_BESIDE);
		if (hs_must_pause(unit->hs))
			return false;
	}
	return done;
}

/* When a task that cannot overlap stops waiting for this sharer's work; zero if it need not. */
static u64 hs_drained_by(const struct hs_task *task)
{
	if (!hs_task_may_overlap(task))
		return task->state == HS_BESIDE || hs_has_leftover(task) ? HS_NEVER : 0;
	if (task->state == HS_BESIDE && !task->stopped)
		return HS_NEVER;
	return hs_has_leftover(task) ? task->leftover_at + task->unit->config.hold_limit_ns : 0;
}

/*
 * May the task that has been picked have the free slot now? If not, it has either
 * become ineligible, or everybody waits until it may.
 */
bool hs_overlap_allows(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;
	u32 held = unit->nr_held + unit->nr_kept;
	const struct hs_task *other;
	bool drained = true;

	if (hs_is_sharer(task) && hs_task_may_overlap(task)) {
		if (hs_job_can_start(task))
			return true;
		task->deferred = true;
		hs_task_set_state(task, HS_QUEUED);
		return false;
	}

	hs_add_work(unit->hs, unit->nr_sharers);
	hs_for_each_sharer(other, unit) {
		held -= other->state == HS_RUNNING && hs_task_may_overlap(other);
		drained &= other == task || unit->hs->now >= hs_drained_by(other);
	}
	return drained || held + 1 < unit->config.slots;
}

/* Moves a holder off its slot if it has no use for it, or the next can start at once. */
static bool hs_try_move_beside(struct hs_task *task, const struct hs_census *census)
{
	bool coupled = hs_job_is_coupled(task);

	if (coupled && (task->asked || task->deferred) && !task->turn_over)
		hs_job_end_turn(task->job);
	if (census->exclusive || census->closed)
		return false;
	/* A coupled job keeps the device until its step has ended everywhere. */
	if (task->turn_over && !hs_has_urgent(task->unit))
		return false;
	if (!task->asked && !task->deferred &&
	    (hs_needs_slot(task, census) || !hs_may_run_beside(task, census)))
		return false;
	hs_move_beside(task);
	return true;
}

/* Asks a task with no slot to yield, or stops asking. Returns whether it has become late. */
static bool hs_check_beside(struct hs_task *task, const struct hs_census *census)
{
	bool ask = !hs_may_run_beside(task, census);
	u64 now = task->hs->now;

	hs_set_asked(task, ask);
	task->boosted &= ask;
	/* Nobody waits for one that is stopped, unless the mode has changed. */
	if (task->stopped && hs_task_may_overlap(task))
		task->asked_at = now;
	if (!ask || now - task->asked_at < task->unit->config.hold_limit_ns)
		return false;
	hs_overrun(task);
	return true;
}

static u64 hs_turn_tail(const struct hs_task *task)
{
	return task->state == HS_RUNNING && hs_nr_queued(task->unit) && !hs_job_is_coupled(task) ?
	       task->slice_end - min_t(u64, task->slice_end, HS_TURN_TAIL) : HS_NEVER;
}

static u32 hs_sharing_flags(const struct hs_task *task, const struct hs_census *census)
{
	u32 flags = hs_task_may_overlap(task) ? HETSCHED_SHARING_OVERLAP : 0;

	if (task->state > HS_BESIDE)
		flags |= HETSCHED_SHARING_SLOT;
	if (task->hs->now < task->unit->exclusive_until)
		flags |= HETSCHED_SHARING_DRAIN;
	if (hs_must_be_shallow(task) || task->hs->now >= hs_turn_tail(task))
		flags |= HETSCHED_SHARING_SHALLOW;
	if (hs_job_is_coupled(task))
		flags |= HETSCHED_SHARING_COUPLED;
	if (hs_is_alone(task, census))
		flags |= HETSCHED_SHARING_ALONE;
	else if (hs_has_priority(task))
		flags |= HETSCHED_SHARING_PRIORITY;
	return flags;
}

static bool hs_has_left(const struct hs_task *task)
{
	if (task->state == HS_BESIDE || hs_has_leftover(task))
		return false;
	return task->state == HS_IDLE || (!hs_task_may_overlap(task) && !task->deferred);
}

/*
 * Follows hs_check_holders(). Returns true if it has changed a task's state, so
 * that the caller dispatches again. Otherwise it brings the sharers' pages and the
 * unit's next tick up to date.
 */
bool hs_overlap_check(struct hs_unit *unit)
{
	struct hs_task *task, *next;
	struct hs_census census;
	u64 now = unit->hs->now;

	hs_add_work(unit->hs, 4 * unit->nr_sharers);
	list_for_each_entry_safe(task, next, &unit->sharers, sharer_node)
		if (hs_has_left(task))
			hs_sharer_remove(task);

	hs_take_census(unit, &census);
	hs_for_each_sharer(task, unit) {
		bool ending = task->turn_over;

		if (task->state == HS_RUNNING &&
		    (hs_try_move_beside(task, &census) || task->turn_over != ending))
			return true;
	}

	hs_for_each_sharer(task, unit) {
		if (task->state == HS_BESIDE && hs_check_beside(task, &census))
			return true;
		if (hs_holds(task))
			hs_set_sharing(task, hs_sharing_flags(task, &census));

		if (now < hs_turn_tail(task))
			unit->next_tick = min_t(u64, unit->next_tick, hs_turn_tail(task));
		/* Reports come often enough for all else, but these may be the only ones. */
		if (task->deferred && task->state != HS_IDLE)
			unit->next_tick = min_t(u64, unit->next_tick, unit->defer_at);
		if (hs_has_leftover(task) ||
		    (task->state == HS_BESIDE && task->asked && hs_drained_by(task)))
			unit->next_tick = min_t(u64, unit->next_tick, now + HS_REFRESH);
	}
	return false;
}
