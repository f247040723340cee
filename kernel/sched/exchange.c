// SPDX-License-Identifier: GPL-2.0 OR MIT
/* HETSCHED_MEMORY: recording a footprint's state, and replying. */
#include "footprint.h"

/* How long the processes take to find a restarted host, and how young a unit is then. */
#define HS_REJOIN_TIME		(3ULL * NSEC_PER_SEC)
#define HS_RESTART_TIME		(30ULL * NSEC_PER_SEC)
/* Longer than any setting, and short enough for hs_before(). */
#define HS_MAX_IDLE		(1ULL << 60)

#define HS_PARK_FLAGS		(HETSCHED_MEMORY_PARKING | HETSCHED_MEMORY_PARKED)

/* Notes what has become of the footprint's order. @before is its flags until this call. */
static void hs_record_parking(struct hs_footprint *fp, u32 before, u32 failure)
{
	struct hs_unit *unit = fp->task->unit;
	u32 begun = fp->flags & ~before, ended = before & ~fp->flags;
	u64 now = unit->hs->now;
	bool answered;

	if (begun & HETSCHED_MEMORY_PARKING)
		fp->leaving_at = now;
	if (begun & HETSCHED_MEMORY_PARKED) {
		fp->parks++;
		fp->nr_failures = 0;
	} else if (failure || (ended & HETSCHED_MEMORY_PARKING)) {
		fp->failure = failure;
		hs_footprint_back_off(fp);
	}
	if (ended & HETSCHED_MEMORY_PARKED)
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

/*
 * An allocation that waits when its process parks is granted with the restore, which
 * no limit refuses. So it counts meanwhile. Call this before @arg is recorded.
 */
static u64 hs_suspended_bytes(const struct hs_footprint *fp, const struct hetsched_memory *arg)
{
	bool given_up = hs_is_parked(fp) && !(arg->flags & HETSCHED_MEMORY_PATIENT);

	if (arg->flags & HETSCHED_MEMORY_PARKED)
		return given_up ? 0 : fp->suspended;
	if (!(arg->flags & HETSCHED_MEMORY_PARKING) || arg->want)
		return 0;
	return fp->stage == HS_ADMITTED && !hs_is_parked(fp) ? fp->want : fp->suspended;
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
	fp->suspended = hs_suspended_bytes(fp, arg);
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

	hs_slack_allow(fp, kept);
	hs_slack_trim(unit);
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
