// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The part of a unit's time that outsiders leave.
 *
 * A task cannot tell its work from a wait for an outsider's time slice, and nor can
 * the clock. So when the tasks together claim more than is left, all their claims
 * are scaled down alike.
 */
#include "outsider.h"

/* Virtual runtime must advance whatever outsiders are said to use, or no turn would end. */
#define HS_MIN_REMAINDER	(HETSCHED_LOAD_SCALE / 64)
/* The claims are summed over this time, or half of it. */
#define HS_CLAIM_WINDOW		(256ULL * NSEC_PER_MSEC)

void hs_outsider_forget(struct hs_outsider *outsider)
{
	if (list_empty(&outsider->node))
		return;
	list_del_init(&outsider->node);
	outsider->task->unit->outside.busy -= outsider->busy;
}

/* The outsider is being charged. The unit's holders must have been, up to now. */
void hs_outsider_note(struct hs_outsider *outsider, u32 busy)
{
	struct hs_unit *unit = outsider->task->unit;

	if (!hs_has_outsiders(unit)) {
		unit->outside.span = 0;
		unit->outside.claimed = 0;
	}
	hs_outsider_forget(outsider);
	outsider->busy = busy;
	outsider->charged_at = unit->hs->now;
	list_add_tail(&outsider->node, &unit->outside.charged);
	unit->outside.busy += busy;
}

/* @delta has passed, and has yet to be charged. */
void hs_remainder_update(struct hs_unit *unit, u64 delta)
{
	struct hs_outside *outside = &unit->outside;
	struct hs_outsider *outsider, *next;

	list_for_each_entry_safe(outsider, next, &outside->charged, node) {
		if (unit->hs->now - outsider->charged_at < HS_OUTSIDE_SILENCE)
			break;
		hs_outsider_forget(outsider);
	}
	while (outside->span > HS_CLAIM_WINDOW) {
		outside->span /= 2;
		outside->claimed /= 2;
	}
	outside->span += delta;
}

/* The part of recent time that tasks have claimed. */
static u32 hs_claimed_load(const struct hs_outside *outside)
{
	if (outside->claimed >= outside->span)
		return outside->claimed ? HETSCHED_LOAD_SCALE : 0;
	return div64_u64(outside->claimed * HETSCHED_LOAD_SCALE, outside->span);
}

/* The part of the device that tasks and outsiders use. It can be more than the whole. */
u32 hs_device_load(const struct hs_unit *unit)
{
	return unit->outside.busy + hs_claimed_load(&unit->outside);
}

/* Returns the device time in @delta of a task's time. */
u64 hs_remainder_of(const struct hs_unit *unit, u64 delta)
{
	u32 left, claimed;

	if (!unit->outside.busy)
		return delta;
	left = max_t(u64, hs_excess(HETSCHED_LOAD_SCALE, unit->outside.busy), HS_MIN_REMAINDER);
	claimed = hs_claimed_load(&unit->outside);
	return claimed > left ? mul_u64_u32_div(delta, left, claimed) : delta;
}

/* The same, for time that is being charged. */
u64 hs_remainder_claim(struct hs_unit *unit, u64 delta)
{
	unit->outside.claimed += delta;
	return hs_remainder_of(unit, delta);
}
