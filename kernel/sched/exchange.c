// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A footprint's life on its unit, and HETSCHED_MEMORY. */
#include "footprint.h"

/* These bound every walk. A process's context alone takes some 300 MB of a card. */
#define HS_MAX_FOOTPRINTS	512
#define HS_MAX_USER_FOOTPRINTS	256
/* How many others one call or housekeeping round checks for a move to another cgroup. */
#define HS_IDENTIFY_BATCH	16
/* How long the processes take to find a restarted host, and how young a unit is then. */
#define HS_REJOIN_TIME		(3ULL * NSEC_PER_SEC)
#define HS_RESTART_TIME		(30ULL * NSEC_PER_SEC)
/* Longer than any setting, and short enough for hs_before(). */
#define HS_MAX_IDLE		(1ULL << 60)

#define HS_PARK_FLAGS		(HETSCHED_MEMORY_PARKING | HETSCHED_MEMORY_PARKED)

/* Checks that the unit takes another footprint, and finds its job's quota if there is one. */
static int hs_footprint_check(struct hs_task *task, const struct hs_unit *unit, u64 job,
			      struct hs_quota **quota)
{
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
	if (own >= HS_MAX_USER_FOOTPRINTS)
		return -EDQUOT;
	return unit->memory.nr_footprints >= HS_MAX_FOOTPRINTS ? -ENOSPC : 0;
}

static void hs_footprint_add(struct hs_footprint *fp, struct hs_task *task, struct hs_quota *job)
{
	struct hs_unit_memory *memory = &task->unit->memory;
	u64 now = task->hs->now;
	struct hs_task *holder;

	*fp = (struct hs_footprint){
		.task = task,
		.job = job,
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
	list_for_each_entry(holder, &task->user->holders, user_node)
		if (holder->process == task->process && holder->unit == task->unit &&
		    holder->setup.memory)
			hs_quota_declare(holder);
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
static void hs_footprint_identify(struct hs_footprint *fp)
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
	while (batch-- && unit->hs->now - hs_first_footprint(unit)->identified_at >= HS_ROUND)
		hs_footprint_identify(hs_first_footprint(unit));
	hs_quota_trim(unit);
}

/* Applies a change to the rules for memory, and tells those whose limits it changes. */
void hs_footprints_reload(struct hs_sched *hs)
{
	struct hs_unit *unit;
	u32 left;

	hs_for_each_unit(unit, hs) {
		for (left = unit->memory.nr_footprints; left; left--) {
			struct hs_footprint *fp = hs_first_footprint(unit);

			hs_footprint_identify(fp);
			if (fp->called_at && hs_quota_limit(fp->task) != fp->limit)
				hs_footprint_ask(fp);
		}
		hs_quota_trim(unit);
	}
}

/* Scheduling is being switched off or on. */
void hs_footprints_switch(struct hs_unit *unit)
{
	struct hs_footprint *fp;

	hs_claim_end(unit);
	hs_for_each_footprint(fp, unit) {
		if (fp->stage != HS_PROMISED)
			hs_request_end(fp);
		hs_quota_update(fp->task);
		hs_footprint_ask(fp);
		fp->withdrawn = true;
	}
}

/* Notes what has become of the footprint's order. @before is its flags until this call. */
static void hs_record_parking(struct hs_footprint *fp, u32 before, u32 failure)
{
	struct hs_unit *unit = fp->task->unit;
	u32 begun = fp->flags & ~before;
	u64 now = unit->hs->now;
	bool answered;

	if (begun & HETSCHED_MEMORY_PARKING)
		fp->leaving_at = now;
	if (begun & HETSCHED_MEMORY_PARKED) {
		fp->parks++;
		fp->nr_failures = 0;
	} else if (failure || ((before & HETSCHED_MEMORY_PARKING) && !(fp->flags & HS_PARK_FLAGS))) {
		fp->failure = failure;
		hs_footprint_back_off(fp);
	}
	if ((before & HETSCHED_MEMORY_PARKED) && !hs_is_parked(fp))
		fp->resident_at = now;

	if (fp->order == HETSCHED_ORDER_UNPARK)
		answered = !(fp->flags & HS_PARK_FLAGS) ||
			   (hs_is_parked(fp) && (hs_is_patient(fp) ||
						 (fp->flags & HETSCHED_MEMORY_TAKING)));
	else if (fp->order == HETSCHED_ORDER_PARK_IDLE &&
		 now - fp->active_at < unit->config.park_after_ns)
		answered = true;
	else if (fp->order == HETSCHED_ORDER_PARK_BY_HAND && !fp->order_given)
		answered = false;	/* even if it is parked, it must learn to stay so */
	else
		answered = failure || (fp->flags & HS_PARK_FLAGS);
	if (answered)
		fp->order = HETSCHED_ORDER_NONE;
}

static void hs_record_request(struct hs_footprint *fp, u32 before)
{
	struct hs_unit *unit = fp->task->unit;

	if ((fp->flags & HETSCHED_MEMORY_TAKING) && fp->stage == HS_PROMISED)
		return;
	if (!fp->want || (fp->flags & HETSCHED_MEMORY_TAKING) || fp->stage == HS_PROMISED ||
	    unit->hs->off)
		hs_request_end(fp);
	else if (unit->memory.claimant == fp && ((fp->flags ^ before) & HS_PARK_FLAGS))
		hs_claim_end(unit);

	if (fp->flags & HETSCHED_MEMORY_TAKING) {
		hs_promise_adopt(fp);
	} else if (fp->want && !unit->hs->off) {
		if (fp->stage == HS_NO_REQUEST)
			fp->request_at = unit->hs->now;
		/* The limits may have changed, so they are checked at every call. */
		fp->stage = HS_REQUESTED;
	}
}

/* A footprint that begins in the middle of things on a new unit has had another host. */
static void hs_check_restart(struct hs_unit *unit, const struct hetsched_memory *arg)
{
	if (unit->hs->now - unit->memory.added_at < HS_RESTART_TIME && arg->bytes &&
	    (arg->flags & (HS_PARK_FLAGS | HETSCHED_MEMORY_PATIENT)))
		unit->memory.rejoin_until = unit->hs->now + HS_REJOIN_TIME;
}

static void hs_record(struct hs_footprint *fp, const struct hetsched_memory *arg)
{
	struct hs_unit *unit = fp->task->unit;
	u64 resident = hs_resident_bytes(fp);
	u32 before = fp->flags, order = fp->order;
	bool asked = fp->asked_at;

	if (!fp->called_at)
		hs_check_restart(unit, arg);
	hs_footprint_answered(fp);
	fp->flags = arg->flags;
	if (hs_is_parked(fp))
		fp->flags &= ~HETSCHED_MEMORY_PARKING;
	fp->obstacle = arg->obstacle;
	fp->bytes = min_t(u64, arg->bytes, HS_MAX_MEMORY);
	fp->want = min_t(u64, arg->want, 2 * HS_MAX_MEMORY);
	fp->swap_ns = arg->swap_ns;
	fp->active_at = unit->hs->now - min_t(u64, arg->idle_ns, HS_MAX_IDLE);
	fp->allowance = 0;
	hs_record_parking(fp, before, arg->failure);
	hs_record_request(fp, before);
	hs_quota_update(fp->task);

	resident = hs_excess(resident, hs_resident_bytes(fp));
	unit->memory.freed += resident;
	fp->seen_freed += resident;
	if (resident || asked || order != fp->order || ((before ^ fp->flags) & HS_PARK_FLAGS))
		hs_wake_requests(unit, fp, resident);
}

static u32 hs_decide(struct hs_footprint *fp, u64 free)
{
	u32 answer = hs_is_parked(fp) ? HETSCHED_ROOM_GRANTED : hs_quota_admit(fp);

	if (answer == HETSCHED_ROOM_GRANTED) {
		fp->stage = HS_ADMITTED;
		fp->asked_others_at = 0;
		answer = hs_room_answer(fp, free);
	} else if (fp->task->unit->memory.claimant == fp) {
		hs_claim_end(fp->task->unit);
	}

	if (answer == HETSCHED_ROOM_GRANTED)
		hs_promise(fp);
	else if (answer != HETSCHED_ROOM_SOON && answer != HETSCHED_ROOM_WAIT)
		hs_request_end(fp);
	fp->answer = answer;
	hs_quota_update(fp->task);
	return answer;
}

static void hs_reply(struct hs_footprint *fp, u64 kept, struct hetsched_memory *arg)
{
	struct hs_unit *unit = fp->task->unit;
	struct hs_survey others;

	hs_quota_allow(fp, kept);
	hs_quota_trim(unit);
	hs_take_survey(unit, fp, &others);
	fp->limit = hs_quota_limit(fp->task);
	arg->allowance = fp->allowance;
	arg->limit = fp->limit;
	arg->headroom = hs_quota_headroom(fp);
	arg->reclaimable = others.victims[HS_VICTIM_IDLE];
}

/* While scheduling is off nothing bounds the process, and only orders by hand are given. */
static int hs_reply_off(struct hs_footprint *fp, struct hetsched_memory *arg)
{
	fp->allowance = HETSCHED_UNLIMITED;
	hs_quota_update(fp->task);
	arg->allowance = HETSCHED_UNLIMITED;
	arg->limit = HETSCHED_UNLIMITED;
	arg->headroom = HETSCHED_UNLIMITED;
	arg->reclaimable = 0;
	return fp->order && !arg->want ? 0 : -ESHUTDOWN;
}

int hs_memory_exchange(struct hs_task *task, struct hs_request *req)
{
	struct hetsched_memory *arg = &req->arg.memory;
	struct hs_footprint *fp = task->footprint;
	struct hs_unit *unit = task->unit;
	bool parked, waiting;
	u64 kept;

	if (!fp)
		return -EINVAL;
	if (!unit) {
		hs_footprint_answered(fp);
		return -EIDRM;
	}

	kept = fp->asked_at ? 0 : fp->allowance;
	parked = hs_is_parked(fp);
	waiting = hs_is_waiting(fp);
	hs_turn_update(unit);
	hs_footprint_identify(fp);
	hs_footprints_refresh(unit);
	hs_record(fp, arg);
	hs_claim_check(unit);

	arg->room = fp->stage == HS_REQUESTED ? hs_decide(fp, arg->free) : HETSCHED_ROOM_GRANTED;
	arg->order = fp->order;
	fp->order_given = !task->hs->off || !arg->want;
	fp->seen_freed = unit->memory.freed;
	fp->seen_taken = unit->memory.taken;
	if (parked != hs_is_parked(fp) || (!parked && waiting != hs_is_waiting(fp)))
		fp->state_at = task->hs->now;
	if (task->hs->off)
		return hs_reply_off(fp, arg);
	hs_reply(fp, kept, arg);
	return 0;
}
