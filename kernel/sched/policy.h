/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The policy's private header. The files are listed below from the bottom layer
 * up, and each calls only those listed before it.
 *
 * Every event (a request, a close or a tick) takes the same steps.
 * hs_update_clock() sets the time. Before anything on a unit changes,
 * hs_update_curr() charges its holders and marks it dirty. At the end,
 * hs_schedule() grants slots and asks holders to yield on each dirty unit.
 *
 * An event does a bounded amount of work, since the host may hold a spinlock.
 * Whatever is costly adds to hs_sched.work. A loop either has a small fixed bound,
 * or takes one step and then stops as soon as hs_must_pause(), leaving its place
 * in the state: a dirty unit, a cursor or a count. A tick goes on from there after
 * HS_PAUSE. Every such loop takes a step in each event, so none can starve another.
 */
#ifndef _HS_POLICY_H
#define _HS_POLICY_H

#include "host.h"

/* Nice 0 and a group weight of 100 both become this, with no rounding. */
#define HS_WEIGHT_UNIT		(1024 * HETSCHED_DEFAULT_WEIGHT)

/* The most time that a task or group can be owed when it wakes from a sleep. */
#define HS_SLEEPER_CREDIT	(10ULL * NSEC_PER_MSEC)
/* The least time owed that justifies a preemption, or keeping a slot idle. */
#define HS_GRANULARITY		(500ULL * NSEC_PER_USEC)
/* A shorter gap does not count as a sleep: lag is kept, and the slot may be. */
#define HS_SHORT_GAP		(2ULL * NSEC_PER_MSEC)
/* How often a holder that has not yielded is checked for being stopped. */
#define HS_REFRESH		(10ULL * NSEC_PER_MSEC)
/* The period of housekeeping: balancing, ineligible tasks and empty groups. */
#define HS_ROUND		(100ULL * NSEC_PER_MSEC)
/* The most credit that priority or a time limit can save up, for each slot. */
#define HS_MAX_CREDIT		(100ULL * NSEC_PER_MSEC)
/* The most that overruns can make a party owe. A hung program must not cost days. */
#define HS_MAX_DEBT		(600ULL * NSEC_PER_SEC)
/* A task that has waited so long may be starved: see pick.c. */
#define HS_STARVED_WAIT		(1ULL * NSEC_PER_SEC)
/* The least slice among sharers. A hand-over costs the device up to 1 ms. */
#define HS_OVERLAP_TURN		(40ULL * NSEC_PER_MSEC)
/* The device time that a unit's sharers may have used, and not yet reported. */
#define HS_REPORT_LAG		(15ULL * NSEC_PER_MSEC)
/* A sharer that has not reported for so long is taken to have nothing on the device. */
#define HS_SILENCE		(1ULL * NSEC_PER_SEC)
/* How long sharers keep little in flight after a task that needs that has left. */
#define HS_SHALLOW_LINGER	(1ULL * NSEC_PER_SEC)
/* Slices are this many switch costs long, so that switching takes 2%. */
#define HS_SLICE_SWITCHES	50
/* Switch costs for which a holder cannot be preempted, and that a waker is charged. */
#define HS_PROTECT_SWITCHES	10

/* Work is counted in visits to a list's entry. This is the cost of changing a task's state. */
#define HS_STEP			32
#define HS_EVENT_WORK		(32 * HS_STEP)
/* The time from an event that leaves work to the tick that goes on with it. */
#define HS_PAUSE		(100ULL * NSEC_PER_USEC)
/* The most holders that every event on a unit visits: see hs_is_wide(). */
#define HS_HOLDER_BATCH		32
/* The most tasks that one pass of balancing visits. The list is rotated. */
#define HS_BALANCE_BATCH	32
/* The most overlapped holders of a unit that one event charges. */
#define HS_LATE_BATCH		32

/* More than any unit has, and small enough that no sum over tasks overflows. */
#define HS_MAX_MEMORY		(1ULL << 44)

/* A user, a Unix group, a cgroup or a pattern for cgroups, that has rules or budgets. */
struct hs_party {
	struct hs_index name;		/* uid, gid or hash of the path, in hs_sched.parties */
	struct list_head pattern_node;	/* for a pattern: in hs_sched.patterns instead */
	struct rb_root rules;
	u64 id;
	u64 patterns;			/* for a cgroup: the bits of those that match it */
	u64 bit;			/* for a pattern; otherwise zero */
	u32 depth;			/* for a pattern: its components */
	u32 type;
	u32 nr_budgeted;		/* rules for priority or a limit */
	u32 nr_budgets;
	char path[HETSCHED_PATH_LEN];
};

struct hs_rule {
	struct hs_index id;		/* in hs_sched.rules */
	struct hs_index weight_id;	/* in hs_sched.weights, if it belongs there */
	struct hs_index name;		/* hash of the setting and unit, in party->rules */
	struct hs_party *party;
	u64 value;
	u32 setting;
	char unit[HETSCHED_NAME_LEN];	/* empty for every unit */
};

/* The result of scanning a unit's residents, reused for the waiters of one dispatch. */
struct hs_evict_scan {
	bool valid;
	bool waived;			/* this dispatch has looked for memory to waive */
	u64 available;			/* bytes, once the pending evictions finish */
	u64 evictable;			/* bytes that further evictions could free */
	u32 nr_reclaims;		/* waiters for which footprints are being parked */
};

static inline void hs_add_work(struct hs_sched *hs, u32 visits)
{
	hs->work += visits;
}

static inline bool hs_must_pause(const struct hs_sched *hs)
{
	return hs->work >= hs->max_work;
}

/* What comes before hs_schedule() in an event leaves it half of the time. */
static inline bool hs_must_pause_early(const struct hs_sched *hs)
{
	return hs->work >= hs->max_work / 2;
}

static inline bool hs_has_failed(const struct hs_sched *hs)
{
	return hs->fault[0];
}

/*
 * True if @broken, and scheduling then ends: see fault.c. The caller only has to get
 * through the rest of the event without following the pointer that it cannot trust.
 */
#define HS_FAIL_ON(hs, broken)	(unlikely(broken) && hs_fail(hs, __func__, #broken))

/* The holders of such a unit are charged and checked in turn, over several events. */
static inline bool hs_is_wide(const struct hs_unit *unit)
{
	return unit->nr_held > HS_HOLDER_BATCH;
}

static inline bool hs_is_sweeping(const struct hs_unit *unit)
{
	const struct hs_sweep *sweep = &unit->sweep;

	return hs_is_wide(unit) &&
	       (sweep->restart || sweep->left || sweep->charged || sweep->groups_left);
}

static inline bool hs_holds(const struct hs_task *task)
{
	return task->state >= HS_BESIDE;
}

static inline bool hs_is_sharer(const struct hs_task *task)
{
	return task->sharer_node.next != &task->sharer_node;
}

/* Can what the task last reported still be believed? */
static inline bool hs_sharer_is_live(const struct hs_task *task)
{
	return !task->stopped && task->hs->now - task->reported_at < HS_SILENCE;
}

/* Has it yielded with work that is still on the device? */
static inline bool hs_has_leftover(const struct hs_task *task)
{
	return !hs_holds(task) && (task->report.flags & HETSCHED_REPORT_IN_FLIGHT) &&
	       hs_sharer_is_live(task);
}

/* Are tasks being kept off the device for the sake of those on it? */
static inline bool hs_is_reserved(const struct hs_unit *unit)
{
	return unit->nr_held || unit->defers || unit->draining;
}

static inline bool hs_pays_by_report(const struct hs_task *task)
{
	return hs_is_sharer(task) && hs_task_may_overlap(task) &&
	       (task->state == HS_BESIDE || task->state == HS_RUNNING);
}

static inline bool hs_saturates(const struct hs_task *task)
{
	return task->report.flags & HETSCHED_REPORT_SATURATING;
}

static inline bool hs_has_free_slot(const struct hs_unit *unit)
{
	return unit->nr_held + unit->nr_kept < unit->config.slots;
}

/* Could a task that cannot overlap start at once, and in nobody's way? */
static inline bool hs_has_room(const struct hs_unit *unit)
{
	return unit->nr_held + unit->nr_kept + unit->nr_beside < unit->config.slots;
}

static inline u32 hs_nr_queued(const struct hs_unit *unit)
{
	return unit->root.se.nr_waiting;
}

/* Does a task with priority wait for a slot? */
static inline bool hs_has_urgent(const struct hs_unit *unit)
{
	return unit->urgent.next != &unit->urgent;
}

/* Has a party with a priority rule been active lately? */
static inline bool hs_had_priority(const struct hs_unit *unit)
{
	return unit->priority_at && unit->hs->now - unit->priority_at < HS_SHALLOW_LINGER;
}

/* Compares times that wrap around. */
static inline bool hs_before(u64 a, u64 b)
{
	return (s64)(a - b) < 0;
}

static inline u64 hs_max_vruntime(u64 a, u64 b)
{
	return hs_before(a, b) ? b : a;
}

/* By how much @a exceeds @b, if it does. */
static inline u64 hs_excess(u64 a, u64 b)
{
	return a > b ? a - b : 0;
}

#define hs_for_each_sharer(task, unit) list_for_each_entry(task, &(unit)->sharers, sharer_node)

#define hs_for_each_link(link, task) \
	for (link = (task)->budgets; link < (task)->budgets + (task)->nr_budgets; link++)

/* Checks that a string ends within its field, and clears what follows it. */
static inline bool hs_clean_string(char *field, size_t size)
{
	size_t len = strnlen(field, size);

	memset(field + len, 0, size - len);
	return len < size;
}

#define HS_ALNUM "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static inline bool hs_is_unit_name(const char *name)
{
	return strspn(name, HS_ALNUM) && !name[strspn(name, HS_ALNUM "_-.")];
}

/* index.c: trees ordered by a number */
void hs_index_add(struct rb_root *root, struct hs_index *index, u64 key);
struct hs_index *hs_index_from(const struct rb_root *root, u64 key);
struct hs_index *hs_index_find(const struct rb_root *root, u64 key);
void hs_index_free_all(struct hs_sched *hs, struct rb_root *root, size_t offset);
struct hs_unit *hs_unit_find(const struct hs_sched *hs, u32 id);
struct hs_unit *hs_unit_next(const struct hs_sched *hs, struct hs_unit *unit);
struct hs_task *hs_task_find(const struct hs_sched *hs, u64 id);

#define hs_for_each_unit(unit, hs) \
	for (unit = hs_unit_next(hs, NULL); unit; unit = hs_unit_next(hs, unit))

/* fault.c: giving up after a failed check */
bool hs_fail(struct hs_sched *hs, const char *function, const char *broken);
void hs_let_go(struct hs_task *task);
void hs_let_all_go(struct hs_sched *hs);
void hs_fault_close(struct hs_task *task);
int hs_fault_answer(struct hs_task *task, struct hs_request *req);

/* fair.c: virtual runtime */
u32 hs_nice_weight(s32 nice);
u64 hs_to_virtual(u64 delta, u32 weight);
u64 hs_to_real(u64 span, u32 weight);
void hs_fair_init_entity(struct hs_entity *se);
void hs_fair_init(struct hs_group *group, struct hs_unit *unit);
void hs_fair_join(struct hs_entity *se, struct hs_group *parent, u64 max_lead);
bool hs_fair_is_linked(const struct hs_entity *se);
void hs_fair_move(struct hs_entity *se, struct hs_group *parent);
void hs_fair_add_nr(struct hs_entity *se, int waiting, int running);
void hs_fair_reweight(struct hs_entity *se, u32 weight);
void hs_fair_charge_one(struct hs_entity *se, u64 delta);
void hs_fair_charge(struct hs_entity *se, u64 delta, u64 max_lead);
void hs_fair_update(struct hs_unit *unit);
bool hs_fair_update_next(struct hs_unit *unit);
struct hs_task *hs_fair_pick(struct hs_unit *unit);
bool hs_fair_is_first(const struct hs_entity *se, u64 margin);
void hs_fair_siblings(const struct hs_entity **a, const struct hs_entity **b);
u64 hs_fair_owed(const struct hs_task *waker, const struct hs_task *holder);
bool hs_fair_leads(const struct hs_task *task, const struct hs_task *other, u64 margin);
bool hs_fair_in_debt(const struct hs_entity *se);

/* watch.c: per-user counters, the event log, and who may see a task */
int hs_account_get(struct hs_unit *unit, u32 uid, struct hs_account **found);
void hs_account_update(struct hs_account *account, u64 now);
bool hs_account_free_one(struct hs_unit *unit);
void hs_event(struct hs_task *task, u32 type, u32 detail);
void hs_record_revocation(struct hs_task *task, u32 reason);
const struct hetsched_event *hs_event_from(const struct hs_sched *hs, u64 seq);
struct hs_origin hs_event_origin(const struct hs_sched *hs, const struct hetsched_event *event);
bool hs_sees(struct hs_task *viewer, struct hs_task *task);
bool hs_sees_origin(struct hs_task *viewer, const struct hs_origin *origin);

/* user.c: users */
struct hs_user *hs_user_get(struct hs_sched *hs, u32 uid);
void hs_user_put(struct hs_sched *hs, struct hs_user *user);

/* pattern.c: the patterns for cgroups */
struct hs_party *hs_pattern_find(struct hs_sched *hs, const char *path);
void hs_pattern_add(struct hs_sched *hs, struct hs_party *pattern);
void hs_pattern_remove(struct hs_sched *hs, struct hs_party *pattern);
u64 hs_patterns_matching(struct hs_sched *hs, const char *path, size_t len);

#define hs_for_each_pattern(pattern, hs) list_for_each_entry(pattern, &(hs)->patterns, pattern_node)

/* party.c: the rules that apply to a task */
u64 hs_hash(const char *text, size_t len);
struct hs_party *hs_party_find(const struct hs_sched *hs, u32 type, u32 id);
struct hs_party *hs_cgroup_find(const struct hs_sched *hs, const char *path, size_t len);
struct hs_party *hs_cgroup_next(const struct hs_party *party);
struct hs_party *hs_party_add(struct hs_sched *hs, u32 type, u32 id);
struct hs_party *hs_cgroup_add(struct hs_sched *hs, const char *path, size_t len, bool is_pattern);
void hs_party_put(struct hs_sched *hs, struct hs_party *party);
u64 hs_rule_key(u32 setting, const char *unit);
struct hs_rule *hs_rule_find(const struct hs_party *party, u32 setting, const char *unit);
u64 hs_setting(const struct hs_party *party, u64 patterns, const struct hs_unit *unit, u32 setting);
void hs_task_identify(struct hs_task *task, const struct hs_unit *unit, struct hs_identity *who);

/* total.c: the table of totals */
int hs_total_find(struct hs_task *task, const struct hs_unit *unit, u64 cgroup,
		  struct hs_total **found);
void hs_total_get(struct hs_sched *hs, struct hs_total *total);
void hs_total_put(struct hs_sched *hs, struct hs_total *total);
struct hs_total *hs_total_own_from(struct hs_task *viewer, u64 key);
void hs_total_free_all(struct hs_sched *hs);

/* tally.c: counting into totals */
void hs_total_advance(struct hs_total *total, u64 now);
void hs_tally_update(struct hs_task *task);
void hs_tally_move(struct hs_task *task, struct hs_total *total);
void hs_tally_time(struct hs_task *task, u64 delta);

/* bucket.c: the arithmetic of priority and time limits */
void hs_bucket_set(struct hs_bucket *bucket, u32 parts, u32 slots);
bool hs_bucket_has_recovered(const struct hs_bucket *bucket, u32 slots);
u64 hs_bucket_small_cap(const struct hs_bucket *bucket, u32 slots);
void hs_bucket_spend(struct hs_bucket *bucket, s64 delta);
u64 hs_bucket_spend_outside(struct hs_bucket *bucket, u64 delta, u32 slots);
void hs_bucket_refill(struct hs_bucket *bucket, u64 elapsed, u32 slots, u64 cap);
u64 hs_bucket_next_change(const struct hs_bucket *bucket, u32 slots, u32 held);

/* allow.c: what a task's budgets allow it, as of the last hs_update_curr() */
bool hs_has_limit(const struct hs_task *task);
bool hs_is_throttled(const struct hs_task *task);
bool hs_is_overdrawn(const struct hs_task *task);
bool hs_has_priority_rule(const struct hs_task *task);
bool hs_has_priority(const struct hs_task *task);
bool hs_budget_admits(const struct hs_budget *budget);
struct hs_budget_link *hs_find_throttle(struct hs_task *task);

/* footprint.c, quota.c and slack.c come here: see footprint.h. */

/* budget.c: each party's priority and limits on each unit */
struct hs_budget *hs_budget_find(const struct hs_unit *unit, u64 party);
void hs_budget_set_timer(struct hs_budget *budget);
void hs_budget_reload(struct hs_budget *budget);
bool hs_budget_free_one(struct hs_unit *unit);
void hs_budget_refill(struct hs_budget *budget);
void hs_budgets_expire(struct hs_unit *unit);
void hs_budgets_refill(struct hs_unit *unit);
bool hs_budget_reap_one(struct hs_sched *hs, struct hs_budget **first_kept);
int hs_budgets_prepare(struct hs_unit *unit, struct hs_user *user, struct hs_identity *who);
void hs_budgets_attach(struct hs_task *task, struct hs_unit *unit, const struct hs_identity *who);
void hs_budgets_detach(struct hs_task *task);
void hs_budgets_count(struct hs_task *task, int sign);
void hs_spend_priority(struct hs_task *task, s64 delta, bool overdraw);
void hs_spend_limits(struct hs_task *task, u64 delta);

/* remainder.c and contend.c come here: see outsider.h. */

/* group.c: the hierarchy of cgroups and users */
int hs_group_attach(struct hs_task *task, struct hs_unit *unit);
void hs_group_detach(struct hs_task *task);
void hs_group_add_time(struct hs_group *group, u64 delta);
bool hs_group_reap_one(struct hs_sched *hs);
bool hs_group_free_one(struct hs_unit *unit);

/* slice.c: the length of a slice */
u64 hs_switch_costs(const struct hs_task *task, u32 count);
u64 hs_slice_length(const struct hs_task *task);
u64 hs_slice_slack(const struct hs_unit *unit);
void hs_slice_start(struct hs_task *task);
void hs_slice_end(struct hs_task *task);

/* pick.c: which task goes next */
struct hs_task *hs_pick(struct hs_unit *unit);
bool hs_is_next(const struct hs_task *task, u64 margin);
void hs_check_starved(struct hs_task *task);
void hs_end_starved(struct hs_task *task);

/* charge.c: charging for time */
void hs_update_clock(struct hs_sched *hs, u64 now);
void hs_count_time(struct hs_task *task, u64 delta);
void hs_charge_slot(struct hs_task *task);
void hs_charge_unit(struct hs_unit *unit);
void hs_resched(struct hs_unit *unit);
void hs_update_curr(struct hs_unit *unit);
void hs_update_task(struct hs_task *task);
void hs_charge_task(struct hs_task *task, u64 delta);
void hs_charge_pending(struct hs_task *task);

/* outsider.c comes here: see outsider.h. */

/* state.c: a task's state */
void hs_update_attention(struct hs_task *task);
void hs_update_mark(struct hs_task *task);
void hs_set_offer(struct hs_task *task, struct hs_unit *unit);
void hs_update_movable(struct hs_task *task);
void hs_task_set_state(struct hs_task *task, enum hs_state state);

/* job.c: overlapping tasks that get their turns together */
void hs_job_join(struct hs_task *task, struct hs_job *spare);
void hs_job_leave(struct hs_task *task);
bool hs_job_is_coupled(const struct hs_task *task);
bool hs_job_is_overdrawn(const struct hs_task *task);
bool hs_job_turn_is_fresh(const struct hs_task *task);
bool hs_job_may_join(struct hs_task *task, struct hs_task **victim);
bool hs_job_can_start(struct hs_task *task);
void hs_job_start_turn(struct hs_task *task);
void hs_job_end_turn(struct hs_job *job);
void hs_job_stalled(struct hs_task *task);

/* sharer.c: the overlapping tasks on a unit, and their reports */
void hs_sharer_add(struct hs_task *task);
void hs_sharer_remove(struct hs_task *task);
void hs_set_sharing(struct hs_task *task, u32 sharing);
void hs_sharer_report(struct hs_task *task, struct hetsched_report *arg);

/* defer.c: correcting the shares of tasks that run beside each other */
void hs_defer_wakeup(struct hs_task *task);
void hs_defer_update(struct hs_unit *unit);

/* throttle.c: holding waiters back for a time limit */
bool hs_throttle(struct hs_unit *unit);

/* memory.c: accounting of a unit's memory */
u64 hs_memory_available(const struct hs_unit *unit);
bool hs_memory_fits(const struct hs_unit *unit, const struct hs_task *task);
bool hs_memory_is_free(const struct hs_unit *unit, const struct hs_task *task);
void hs_memory_take(struct hs_task *task);
void hs_memory_drop(struct hs_task *task);
void hs_memory_set_waived(struct hs_task *task, bool waived);

/* place.c: choosing a unit */
u32 hs_best_kind(const struct hs_task *task, const struct hs_unit *unit);
int hs_unit_accepts(const struct hs_unit *unit, struct hs_task *task);
void hs_record_rate(struct hs_task *task, const struct hs_unit *unit, u64 rate);
int hs_select_unit(struct hs_task *task, struct hs_unit **best);
bool hs_should_move(struct hs_task *task, struct hs_unit *unit);
struct hs_unit *hs_find_better_unit(struct hs_task *task);

/* preempt.c: taking a slot from its holder */
void hs_slice_extend(struct hs_task *task);
void hs_wakeup_preempt(struct hs_task *waker);
bool hs_check_preempt(struct hs_task *task);
void hs_set_asked(struct hs_task *task, bool ask);
void hs_overrun(struct hs_task *task);
bool hs_check_holders(struct hs_unit *unit, bool may_overrun);

/* gap.c: keeping a slot between two grants */
void hs_gap_begin(struct hs_task *task);
void hs_gap_end(struct hs_task *task);
u64 hs_gaps_expire(struct hs_unit *unit, u64 now);

/* task.c: enqueue, cancel, revoke and release */
int hs_task_enqueue(struct hs_task *task, struct hs_unit *unit);
void hs_task_cancel(struct hs_task *task, int error);
void hs_task_relocate(struct hs_task *task, int error);
void hs_task_revoke(struct hs_task *task, u32 reason);
void hs_task_release(struct hs_task *task);

/* turn.c, reclaim.c, claim.c, room.c, attach.c and exchange.c come here: see footprint.h. */

/* evict.c: making room in a unit's memory */
struct hs_task *hs_memory_admit(struct hs_task *task, struct hs_evict_scan *scan);
void hs_memory_recount(struct hs_task *task);

/* balance.c: moving tasks between units */
bool hs_can_move(struct hs_task *task, struct hs_unit *unit);
struct hs_unit *hs_current_offer(struct hs_task *task);
void hs_offer_refuse(struct hs_task *task);
struct hs_unit *hs_current_order(struct hs_task *task);
void hs_order_renew(struct hs_task *task);
void hs_trial_set(struct hs_task *task, u32 id);
int hs_move(struct hs_task *task, struct hs_unit *unit);
void hs_balance_idle(struct hs_unit *unit);
void hs_balance_new_waiter(struct hs_task *task);
bool hs_balance_one(struct hs_sched *hs, struct hs_task **first);

/* grant.c: giving a waiter its grant */
void hs_grant(struct hs_task *task, enum hs_state state);
void hs_wake_successor(struct hs_task *holder);
void hs_forget_successor(struct hs_sched *hs);

/* overlap.c: scheduling a unit's sharers */
bool hs_overlap_admit(struct hs_unit *unit);
bool hs_overlap_allows(struct hs_task *task);
bool hs_overlap_check(struct hs_unit *unit);

/* backlog.c: carrying administrators' commands to every task */
void hs_backlog_remove(struct hs_unit *unit);
void hs_backlog_switch(struct hs_sched *hs);
void hs_reload_budgets(struct hs_sched *hs, const struct hs_party *party);
void hs_backlog_rematch(struct hs_sched *hs, u64 reload_patterns);
void hs_backlog_reload_memory(struct hs_sched *hs);
void hs_backlog_catch_up(struct hs_task *task);
void hs_backlog_run(struct hs_sched *hs);

/* dispatch.c: granting free slots */
void hs_schedule_units(struct hs_sched *hs);
void hs_schedule(struct hs_sched *hs);

/* tick.c comes here: the tick and housekeeping, which only hosts call. */

/* wait.c: the commands that wait for a grant */
int hs_wait_acquire(struct hs_task *task, struct hs_request *req);
int hs_wait_checkpoint(struct hs_task *task, struct hs_request *req);
int hs_wait_move(struct hs_task *task, struct hs_request *req);

/* setup.c: opening, setting up and closing tasks */
int hs_setup(struct hs_task *task, struct hs_request *req);
int hs_outsider_add(struct hs_task *task, struct hs_request *req);

/* admin.c: the administrator's commands */
int hs_unit_add(struct hs_task *task, struct hs_request *req);
int hs_unit_set(struct hs_task *task, struct hs_request *req);
int hs_unit_remove(struct hs_task *task, struct hs_request *req);
int hs_admin_revoke(struct hs_task *task, struct hs_request *req);
int hs_migrate(struct hs_task *task, struct hs_request *req);
int hs_park(struct hs_task *task, struct hs_request *req);
int hs_admin_switch(struct hs_task *task, struct hs_request *req);

/* rule.c: setting and forgetting rules */
int hs_rule_set(struct hs_task *task, struct hs_request *req);
int hs_weight_set(struct hs_task *task, struct hs_request *req);

/* list.c: HETSCHED_LIST */
int hs_list(struct hs_task *task, struct hs_request *req);

/* request.c comes last: it holds the table of commands, and only hosts call it. */

#endif /* _HS_POLICY_H */
