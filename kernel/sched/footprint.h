/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The part of the policy's private header that is about footprints. policy.h says
 * where these files lie among the layers.
 *
 * Footprints need no tick. Whoever waits for anything here calls again about ten
 * times a second, and decisions and time-outs happen during those calls. A unit's
 * footprints are few, so the sums over them are found by walking them.
 */
#ifndef _HS_FOOTPRINT_H
#define _HS_FOOTPRINT_H

#include "policy.h"

/* How long a process that runs is given to answer its attention flag. */
#define HS_ANSWER_TIME		(2ULL * NSEC_PER_SEC)
/* How long a request that is not patient waits while nothing is being moved. */
#define HS_SOON_TIME		(5ULL * NSEC_PER_SEC)
/* How long it or a task waits, whatever is being moved. */
#define HS_MAX_SOON_TIME	(300ULL * NSEC_PER_SEC)

/* Who can be parked to make room, in the order in which they are chosen. */
enum hs_victim {
	HS_VICTIM_IDLE,
	HS_VICTIM_WAITING,
	HS_VICTIM_BUSY,
	HS_VICTIM_NONE,
};

/* Sums over a unit's footprints, except the one that asks. */
struct hs_survey {
	u64 counted;			/* bytes resident or promised */
	u64 promised;
	u64 leaving;			/* of counted: being parked, or about to be */
	u64 parking;			/* of leaving: some of it may be free already */
	u64 waiting;			/* of counted: held by those who wait for more */
	u64 own;			/* of counted: the same process's, and not parkable */
	u64 victims[HS_VICTIM_NONE + 1];
	bool awaited;			/* an allowance has yet to be given up */
	bool taking;			/* a promise from before the claim is being taken */
	bool waiters;
};

#define hs_for_each_footprint(fp, unit) list_for_each_entry(fp, &(unit)->memory.footprints, node)

static inline bool hs_is_parked(const struct hs_footprint *fp)
{
	return fp->flags & HETSCHED_MEMORY_PARKED;
}

static inline bool hs_is_parking(const struct hs_footprint *fp)
{
	return fp->flags & HETSCHED_MEMORY_PARKING;
}

static inline bool hs_is_patient(const struct hs_footprint *fp)
{
	return fp->flags & HETSCHED_MEMORY_PATIENT;
}

static inline bool hs_goes_by_count(const struct hs_footprint *fp)
{
	return fp->flags & HETSCHED_MEMORY_BY_COUNT;
}

/* Does it wait for room? A process that is parked and only tries does not. */
static inline bool hs_is_waiting(const struct hs_footprint *fp)
{
	return fp->stage == HS_ADMITTED && (hs_is_patient(fp) || !hs_is_parked(fp));
}

/* Does it wait patiently, and is it still calling? */
static inline bool hs_is_waiter(const struct hs_footprint *fp)
{
	return fp->stage == HS_ADMITTED && hs_is_patient(fp) &&
	       fp->task->hs->now - fp->called_at < HS_ANSWER_TIME;
}

static inline u64 hs_resident_bytes(const struct hs_footprint *fp)
{
	return hs_is_parked(fp) ? 0 : fp->bytes;
}

/* What it has on the unit, or will have once it has taken what it was granted. */
static inline u64 hs_committed_bytes(const struct hs_footprint *fp)
{
	u64 bytes = hs_resident_bytes(fp);

	return fp->stage == HS_PROMISED && fp->target > bytes ? fp->target : bytes;
}

/* What the process may have with no slack. The room for a restore is no growth. */
static inline u64 hs_granted_bytes(const struct hs_footprint *fp)
{
	return hs_is_parked(fp) ? fp->bytes : hs_committed_bytes(fp);
}

/* What the unit's footprints have there, beyond what tasks have declared. */
static inline u64 hs_footprint_bytes(const struct hs_unit *unit)
{
	return unit->memory.undeclared;
}

/* Does every allocation on the unit need a request, so that room can be kept? */
static inline bool hs_holds_back(const struct hs_unit *unit)
{
	return unit->memory.claimant || unit->memory.nr_exclusive;
}

/* footprint.c: a footprint's attention flag and orders */
struct hs_footprint *hs_footprint_find(const struct hs_sched *hs, u64 id);
struct hs_footprint *hs_footprint_of_process(const struct hs_task *task);
bool hs_footprint_stopped(struct hs_footprint *fp);
bool hs_footprint_is_silent(const struct hs_footprint *fp);
bool hs_footprint_is_awaited(struct hs_footprint *fp);
void hs_footprint_ask(struct hs_footprint *fp);
void hs_footprint_wake(struct hs_footprint *fp);
void hs_footprint_answered(struct hs_footprint *fp);
void hs_footprint_resume(struct hs_footprint *fp, u64 stall);
void hs_footprint_order(struct hs_footprint *fp, u32 order);
bool hs_has_automatic_order(const struct hs_footprint *fp);
void hs_footprint_back_off(struct hs_footprint *fp);
bool hs_footprint_is_leaving(struct hs_footprint *fp);
bool hs_footprint_is_taking(struct hs_footprint *fp);
bool hs_unit_is_restoring(const struct hs_unit *unit);
enum hs_victim hs_victim_kind(struct hs_footprint *fp);

/* quota.c: memory limits */
struct hs_quota *hs_quota_at(const struct hs_task *task, u32 i, u64 *limit);
void hs_quota_count(struct hs_quota *quota, const struct hs_task *task, int sign);
void hs_quota_update(struct hs_task *task);
bool hs_quota_declare(struct hs_task *task);
u64 hs_quota_limit(const struct hs_task *task);
u64 hs_quota_headroom(const struct hs_footprint *fp);
bool hs_quota_accepts(const struct hs_unit *unit, struct hs_task *task);
bool hs_quota_fits_task(const struct hs_task *task);

#define hs_for_each_quota(quota, limit, i, task) \
	for ((i) = 0; ((quota) = hs_quota_at(task, i, &(limit))); (i)++)

/* slack.c: allowances, and checking a request against the limits */
void hs_quota_of_unit(struct hs_unit *unit, struct hs_quota *quota);
void hs_slack_allow(struct hs_footprint *fp, u64 before);
void hs_slack_trim(struct hs_unit *unit);
u32 hs_quota_admit(struct hs_footprint *fp);

/* turn.c: long turns in a unit's memory */
void hs_turn_update(struct hs_unit *unit);
bool hs_turn_before(const struct hs_footprint *a, const struct hs_footprint *b);
bool hs_turn_is_next(struct hs_footprint *fp);
bool hs_turn_gives_way(const struct hs_footprint *fp, u64 room);
bool hs_turn_is_owed(const struct hs_footprint *waiter, const struct hs_footprint *resident);
bool hs_turn_is_over(const struct hs_footprint *resident, const struct hs_footprint *waiter);

/* reclaim.c: choosing the footprints to park */
void hs_take_survey(struct hs_unit *unit, const struct hs_footprint *except,
		    struct hs_survey *survey);
bool hs_reclaim(struct hs_footprint *fp, u64 bytes, enum hs_victim last, bool order);
bool hs_reclaim_for_task(struct hs_task *task);

/* claim.c: keeping room for a request */
void hs_wake_requests(struct hs_unit *unit, const struct hs_footprint *except, bool all);
void hs_claim_begin(struct hs_footprint *fp);
void hs_claim_end(struct hs_unit *unit);
void hs_claim_check(struct hs_unit *unit);
void hs_promise(struct hs_footprint *fp);
void hs_promise_adopt(struct hs_footprint *fp);
void hs_request_end(struct hs_footprint *fp);

/* room.c: answering a request */
u32 hs_room_answer(struct hs_footprint *fp, u64 free);

/* attach.c: a footprint's life on its unit */
int hs_footprint_join(struct hs_task *task, const struct hetsched_setup *setup);
void hs_footprint_leave(struct hs_footprint *fp);
void hs_footprint_identify(struct hs_footprint *fp);
void hs_footprints_refresh(struct hs_unit *unit);
void hs_footprint_reload(struct hs_footprint *fp);
void hs_footprint_switch(struct hs_footprint *fp);

/* exchange.c: HETSCHED_MEMORY */
int hs_memory_exchange(struct hs_task *task, struct hs_request *req);

#endif /* _HS_FOOTPRINT_H */
