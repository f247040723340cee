// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The length of a slice. preempt.c decides what happens when it is over. */
#include "policy.h"

u64 hs_switch_costs(const struct hs_task *task, u32 count)
{
	return min_t(u64, task->hint.switch_ns * count, task->unit->config.max_slice_ns);
}

u64 hs_slice_length(const struct hs_task *task)
{
	const struct hs_unit *unit = task->unit;

	if (hs_is_sharer(task) && task->hs->now >= unit->exclusive_until)
		return clamp_t(u64, HS_OVERLAP_TURN, unit->config.slice_ns,
			       unit->config.max_slice_ns);
	return max_t(u64, unit->config.slice_ns, hs_switch_costs(task, HS_SLICE_SWITCHES));
}

static void hs_update_longest_turn(struct hs_unit *unit, u64 turn)
{
	unit->longest_turn = max_t(u64, unit->longest_turn, turn);
}

/* How far a slice may be extended to end at a tick that is due anyway. */
u64 hs_slice_slack(const struct hs_unit *unit)
{
	return unit->config.slice_ns / 4;
}

void hs_slice_start(struct hs_task *task)
{
	task->slice_end = task->hs->now + hs_slice_length(task);
	if (task->unit->next_tick - task->slice_end <= hs_slice_slack(task->unit))
		task->slice_end = task->unit->next_tick;
	task->cut_short = false;
	task->boosted = hs_has_priority(task);
	task->ask_expires_at = 0;
	hs_update_longest_turn(task->unit, task->slice_end - task->hs->now);
}

void hs_slice_end(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;

	if (task->asked) {
		u64 delay = min_t(u64, task->hs->now - task->asked_at, unit->config.hold_limit_ns);

		hs_update_longest_turn(unit, hs_slice_length(task) + delay);
		if (!hs_has_priority_rule(task))
			unit->longest_delay = max_t(u64, unit->longest_delay, delay);
	}
	task->asked = false;
	task->boosted = false;
	task->killed = false;
}
