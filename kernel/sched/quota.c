// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Memory limits. Each party that has one has a quota on each unit, and so does
 * each job that sets its own.
 *
 * A process may have both a footprint and tasks that declare the same memory. The
 * tasks count in full, and the footprint for what it has beyond them.
 */
#include "footprint.h"

/* Returns the task's quota number @i and its limit, or NULL after the last. */
struct hs_quota *hs_quota_at(const struct hs_task *task, u32 i, u64 *limit)
{
	if (i < task->nr_budgets) {
		*limit = task->budgets[i].budget->memory.limit ?: HETSCHED_UNLIMITED;
		return &task->budgets[i].budget->memory;
	}
	*limit = task->setup.memory;
	return i == task->nr_budgets && task->footprint ? task->footprint->job : NULL;
}

/* Adds @sign, 1 or -1, times the task's part to the quota's sums. */
void hs_quota_count(struct hs_quota *quota, const struct hs_task *task, int sign)
{
	if (HS_FAIL_ON(task->hs, sign < 0 && quota->sum.used < task->counted.used))
		return;
	quota->sum.used += sign * task->counted.used;
	quota->sum.slack += sign * task->counted.slack;
	quota->sum.wanted += sign * task->counted.wanted;
	if (task->footprint)
		quota->nr_footprints += sign;
}

static struct hs_bytes hs_footprint_part(const struct hs_footprint *fp)
{
	u64 want = hs_is_parked(fp) ? 0 : fp->want;
	u64 granted = hs_granted_bytes(fp);
	u64 slack = min_t(u64, hs_excess(fp->allowance, granted), 2 * HS_MAX_MEMORY);
	u64 used = granted + fp->suspended + (fp->stage == HS_ADMITTED ? want : 0);
	u64 base = max_t(u64, used, fp->declared);

	return (struct hs_bytes){
		.used = base - fp->declared,
		.slack = hs_excess(used + slack, base),
		.wanted = fp->stage == HS_REQUESTED ? hs_excess(used + want, base) : 0,
	};
}

/* One that has left its unit has no bytes. */
static void hs_count_undeclared(struct hs_footprint *fp)
{
	u64 bytes = hs_excess(hs_resident_bytes(fp), fp->declared);

	if (bytes != fp->undeclared)
		fp->task->unit->memory.undeclared += bytes - fp->undeclared;
	fp->undeclared = bytes;
}

/* Call this after changing anything that the task's part depends on. */
void hs_quota_update(struct hs_task *task)
{
	struct hs_bytes part = { .used = task->resident ? task->setup.memory : 0 };
	struct hs_quota *quota;
	u64 limit;
	u32 i;

	if (task->footprint) {
		part = hs_footprint_part(task->footprint);
		hs_count_undeclared(task->footprint);
	}
	hs_for_each_quota(quota, limit, i, task)
		hs_quota_count(quota, task, -1);
	task->counted = part;
	hs_for_each_quota(quota, limit, i, task)
		hs_quota_count(quota, task, 1);
	hs_tally_update(task);
}

/* Counts a task's declared memory while it is resident. Returns whether that is a change. */
bool hs_quota_declare(struct hs_task *task)
{
	struct hs_footprint *fp = task->resident ? hs_footprint_of_process(task) : NULL;
	struct hs_footprint *old = hs_footprint_find(task->hs, task->declared_to);

	if (fp == old && task->resident == !!task->counted.used)
		return false;
	if (old) {
		old->declared -= task->setup.memory;
		hs_quota_update(old->task);
	}
	task->declared_to = fp ? fp->task->id.key : 0;
	if (fp) {
		fp->declared += task->setup.memory;
		hs_quota_update(fp->task);
	}
	hs_quota_update(task);
	return true;
}

/* The least of the task's limits on its unit, or HETSCHED_UNLIMITED. */
u64 hs_quota_limit(const struct hs_task *task)
{
	u64 limit, least = HETSCHED_UNLIMITED;
	const struct hs_quota *quota;
	u32 i;

	hs_for_each_quota(quota, limit, i, task)
		least = min_t(u64, least, limit);
	return least;
}

/* What the limits have left beyond the footprint's bytes, whatever it has requested. */
u64 hs_quota_headroom(const struct hs_footprint *fp)
{
	u64 requested = fp->task->counted.used - hs_excess(fp->bytes, fp->declared);
	u64 limit, least = hs_quota_limit(fp->task);
	const struct hs_quota *quota;
	u32 i;

	if (least == HETSCHED_UNLIMITED)
		return least;
	least = hs_excess(least, fp->bytes);
	hs_for_each_quota(quota, limit, i, fp->task)
		if (limit != HETSCHED_UNLIMITED)
			least = min_t(u64, least, hs_excess(limit, quota->sum.used - requested) +
						  hs_excess(fp->declared, fp->bytes));
	return least;
}

/* Would the memory that the task declares be within its limits on @unit, by itself? */
bool hs_quota_accepts(const struct hs_unit *unit, struct hs_task *task)
{
	struct hs_identity who;
	u32 i;

	if (!task->setup.memory || !task->hs->nr_memory_limits)
		return true;
	hs_task_identify(task, unit, &who);
	for (i = 0; i < min_t(u32, who.nr_parties, HS_MAX_BUDGETS); i++) {
		u64 limit = hs_setting(who.parties[i].party, who.parties[i].patterns, unit,
				       HETSCHED_SETTING_MEMORY_LIMIT);

		if (limit && task->setup.memory > limit)
			return false;
	}
	return true;
}

/* Can the task become resident? Slack is no obstacle, as hs_slack_trim() calls it in. */
bool hs_quota_fits_task(const struct hs_task *task)
{
	const struct hs_footprint *fp = hs_footprint_of_process(task);
	u64 growth = hs_excess(task->setup.memory, fp ? fp->task->counted.used : 0);
	const struct hs_quota *quota;
	u64 limit;
	u32 i;

	hs_for_each_quota(quota, limit, i, task)
		if (growth > hs_excess(limit, quota->sum.used))
			return false;
	return true;
}
