// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A footprint's life on its unit: joining, following its parties and their rules, and leaving. */
#include "footprint.h"

/* This bounds every walk. A process's context alone takes some 300 MB of a card. */
#define HS_MAX_FOOTPRINTS	512
/* How many others one call or housekeeping round checks for a move to another cgroup. */
#define HS_IDENTIFY_BATCH	16
/* How many of the latest residents a new footprint looks among for its process's. */
#define HS_DECLARE_BATCH	128

/* Checks that the unit takes another footprint, and finds its job's quota if there is one. */
static int hs_footprint_check(struct hs_task *task, const struct hs_unit *unit, u64 job,
			      struct hs_quota **quota)
{
	u32 left = HS_MAX_FOOTPRINTS - unit->memory.nr_footprints;
	const struct hs_footprint *other;
	u32 own = 0;

	if ((unit->config.flags & HETSCHED_UNIT_RESTRICTED) && task->user->uid.key &&
	    !task->hs->ops->in_group(task, unit->config.gid))
		return -EACCES;
	hs_for_each_footprint(other, unit) {
		if (other->task->user != task->user)
			continue;
		own++;
		if (other->task->setup.job == job)
			*quota = other->job;
	}
	if (!left)
		return -ENOSPC;
	/* Each user leaves as many as they take, so that a few cannot shut out the rest. */
	return own >= left ? -EDQUOT : 0;
}

static void hs_footprint_add(struct hs_footprint *fp, struct hs_task *task, struct hs_quota *job)
{
	struct hs_unit_memory *memory = &task->unit->memory;
	int batch = HS_DECLARE_BATCH;
	u64 now = task->hs->now;
	struct hs_task *holder;

	*fp = (struct hs_footprint){
		.task = task,
		.job = job,
		/* Tasks on a unit that is being removed have yet to take theirs back. */
		.declared = fp->declared,
		.identified_at = now,
		.active_at = now,
		.resident_at = now,
		.state_at = now,
		.seen_freed = memory->freed,
		.seen_taken = memory->taken,
	};
	list_add_tail(&fp->node, &memory->footprints);
	hs_index_add(&memory->processes, &fp->process, task->process);
	memory->nr_footprints++;
	if (job)
		hs_quota_count(job, task, 1);

	/* The process's other residents are found at their next grants. */
	list_for_each_entry_reverse(holder, &task->unit->residents, resident_node) {
		if (!batch--)
			break;
		if (holder->process == task->process && hs_holds(holder))
			hs_quota_declare(holder);
	}
}

/* Makes a registered task that has no unit a footprint. On failure nothing has changed. */
int hs_footprint_join(struct hs_task *task, const struct hetsched_setup *setup)
{
	struct hs_unit *unit = hs_unit_find(task->hs, setup->units[0]);
	struct hs_footprint *old = task->footprint;
	struct hs_quota *job = NULL, *spare = NULL;
	struct hs_sched *hs = task->hs;
	int err;

	err = unit ? hs_footprint_check(task, unit, setup->job, &job) : -ENODEV;
	if (err)
		return err;

	hs_update_curr(unit);
	task->footprint = old ?: hs->ops->alloc(hs, sizeof(*old));
	if (setup->job && !job)
		spare = hs->ops->alloc(hs, sizeof(*spare));
	if (!task->footprint || (setup->job && !job && !spare))
		err = -ENOMEM;
	else
		err = hs_group_attach(task, unit);
	if (err) {
		if (spare)
			hs->ops->free(hs, spare);
		if (task->footprint != old)
			hs->ops->free(hs, task->footprint);
		task->footprint = old;
		return err;
	}

	task->setup = *setup;
	hs_footprint_add(task->footprint, task, job ?: spare);
	return 0;
}

/* The process has ended, or the unit is being removed. hs_group_detach() must follow. */
void hs_footprint_leave(struct hs_footprint *fp)
{
	struct hs_task *task = fp->task;
	struct hs_unit *unit = task->unit;
	u64 bytes = hs_committed_bytes(fp);
	struct hs_footprint *other;

	hs_request_end(fp);
	list_del(&fp->node);
	rb_erase(&fp->process.node, &unit->memory.processes);
	unit->memory.nr_footprints--;
	unit->memory.freed += bytes;
	hs_for_each_footprint(other, unit) {
		if (bytes && other->stage == HS_ADMITTED) {
			other->departed = min_t(u64, other->departed + bytes, HS_MAX_MEMORY);
			other->departed_at = task->hs->now;
		}
	}
	hs_wake_requests(unit, NULL, true);

	fp->flags = 0;
	fp->bytes = 0;
	fp->suspended = 0;
	fp->allowance = 0;
	fp->order = HETSCHED_ORDER_NONE;
	hs_quota_update(task);
	if (fp->job) {
		hs_quota_count(fp->job, task, -1);
		if (!fp->job->nr_footprints)
			task->hs->ops->free(task->hs, fp->job);
		fp->job = NULL;
	}
	if (!task->closed)
		hs_footprint_wake(fp);
}

/* Picks up renices, cgroup moves and new rules. */
void hs_footprint_identify(struct hs_footprint *fp)
{
	struct hs_unit *unit = fp->task->unit;

	hs_update_curr(unit);
	/* If the new group cannot be created, keep the old one. */
	hs_group_attach(fp->task, unit);
	fp->identified_at = unit->hs->now;
	list_move_tail(&fp->node, &unit->memory.footprints);
}

static struct hs_footprint *hs_first_footprint(struct hs_unit *unit)
{
	return list_first_entry(&unit->memory.footprints, struct hs_footprint, node);
}

/* Notices footprints that have moved into or out of a cgroup with a limit, and not called. */
void hs_footprints_refresh(struct hs_unit *unit)
{
	u32 batch = min_t(u32, unit->memory.nr_footprints, HS_IDENTIFY_BATCH);

	if (!unit->hs->nr_memory_limits || !hs_has_named_cgroups(unit->hs))
		return;
	if (HS_FAIL_ON(unit->hs, batch && list_empty(&unit->memory.footprints)))
		return;
	while (batch-- && unit->hs->now - hs_first_footprint(unit)->identified_at >= HS_ROUND)
		hs_footprint_identify(hs_first_footprint(unit));
	hs_slack_trim(unit);
}

/* Applies a change to the rules for memory, and tells the process if its limit changes. */
void hs_footprint_reload(struct hs_footprint *fp)
{
	hs_footprint_identify(fp);
	if (fp->called_at && hs_quota_limit(fp->task) != fp->limit)
		hs_footprint_ask(fp);
}

/* Scheduling has been switched off or on. */
void hs_footprint_switch(struct hs_footprint *fp)
{
	if (hs_has_automatic_order(fp))
		fp->order = HETSCHED_ORDER_NONE;
	if (fp->stage != HS_PROMISED)
		hs_request_end(fp);
	hs_quota_update(fp->task);
	hs_footprint_ask(fp);
	fp->withdrawn = true;
}
