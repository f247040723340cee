// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Counting into totals. Device time is added as it is charged. For waiting and
 * memory a total has rates, which are sums over its tasks, and it is brought up to
 * date before one changes.
 */
#include "footprint.h"

/* Counters stop here, so that they fit a database's signed integers. */
#define HS_MAX_COUNT	(~0ULL >> 1)
#define HS_MIB_SHIFT	20
#define HS_MIB_MASK	((1ULL << HS_MIB_SHIFT) - 1)

static void hs_count(u64 *counter, u64 rate, u64 time)
{
	u64 amount;

	if (check_mul_overflow(rate, time, &amount) || amount > HS_MAX_COUNT - *counter)
		*counter = HS_MAX_COUNT;
	else
		*counter += amount;
}

void hs_total_advance(struct hs_total *total, u64 now)
{
	u64 bytes = min_t(u64, total->rates.bytes, HS_MAX_MEMORY);
	struct hetsched_total *counts = &total->counts;

	if (total->rates.waiting)
		hs_count(&counts->wait_ns, total->rates.waiting, now - total->clock);
	if (total->rates.memory_waiting)
		hs_count(&counts->memory_wait_ns, total->rates.memory_waiting, now - total->clock);
	if (bytes) {
		/* Counting the millisecond boundaries that were crossed loses no remainder. */
		u64 ms = div_u64(now, NSEC_PER_MSEC) - div_u64(total->clock, NSEC_PER_MSEC);

		total->byte_ms += (bytes & HS_MIB_MASK) * ms;
		hs_count(&counts->memory_mib_ms, bytes >> HS_MIB_SHIFT, ms);
		hs_count(&counts->memory_mib_ms, 1, total->byte_ms >> HS_MIB_SHIFT);
		total->byte_ms &= HS_MIB_MASK;
	}
	total->clock = now;
}

static struct hs_tally hs_tally_of(const struct hs_task *task)
{
	const struct hs_footprint *fp = task->footprint;
	bool no_room = task->state == HS_INELIGIBLE && !task->stopped && !task->job;

	if (task->outsider)
		return (struct hs_tally){ .bytes = task->outsider->bytes };
	if (fp)
		return (struct hs_tally){
			.bytes = hs_excess(hs_resident_bytes(fp), fp->declared),
			.memory_waiting = hs_is_waiting(fp),
		};
	return (struct hs_tally){
		.bytes = task->resident ? task->setup.memory : 0,
		.waiting = task->state != HS_IDLE && !hs_holds(task) && !no_room,
		.memory_waiting = no_room,
	};
}

/* Replaces one task's part of the rates. */
static void hs_replace_part(struct hs_total *total, u64 now, struct hs_tally old,
			    struct hs_tally part)
{
	if (now != total->clock)
		hs_total_advance(total, now);
	total->rates.bytes += part.bytes - old.bytes;
	total->rates.waiting += part.waiting - old.waiting;
	total->rates.memory_waiting += part.memory_waiting - old.memory_waiting;
}

/* Call this after changing the task's state or memory. */
void hs_tally_update(struct hs_task *task)
{
	struct hs_tally tally = hs_tally_of(task);

	if (task->total)
		hs_replace_part(task->total, task->hs->now, task->tally, tally);
	task->tally = tally;
}

/* From now on the task counts into @total, which may be NULL. */
void hs_tally_move(struct hs_task *task, struct hs_total *total)
{
	const struct hs_tally none = {};

	if (total == task->total)
		return;
	if (task->total) {
		hs_replace_part(task->total, task->hs->now, task->tally, none);
		hs_total_put(task->hs, task->total);
	}
	task->total = total;
	if (!total)
		return;
	hs_total_get(task->hs, total);
	total->unit = task->unit->config.id;
	hs_replace_part(total, task->hs->now, none, task->tally);
}

void hs_tally_time(struct hs_task *task, u64 delta)
{
	if (!task->total)
		return;
	hs_count(&task->total->counts.busy_ns, 1, delta);
	if (task->outsider)
		hs_count(&task->total->counts.outside_ns, 1, delta);
}
