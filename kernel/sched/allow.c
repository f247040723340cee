// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What a task's budgets allow it on its unit. Every limit of every party that
 * it is in applies, and the priority of any one of them is enough.
 */
#include "policy.h"

/*
 * The most tasks of a limited party that are queued at once. The rest stay
 * throttled, in order of arrival, which bounds the work when the limit is hit.
 */
#define HS_MAX_LIMITED_QUEUE	HS_MAX_SLOTS

static bool hs_budget_is_spent(const struct hs_budget *budget)
{
	return budget->limit.parts && !budget->limit.open;
}

/* Does a time limit apply to the task? */
bool hs_has_limit(const struct hs_task *task)
{
	const struct hs_budget_link *link;

	hs_for_each_link(link, task)
		if (link->budget->limit.parts)
			return true;
	return false;
}

/* Has one of its parties used up its time limit? The task may be in any state. */
bool hs_is_throttled(const struct hs_task *task)
{
	const struct hs_budget_link *link;

	hs_for_each_link(link, task)
		if (hs_budget_is_spent(link->budget))
			return true;
	return false;
}

/* Has one gone on well past its limit, and not yet paid that back? */
bool hs_is_overdrawn(const struct hs_task *task)
{
	const struct hs_budget_link *link;

	hs_for_each_link(link, task)
		if (hs_budget_is_spent(link->budget) && link->budget->limit.overdrawn)
			return true;
	return false;
}

bool hs_has_priority_rule(const struct hs_task *task)
{
	const struct hs_budget_link *link;

	hs_for_each_link(link, task)
		if (link->budget->priority.parts)
			return true;
	return false;
}

bool hs_task_expects_priority(const struct hs_task *task)
{
	return !task->hs->off && !hs_holds(task) && hs_has_priority_rule(task);
}

/* Does it go before others now? A time limit overrides priority. */
bool hs_has_priority(const struct hs_task *task)
{
	const struct hs_budget_link *link;

	hs_for_each_link(link, task)
		if (link->budget->priority.open)
			return !hs_is_throttled(task);
	return false;
}

/* May another of the party's tasks be queued? */
bool hs_budget_admits(const struct hs_budget *budget)
{
	return !budget->limit.parts ||
	       (budget->limit.open && budget->nr_queued < HS_MAX_LIMITED_QUEUE);
}

/* Returns the link to a budget that keeps the task off the queue, or NULL. */
struct hs_budget_link *hs_find_throttle(struct hs_task *task)
{
	struct hs_budget_link *link;

	hs_for_each_link(link, task)
		if (task->state == HS_QUEUED ? hs_budget_is_spent(link->budget) :
					       !hs_budget_admits(link->budget))
			return link;
	return NULL;
}
