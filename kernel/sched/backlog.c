// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Carrying administrators' commands to every task. Removing a unit, switching
 * scheduling off and changing a pattern or a memory limit can each concern tens of
 * thousands. So the command only starts a walk, which hs_schedule() takes some way
 * in each event. Other requests come in between, so a walk's place is an id, or a
 * pointer that is moved on when its object is freed.
 */
#include "footprint.h"
#include "outsider.h"

/* Returns the object at *@cursor in @tree and moves the cursor on, or ends the walk. */
static struct hs_index *hs_walk_next(const struct rb_root *tree, u64 *cursor)
{
	struct hs_index *index = *cursor ? hs_index_from(tree, *cursor) : NULL;

	*cursor = index ? index->key + 1 : 0;
	return index;
}

static struct hs_task *hs_walk_tasks(const struct rb_root *tree, u64 *cursor)
{
	struct hs_index *index = hs_walk_next(tree, cursor);

	return index ? container_of(index, struct hs_task, id) : NULL;
}

/* From here on the unit grants nothing, and neither placement nor a command can find it. */
void hs_backlog_remove(struct hs_unit *unit)
{
	struct hs_sched *hs = unit->hs;

	hs_update_curr(unit);
	hs_gaps_expire(unit, HS_NEVER);
	rb_erase(&unit->id.node, &hs->units);
	hs->nr_units--;
	list_del_init(&unit->idle_node);
	unit->removed = true;
	list_add_tail(&unit->removed_node, &hs->backlog.removed);
	hs->backlog.pending = true;
}

static void hs_leave_removed(struct hs_task *task)
{
	bool used = task->state != HS_IDLE || task->resident;
	struct hs_unit *unit = task->unit;

	if (hs_holds(task))
		hs_task_revoke(task, HETSCHED_REASON_REMOVED);
	if (hs_task_waits(task))
		hs_task_relocate(task, -EIDRM);
	if (task->unit != unit || hs_has_failed(task->hs))
		return;
	task->state_lost = used;
	if (task->footprint)
		hs_footprint_leave(task->footprint);
	if (task->outsider)
		hs_outsider_leave(task->outsider);
	hs_memory_drop(task);
	hs_sharer_remove(task);
	hs_group_detach(task);
}

static bool hs_remove_step(struct hs_sched *hs)
{
	struct hs_unit *unit;
	struct hs_task *task;

	if (list_empty(&hs->backlog.removed))
		return false;
	unit = list_first_entry(&hs->backlog.removed, struct hs_unit, removed_node);
	if (!list_empty(&unit->tasks)) {
		task = list_first_entry(&unit->tasks, struct hs_task, unit_node);
		if (!HS_FAIL_ON(hs, task->unit != unit))
			hs_leave_removed(task);
		return true;
	}

	/* A holder that has closed meanwhile may have kept its slot. */
	hs_gaps_expire(unit, HS_NEVER);
	if (hs_group_free_one(unit) || hs_has_failed(hs) || hs_budget_free_one(unit) ||
	    hs_account_free_one(unit))
		return true;
	list_del(&unit->dirty_node);
	list_del(&unit->removed_node);
	hs->ops->free(hs, unit);
	return true;
}

/* Scheduling has been switched off or on. */
void hs_backlog_switch(struct hs_sched *hs)
{
	struct hs_unit *unit;

	/* If it is on again so soon, some may still be waiting. */
	if (hs->backlog.stop)
		hs_for_each_unit(unit, hs)
			hs_resched(unit);
	hs->backlog.stop = hs->off;
	hs->backlog.notify = 1;
	hs->backlog.pending = true;
}

static void hs_stop(struct hs_task *task)
{
	if (hs_holds(task))
		hs_task_revoke(task, HETSCHED_REASON_OFF);
	if (hs_task_waits(task))
		hs_task_cancel(task, -ESHUTDOWN);
}

static bool hs_stop_step(struct hs_sched *hs)
{
	struct hs_task *task = hs_walk_tasks(&hs->tasks, &hs->backlog.stop);

	if (task)
		hs_stop(task);
	return task;
}

static bool hs_notify_step(struct hs_sched *hs)
{
	struct hs_task *task = hs_walk_tasks(&hs->footprints, &hs->backlog.notify);

	if (task && task->unit)
		hs_footprint_switch(task->footprint);
	return task;
}

/*
 * Makes a change of priority or a limit take effect for tasks that already have one.
 * May free the party. If it is on very many busy units, the time since the last event
 * on some of them is charged under the new rule.
 */
void hs_reload_budgets(struct hs_sched *hs, const struct hs_party *party)
{
	u32 left = party->nr_budgets;
	u64 id = party->id;
	struct hs_unit *unit;

	for (unit = hs_unit_next(hs, NULL); unit && left; unit = hs_unit_next(hs, unit)) {
		struct hs_budget *budget = hs_budget_find(unit, id);

		hs_add_work(hs, 2);
		if (!budget)
			continue;
		left--;
		if (!hs_must_pause(hs))
			hs_charge_unit(unit);
		hs_resched(unit);
		hs_budget_reload(budget);
	}
}

/* A pattern has changed. The cgroups that @reload_patterns match get new budgets too. */
void hs_backlog_rematch(struct hs_sched *hs, u64 reload_patterns)
{
	struct hs_index *first = hs_index_from(&hs->parties[HETSCHED_GROUP_CGROUP], 0);
	struct hs_backlog *backlog = &hs->backlog;

	if (!backlog->rematch)
		backlog->reload_patterns = 0;
	backlog->reload_patterns |= reload_patterns;
	backlog->rematch = first ? container_of(first, struct hs_party, name) : NULL;
	backlog->pending = true;
}

static bool hs_rematch_step(struct hs_sched *hs)
{
	struct hs_party *party = hs->backlog.rematch;
	u64 before;

	if (!party)
		return false;
	hs->backlog.rematch = hs_cgroup_next(party);
	before = party->patterns;
	party->patterns = hs_patterns_matching(hs, party->path, strlen(party->path));
	if ((before | party->patterns) & hs->backlog.reload_patterns)
		hs_reload_budgets(hs, party);
	return true;
}

/* A memory limit has changed. Allowances are trimmed once every footprint counts towards it. */
void hs_backlog_reload_memory(struct hs_sched *hs)
{
	hs->backlog.reload = 1;
	hs->backlog.trim = 1;
	hs->backlog.pending = true;
}

static bool hs_reload_step(struct hs_sched *hs)
{
	struct hs_task *task = hs_walk_tasks(&hs->footprints, &hs->backlog.reload);

	if (task && task->unit)
		hs_footprint_reload(task->footprint);
	return task;
}

static bool hs_trim_step(struct hs_sched *hs)
{
	struct hs_index *index = hs_walk_next(&hs->units, &hs->backlog.trim);

	if (index)
		hs_slack_trim(container_of(index, struct hs_unit, id));
	return index;
}

/* The task is making a request, whose answer must not depend on how far a walk has got. */
void hs_backlog_catch_up(struct hs_task *task)
{
	if (task->hs->off)
		hs_stop(task);
	if (task->unit && task->unit->removed)
		hs_leave_removed(task);
}

void hs_backlog_run(struct hs_sched *hs)
{
	do {
		hs_add_work(hs, HS_STEP / 4);
		if (!hs_stop_step(hs) && !hs_notify_step(hs) && !hs_remove_step(hs) &&
		    !hs_rematch_step(hs) && !hs_reload_step(hs) && !hs_trim_step(hs))
			hs->backlog.pending = false;
	} while (hs_has_backlog(hs) && !hs_must_pause_early(hs));
}
