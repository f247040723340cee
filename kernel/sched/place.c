// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Choosing the unit on which a task would finish first.
 *
 * A task's speed on a unit is its measured rate there. Without one, it is the
 * affinity for the unit's kind, scaled by the ratio of rate to affinity in the
 * latest measurement. Its throughput is that speed times the share of a slot
 * that it would get. hs_should_move() decides every move, so that no two rules
 * can push a task back and forth.
 */
#include "footprint.h"

#define HS_MAX_RATE	(1ULL << 40)
#define HS_SHARE_SHIFT	10
/* The remaining time to assume if a task's is unknown, or longer. */
#define HS_HORIZON	(60ULL * NSEC_PER_SEC)
/* A unit on trial is assumed to be this many times as fast as the last one measured. */
#define HS_TRIAL_SPEEDUP	4
/* Estimates are rough, so a task that is making progress moves only to gain 20%. */
#define HS_MIN_GAIN	((1 << HS_SHARE_SHIFT) / 5)

u32 hs_best_kind(const struct hs_task *task, const struct hs_unit *unit)
{
	u32 kind, best = 0, most = 0;

	for (kind = 0; kind <= HETSCHED_KIND_CUSTOM; kind++) {
		if ((unit->config.kinds & (1U << kind)) && task->setup.affinity[kind] >= most) {
			most = task->setup.affinity[kind];
			best = kind;
		}
	}
	return best;
}

static u32 hs_affinity(const struct hs_task *task, const struct hs_unit *unit)
{
	return task->setup.affinity[hs_best_kind(task, unit)];
}

static bool hs_is_listed(const struct hs_task *task, const struct hs_unit *unit)
{
	const u32 *ids = task->setup.units;
	int i;

	for (i = 0; i < HETSCHED_SETUP_UNITS && ids[i]; i++)
		if (ids[i] == unit->config.id)
			return true;
	return !ids[0];
}

/* Returns 0 if the task may use the unit, or else a negative errno. */
int hs_unit_accepts(const struct hs_unit *unit, struct hs_task *task)
{
	hs_add_work(unit->hs, 4);
	if (!hs_is_listed(task, unit) || !hs_affinity(task, unit))
		return -ENODEV;
	if (unit->config.memory && task->setup.memory > unit->config.memory)
		return -EFBIG;
	if ((unit->config.flags & HETSCHED_UNIT_RESTRICTED) && task->user->uid.key &&
	    !unit->hs->ops->in_group(task, unit->config.gid))
		return -EACCES;
	return hs_quota_accepts(unit, task) ? 0 : -EFBIG;
}

void hs_record_rate(struct hs_task *task, const struct hs_unit *unit, u64 rate)
{
	struct hs_rate *rates = task->rates;
	u32 affinity = hs_affinity(task, unit);
	int i = 0;

	if (!rate || !affinity)
		return;
	while (i < HS_RATES - 1 && rates[i].unit != unit->config.id)
		i++;
	memmove(&rates[1], &rates[0], i * sizeof(*rates));
	rates[0].rate = min_t(u64, rate, HS_MAX_RATE);
	rates[0].unit = unit->config.id;
	rates[0].affinity = affinity;
}

static u64 hs_speed(const struct hs_task *task, const struct hs_unit *unit)
{
	const struct hs_rate *rates = task->rates;
	u64 guess;
	int i;

	if (!rates[0].unit)
		return hs_affinity(task, unit);
	for (i = 0; i < HS_RATES; i++)
		if (rates[i].unit == unit->config.id)
			return rates[i].rate;

	guess = div_u64(rates[0].rate * hs_affinity(task, unit), rates[0].affinity);
	if (task->trial == unit->config.id)
		guess = max_t(u64, guess, rates[0].rate * HS_TRIAL_SPEEDUP);
	return clamp_t(u64, guess, 1, HS_MAX_RATE);
}

/* The slots that the task's user holds or waits for on the unit. */
static u32 hs_user_load(const struct hs_task *task, const struct hs_unit *unit)
{
	struct hs_index *index = hs_index_find(&unit->active_users, task->user->uid.key);
	const struct hs_group *group;

	if (!index)
		return 0;
	group = container_of(index, struct hs_group, active);
	return group->se.nr_waiting + group->se.nr_running;
}

/*
 * Estimates the share of a slot that the task has or would have, in 1/1024. Its
 * user gets an equal part of the slots, or all that other users leave if that
 * is more, and divides it among their tasks. Tasks that have been offered the
 * unit count as the same user's.
 */
static u32 hs_share(const struct hs_task *task, const struct hs_unit *unit)
{
	u32 slots = unit->config.slots - min_t(u32, unit->config.slots, unit->nr_stuck);
	u32 all = unit->nr_held + unit->nr_kept - unit->nr_stuck + unit->nr_beside +
		  hs_nr_queued(unit);
	bool here = task->unit == unit && task->state != HS_IDLE;
	u32 mine = hs_user_load(task, unit);
	u32 others = all - min_t(u32, all, mine);
	u32 users = unit->nr_users + !mine;
	u32 incoming, part, share;

	if (HS_FAIL_ON(unit->hs, !users) || !slots || (here && task->state == HS_INELIGIBLE))
		return 0;

	incoming = unit->nr_offers + (!here && task->offer != unit->config.id);
	/* A task that is queued beside a free slot waits for sharers' work. */
	if (all + incoming <= slots && !(here && task->state == HS_QUEUED))
		return 1 << HS_SHARE_SHIFT;

	mine += incoming;
	part = max_t(u32, (slots << HS_SHARE_SHIFT) / users,
		     (slots - min_t(u32, slots, others)) << HS_SHARE_SHIFT);
	share = min_t(u32, part / max_t(u32, mine, 1), 1 << HS_SHARE_SHIFT);

	/* A task that would have to queue never scores as high as on a free slot. */
	if (here ? task->state == HS_QUEUED : !hs_has_room(unit))
		share = min_t(u32, share, (slots << HS_SHARE_SHIFT) / (slots + 1));
	/* The estimate ignores weights, so lower it when the task has waited long. */
	if (here && task->state == HS_QUEUED)
		share = min_t(u64, share, div64_u64(HS_ROUND << HS_SHARE_SHIFT,
						    task->hs->now - task->queued_at + 1));
	return max_t(u32, share, 1);
}

/*
 * The share of a slot that the task's time limits allow on @unit, in 1/1024. A
 * limit is known once one of the party's tasks has been there.
 */
static u32 hs_limited_share(const struct hs_task *task, const struct hs_unit *unit)
{
	const struct hs_budget_link *link;
	u64 parts = HETSCHED_WHOLE_UNIT;

	hs_for_each_link(link, task) {
		const struct hs_budget *budget = hs_budget_find(unit, link->budget->party.key);

		if (budget && budget->limit.parts)
			parts = min_t(u64, parts, (u64)budget->limit.parts * unit->config.slots);
	}
	return max_t(u32, div_u64(parts << HS_SHARE_SHIFT, HETSCHED_WHOLE_UNIT), 1);
}

/*
 * Never returns zero, so that a unit that is draining, or that gives the task
 * no share, can still be chosen as a last resort.
 */
static u64 hs_throughput(const struct hs_task *task, const struct hs_unit *unit)
{
	if (unit->config.flags & HETSCHED_UNIT_DRAINING)
		return 1;
	return 2 + hs_speed(task, unit) *
		   min_t(u32, hs_share(task, unit), hs_limited_share(task, unit));
}

/* Chooses a unit for a task that has no state on any. */
int hs_select_unit(struct hs_task *task, struct hs_unit **best)
{
	struct hs_unit *unit;
	int err = -ENODEV;
	u64 fastest = 0;

	hs_for_each_unit(unit, task->hs) {
		int refusal = hs_unit_accepts(unit, task);
		u64 throughput;

		if (refusal) {
			if (refusal != -ENODEV)
				err = refusal;
			continue;
		}

		throughput = hs_throughput(task, unit);
		/* The task would probably have to wait for memory. */
		if (!hs_memory_is_free(unit, task))
			throughput -= throughput / 2;
		/* An order, and the pinning after it, survive a release. */
		if (task->order ? unit->config.id == task->order :
		    unit == task->unit && task->hs->now < task->pinned_until)
			throughput = ~0ULL;
		if (throughput > fastest || (throughput == fastest && unit == task->unit)) {
			fastest = throughput;
			*best = unit;
		}
	}
	return fastest ? 0 : err;
}

/* Would a task that holds or waits finish sooner on @unit, the move included? */
bool hs_should_move(struct hs_task *task, struct hs_unit *unit)
{
	/* Where there are sharers, a free slot may come with a wait for their work. */
	bool takes_free_slot = !hs_holds(task) && hs_has_room(unit) && !hs_nr_queued(unit) &&
			       !unit->nr_sharers;
	u64 now = task->hs->now;
	u64 here, there, left;
	u32 gain, share;

	if (unit == task->unit || now < task->pinned_until ||
	    (now < task->cooldown_until && !takes_free_slot))
		return false;
	if (hs_unit_accepts(unit, task) || !hs_memory_is_free(unit, task))
		return false;

	here = hs_throughput(task, task->unit);
	there = hs_throughput(task, unit);
	if (there <= here)
		return false;

	share = hs_share(task, task->unit);
	if (!share || (task->unit->config.flags & HETSCHED_UNIT_DRAINING))
		return true;

	/* The fraction of its remaining time that the task would save, in 1/1024. */
	gain = div64_u64((there - here) << HS_SHARE_SHIFT, there);
	if (gain < HS_MIN_GAIN && !takes_free_slot)
		return false;

	left = min_t(u64, task->hint.left_ns ?: HS_HORIZON, HS_HORIZON);
	return div_u64(left * gain, share) >= task->hint.move_ns;
}

/* Returns the best unit that is worth moving to, or NULL. */
struct hs_unit *hs_find_better_unit(struct hs_task *task)
{
	struct hs_unit *unit, *best = NULL;

	hs_for_each_unit(unit, task->hs)
		if (hs_should_move(task, unit) &&
		    (!best || hs_throughput(task, unit) > hs_throughput(task, best)))
			best = unit;
	return best;
}
