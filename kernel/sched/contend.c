// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Shares among tasks and outsiders together, which say when to stop an outsider.
 *
 * Groups have a third virtual time for this, with the same weights and nesting as
 * virtual runtime. A group contends while it would use more of the device if others
 * were stopped. Its siblings' lead is measured from the contender that is furthest
 * behind, and nobody is left behind that one. So nobody gains credit, or causes a
 * debt, by using little.
 *
 * Priority is a second claim: a party that contends and gets less than its
 * percentage is owed arrears, and outsiders give way until they are paid.
 */
#include "outsider.h"

/* This bounds the walk. */
#define HS_MAX_CONTENDERS	1024
/* A lead of less is taken to come from the order in which lumps are charged. */
#define HS_LEAD_MARGIN		(250ULL * NSEC_PER_MSEC)
/* A user's tasks are judged over this time, or half of it, once the least has passed. */
#define HS_DEMAND_WINDOW	(1ULL * NSEC_PER_SEC)
#define HS_LEAST_DEMAND_WINDOW	(200ULL * NSEC_PER_MSEC)
/* The verdict lasts from one of their turns to the next. */
#define HS_DEMAND_LINGER	(500ULL * NSEC_PER_MSEC)

void hs_contend_until(struct hs_group *user, u64 until)
{
	struct hs_contention *own = &user->contention;
	struct hs_outside *outside = &user->unit->outside;

	own->until = max_t(u64, own->until, until);
	if (list_empty(&own->node) && outside->nr_contenders < HS_MAX_CONTENDERS) {
		list_add_tail(&own->node, &outside->contenders);
		outside->nr_contenders++;
	}
}

void hs_contend_end(struct hs_group *group)
{
	if (list_empty(&group->contention.node))
		return;
	list_del_init(&group->contention.node);
	group->unit->outside.nr_contenders--;
}

/* Did the last hs_contend_update() find a contender among the group's children? */
static bool hs_is_contended(const struct hs_group *parent)
{
	return parent->contention.stamp && parent->contention.stamp == parent->unit->outside.stamp;
}

/* A group that is new, or has been away, starts with no lead. */
static void hs_contend_place(struct hs_group *group)
{
	struct hs_contention *own = &group->contention;
	u64 floor = group->se.parent->contention.floor;
	u64 now = group->unit->hs->now;

	if (!own->seen_at || now - own->seen_at > HS_OUTSIDE_SILENCE || hs_before(own->vtime, floor))
		own->vtime = floor;
	own->seen_at = now;
}

/* Counts @used against each of the task's priorities. Returns the most that one is owed. */
static s64 hs_charge_arrears(struct hs_task *task, u64 used)
{
	bool contends = task->hs->now < task->se.parent->contention.until;
	struct hs_budget_link *link;
	s64 most = 0;

	hs_for_each_link(link, task) {
		struct hs_budget *budget = link->budget;
		u64 elapsed = task->hs->now - budget->arrears_at;
		s64 cap, due;

		if (!budget->priority.parts)
			continue;
		if (elapsed > HS_OUTSIDE_SILENCE) {
			budget->arrears = 0;
			elapsed = 0;
		}
		cap = max_t(s64, budget->arrears, contends ? HS_OUTSIDE_LEAD : HS_LEAD_MARGIN);
		due = mul_u64_u32_div(elapsed, budget->priority.parts, HETSCHED_WHOLE_UNIT);
		budget->arrears = clamp_t(s64, budget->arrears + due - (s64)used,
					  -(s64)HS_OUTSIDE_LEAD, cap);
		budget->arrears_at = task->hs->now;
		most = max_t(s64, most, budget->arrears);
	}
	return most;
}

/* Charges the groups of a task or an outsider for device time. */
void hs_contend_charge(struct hs_task *task, u64 used)
{
	struct hs_group *group = task->se.parent;

	group->contention.arrears = hs_charge_arrears(task, used);
	for (; group->se.parent; group = group->se.parent) {
		struct hs_contention *above = &group->se.parent->contention;
		struct hs_contention *own = &group->contention;

		hs_contend_place(group);
		own->vtime += hs_to_virtual(used, group->se.weight);
		if (!hs_is_contended(group->se.parent))
			above->floor = own->vtime;
		own->vtime = above->floor + min_t(u64, own->vtime - above->floor,
						  hs_to_virtual(HS_OUTSIDE_LEAD, group->se.weight));
		if (task->outsider && used)
			own->outside_at = task->hs->now;
	}
}

/*
 * Outsiders are stopped for a good part of a second at a time. That pays only for
 * tasks that would use half of the device alone, or that are hardly ever served. If
 * the device is half idle, neither can be true, whatever the tasks report.
 */
static bool hs_demand_is_high(const struct hs_group *user, u64 span)
{
	const struct hs_demand *demand = &user->contention.demand;
	u64 idle = span - demand->present;

	return span >= HS_LEAST_DEMAND_WINDOW && (demand->used >= idle || 10 * idle <= span) &&
	       hs_device_load(user->unit) >= HETSCHED_LOAD_SCALE / 2;
}

/* The task has waited or had work in flight for @present, and has been charged @used. */
void hs_contend_note(struct hs_task *task, u64 present, u64 used)
{
	struct hs_group *user = task->se.parent;
	struct hs_demand *demand = &user->contention.demand;
	u64 now = task->hs->now;
	u64 span = now - demand->since;

	if (span > HS_OUTSIDE_SILENCE) {
		span = min_t(u64, present, HS_DEMAND_WINDOW);
		memset(demand, 0, sizeof(*demand));
	}
	demand->present = min_t(u64, demand->present + present, span);
	demand->used = min_t(u64, demand->used + used, span);
	if (hs_demand_is_high(user, span))
		hs_contend_until(user, now + HS_DEMAND_LINGER);
	if (span > HS_DEMAND_WINDOW) {
		span /= 2;
		demand->present /= 2;
		demand->used /= 2;
	}
	demand->since = now - span;
	hs_contend_charge(task, used);
}

/*
 * What @delta of the clock takes from the task's priority. Among tasks, priority is a
 * part of what outsiders leave, or they could make it starve the rest. While it is
 * in arrears it is a larger part: the rest keep half of theirs.
 */
u64 hs_priority_cost(const struct hs_task *task, u64 delta)
{
	const struct hs_budget_link *link;

	hs_for_each_link(link, task) {
		u32 parts = link->budget->priority.parts;

		if (parts && link->budget->arrears > (s64)HS_LEAD_MARGIN)
			return mul_u64_u32_div(delta, 2 * parts, parts + HETSCHED_WHOLE_UNIT);
	}
	return delta;
}

/* Raises each floor to the contender that is furthest behind. */
void hs_contend_update(struct hs_unit *unit)
{
	struct hs_outside *outside = &unit->outside;
	struct hs_group *user, *next, *group;

	outside->stamp = ++unit->hs->last_stamp;
	outside->arrears = 0;
	list_for_each_entry_safe(user, next, &outside->contenders, contention.node) {
		if (unit->hs->now >= user->contention.until) {
			hs_contend_end(user);
			continue;
		}
		outside->arrears = max_t(u64, outside->arrears, user->contention.arrears);
		for (group = user; group->se.parent; group = group->se.parent) {
			struct hs_contention *above = &group->se.parent->contention;

			hs_contend_place(group);
			if (above->stamp != outside->stamp ||
			    hs_before(group->contention.vtime, above->least))
				above->least = group->contention.vtime;
			above->stamp = outside->stamp;
		}
	}
	list_for_each_entry(user, &outside->contenders, contention.node)
		for (group = user->se.parent; group; group = group->se.parent)
			group->contention.floor = group->contention.least;
}

/* The most device time by which a group of the task's is ahead of a contender. */
u64 hs_contend_lead(const struct hs_task *task)
{
	const struct hs_group *group;
	u64 most = 0;

	for (group = task->se.parent; group->se.parent; group = group->se.parent) {
		u64 floor = group->se.parent->contention.floor;

		if (hs_is_contended(group->se.parent) && hs_before(floor, group->contention.vtime))
			most = max_t(u64, most,
				     hs_to_real(group->contention.vtime - floor, group->se.weight));
	}
	return most;
}

/* By how much an outsider should give way. Its own priority excuses it up to that percentage. */
u64 hs_contend_excess(const struct hs_task *task)
{
	u64 excess = max_t(u64, hs_contend_lead(task), task->unit->outside.arrears);
	const struct hs_budget_link *link;

	hs_for_each_link(link, task)
		if (link->budget->priority.parts)
			excess = clamp_t(s64, -link->budget->arrears, 0, excess);
	return hs_excess(excess, HS_LEAD_MARGIN);
}
