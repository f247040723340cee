// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Keeping room for a request. Room is made for one at a time on each unit, the
 * claimant. A claim withdraws every allowance, so that all allocations become
 * requests. Once it is granted, an exclusive promise does the same until the
 * process has taken the memory. Allowances then return as each process next asks.
 *
 * A claim ends if its process stops calling. A promise does not, because the
 * process may be in the middle of a restore, which cannot be repeated.
 */
#include "footprint.h"

/* Has the requests that were told to wait briefly repeated, or with @all, every one. */
void hs_wake_requests(struct hs_unit *unit, const struct hs_footprint *except, bool all)
{
	struct hs_footprint *fp;

	hs_add_work(unit->hs, 2 * unit->memory.nr_footprints);
	hs_for_each_footprint(fp, unit)
		if (fp != except && (fp->answer == HETSCHED_ROOM_SOON ||
				     (all && fp->answer == HETSCHED_ROOM_WAIT)))
			hs_footprint_wake(fp);
}

/* Returns whether it had to ask anybody. */
static bool hs_withdraw_allowances(struct hs_footprint *fp)
{
	struct hs_footprint *other;
	bool asked = false;

	hs_for_each_footprint(other, fp->task->unit) {
		if (other == fp || hs_is_parked(other))
			continue;
		hs_footprint_ask(other);
		other->withdrawn = true;
		asked = true;
	}
	return asked;
}

void hs_claim_begin(struct hs_footprint *fp)
{
	struct hs_unit_memory *memory = &fp->task->unit->memory;

	if (HS_FAIL_ON(fp->task->hs, memory->claimant))
		return;
	memory->claimant = fp;
	memory->claimed_at = fp->task->hs->now;
	memory->surveyed = !hs_withdraw_allowances(fp);
}

/* Takes back the orders that have not been answered. */
void hs_claim_end(struct hs_unit *unit)
{
	struct hs_footprint *fp;

	hs_for_each_footprint(fp, unit)
		if (hs_has_automatic_order(fp))
			fp->order = HETSCHED_ORDER_NONE;
	hs_wake_requests(unit, unit->memory.claimant, false);
	unit->memory.claimant = NULL;
	unit->memory.reserved = false;
}

void hs_claim_check(struct hs_unit *unit)
{
	struct hs_footprint *fp = unit->memory.claimant;

	if (!fp || fp->called_at == unit->hs->now)
		return;
	if (unit->hs->now - fp->called_at >= HS_ANSWER_TIME || hs_footprint_stopped(fp)) {
		fp->contends = false;
		hs_claim_end(unit);
	}
}

static void hs_promise_begin(struct hs_footprint *fp, u64 bytes, bool exclusive)
{
	fp->stage = HS_PROMISED;
	fp->promise = bytes;
	fp->target = hs_resident_bytes(fp) + bytes;
	fp->promised_at = fp->task->hs->now;
	fp->exclusive = exclusive;
	fp->task->unit->memory.nr_promises++;
	fp->task->unit->memory.nr_exclusive += exclusive;
	fp->contends = false;
}

/* Grants the request. */
void hs_promise(struct hs_footprint *fp)
{
	struct hs_unit *unit = fp->task->unit;
	bool claimed = unit->memory.claimant == fp;

	if (HS_FAIL_ON(unit->hs, hs_is_parked(fp) && !(claimed && unit->memory.surveyed)))
		return;
	hs_promise_begin(fp, fp->want, claimed);
	if (claimed)
		hs_claim_end(unit);
}

/* The process is taking what an earlier host granted, or nobody while scheduling was off. */
void hs_promise_adopt(struct hs_footprint *fp)
{
	bool restoring = hs_is_parked(fp);

	hs_promise_begin(fp, max_t(u64, fp->want, restoring ? fp->bytes : 0), restoring);
	if (restoring && !fp->task->hs->off)
		hs_withdraw_allowances(fp);
}

/* Ends the footprint's request at any stage. hs_quota_update() must follow. */
void hs_request_end(struct hs_footprint *fp)
{
	struct hs_unit *unit = fp->task->unit;
	struct hs_unit_memory *memory = &unit->memory;

	if (memory->claimant == fp)
		hs_claim_end(unit);
	if (fp->stage == HS_PROMISED) {
		memory->taken += fp->promise;
		memory->nr_promises--;
		memory->nr_exclusive -= fp->exclusive;
		if (fp->starts_turn) {
			fp->resident_at = unit->hs->now;
			memory->turn_at = unit->hs->now;
		}
		hs_wake_requests(unit, fp, false);
	}
	fp->stage = HS_NO_REQUEST;
	fp->answer = HETSCHED_ROOM_GRANTED;
	fp->asked_others_at = 0;
	fp->departed = 0;
	fp->capacity = 0;
	fp->contends = false;
	fp->exclusive = false;
	fp->starts_turn = false;
}
