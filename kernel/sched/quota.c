// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Memory limits. Each party that has one has a quota on each unit, and so does
 * each job that sets its own.
 *
 * A footprint's allowance has some slack beyond its bytes, so that most
 * allocations need no call. Slack is handed out only while a quota's sums stay
 * within its limit, and is called in when a request needs it.
 *
 * A process may have both a footprint and tasks that declare the same memory. The
 * tasks count in full, and the footprint for what it has beyond them.
 */
#include "footprint.h"

/* Returns the task's quota number @i and its limit, or NULL after the last. */
static struct hs_quota *hs_quota_at(const struct hs_task *task, u32 i, u64 *limit)
{
	if (i < task->nr_budgets) {
		*limit = task->budgets[i].budget->memory.limit ?: HETSCHED_UNLIMITED;
		return &task->budgets[i].budget->memory;
	}
	*limit = task->setup.memory;
	return i == task->nr_budgets && task->footprint ? task->footprint->job : NULL;
}

#define hs_for_each_quota(quota, limit, i, task) \
	for (i = 0; (quota = hs_quota_at(task, i, &limit)); i++)

/* Adds @sign, 1 or -1, times the task's part to the quota's sums. */
void hs_quota_count(struct hs_quota *quota, const struct hs_task *task, int sign)
{
	WARN_ON_ONCE(sign < 0 && quota->sum.used < task->counted.used);
	quota->sum.used += sign * task->counted.used;
	quota->sum.slack += sign * task->counted.slack;
	quota->sum.wanted += sign * task->counted.wanted;
	if (task->footprint)
		quota->nr_footprints += sign;
}

/* What the process may have with no slack. The room for a restore is no growth. */
static u64 hs_granted_bytes(const struct hs_footprint *fp)
{
	return hs_is_parked(fp) ? fp->bytes : hs_committed_bytes(fp);
}

static struct hs_bytes hs_footprint_part(const struct hs_footprint *fp)
{
	u64 want = hs_is_parked(fp) ? 0 : fp->want;
	u64 granted = hs_granted_bytes(fp);
	u64 slack = min_t(u64, hs_excess(fp->allowance, granted), 2 * HS_MAX_MEMORY);
	u64 used = granted + (fp->stage == HS_ADMITTED ? want : 0);
	u64 base = max_t(u64, used, fp->declared);

	return (struct hs_bytes){
		.used = base - fp->declared,
		.slack = hs_excess(used + slack, base),
		.wanted = fp->stage == HS_REQUESTED ? hs_excess(used + want, base) : 0,
	};
}

/* Call this after changing anything that the task's part depends on. */
void hs_quota_update(struct hs_task *task)
{
	struct hs_bytes part = { .used = task->resident ? task->setup.memory : 0 };
	struct hs_quota *quota;
	u64 limit;
	u32 i;

	if (task->footprint)
		part = hs_footprint_part(task->footprint);
	hs_for_each_quota(quota, limit, i, task)
		hs_quota_count(quota, task, -1);
	task->counted = part;
	hs_for_each_quota(quota, limit, i, task)
		hs_quota_count(quota, task, 1);
}

/* Counts the memory that a task has declared exactly while it is resident. */
void hs_quota_declare(struct hs_task *task)
{
	struct hs_footprint *fp = task->resident ? hs_footprint_of_process(task) : NULL;
	struct hs_footprint *old = hs_footprint_find(task->hs, task->declared_to);

	if (fp == old && task->resident == !!task->counted.used)
		return;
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
	hs_quota_trim(task->unit);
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

u64 hs_quota_headroom(const struct hs_footprint *fp)
{
	u64 own = fp->task->counted.used + fp->declared;
	u64 limit, least = HETSCHED_UNLIMITED;
	const struct hs_quota *quota;
	u32 i;

	hs_for_each_quota(quota, limit, i, fp->task)
		if (limit != HETSCHED_UNLIMITED)
			least = min_t(u64, least,
				      hs_excess(limit, hs_excess(quota->sum.used, own) + fp->bytes));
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
		u64 limit = hs_party_setting(who.parties[i], unit, HETSCHED_SETTING_MEMORY_LIMIT);

		if (limit && task->setup.memory > limit)
			return false;
	}
	return true;
}

/* Can the task become resident? Slack is no obstacle, as hs_quota_trim() calls it in. */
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

/* The unit's own memory, as a limit on the footprints that go by count. */
void hs_quota_of_unit(struct hs_unit *unit, struct hs_quota *quota)
{
	struct hs_footprint *fp;

	memset(quota, 0, sizeof(*quota));
	quota->limit = min_t(u64, unit->config.memory, HS_MAX_MEMORY);
	quota->sum.used = unit->usage.memory;
	quota->nr_footprints = unit->memory.nr_footprints;
	hs_for_each_footprint(fp, unit) {
		quota->sum.used += hs_excess(hs_committed_bytes(fp), fp->declared);
		if (hs_goes_by_count(fp) && (!fp->asked_at || hs_footprint_is_awaited(fp)))
			quota->sum.slack += fp->task->counted.slack;
	}
}

/*
 * Equal parts of half of what is left. The other half serves the requests that
 * exceed a part, and a footprint keeps what it has gained so until that is called
 * in. So processes that allocate and free in loops soon stop calling.
 */
static u64 hs_slack_in(const struct hs_quota *quota, u64 limit, u64 kept)
{
	u64 left = hs_excess(limit, quota->sum.used);
	u64 part = div_u64(left, 2 * quota->nr_footprints);

	return min_t(u64, max_t(u64, part, kept),
		     hs_excess(left, quota->sum.slack + quota->sum.wanted));
}

/* Sets the allowance of a footprint that has none, and that may keep @before. */
void hs_quota_allow(struct hs_footprint *fp, u64 before)
{
	u64 granted = hs_granted_bytes(fp), slack = HETSCHED_UNLIMITED;
	u64 kept = before == HETSCHED_UNLIMITED ? 0 : hs_excess(before, granted);
	struct hs_task *task = fp->task;
	struct hs_quota *quota, whole;
	u64 limit;
	u32 i;

	WARN_ON_ONCE(task->counted.slack);
	hs_for_each_quota(quota, limit, i, task)
		if (limit != HETSCHED_UNLIMITED)
			slack = min_t(u64, slack, hs_slack_in(quota, limit, kept));
	if (hs_goes_by_count(fp) && task->unit->config.memory) {
		hs_quota_of_unit(task->unit, &whole);
		slack = min_t(u64, slack, hs_slack_in(&whole, whole.limit, kept));
	}
	if (hs_holds_back(task->unit) || hs_is_parked(fp))
		slack = 0;

	fp->allowance = slack == HETSCHED_UNLIMITED ? slack : granted + slack;
	hs_quota_update(task);
}

static bool hs_is_overcommitted(const struct hs_task *task)
{
	const struct hs_quota *quota;
	u64 limit;
	u32 i;

	hs_for_each_quota(quota, limit, i, task)
		if (quota->sum.used + quota->sum.slack > limit)
			return true;
	return false;
}

/* Calls in the slack that no longer fits, after a change to a limit or to what counts. */
void hs_quota_trim(struct hs_unit *unit)
{
	struct hs_footprint *fp;
	struct hs_quota whole;
	bool full;

	if (unit->hs->off || !unit->memory.nr_footprints)
		return;
	hs_quota_of_unit(unit, &whole);
	full = whole.limit && whole.sum.used + whole.sum.slack > whole.limit;
	hs_for_each_footprint(fp, unit)
		if (fp->task->counted.slack &&
		    ((full && hs_goes_by_count(fp)) || hs_is_overcommitted(fp->task)))
			hs_footprint_ask(fp);
}

static bool hs_is_short(const struct hs_quota *quota, u64 limit, const struct hs_task *task)
{
	return quota->sum.used + quota->sum.slack + task->counted.wanted > limit;
}

/* Marks the quotas that have no room for the task's request. Returns whether any has none. */
static bool hs_mark_short(const struct hs_task *task)
{
	u64 limit, stamp = ++task->hs->last_stamp;
	struct hs_quota *quota;
	bool any = false;
	u32 i;

	hs_for_each_quota(quota, limit, i, task) {
		if (task->counted.wanted && hs_is_short(quota, limit, task)) {
			quota->stamp = stamp;
			any = true;
		}
	}
	return any;
}

static bool hs_is_marked(const struct hs_task *task)
{
	const struct hs_quota *quota;
	u64 limit;
	u32 i;

	hs_for_each_quota(quota, limit, i, task)
		if (quota->stamp == task->hs->last_stamp)
			return true;
	return false;
}

/*
 * Checks a request against the limits, and returns an enum hetsched_room. Before a
 * refusal, all who share the limit report, since they may have freed memory.
 */
u32 hs_quota_admit(struct hs_footprint *fp)
{
	struct hs_task *task = fp->task;
	struct hs_footprint *other;
	bool awaited = false;

	if (fp->bytes + fp->want > hs_quota_limit(task))
		return HETSCHED_ROOM_LIMIT;
	if (!hs_mark_short(task))
		return HETSCHED_ROOM_GRANTED;

	hs_for_each_footprint(other, task->unit) {
		if (other == fp || hs_is_parked(other) || !hs_is_marked(other->task))
			continue;
		if (!fp->asked_others_at || other->task->counted.slack)
			hs_footprint_ask(other);
		if (hs_footprint_is_awaited(other)) {
			awaited = true;
		} else if (other->asked_at) {
			other->allowance = 0;
			hs_quota_update(other->task);
		}
	}
	if (!fp->asked_others_at)
		fp->asked_others_at = fp->called_at;

	if (!hs_mark_short(task))
		return HETSCHED_ROOM_GRANTED;
	return awaited && task->hs->now - fp->asked_others_at < HS_SOON_TIME ?
	       HETSCHED_ROOM_SOON : HETSCHED_ROOM_LIMIT;
}
