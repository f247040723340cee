// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Accounting of a unit's memory. A task is resident while it has state on its
 * unit: from its first grant there until it saves the state or releases.
 */
#include "policy.h"

u64 hs_memory_available(const struct hs_unit *unit)
{
	return unit->config.memory - min_t(u64, unit->config.memory, unit->usage.memory);
}

bool hs_memory_fits(const struct hs_unit *unit, const struct hs_task *task)
{
	return !unit->config.memory || task->setup.memory <= hs_memory_available(unit);
}

void hs_memory_take(struct hs_task *task)
{
	task->was_resident = task->resident;
	if (!task->resident)
		task->unit->usage.memory += task->setup.memory;
	task->resident = true;
	if (task->setup.memory)
		list_move_tail(&task->resident_node, &task->unit->residents);
}

void hs_memory_drop(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;
	struct hs_task *waiter, *next;
	u64 room;

	if (!task->resident)
		return;
	task->resident = false;
	task->evict_refused = false;
	hs_update_movable(task);
	if (!task->setup.memory)
		return;

	unit->usage.memory -= task->setup.memory;
	list_del_init(&task->resident_node);

	/* Unpark only as many waiters as fit together. Housekeeping retries the rest. */
	room = hs_memory_available(unit);
	list_for_each_entry_safe(waiter, next, &unit->parked, state_node) {
		if (!waiter->stopped && waiter->setup.memory <= room) {
			room -= waiter->setup.memory;
			hs_task_set_state(waiter, HS_QUEUED);
		}
	}
}
