/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The part of the policy's private header that is about outsiders. policy.h says
 * where these files lie among the layers.
 *
 * An outsider never holds or waits, so no task waits for one. What is known of it
 * comes in lumps and late, which rules out the short memory of virtual runtime and
 * token buckets: the sums here reach back some seconds. They need no tick, and are
 * kept only on a unit whose outsiders have been charged lately.
 */
#ifndef _HS_OUTSIDER_H
#define _HS_OUTSIDER_H

#include "policy.h"

/* The time from a use of the device until it has been charged, at most. */
#define HS_OUTSIDE_LAG		(1500ULL * NSEC_PER_MSEC)
/* What was last heard of an outsider is believed for so long. */
#define HS_OUTSIDE_SILENCE	(3ULL * NSEC_PER_SEC)
/* The most device time that is held against anyone. The watcher throttles by its size. */
#define HS_OUTSIDE_LEAD		(6ULL * NSEC_PER_SEC)

#define hs_for_each_outsider(outsider, unit) \
	list_for_each_entry(outsider, &(unit)->outside.charged, node)

/* The hooks in the paths of tasks are called only if so. */
static inline bool hs_has_outsiders(const struct hs_unit *unit)
{
	return unit->outside.charged.next != &unit->outside.charged;
}

/* remainder.c: the part of a unit's time that outsiders leave */
void hs_outsider_note(struct hs_outsider *outsider, u32 busy);
void hs_outsider_forget(struct hs_outsider *outsider);
void hs_remainder_update(struct hs_unit *unit, u64 delta);
u32 hs_device_load(const struct hs_unit *unit);
u64 hs_remainder_of(const struct hs_unit *unit, u64 delta);
u64 hs_remainder_claim(struct hs_unit *unit, u64 delta);

/* contend.c: shares among tasks and outsiders together */
void hs_contend_until(struct hs_group *user, u64 until);
void hs_contend_end(struct hs_group *group);
void hs_contend_charge(struct hs_task *task, u64 used);
void hs_contend_note(struct hs_task *task, u64 present, u64 used);
u64 hs_priority_cost(const struct hs_task *task, u64 delta);
void hs_contend_update(struct hs_unit *unit);
u64 hs_contend_lead(const struct hs_task *task);
u64 hs_contend_excess(const struct hs_task *task);

/* outsider.c: an outsider's life, and HETSCHED_CHARGE */
int hs_outsider_join(struct hs_task *task, struct hs_unit *unit);
void hs_outsider_leave(struct hs_outsider *outsider);
int hs_outsider_charge(struct hs_task *task, struct hs_request *req);

#endif /* _HS_OUTSIDER_H */
