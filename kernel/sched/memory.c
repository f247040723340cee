// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Accounting of a unit's memory. A task is resident while it has state on its
 * unit: from its first grant there until it saves the state or releases.
 */
#include "footprint.h"

/* The most waiters that freeing memory looks at. Housekeeping retries the rest. */
#define HS_REQUEUE_BATCH	64

u64 hs_memory_available(const struct hs_unit *unit)
{
	return unit->config.memory -
	       min_t(u64, unit->config.memory, unit->usage.memory - unit->waived);
}

bool hs_memory_fits(const struct hs_unit *unit, const struct hs_task *task)
{
	return !unit->config.memory || task->setup.memory <= hs_memory_available(unit);
}

/*
 * Would the task wait for nothing to be evicted, parked, restored or freed under a
 * limit? A limit is known once one of the party's tasks has been on @unit.
 */
bool hs_memory_is_free(const struct hs_unit *unit, const struct hs_task *task)
{
	const struct hs_budget_link *link;
	u64 bytes = task->setup.memory;

	if (!bytes)
		return true;
	hs_for_each_link(link, task) {
		const struct hs_budget *budget = hs_budget_find(unit, link->budget->party.key);

		if (budget && budget->memory.limit &&
		    budget->memory.sum.used + bytes > budget->memory.limit)
			return false;
	}
	if (!unit->config.memory)
		return true;
	return bytes + hs_footprint_bytes(unit) <= hs_memory_available(unit) &&
	       !hs_unit_is_restoring(unit);
}

void hs_memory_take(struct hs_task *task)
{
	task->was_resident = task->resident;
	if (!task->resident)
		task->unit->usage.memory += task->setup.memory;
	task->resident = true;
	if (!task->setup.memory)
		return;
	list_move_tail(&task->resident_node, &task->unit->residents);
	if (hs_quota_declare(task))
		hs_slack_trim(task->unit);
}

static void hs_memory_unlist(struct hs_task *task)
{
	list_del_init(&task->resident_node);
	if (task->state == HS_IDLE)
		list_del_init(&task->state_node);
	task->wanted_at = 0;
}

/* Stops counting a resident's memory against the unit's, or starts again. */
void hs_memory_set_waived(struct hs_task *task, bool waived)
{
	struct hs_unit *unit = task->unit;

	task->waived = waived;
	if (waived) {
		unit->waived += task->setup.memory;
		hs_memory_unlist(task);
	} else {
		unit->waived -= task->setup.memory;
		list_add_tail(&task->resident_node, &unit->residents);
	}
	hs_update_attention(task);
}

void hs_memory_drop(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;
	struct hs_task *waiter, *next;
	int batch = HS_REQUEUE_BATCH;
	u64 room;

	if (!task->resident)
		return;
	task->resident = false;
	task->evict_refused = false;
	hs_update_movable(task);
	if (!task->setup.memory)
		return;

	if (HS_FAIL_ON(task->hs, !unit || unit->usage.memory < task->setup.memory))
		return;
	if (task->waived)
		hs_memory_set_waived(task, false);
	unit->usage.memory -= task->setup.memory;
	hs_memory_unlist(task);
	if (hs_quota_declare(task))
		hs_slack_trim(unit);

	/* Queue only as many waiters as fit together. */
	room = hs_memory_available(unit);
	list_for_each_entry_safe(waiter, next, &unit->ineligible, state_node) {
		if (!batch--)
			break;
		hs_add_work(task->hs, 2);
		if (waiter->setup.memory <= room) {
			room -= waiter->setup.memory;
			hs_task_set_state(waiter, HS_QUEUED);
			if (hs_must_pause_early(task->hs))
				break;
		}
	}
}
