// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Answering a request for memory.
 *
 * The driver says what fits: each request comes with what the device has free. One
 * that fits is granted, unless it is a restore. Anything that cannot be undone (a
 * restore, an order to park, a refusal) first takes the claim, waits for the others
 * to report, and then decides on a figure that was measured after they did.
 *
 * Even so, a figure is older than the call that brings it. What has been freed or
 * taken since the caller's previous call may or may not be in it.
 */
#include "footprint.h"

/* A driver frees a process's memory some time after it has ended: as a rule, and at most. */
#define HS_EXIT_TIME		(2ULL * NSEC_PER_SEC)
#define HS_MAX_EXIT_TIME	(10ULL * NSEC_PER_SEC)
/* After so many failures in a row, nobody hopes any more that a process will park. */
#define HS_MAX_FAILURES		3

/* How things stand for one request. */
struct hs_outlook {
	struct hs_survey others;
	u64 free;
	u64 least;			/* the room that is certainly there */
	u64 most;			/* the room that may be there */
	u64 coming;			/* bytes that are about to be freed */
	u64 held;			/* bytes that others could free in the end */
	bool stale;			/* a new figure may show that it fits */
};

static void hs_room_by_count(struct hs_footprint *fp, struct hs_outlook *out)
{
	struct hs_unit *unit = fp->task->unit;
	u64 own = hs_resident_bytes(fp);
	struct hs_quota whole;

	hs_quota_of_unit(unit, &whole);
	out->most = hs_excess((whole.limit ?: 4 * HS_MAX_MEMORY) + hs_excess(fp->declared, own),
			      whole.sum.used);
	/* Room is being kept for one whose driver has said what there is. */
	if (unit->memory.nr_exclusive)
		out->most = min_t(u64, out->most,
				  hs_excess(unit->memory.capacity, out->others.counted + own));
	out->least = whole.limit ? hs_excess(out->most, whole.sum.slack) : out->most;
	out->free = out->most + out->others.promised;
}

static void hs_room_by_driver(struct hs_footprint *fp, u64 free, struct hs_outlook *out)
{
	const struct hs_unit *unit = fp->task->unit;
	u64 freed = min_t(u64, unit->memory.freed - fp->seen_freed, HS_MAX_MEMORY);
	u64 taken = unit->memory.taken - fp->seen_taken;

	out->free = min_t(u64, free, HS_MAX_MEMORY);
	out->least = hs_excess(out->free, out->others.promised);
	out->most = hs_excess(out->free + freed, out->others.promised);
	/* An allocation that fails does no harm, unless it takes room that is being kept. */
	if (hs_holds_back(unit) || hs_is_parked(fp))
		out->least = hs_excess(out->least, taken);
	out->stale = out->least < fp->want && fp->want <= out->most;
	out->held += freed;
}

/* The bytes that are free, and those of resident footprints. */
static u64 hs_capacity(const struct hs_footprint *fp, const struct hs_outlook *out)
{
	return hs_resident_bytes(fp) + out->others.counted +
	       hs_excess(out->free, out->others.promised);
}

/* What has ended during the request, and is still missing from the figure. */
static u64 hs_yet_to_be_freed(struct hs_footprint *fp, const struct hs_outlook *out)
{
	if (!fp->departed && !out->others.parking)
		fp->capacity = hs_capacity(fp, out);
	if (fp->task->hs->now - fp->departed_at >= HS_EXIT_TIME)
		return 0;
	if (!fp->capacity)
		return fp->departed;
	return min_t(u64, fp->departed, hs_excess(fp->capacity, hs_capacity(fp, out)));
}

static void hs_look(struct hs_footprint *fp, u64 free, struct hs_outlook *out)
{
	struct hs_unit *unit = fp->task->unit;
	u64 since = unit->hs->now - fp->departed_at;

	memset(out, 0, sizeof(*out));
	hs_take_survey(unit, fp, &out->others);
	out->held = out->others.counted - out->others.own +
		    hs_excess(unit->usage.memory, fp->declared) +
		    (since < HS_MAX_EXIT_TIME ? fp->departed : 0);
	if (hs_goes_by_count(fp))
		hs_room_by_count(fp, out);
	else
		hs_room_by_driver(fp, free, out);
	out->coming = out->others.leaving + hs_yet_to_be_freed(fp, out);
	fp->lack = hs_excess(fp->want, out->most);
}

static bool hs_is_rejoining(const struct hs_unit *unit)
{
	return unit->hs->now < unit->memory.rejoin_until;
}

static bool hs_never_fits(const struct hs_footprint *fp, const struct hs_outlook *out)
{
	return !hs_is_parked(fp) && !hs_is_rejoining(fp->task->unit) &&
	       fp->want > out->free + out->held;
}

/*
 * Do all waiters need memory that other waiters hold, with nobody to park? Then the
 * one that began to wait last is refused, of those that have memory to give up.
 */
static bool hs_breaks_deadlock(const struct hs_footprint *fp, const struct hs_outlook *out)
{
	u64 running = hs_excess(out->held, out->others.waiting) + out->others.leaving;
	const struct hs_unit *unit = fp->task->unit;
	const struct hs_footprint *other;

	if (!hs_is_patient(fp) || !hs_resident_bytes(fp) || !out->others.waiting ||
	    hs_is_rejoining(unit))
		return false;
	hs_for_each_footprint(other, unit) {
		if (!hs_is_waiter(other))
			continue;
		if (other->contends || other->lack <= running ||
		    (unit->hs->now < other->retry_at && other->nr_failures < HS_MAX_FAILURES))
			return false;
		if (hs_resident_bytes(other) && other->request_at > fp->request_at)
			return false;
	}
	return true;
}

/* A busy process is parked only for one that can give it a turn back. */
static enum hs_victim hs_last_victim(const struct hs_footprint *fp)
{
	bool parkable = hs_is_parked(fp) ? fp->obstacle != HETSCHED_OBSTACLE_UNPROVEN :
					   !fp->obstacle;

	if (!hs_is_patient(fp))
		return HS_VICTIM_IDLE;
	return parkable ? HS_VICTIM_BUSY : HS_VICTIM_WAITING;
}

static u64 hs_victim_bytes(const struct hs_outlook *out, enum hs_victim last)
{
	u64 bytes = 0;
	u32 kind;

	for (kind = 0; kind <= last; kind++)
		bytes += out->others.victims[kind];
	return bytes;
}

/* Is there room, or is it coming, or can it be made now? With @order, has it made. */
static bool hs_make_room(struct hs_footprint *fp, const struct hs_outlook *out, bool order)
{
	u64 lack = hs_excess(fp->lack, out->coming);
	enum hs_victim last = HS_VICTIM_IDLE;

	if (!lack)
		return true;
	if (lack > hs_victim_bytes(out, last)) {
		if (!fp->contends || !hs_turn_is_next(fp))
			return false;
		last = hs_last_victim(fp);
	}
	if (!hs_reclaim(fp, lack, last, order))
		return false;
	fp->starts_turn |= order;
	return true;
}

static u32 hs_not_now(const struct hs_footprint *fp)
{
	return hs_is_patient(fp) ? HETSCHED_ROOM_WAIT : HETSCHED_ROOM_SOON;
}

/* May the request be granted without the claim? */
static bool hs_fits_beside(const struct hs_footprint *fp, const struct hs_outlook *out)
{
	const struct hs_unit_memory *memory = &fp->task->unit->memory;
	u64 staying = hs_excess(out->others.counted, out->others.leaving) + fp->bytes;

	if (hs_is_parked(fp) || fp->want > out->least ||
	    HS_FAIL_ON(fp->task->hs, memory->reserved && !memory->claimant))
		return false;
	return !memory->reserved ||
	       staying + fp->want + memory->claimant->want <= memory->capacity;
}

static u32 hs_answer_claimant(struct hs_footprint *fp, const struct hs_outlook *out)
{
	struct hs_unit *unit = fp->task->unit;
	struct hs_unit_memory *memory = &unit->memory;

	if (!memory->surveyed) {
		memory->surveyed = !out->others.awaited;
		if (memory->surveyed)
			hs_footprint_wake(fp);
		return HETSCHED_ROOM_SOON;
	}
	/* What an unfinished park has freed is taken back if the park fails. */
	if (fp->want + out->others.parking <= out->least)
		return hs_is_parked(fp) && hs_is_rejoining(unit) ? HETSCHED_ROOM_SOON :
								   HETSCHED_ROOM_GRANTED;
	/* What has been taken of a promise is missing from the figure too. */
	if (out->others.taking || hs_make_room(fp, out, true))
		return HETSCHED_ROOM_SOON;

	hs_claim_end(unit);
	if (hs_breaks_deadlock(fp, out))
		return HETSCHED_ROOM_DEADLOCK;
	return hs_is_patient(fp) ? HETSCHED_ROOM_WAIT : HETSCHED_ROOM_BUSY;
}

static u32 hs_answer(struct hs_footprint *fp, u64 free)
{
	struct hs_unit *unit = fp->task->unit;
	struct hs_unit_memory *memory = &unit->memory;
	bool claims = memory->claimant == fp;
	struct hs_outlook out;
	bool viable;

	hs_look(fp, free, &out);
	if (fp->answer == HETSCHED_ROOM_WAIT && hs_is_patient(fp) && fp->want <= out.least &&
	    hs_turn_gives_way(fp, out.least))
		return HETSCHED_ROOM_WAIT;
	fp->contends = hs_is_patient(fp) &&
		       fp->lack <= out.coming + hs_victim_bytes(&out, hs_last_victim(fp));
	if (!claims && hs_fits_beside(fp, &out))
		return HETSCHED_ROOM_GRANTED;
	if (hs_is_parked(fp) && !hs_is_patient(fp) &&
	    (fp->lack || out.others.waiters || (memory->claimant && !claims)))
		return HETSCHED_ROOM_BUSY;
	/* The others' bytes are exact only while they have no allowances. */
	if ((hs_holds_back(unit) || memory->nr_footprints == 1) && !out.others.awaited &&
	    hs_never_fits(fp, &out))
		return HETSCHED_ROOM_NEVER;
	if (out.stale) {
		hs_footprint_wake(fp);
		return claims ? HETSCHED_ROOM_SOON : hs_not_now(fp);
	}
	if (memory->claimant && !claims)
		return hs_not_now(fp);

	viable = hs_make_room(fp, &out, false);
	if (!claims && hs_is_patient(fp) && !viable && !hs_never_fits(fp, &out) &&
	    !hs_breaks_deadlock(fp, &out))
		return HETSCHED_ROOM_WAIT;
	if (!claims)
		hs_claim_begin(fp);
	if (!claims || !out.others.parking)
		memory->capacity = hs_capacity(fp, &out);
	memory->reserved = viable;
	/* The others have only just been asked, which the survey does not show. */
	if (!claims && !memory->surveyed)
		return HETSCHED_ROOM_SOON;
	if (memory->surveyed && hs_never_fits(fp, &out))
		return HETSCHED_ROOM_NEVER;
	return hs_answer_claimant(fp, &out);
}

/* The request has come with no figure. */
static u32 hs_answer_blind(struct hs_footprint *fp)
{
	struct hs_unit *unit = fp->task->unit;
	struct hs_survey others;

	if (!hs_holds_back(unit) && !hs_is_parked(fp))
		return HETSCHED_ROOM_GRANTED;
	if (unit->memory.claimant == fp)
		hs_claim_end(unit);
	fp->contends = false;
	/* This notes whether there is progress. */
	hs_take_survey(unit, fp, &others);
	if (fp->answer != HETSCHED_ROOM_SOON)
		hs_footprint_wake(fp);
	return HETSCHED_ROOM_SOON;
}

static u32 hs_check_time(const struct hs_footprint *fp, u32 answer)
{
	const struct hs_unit *unit = fp->task->unit;
	u64 waited = unit->hs->now - fp->request_at;
	u64 stuck = min_t(u64, waited, unit->hs->now - unit->memory.progress_at);
	bool too_long = stuck >= HS_SOON_TIME || waited >= HS_MAX_SOON_TIME;

	if (answer != HETSCHED_ROOM_SOON && answer != HETSCHED_ROOM_WAIT)
		return answer;
	if (!hs_is_patient(fp))
		return too_long ? HETSCHED_ROOM_BUSY : answer;
	if (hs_is_parked(fp) || hs_is_parking(fp) || waited < unit->config.memory_wait_ns)
		return answer;
	/* Room that is being made for it is not given up. */
	return answer == HETSCHED_ROOM_WAIT || too_long ? HETSCHED_ROOM_TIMEOUT : answer;
}

/* Returns an enum hetsched_room for a request that the limits have passed. */
u32 hs_room_answer(struct hs_footprint *fp, u64 free)
{
	struct hs_unit *unit = fp->task->unit;

	if (hs_is_parking(fp)) {
		if (hs_footprint_is_leaving(fp))
			unit->memory.progress_at = unit->hs->now;
		fp->contends = false;
		return hs_check_time(fp, hs_not_now(fp));
	}
	if (free == HETSCHED_UNLIMITED && !hs_goes_by_count(fp))
		return hs_check_time(fp, hs_answer_blind(fp));
	return hs_check_time(fp, hs_answer(fp, free));
}
