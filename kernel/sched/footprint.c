// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A footprint's attention flag and orders, and what can be expected of its process.
 *
 * A process cannot use its allowance while its flag is raised, and only its next
 * call clears the flag. So one that is stopped or does not answer need not be
 * waited for: it will ask before it allocates again.
 */
#include "footprint.h"

/* The time in which a process that answers must begin to carry out an order. */
#define HS_ORDER_TIME		(10ULL * NSEC_PER_SEC)
/* A park or a restore is waited for this long, and a nanosecond for each byte. */
#define HS_TRANSFER_TIME	(60ULL * NSEC_PER_SEC)
/* The pause after a failed park. It doubles with each further failure. */
#define HS_BACK_OFF		(2ULL * NSEC_PER_SEC)
#define HS_MAX_DOUBLINGS	6

struct hs_footprint *hs_footprint_find(const struct hs_sched *hs, u64 id)
{
	struct hs_index *index = hs_index_find(&hs->footprints, id);

	return index ? container_of(index, struct hs_task, id)->footprint : NULL;
}

/* Returns the footprint that the task's process has on the task's unit, or NULL. */
struct hs_footprint *hs_footprint_of_process(const struct hs_task *task)
{
	struct hs_index *index = hs_index_find(&task->unit->memory.processes, task->process);
	struct hs_footprint *fp = index ? container_of(index, struct hs_footprint, process) : NULL;

	return task->process && fp && fp->task->user == task->user ? fp : NULL;
}

bool hs_footprint_stopped(struct hs_footprint *fp)
{
	struct hs_task *task = fp->task;

	if (task->hs->now >= task->refresh_at) {
		task->refresh_at = task->hs->now + HS_REFRESH;
		task->stopped = task->hs->ops->stopped(task);
	}
	return task->stopped;
}

bool hs_footprint_is_silent(const struct hs_footprint *fp)
{
	return fp->asked_at && fp->task->hs->now - fp->asked_at >= HS_ANSWER_TIME;
}

/* Has it been asked to call, and is that worth waiting for? */
bool hs_footprint_is_awaited(struct hs_footprint *fp)
{
	return fp->asked_at && !hs_footprint_is_silent(fp) && !hs_footprint_stopped(fp);
}

static void hs_footprint_set_attention(struct hs_footprint *fp, bool raised)
{
	struct hs_task *task = fp->task;

	if (task->attention == raised)
		return;
	task->attention = raised;
	task->hs->ops->attention(task, raised);
	if (raised)
		task->hs->ops->wake(task);
}

/* Has it report, and give up the slack in its allowance. */
void hs_footprint_ask(struct hs_footprint *fp)
{
	if (!fp->asked_at)
		fp->asked_at = fp->task->hs->now ?: 1;
	hs_footprint_set_attention(fp, true);
}

/* Has it call again, although nobody waits for that. */
void hs_footprint_wake(struct hs_footprint *fp)
{
	hs_footprint_set_attention(fp, true);
}

/* The process is calling. */
void hs_footprint_answered(struct hs_footprint *fp)
{
	fp->called_at = fp->task->hs->now ?: 1;
	fp->asked_at = 0;
	fp->withdrawn = false;
	fp->task->stopped = false;
	hs_footprint_set_attention(fp, false);
}

/* It could not call while the host was stalled. */
void hs_footprint_resume(struct hs_footprint *fp, u64 stall)
{
	u64 now = fp->task->hs->now;

	if (fp->asked_at)
		fp->asked_at = min_t(u64, fp->asked_at + stall, now);
	if (fp->called_at)
		fp->called_at = min_t(u64, fp->called_at + stall, now);
}

void hs_footprint_order(struct hs_footprint *fp, u32 order)
{
	fp->order = order;
	fp->order_given = false;
	fp->failure = HETSCHED_OBSTACLE_NONE;
	if (!hs_is_parking(fp))
		fp->leaving_at = fp->task->hs->now;
	hs_footprint_ask(fp);
}

bool hs_has_automatic_order(const struct hs_footprint *fp)
{
	return fp->order == HETSCHED_ORDER_PARK_IDLE || fp->order == HETSCHED_ORDER_PARK_TURN;
}

/* An attempt to park it has come to nothing. */
void hs_footprint_back_off(struct hs_footprint *fp)
{
	fp->retry_at = fp->task->hs->now + (HS_BACK_OFF << fp->nr_failures);
	fp->nr_failures = min_t(u32, fp->nr_failures + 1, HS_MAX_DOUBLINGS);
}

/* Can its memory be expected to become free? */
bool hs_footprint_is_leaving(struct hs_footprint *fp)
{
	u64 elapsed = fp->task->hs->now - fp->leaving_at;

	/* The thread that would answer may be the one that does the parking. */
	if (hs_is_parking(fp))
		return elapsed < HS_TRANSFER_TIME + fp->bytes && !hs_footprint_stopped(fp);
	return fp->order && fp->order != HETSCHED_ORDER_UNPARK && !hs_is_parked(fp) &&
	       elapsed < HS_ORDER_TIME && !hs_footprint_is_silent(fp) && !hs_footprint_stopped(fp);
}

/* Can its promise be expected to end? It lasts even if not. */
bool hs_footprint_is_taking(struct hs_footprint *fp)
{
	u64 limit = hs_is_parked(fp) ? HS_TRANSFER_TIME + fp->bytes : HS_ANSWER_TIME;
	/* The promise for a restore also covers an allocation that follows it. */
	u64 start = max_t(u64, fp->promised_at, fp->resident_at);

	return fp->stage == HS_PROMISED && fp->task->hs->now - start < limit &&
	       !hs_footprint_stopped(fp);
}

bool hs_unit_is_restoring(const struct hs_unit *unit)
{
	struct hs_footprint *fp;

	if (!unit->memory.nr_promises)
		return false;
	hs_add_work(unit->hs, unit->memory.nr_footprints);
	hs_for_each_footprint(fp, unit)
		if (hs_is_parked(fp) && hs_footprint_is_taking(fp))
			return true;
	return false;
}

/*
 * A process may have become active since its last call, so one that counts as idle
 * here may not be. The converse does not happen.
 */
enum hs_victim hs_victim_kind(struct hs_footprint *fp)
{
	const struct hetsched_unit *config = &fp->task->unit->config;
	u64 now = fp->task->hs->now;

	if ((config->flags & HETSCHED_UNIT_NO_PARKING) || fp->obstacle || fp->order ||
	    hs_is_parking(fp) || !hs_resident_bytes(fp) || now < fp->retry_at ||
	    hs_footprint_is_silent(fp) || (fp->task->stopped && hs_footprint_stopped(fp)))
		return HS_VICTIM_NONE;
	if (hs_is_waiter(fp))
		return HS_VICTIM_WAITING;
	if (fp->stage == HS_NO_REQUEST && now - fp->active_at >= config->park_after_ns)
		return HS_VICTIM_IDLE;
	return HS_VICTIM_BUSY;
}
