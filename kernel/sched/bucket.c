// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Token buckets of slot time, which fill at a set part of a unit's capacity.
 *
 * A bucket closes when it is empty, and opens again only once it holds
 * HS_REOPEN's worth of filling. Without that hysteresis, a party at the edge of
 * its budget would cause a switch at every checkpoint.
 *
 * Outsiders may never be held back, so their debt must not close a bucket. It is paid
 * from half of the filling, and from whatever tasks leave unused.
 */
#include "outsider.h"

#define HS_REOPEN	(50ULL * NSEC_PER_MSEC)
/* Enough to fill any bucket that matters, and safe to multiply by the slots. */
#define HS_MAX_ELAPSED	(1ULL << 50)
/* No timer is shorter. */
#define HS_MIN_CHANGE	(100ULL * NSEC_PER_USEC)

static s64 hs_bucket_gain(const struct hs_bucket *bucket, u64 elapsed, u32 slots)
{
	return mul_u64_u32_div(min_t(u64, elapsed, HS_MAX_ELAPSED), bucket->parts * slots,
			       HETSCHED_WHOLE_UNIT);
}

/* A new bucket has just enough credit to be open. A changed one keeps its credit or debt. */
void hs_bucket_set(struct hs_bucket *bucket, u32 parts, u32 slots)
{
	bool fresh = !bucket->parts || !parts;

	bucket->parts = parts;
	if (fresh) {
		bucket->credit = hs_bucket_gain(bucket, HS_REOPEN, slots);
		bucket->open = parts;
		bucket->outside = 0;
	}
}

/* Would a new bucket be no better for its party? */
bool hs_bucket_has_recovered(const struct hs_bucket *bucket, u32 slots)
{
	return !bucket->parts ||
	       (!bucket->outside && bucket->credit >= hs_bucket_gain(bucket, HS_REOPEN, slots));
}

/* What the bucket gains in HS_MAX_CREDIT, and so less than that much credit. */
u64 hs_bucket_small_cap(const struct hs_bucket *bucket, u32 slots)
{
	return hs_bucket_gain(bucket, HS_MAX_CREDIT, slots);
}

/* A negative @delta is a refund. hs_bucket_refill() must follow. */
void hs_bucket_spend(struct hs_bucket *bucket, s64 delta)
{
	if (bucket->parts)
		bucket->credit -= min_t(s64, delta, HS_MAX_ELAPSED);
}

/* Returns the outsiders' debt beyond what the lateness of their charges explains. */
u64 hs_bucket_spend_outside(struct hs_bucket *bucket, u64 delta, u32 slots)
{
	u64 allowed = hs_bucket_gain(bucket, HS_OUTSIDE_LAG, slots);

	if (bucket->parts)
		bucket->outside = min_t(u64, bucket->outside + delta, allowed + HS_OUTSIDE_LEAD);
	return hs_excess(bucket->outside, allowed);
}

/*
 * Everything that was spent in the @elapsed time must have been taken out
 * first, or the cap would discard credit that was used as it came in.
 */
void hs_bucket_refill(struct hs_bucket *bucket, u64 elapsed, u32 slots, u64 cap)
{
	s64 floor = -(s64)(HS_MAX_DEBT * slots);
	u64 gain, paid;

	if (!bucket->parts)
		return;
	gain = hs_bucket_gain(bucket, elapsed, slots);
	paid = min_t(u64, bucket->outside, gain / 2);
	bucket->credit += gain - paid;
	if (bucket->credit > (s64)cap)
		paid += bucket->credit - cap;
	bucket->outside = hs_excess(bucket->outside, paid);
	bucket->credit = clamp_t(s64, bucket->credit, floor, cap);
	if (bucket->credit <= 0)
		bucket->open = false;
	else if (bucket->credit >= hs_bucket_gain(bucket, HS_REOPEN, slots))
		bucket->open = true;
	bucket->overdrawn = !bucket->open &&
			    (bucket->overdrawn || bucket->credit < -(s64)(HS_MAX_CREDIT * slots));
}

/*
 * Returns the least time after which the bucket could open or close while its
 * party holds @held slots, or HS_NEVER.
 */
u64 hs_bucket_next_change(const struct hs_bucket *bucket, u32 slots, u32 held)
{
	u32 spent = held * HETSCHED_WHOLE_UNIT;
	u32 rate = bucket->parts * slots;
	u64 distance;

	if (bucket->open && bucket->outside)
		rate /= 2;
	if (!bucket->parts || (bucket->open && spent <= rate))
		return HS_NEVER;
	if (bucket->open) {
		distance = bucket->credit;
		rate = spent - rate;
	} else {
		distance = hs_bucket_gain(bucket, HS_REOPEN, slots) - bucket->credit;
	}
	/* A longer wait is looked at again in between. */
	distance = min_t(u64, distance, HS_MAX_DEBT);
	return max_t(u64, mul_u64_u32_div(distance, HETSCHED_WHOLE_UNIT, rate) + 1, HS_MIN_CHANGE);
}
