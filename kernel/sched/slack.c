// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Allowances. Each has some slack beyond the footprint's bytes, so that most
 * allocations need no call. Slack is handed out only while every quota's sums stay
 * within its limit, and is called in when a request needs it.
 */
#include "footprint.h"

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
static u64 hs_slack_in(struct hs_sched *hs, const struct hs_quota *quota, u64 limit, u64 kept)
{
	u64 left = hs_excess(limit, quota->sum.used);
	u64 part;

	if (HS_FAIL_ON(hs, !quota->nr_footprints))
		return 0;
	part = div_u64(left, 2 * quota->nr_footprints);
	return min_t(u64, max_t(u64, part, kept),
		     hs_excess(left, quota->sum.slack + quota->sum.wanted));
}

/* Sets the allowance of a footprint that has none, and that may keep @before. */
void hs_slack_allow(struct hs_footprint *fp, u64 before)
{
	u64 granted = hs_granted_bytes(fp), slack = HETSCHED_UNLIMITED;
	u64 kept = before == HETSCHED_UNLIMITED ? 0 : hs_excess(before, granted);
	struct hs_task *task = fp->task;
	struct hs_quota *quota, whole;
	u64 limit;
	u32 i;

	if (HS_FAIL_ON(task->hs, task->counted.slack))
		return;
	/* Not even its own bytes: what it frees is in others' figures before it reports. */
	if (hs_holds_back(task->unit) || hs_is_parked(fp))
		return;

	hs_for_each_quota(quota, limit, i, task)
		if (limit != HETSCHED_UNLIMITED)
			slack = min_t(u64, slack, hs_slack_in(task->hs, quota, limit, kept));
	if (hs_goes_by_count(fp) && task->unit->config.memory) {
		hs_quota_of_unit(task->unit, &whole);
		slack = min_t(u64, slack, hs_slack_in(task->hs, &whole, whole.limit, kept));
	}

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
void hs_slack_trim(struct hs_unit *unit)
{
	struct hs_footprint *fp;
	struct hs_quota whole;
	bool full;

	if (unit->hs->off || !unit->memory.nr_footprints)
		return;
	hs_add_work(unit->hs, 3 * unit->memory.nr_footprints);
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
