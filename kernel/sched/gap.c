// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Keeping a slot idle between two grants.
 *
 * A task that releases between bursts would lose the slot each time until the
 * next holder's checkpoint, however much time it is owed. So a user who would be
 * picked next, and who is expected back soon, keeps the slot and is charged for
 * it. Anyone may do that for HS_SHORT_GAP, and a party with a priority rule for
 * longer.
 */
#include "policy.h"

/* The longest usual gap across which a party with a priority rule keeps a slot. */
#define HS_LONG_GAP	(10ULL * NSEC_PER_MSEC)
/* The most slots that are kept on one unit. Every event there visits them. */
#define HS_MAX_KEPT	32

/*
 * A long gap is worth an idle slot only if the slot would be slow to come back,
 * and if the task works for a good part of the time. A server that waits for
 * requests does not, and would spend its priority on waiting.
 */
static bool hs_long_gap_pays(const struct hs_task *task)
{
	u64 burst = task->hs->now - task->state_at;
	u64 gap = task->se.parent->mean_gap;

	return hs_has_priority_rule(task) && gap && gap <= HS_LONG_GAP && gap <= 2 * burst &&
	       task->unit->longest_delay > 2 * gap;
}

/* Returns how long to keep the slot, which may be zero. */
static u64 hs_gap_allowance(const struct hs_task *task)
{
	const struct hs_group *group = task->se.parent;
	const struct hs_unit *unit = task->unit;

	if (!hs_nr_queued(unit) || unit->nr_held + unit->nr_kept > unit->config.slots ||
	    unit->nr_kept >= HS_MAX_KEPT || hs_is_throttled(task) ||
	    !hs_is_next(task, HS_GRANULARITY))
		return 0;
	if (hs_long_gap_pays(task))
		return HS_SHORT_GAP + 2 * group->mean_gap;
	return group->short_gap ? HS_SHORT_GAP : 0;
}

/* Called for a running task that is about to release. */
void hs_gap_begin(struct hs_task *task)
{
	struct hs_group *group = task->se.parent;
	struct hs_unit *unit = task->unit;

	if (!list_empty(&group->kept_node))
		return;
	hs_update_curr(unit);
	group->released_at = task->hs->now;
	group->keep_for = hs_gap_allowance(task);
	if (!group->keep_for)
		return;

	list_add_tail(&group->kept_node, &unit->kept);
	unit->nr_kept++;
	hs_fair_add_nr(&group->se, 0, 1);

	/* Priority pays in advance, because the task may exit and never end its gap. */
	group->prepaid_by = hs_has_priority(task) ? task->id.key : 0;
	if (group->prepaid_by) {
		hs_spend_priority(task, group->keep_for, false);
		hs_budgets_refill(unit);
	}
}

static void hs_free_kept_slot(struct hs_group *group)
{
	list_del_init(&group->kept_node);
	group->unit->nr_kept--;
	group->unit->sweep.restart = true;
	hs_add_work(group->unit->hs, HS_STEP / 2);
	hs_fair_add_nr(&group->se, 0, -1);
}

/* Called for an idle task that is about to be queued. */
void hs_gap_end(struct hs_task *task)
{
	struct hs_group *group = task->se.parent;
	u64 gap = task->hs->now - group->released_at;

	if (!group->released_at)
		return;
	group->released_at = 0;
	group->short_gap = gap < HS_SHORT_GAP;
	/* One very long gap must not outweigh many usual ones. */
	gap = clamp_t(u64, gap, 1, 2 * HS_LONG_GAP + HS_SHORT_GAP);
	group->mean_gap = group->mean_gap ? (3 * group->mean_gap + gap) / 4 : gap;
	if (list_empty(&group->kept_node))
		return;

	gap = min_t(u64, gap, group->keep_for);
	hs_fair_charge_one(&task->se, gap);
	hs_spend_limits(task, gap);
	if (group->prepaid_by == task->id.key)
		hs_spend_priority(task, -(s64)(group->keep_for - gap), true);
	hs_budgets_refill(task->unit);
	hs_free_kept_slot(group);
}

/*
 * Frees the kept slots whose time is up at @now, and one that a waiter with
 * priority needs. Returns when the next one's time is up.
 */
u64 hs_gaps_expire(struct hs_unit *unit, u64 now)
{
	struct hs_group *group, *next;
	u64 soonest = HS_NEVER;

	list_for_each_entry_safe(group, next, &unit->kept, kept_node) {
		u64 end = group->released_at + group->keep_for;

		if (now >= end) {
			group->short_gap = false;
			hs_free_kept_slot(group);
		} else if (hs_has_urgent(unit) && !hs_has_free_slot(unit)) {
			hs_free_kept_slot(group);
		} else {
			soonest = min_t(u64, soonest, end);
		}
	}
	return soonest;
}
