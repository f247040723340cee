// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Choosing the footprints to park: those idle for longest, then those that wait for
 * memory themselves, then busy ones that are furthest ahead. None is parked unless
 * the choice makes enough room, and none that the others make unnecessary.
 */
#include "footprint.h"

#define hs_victim_of(rb) rb_entry(rb, struct hs_footprint, victim_node)

static void hs_survey_leaving(struct hs_footprint *fp, struct hs_survey *survey)
{
	struct hs_unit *unit = fp->task->unit;

	if (hs_footprint_is_leaving(fp)) {
		unit->memory.progress_at = unit->hs->now;
		survey->leaving += fp->bytes;
		survey->parking += hs_is_parking(fp) ? fp->bytes : 0;
	} else if (hs_has_automatic_order(fp)) {
		/* Nobody relies on the order any more, so it must not be carried out late. */
		fp->order = HETSCHED_ORDER_NONE;
		hs_footprint_back_off(fp);
	}
}

static void hs_survey_promise(struct hs_footprint *fp, struct hs_survey *survey)
{
	struct hs_unit *unit = fp->task->unit;

	survey->promised += fp->promise;
	if (!hs_footprint_is_taking(fp))
		return;
	if (hs_is_parked(fp))
		unit->memory.progress_at = unit->hs->now;
	if (!unit->memory.claimant || fp->promised_at <= unit->memory.claimed_at)
		survey->taking = true;
}

void hs_take_survey(struct hs_unit *unit, const struct hs_footprint *except,
		    struct hs_survey *survey)
{
	struct hs_footprint *fp;

	memset(survey, 0, sizeof(*survey));
	hs_add_work(unit->hs, 4 * unit->memory.nr_footprints);
	hs_for_each_footprint(fp, unit) {
		if (fp == except)
			continue;
		hs_survey_leaving(fp, survey);
		if (fp->stage == HS_PROMISED)
			hs_survey_promise(fp, survey);
		if (fp->withdrawn && !survey->awaited)
			survey->awaited = hs_footprint_is_awaited(fp);
		if (hs_is_waiter(fp)) {
			survey->waiters = true;
			survey->waiting += hs_resident_bytes(fp);
		}
		survey->counted += hs_committed_bytes(fp);
		if (fp->obstacle && except && except->task->process &&
		    except->task->process == fp->task->process)
			survey->own += hs_committed_bytes(fp);
		survey->victims[hs_victim_kind(fp)] += hs_resident_bytes(fp);
	}
}

static bool hs_victim_less(struct rb_node *left, const struct rb_node *right)
{
	const struct hs_footprint *a = hs_victim_of(left);
	const struct hs_footprint *b = hs_victim_of(right);

	if (a->victim != b->victim)
		return a->victim < b->victim;
	return a->victim == HS_VICTIM_IDLE ? hs_before(a->active_at, b->active_at) :
					     hs_turn_before(b, a);
}

/* Puts in @chosen, which is empty, victims that have @bytes together. Else returns false. */
static bool hs_choose_victims(struct hs_unit *unit, const struct hs_footprint *claimant, u64 bytes,
			      enum hs_victim last, struct list_head *chosen)
{
	struct rb_root candidates = { .rb_node = NULL };
	struct hs_footprint *fp, *next;
	struct rb_node *node;
	u64 sum = 0;

	hs_for_each_footprint(fp, unit) {
		fp->victim = fp == claimant ? HS_VICTIM_NONE : hs_victim_kind(fp);
		if (fp->victim <= last &&
		    (fp->victim != HS_VICTIM_BUSY || hs_turn_is_owed(claimant, fp)))
			rb_add(&fp->victim_node, &candidates, hs_victim_less);
	}
	for (node = rb_first(&candidates); node && sum < bytes; node = rb_next(node)) {
		list_add(&hs_victim_of(node)->chosen_node, chosen);
		sum += hs_victim_of(node)->bytes;
	}
	if (sum < bytes)
		return false;

	list_for_each_entry_safe(fp, next, chosen, chosen_node) {
		if (sum - fp->bytes >= bytes) {
			sum -= fp->bytes;
			list_del(&fp->chosen_node);
		}
	}
	return true;
}

static bool hs_reclaim_on(struct hs_unit *unit, const struct hs_footprint *claimant, u64 bytes,
			  enum hs_victim last, bool order)
{
	struct hs_footprint *fp;
	struct list_head chosen;

	INIT_LIST_HEAD(&chosen);
	if (!hs_choose_victims(unit, claimant, bytes, last, &chosen))
		return false;
	/* Taking another instead, whose turn happens to be over, would defeat the weights. */
	list_for_each_entry(fp, &chosen, chosen_node)
		if (fp->victim == HS_VICTIM_BUSY && !hs_turn_is_over(fp, claimant))
			return false;
	if (order)
		list_for_each_entry(fp, &chosen, chosen_node)
			hs_footprint_order(fp, fp->victim == HS_VICTIM_IDLE ?
					   HETSCHED_ORDER_PARK_IDLE : HETSCHED_ORDER_PARK_TURN);
	return true;
}

/*
 * Can @bytes be freed for @fp now, by parking victims of the kinds up to @last? If
 * so, and with @order, orders them to park.
 */
bool hs_reclaim(struct hs_footprint *fp, u64 bytes, enum hs_victim last, bool order)
{
	return hs_reclaim_on(fp->task->unit, fp, bytes, last, order);
}

/*
 * Has idle footprints parked if that lets the task's declared memory fit beside the
 * rest. Returns whether the task should wait for that, or for a restore whose room it
 * might take. It waits for no other footprint: the unit's memory is only a guess at
 * what the driver will allow.
 */
bool hs_reclaim_for_task(struct hs_task *task)
{
	struct hs_unit *unit = task->unit;
	struct hs_footprint *own;
	struct hs_survey survey;
	u64 lack;

	if (!unit->config.memory || !unit->memory.nr_footprints)
		return false;
	if (task->hs->now - task->state_at >= HS_MAX_SOON_TIME)
		return false;
	if (hs_unit_is_restoring(unit))
		return true;

	own = hs_footprint_of_process(task);
	lack = hs_excess(task->setup.memory, own ? own->task->counted.used : 0);
	lack = hs_excess(lack + hs_footprint_bytes(unit), hs_memory_available(unit));
	if (!lack)
		return false;

	hs_take_survey(unit, own, &survey);
	return lack <= survey.leaving ||
	       hs_reclaim_on(unit, own, lack - survey.leaving, HS_VICTIM_IDLE, true);
}
