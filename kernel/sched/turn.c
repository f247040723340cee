// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Long turns in a unit's memory, for processes that do not fit together.
 *
 * Footprints and their groups have a second virtual time, with the same weights
 * and nesting as virtual runtime. It advances for those that are resident while a
 * waiter contends, which is to say that parking others would make room for it. The
 * waiter that is furthest behind goes next. It may have a busy process parked that
 * has caught up with it, and has had a turn long enough to pay for the swap.
 *
 * A resident pays in proportion to how much of the missing room it has, so a small
 * one costs its user little. A group pays at most for the time that passes.
 */
#include "footprint.h"

/* A turn lasts at least this many times its park and restore, which then cost 6%. */
#define HS_TURN_SWAPS		16
#define HS_MIN_TURN		(1ULL * NSEC_PER_SEC)
#define HS_MAX_TURN		(3600ULL * NSEC_PER_SEC)
/* What a swap may take beyond copying. */
#define HS_SWAP_OVERHEAD	(4ULL * NSEC_PER_SEC)
/* Nobody gets further ahead of the first waiter, or behind it, than so many turns. */
#define HS_MAX_TURNS_APART	4
/* The turns that an allocation can borrow so as not to time out. */
#define HS_BORROWED_TURNS	2
#define HS_PART_SHIFT		10

static u64 hs_turn_length(const struct hs_footprint *fp)
{
	/* At 3 GB/s out and 7 GB/s in. */
	u64 guess = div_u64(fp->bytes, 3) + div_u64(fp->bytes, 7);
	u64 swap = clamp_t(u64, fp->swap_ns ?: guess, guess / 8, 4 * guess + HS_SWAP_OVERHEAD);

	return clamp_t(u64, HS_TURN_SWAPS * swap, HS_MIN_TURN, HS_MAX_TURN);
}

/* The virtual time for which @se is charged in @count of the unit's longest turns. */
static u64 hs_turns(const struct hs_entity *se, u32 count)
{
	return hs_to_virtual(count * se->parent->unit->memory.longest_turn, se->weight);
}

static u64 hs_min_vtime(u64 a, u64 b)
{
	return hs_before(a, b) ? a : b;
}

static bool hs_contends(const struct hs_footprint *fp)
{
	return fp->contends && hs_is_waiter(fp);
}

/*
 * An entity that is new, or has been away, starts level with the sibling that is
 * furthest ahead, but within a turn of the first waiter. If it started level with
 * that waiter, a stream of new processes would starve those that have had a turn.
 */
static void hs_turn_place(struct hs_entity *se)
{
	const struct hs_unit *unit = se->parent->unit;
	const struct hs_turns *turns = &se->parent->turns;
	struct hs_residence *residence = &se->residence;
	u64 now = unit->hs->now;

	if (!residence->seen_at || now - residence->seen_at > unit->memory.longest_turn) {
		u64 start = hs_min_vtime(turns->last, turns->first + hs_turns(se, 1));

		residence->vtime = residence->seen_at ? hs_max_vruntime(residence->vtime, start) :
							start;
	}
	residence->vtime = hs_max_vruntime(residence->vtime, turns->floor);
	if (residence->seen_at != now)
		residence->charged = 0;
	residence->seen_at = now;
}

static void hs_turn_note_waiter(struct hs_entity *se, u64 stamp)
{
	for (; se->parent; se = &se->parent->se) {
		struct hs_turns *turns = &se->parent->turns;

		/* The floor follows an update late, once the least waiter is known. */
		if (turns->stamp != stamp)
			turns->floor = hs_max_vruntime(turns->floor, turns->next_floor);
		hs_turn_place(se);
		if (turns->stamp != stamp || hs_before(se->residence.vtime, turns->first)) {
			turns->stamp = stamp;
			turns->first = se->residence.vtime;
			turns->next_floor = turns->first - hs_turns(se, HS_MAX_TURNS_APART);
		}
	}
}

/* Charges @part of @delta to @se and the groups above it. */
static void hs_turn_charge(struct hs_entity *se, u64 part, u64 delta)
{
	for (; se->parent; se = &se->parent->se) {
		struct hs_residence *residence = &se->residence;
		struct hs_turns *turns = &se->parent->turns;
		u64 own, vtime;

		hs_turn_place(se);
		own = min_t(u64, part, hs_excess(delta, residence->charged));
		residence->charged += own;
		vtime = hs_min_vtime(residence->vtime + hs_to_virtual(own, se->weight),
				     turns->first + hs_turns(se, HS_MAX_TURNS_APART));
		residence->vtime = hs_max_vruntime(residence->vtime, vtime);
		turns->last = hs_max_vruntime(turns->last, residence->vtime);
	}
}

/* Charges the residents up to now. Call it before a footprint changes. */
void hs_turn_update(struct hs_unit *unit)
{
	struct hs_unit_memory *memory = &unit->memory;
	u64 delta = min_t(u64, unit->hs->now - memory->clock, HS_ANSWER_TIME);
	u64 stamp = ++unit->hs->last_stamp;
	struct hs_footprint *fp;
	u64 lack = 0;

	memory->clock = unit->hs->now;
	memory->longest_turn = 0;
	hs_for_each_footprint(fp, unit) {
		memory->longest_turn = max_t(u64, memory->longest_turn, hs_turn_length(fp));
		if (hs_contends(fp))
			lack = max_t(u64, lack, fp->lack ?: 1);
	}
	if (!lack) {
		memory->turn_at = unit->hs->now;
		return;
	}

	hs_for_each_footprint(fp, unit)
		if (hs_contends(fp))
			hs_turn_note_waiter(&fp->task->se, stamp);
	hs_for_each_footprint(fp, unit) {
		u64 part = div64_u64(min_t(u64, fp->bytes, lack) << HS_PART_SHIFT, lack);

		if (hs_victim_kind(fp) == HS_VICTIM_BUSY)
			hs_turn_charge(&fp->task->se, delta * part >> HS_PART_SHIFT, delta);
	}
}

/* Has an allocation used up half of the time for which it may wait? */
static bool hs_is_overdue(const struct hs_footprint *fp)
{
	const struct hs_unit *unit = fp->task->unit;

	return hs_is_waiter(fp) && !hs_is_parked(fp) &&
	       unit->hs->now - fp->request_at >= unit->config.memory_wait_ns / 2;
}

/* How far @a's side is ahead of @b's, below their common ancestor. */
static s64 hs_turn_lead(const struct hs_footprint *a, const struct hs_footprint *b)
{
	const struct hs_entity *left = &a->task->se;
	const struct hs_entity *right = &b->task->se;
	u64 lead;

	hs_fair_siblings(&left, &right);
	lead = left->residence.vtime - right->residence.vtime;
	if (hs_is_overdue(a))
		lead -= hs_turns(left, HS_BORROWED_TURNS);
	if (hs_is_overdue(b))
		lead += hs_turns(right, HS_BORROWED_TURNS);
	return lead;
}

/* Has @a the better claim to be resident? */
bool hs_turn_before(const struct hs_footprint *a, const struct hs_footprint *b)
{
	s64 lead = hs_turn_lead(a, b);

	if (lead)
		return lead < 0;
	if (a->request_at != b->request_at)
		return a->request_at < b->request_at;
	return a->task->id.key < b->task->id.key;
}

bool hs_turn_is_next(struct hs_footprint *fp)
{
	struct hs_footprint *other, *first = NULL;
	struct hs_unit *unit = fp->task->unit;

	/* It may only just have begun to contend, and have no place yet. */
	hs_turn_update(unit);
	hs_for_each_footprint(other, unit)
		if (hs_contends(other) && (!first || hs_turn_before(other, first)))
			first = other;
	return first == fp;
}

/*
 * Should @fp leave @room to another waiter, which has yet to see that it is free?
 * Those that could not have had room made are served in order of arrival.
 */
bool hs_turn_gives_way(const struct hs_footprint *fp, u64 room)
{
	const struct hs_unit *unit = fp->task->unit;
	const struct hs_footprint *other;

	hs_for_each_footprint(other, unit) {
		/* Its last call may have come with a figure from before. */
		bool unaware = other->seen_freed != unit->memory.freed ||
			       (!other->lack && other->task->attention);

		if (other == fp || !hs_is_waiter(other) || !unaware || other->want > room ||
		    other->want + fp->want <= room)
			continue;
		if (other->contends && fp->contends ? hs_turn_before(other, fp) :
						      other->request_at < fp->request_at)
			return true;
	}
	return false;
}

bool hs_turn_is_owed(const struct hs_footprint *waiter, const struct hs_footprint *resident)
{
	return hs_turn_lead(resident, waiter) >= 0;
}

/*
 * Turns get shorter as an allocation nears its time-out, since more may be waiting
 * behind it. They shrink no further than the time of a swap.
 */
static u64 hs_turn_shorten(u64 length, const struct hs_footprint *waiter)
{
	const struct hs_unit *unit = waiter->task->unit;
	u64 left = hs_excess(unit->config.memory_wait_ns, unit->hs->now - waiter->request_at);

	length = clamp_t(u64, left / 4, length / HS_TURN_SWAPS, length);
	return min_t(u64, length, unit->config.memory_wait_ns / 8);
}

/*
 * One that has come in out of turn, into room that was free, is counted from the
 * start of the current turn. Otherwise small processes could starve a large one.
 */
bool hs_turn_is_over(const struct hs_footprint *resident, const struct hs_footprint *waiter)
{
	const struct hs_unit *unit = resident->task->unit;
	u64 start = min_t(u64, resident->resident_at, unit->memory.turn_at);
	u64 length = hs_turn_length(resident);

	if (hs_is_overdue(waiter))
		length = hs_turn_shorten(length, waiter);
	return !resident->exclusive && unit->hs->now - start >= length;
}
