// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An outsider's life on its unit, and HETSCHED_CHARGE. */
#include "outsider.h"

/* This bounds every walk, as HS_MAX_FOOTPRINTS does. */
#define HS_MAX_OUTSIDERS	512
/* The most device time that one charge can bring from the past. */
#define HS_MAX_BACKLOG		(24ULL * 3600 * NSEC_PER_SEC)
/* The most that outsiders make their groups' tasks owe other tasks. */
#define HS_OUTSIDE_DEBT		(1ULL * NSEC_PER_SEC)
/* A device that is used less than this has room to spare. */
#define HS_FULL_LOAD		(HETSCHED_LOAD_SCALE * 3 / 4)
/* An outsider that leaves room unused for so long is taken to be light, for so long. */
#define HS_SPARE_FOR		(1ULL * NSEC_PER_SEC)
#define HS_LIGHT_FOR		(20ULL * NSEC_PER_SEC)

static int hs_outsider_check(const struct hs_task *task, const struct hs_unit *unit)
{
	u32 left = HS_MAX_OUTSIDERS - unit->outside.nr_outsiders;
	const struct hs_outsider *other;
	u32 own = 0;

	if (!left)
		return -ENOSPC;
	list_for_each_entry(other, &unit->outside.all, unit_node)
		own += other->task->user == task->user;
	/* Each user leaves as many as they take, so that a few cannot shut out the rest. */
	return own >= left ? -EDQUOT : 0;
}

/* Puts a registered outsider on its unit. On failure nothing has changed. */
int hs_outsider_join(struct hs_task *task, struct hs_unit *unit)
{
	struct hs_outsider *outsider = task->outsider;
	int err = hs_outsider_check(task, unit);

	if (err)
		return err;
	hs_update_curr(unit);
	err = hs_group_attach(task, unit);
	if (err)
		return err;

	outsider->task = task;
	INIT_LIST_HEAD(&outsider->node);
	list_add_tail(&outsider->unit_node, &unit->outside.all);
	unit->outside.nr_outsiders++;
	return 0;
}

/* Its file is being closed, or its unit removed. hs_group_detach() must follow. */
void hs_outsider_leave(struct hs_outsider *outsider)
{
	struct hs_unit *unit = outsider->task->unit;

	hs_update_curr(unit);
	hs_outsider_forget(outsider);
	list_del(&outsider->unit_node);
	unit->outside.nr_outsiders--;
}

/* That an outsider leaves the device idle shows only while others are stopped, so remember it. */
static void hs_note_spare(struct hs_outsider *outsider, u64 elapsed)
{
	const struct hs_unit *unit = outsider->task->unit;

	if (outsider->busy >= HETSCHED_LOAD_SCALE / 2) {
		outsider->spare = 0;
		outsider->light_until = 0;
	} else if (!outsider->busy || hs_device_load(unit) >= HS_FULL_LOAD) {
		outsider->spare = hs_excess(outsider->spare, elapsed / 2);
	} else {
		outsider->spare += min_t(u64, elapsed, HS_SPARE_FOR / 2);
	}
	if (outsider->spare >= HS_SPARE_FOR) {
		outsider->spare = HS_SPARE_FOR;
		outsider->light_until = unit->hs->now + HS_LIGHT_FOR;
	}
}

/* The driver gives an equal part to each process that has work all the time. */
static bool hs_seems_saturating(const struct hs_outsider *outsider)
{
	const struct hs_unit *unit = outsider->task->unit;
	const struct hs_outsider *other;

	hs_for_each_outsider(other, unit)
		if (3 * outsider->busy < 2 * other->busy)
			return false;
	return outsider->busy &&
	       (outsider->busy >= HETSCHED_LOAD_SCALE / 2 || unit->hs->now >= outsider->light_until);
}

/* Would it use more if others were stopped? A stop of its own distorts its figures for a while. */
static bool hs_outsider_contends(struct hs_outsider *outsider, u64 elapsed)
{
	u64 now = outsider->task->hs->now;
	bool disturbed;

	if (outsider->flags & HETSCHED_OUTSIDER_THROTTLED)
		outsider->disturbed_until = now + HS_OUTSIDE_LAG;
	disturbed = now < outsider->disturbed_until;
	if (!disturbed)
		hs_note_spare(outsider, elapsed);
	if (hs_seems_saturating(outsider))
		outsider->light = false;
	else if (!disturbed)
		outsider->light = true;
	return !outsider->light && now >= outsider->limited_until &&
	       !(outsider->flags & HETSCHED_OUTSIDER_UNMEASURED);
}

/* Returns by how much the outsider is beyond a limit. */
static u64 hs_charge_limits(struct hs_task *task, u64 delta)
{
	u32 slots = task->unit->config.slots;
	struct hs_budget_link *link;
	u64 most = 0;

	hs_spend_limits(task, 0);
	hs_budgets_refill(task->unit);
	hs_for_each_link(link, task)
		most = max_t(u64, most, hs_bucket_spend_outside(&link->budget->limit, delta, slots));
	return most;
}

int hs_outsider_charge(struct hs_task *task, struct hs_request *req)
{
	struct hetsched_charge *arg = &req->arg.charge;
	u64 delta = min_t(u64, arg->device_ns, HS_MAX_BACKLOG);
	struct hs_outsider *outsider = task->outsider;
	struct hs_unit *unit = task->unit;
	u64 beyond_limit, elapsed;

	if (arg->pad)
		return -EOPNOTSUPP;
	if (!outsider)
		return -ENXIO;
	if (!unit)
		return -EIDRM;
	if (task->hs->off)
		return -ESHUTDOWN;

	hs_update_curr(unit);
	/* If the new group cannot be created, keep the old one. */
	hs_group_attach(task, unit);
	elapsed = task->hs->now - outsider->charged_at;
	outsider->flags = arg->flags;
	outsider->bytes = min_t(u64, arg->bytes, HS_MAX_MEMORY);
	hs_tally_update(task);
	hs_outsider_note(outsider, min_t(u32, arg->busy, HETSCHED_LOAD_SCALE));

	unit->usage.busy_ns += delta;
	hs_count_time(task, delta);
	beyond_limit = hs_charge_limits(task, delta);
	if (beyond_limit)
		outsider->limited_until = task->hs->now + HS_OUTSIDE_SILENCE;
	if (hs_outsider_contends(outsider, elapsed))
		hs_contend_until(task->se.parent, task->hs->now + HS_OUTSIDE_LAG);
	hs_contend_charge(task, delta);
	hs_contend_update(unit);

	/* Its groups' tasks pay only for time that it has taken from a contender. */
	hs_fair_charge(&task->se.parent->se, delta, hs_contend_lead(task) ? HS_OUTSIDE_DEBT : 0);
	hs_fair_update(unit);
	arg->excess_ns = max_t(u64, beyond_limit, hs_contend_excess(task));
	return 0;
}
