// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Which queued task goes next: one with priority, then one that is
 * starved, and then the one that virtual runtime chooses.
 */
#include "outsider.h"

/* A pick compares the oldest few waiters of the first few parties with priority. */
#define HS_URGENT_PARTIES	4
#define HS_URGENT_TASKS		8

/* Starved tasks get one part in this many. */
#define HS_STARVED_PARTS	20

/* Returns the waiter with priority that is owed most, or NULL. */
static struct hs_task *hs_pick_urgent(struct hs_unit *unit)
{
	int parties = HS_URGENT_PARTIES;
	struct hs_budget *budget;
	struct hs_task *best;

	if (!hs_has_urgent(unit))
		return NULL;
	best = hs_fair_pick(unit);
	if (!best || hs_has_priority(best))
		return best;

	hs_add_work(unit->hs, HS_URGENT_PARTIES * HS_URGENT_TASKS);
	best = NULL;
	list_for_each_entry(budget, &unit->urgent, urgent_node) {
		int tasks = HS_URGENT_TASKS;
		struct hs_budget_link *link;

		list_for_each_entry(link, &budget->queued, node) {
			if (!best || hs_fair_owed(link->task, best))
				best = link->task;
			if (!--tasks)
				break;
		}
		if (!--parties)
			break;
	}
	return best;
}

static struct hs_task *hs_pick_starved(struct hs_unit *unit)
{
	return unit->starved && unit->starved->state == HS_QUEUED ? unit->starved : NULL;
}

/* Returns the queued task that should run next, or NULL. */
struct hs_task *hs_pick(struct hs_unit *unit)
{
	return hs_pick_urgent(unit) ?: hs_pick_starved(unit) ?: hs_fair_pick(unit);
}

/* Would a holder be picked if it were queued, with @margin of real time to spare? */
bool hs_is_next(const struct hs_task *task, u64 margin)
{
	const struct hs_task *urgent = hs_pick_urgent(task->unit);

	if (hs_has_priority(task))
		return !urgent || hs_fair_owed(task, urgent) > margin;
	return !urgent && !hs_pick_starved(task->unit) && hs_fair_is_first(&task->se, margin);
}

/* Is another task being charged to one of the task's groups? */
static bool hs_group_is_running(const struct hs_task *task)
{
	const struct hs_group *group;

	for (group = task->se.parent; group->se.parent; group = group->se.parent)
		if (group->se.nr_running)
			return true;
	return false;
}

/* Has an outsider been, lately? */
static bool hs_group_has_outsider(const struct hs_task *task)
{
	const struct hs_group *group;

	for (group = task->se.parent; group->se.parent; group = group->se.parent)
		if (group->contention.outside_at &&
		    task->hs->now - group->contention.outside_at < HS_OUTSIDE_SILENCE)
			return true;
	return false;
}

/*
 * A late holder is charged for as long as it holds, and its groups may then never
 * be first again. Their other tasks would wait for ever, even one that the holder
 * is waiting for. A sharer that runs without being picked does the same to its
 * groups, and so does an outsider. So in these cases, a task that has waited long
 * gets a slice out of turn now and then.
 */
void hs_check_starved(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;
	u64 now = task->hs->now;

	if (unit->starved || task->state != HS_QUEUED || now < unit->starved_after ||
	    now - task->queued_at < HS_STARVED_WAIT)
		return;
	if (unit->nr_overlapped || unit->nr_stuck || hs_group_has_outsider(task) ||
	    (unit->nr_sharers && hs_group_is_running(task)))
		unit->starved = task;
}

/* Called when unit->starved is about to stop waiting without a grant, or to stop running. */
void hs_end_starved(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;
	u64 now = task->hs->now;

	if (task->state == HS_RUNNING)
		unit->starved_after = now + HS_STARVED_PARTS *
				      min_t(u64, now - task->state_at,
					    hs_slice_length(task) + unit->config.hold_limit_ns);
	unit->starved = NULL;
}
