// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Correcting the driver's shares among sharers.
 *
 * The driver gives each process with work an equal time slice, which needs no
 * correcting unless a task delays one that it is ahead of. Such a task is
 * deferred until the other has caught up. That must not leave the device idle for
 * little gain, so it depends on what the others could do with the time.
 */
#include "policy.h"

/* The least time between two decisions about a sharer. */
#define HS_DEFER_PERIOD	(4ULL * NSEC_PER_MSEC)
/* A decision compares it with each other one. A pass makes at most so many comparisons. */
#define HS_DEFER_PAIRS	576
/* The lead at which a task is deferred. Charges arrive in lumps of about this size. */
#define HS_DEFER_LEAD	(10ULL * NSEC_PER_MSEC)
/* The demand with which tasks that each have gaps keep a device busy between them. */
#define HS_FULL_DEMAND	(2 * HETSCHED_LOAD_SCALE)
/* A task that has been busy for less of the time has gone quiet, whatever it was before. */
#define HS_MIN_BUSY	(HETSCHED_LOAD_SCALE / 4)
/* How long a light task still counts as present after it was last busy. */
#define HS_LIGHT_LINGER	(200ULL * NSEC_PER_MSEC)

static bool hs_is_busy(const struct hs_task *task)
{
	return hs_holds(task) && hs_sharer_is_live(task) && task->report.busy >= HS_MIN_BUSY;
}

static bool hs_competes(const struct hs_task *task)
{
	return hs_is_busy(task) && !task->deferred;
}

static bool hs_wants_device(const struct hs_task *task)
{
	return hs_is_busy(task) || (hs_task_waits(task) && !task->stopped);
}

static bool hs_fills_device(const struct hs_task *task)
{
	return task->report.flags & (HETSCHED_REPORT_SATURATING | HETSCHED_REPORT_BURSTY);
}

static void hs_add_process(struct hs_task *task, int count)
{
	struct hs_entity *se;

	for (se = &task->se; se->parent; se = &se->parent->se)
		se->nr_processes += count;
}

/* Sets nr_processes, in every entity above a sharer, to the sharers for which @counts. */
static void hs_count_processes(struct hs_unit *unit, bool (*counts)(const struct hs_task *))
{
	struct hs_entity *se;
	struct hs_task *task;

	hs_add_work(unit->hs, 2 * unit->nr_sharers);
	hs_for_each_sharer(task, unit)
		for (se = &task->se; se->parent; se = &se->parent->se)
			se->nr_processes = 0;
	hs_for_each_sharer(task, unit)
		hs_add_process(task, counts(task));
}

/*
 * Turns make all who saturate look like one process to the driver, which then
 * favours the light tasks. That needs correcting in its turn. So where there are
 * light tasks, and equal parties have one process each, the driver is left to it.
 */
static bool hs_driver_is_fair(struct hs_unit *unit)
{
	const struct hs_task *task, *first = NULL;

	/* A request with priority would wait for a kernel of each. */
	if (hs_had_priority(unit))
		return false;

	hs_count_processes(unit, hs_wants_device);
	hs_for_each_sharer(task, unit) {
		const struct hs_entity *a, *b = &task->se;

		if (!hs_wants_device(task))
			continue;
		if (hs_is_busy(task) && !hs_saturates(task))
			unit->light_until = unit->hs->now + HS_LIGHT_LINGER;
		if (task->job->nr_tasks > 1)
			return false;
		first = first ?: task;
		a = &first->se;
		hs_fair_siblings(&a, &b);
		if (a->weight != b->weight || a->nr_processes > 1 || b->nr_processes > 1)
			return false;
	}
	return unit->hs->now < unit->light_until;
}

/*
 * What a task's competitors look like to it. Those that are well ahead of it do not
 * count, so that a party's tasks take it in turn to be deferred.
 */
struct hs_rivals {
	u32 demand;
	/* Those that are well ahead, by the depth of the group in which they part from it. */
	u8 ahead[HS_MAX_DEPTH + HS_GROUP_TYPES];
};

static void hs_find_rivals(const struct hs_task *task, struct hs_rivals *rivals)
{
	const struct hs_task *other;

	memset(rivals, 0, sizeof(*rivals));
	hs_for_each_sharer(other, task->unit) {
		const struct hs_entity *a = &task->se, *b = &other->se;

		if (other == task || !hs_competes(other))
			continue;
		hs_fair_siblings(&a, &b);
		if (hs_fair_leads(other, task, HS_DEFER_LEAD))
			rivals->ahead[a->parent->depth]++;
		else if (hs_saturates(other))
			rivals->demand += HS_FULL_DEMAND;
		else
			rivals->demand += min_t(u32, other->report.demand, other->report.busy);
	}
}

/* With @task, would its side have more processes for its weight than @other's? */
static bool hs_outnumbers(const struct hs_task *task, const struct hs_task *other,
			  const struct hs_rivals *rivals)
{
	const struct hs_entity *a = &task->se, *b = &other->se;
	u32 depth, count;

	hs_fair_siblings(&a, &b);
	count = a->nr_processes + !hs_competes(task);
	for (depth = task->se.parent->depth; depth > a->parent->depth; depth--)
		count -= rivals->ahead[depth];
	return (u64)count * b->weight > (u64)b->nr_processes * a->weight;
}

/* Do other users than the holder's wait for the slot, and is @task ahead of the first? */
static bool hs_leads_waiter(const struct hs_task *task, const struct hs_task *holder, u64 margin)
{
	const struct hs_task *waiter = hs_fair_pick(task->unit);

	return holder->state == HS_RUNNING && waiter && waiter->se.parent != holder->se.parent &&
	       hs_fair_leads(task, waiter, margin);
}

/* A user's light tasks must not use up the share for which another of theirs is queued. */
static bool hs_starves_sibling(const struct hs_task *task, u64 margin)
{
	struct rb_node *first = rb_first_cached(&task->se.parent->waiters);
	const struct hs_task *waiter;

	if (!first || hs_saturates(task))
		return false;
	waiter = rb_entry(first, struct hs_task, se.wait_node);
	return waiter->job != task->job && hs_fair_leads(task, waiter, HS_OVERLAP_TURN + margin);
}

/*
 * A task gives way to one that is behind it only where the driver favours it: if
 * its party has more processes than its weight warrants, if it has no gaps and the
 * other has, or if the other has to share a slot. For the sake of a light task, the
 * rest must also keep the device busy.
 */
static bool hs_should_defer(const struct hs_task *task)
{
	u64 margin = task->deferred ? 0 : HS_DEFER_LEAD;
	const struct hs_task *other;
	struct hs_rivals rivals;

	if (!hs_task_may_overlap(task))
		return false;
	if (hs_job_is_overdrawn(task))
		return true;
	if (hs_has_priority(task))
		return false;
	if (hs_starves_sibling(task, margin))
		return true;
	hs_add_work(task->hs, 2 * task->unit->nr_sharers);
	hs_find_rivals(task, &rivals);

	hs_for_each_sharer(other, task->unit) {
		bool defer;

		if (other->job == task->job || !hs_competes(other) ||
		    !hs_fair_leads(task, other, margin))
			continue;

		if (!hs_fills_device(other))
			defer = rivals.demand >= HS_FULL_DEMAND && !hs_job_is_coupled(task) &&
				hs_outnumbers(task, other, &rivals);
		else if (hs_saturates(task))
			defer = !hs_saturates(other);	/* else the slot decides */
		else
			defer = hs_outnumbers(task, other, &rivals) ||
				hs_leads_waiter(task, other, margin);
		if (defer)
			return true;
	}
	return false;
}

/* Called for a sharer that is about to be queued. To release must not end a deferral. */
void hs_defer_wakeup(struct hs_task *task)
{
	if (!task->deferred || !hs_is_sharer(task)) {
		task->deferred = false;
		return;
	}
	hs_count_processes(task->unit, hs_competes);
	task->deferred = hs_should_defer(task);
}

/*
 * Decides which sharers are deferred, and whether those that saturate take turns.
 * If there are many, each pass decides about the next few, and comes sooner.
 */
void hs_defer_update(struct hs_unit *unit)
{
	u32 first = unit->next_deferred < unit->nr_sharers ? unit->next_deferred : 0;
	u32 batch, position = 0;
	struct hs_task *task;

	if (unit->hs->now < unit->defer_at || HS_FAIL_ON(unit->hs, !unit->nr_sharers))
		return;
	batch = clamp_t(u32, HS_DEFER_PAIRS / unit->nr_sharers, 1, unit->nr_sharers);
	unit->next_deferred = first + batch;
	if (batch == unit->nr_sharers)
		first = 0;
	unit->defer_at = unit->hs->now + div_u64(HS_DEFER_PERIOD * batch, unit->nr_sharers);
	unit->driver_is_fair = hs_driver_is_fair(unit);
	unit->defers = false;

	hs_count_processes(unit, hs_competes);
	hs_for_each_sharer(task, unit) {
		bool chosen = position++ - first < batch;
		bool was_deferred = task->deferred;
		bool deferred;

		if (task->state == HS_IDLE)
			continue;
		if (!chosen) {
			unit->defers |= was_deferred;
			continue;
		}
		/* Those that it gives way to may never catch up. */
		deferred = hs_should_defer(task) &&
			   (hs_holds(task) || unit->hs->now - task->state_at < HS_STARVED_WAIT);
		hs_add_process(task, -hs_competes(task));
		task->deferred = deferred;
		/* One that is let back in counts at once, or all of its party would be. */
		hs_add_process(task, hs_competes(task) || (was_deferred && !deferred));
		unit->defers |= deferred;
		if (hs_task_waits(task))
			hs_task_set_state(task, HS_QUEUED);
	}
}
