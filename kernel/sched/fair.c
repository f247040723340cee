// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Nested weighted virtual runtime.
 *
 * Unlike on a CPU, a group can run and wait at once, since a unit may have many
 * slots. It then stays in its parent's tree, and moves as it is charged.
 * Virtual runtimes wrap around, so only their differences are ever compared.
 */
#include "policy.h"

/* Far beyond any real lead or lag, and safe to scale by any weight. */
#define HS_MAX_SPAN	(1ULL << 50)

#define hs_waiter_of(rb) rb_entry(rb, struct hs_entity, wait_node)

/* The fair class's weights, from nice -20 to 19: 10% of a share for each level. */
static const u32 hs_nice_to_weight[40] = {
	88761, 71755, 56483, 46273, 36291, 29154, 23254, 18705, 14949, 11916,
	 9548,  7620,  6100,  4904,  3906,  3121,  2501,  1991,  1586,  1277,
	 1024,   820,   655,   526,   423,   335,   272,   215,   172,   137,
	  110,    87,    70,    56,    45,    36,    29,    23,    18,    15,
};

u32 hs_nice_weight(s32 nice)
{
	return hs_nice_to_weight[clamp_t(s32, nice, -20, 19) + 20] * HETSCHED_DEFAULT_WEIGHT;
}

u64 hs_to_virtual(u64 delta, u32 weight)
{
	delta = min_t(u64, delta, HS_MAX_SPAN);
	return weight == HS_WEIGHT_UNIT ? delta : mul_u64_u32_div(delta, HS_WEIGHT_UNIT, weight);
}

u64 hs_to_real(u64 span, u32 weight)
{
	return mul_u64_u32_div(min_t(u64, span, HS_MAX_SPAN), weight, HS_WEIGHT_UNIT);
}

/* Converts a span of virtual time to another weight, keeping its real time. */
static u64 hs_rescale(u64 span, u32 from, u32 to)
{
	return from == to ? span : hs_to_virtual(hs_to_real(span, from), to);
}

static u64 hs_rescale_about(u64 vruntime, u64 origin, u32 from, u32 to)
{
	if (hs_before(vruntime, origin))
		return origin - hs_rescale(origin - vruntime, from, to);
	return origin + hs_rescale(vruntime - origin, from, to);
}

static bool hs_waiter_less(struct rb_node *a, const struct rb_node *b)
{
	return hs_before(hs_waiter_of(a)->vruntime, hs_waiter_of(b)->vruntime);
}

static void hs_set_vruntime(struct hs_entity *se, u64 vruntime)
{
	se->vruntime = vruntime;
	if (!RB_EMPTY_NODE(&se->wait_node)) {
		rb_erase_cached(&se->wait_node, &se->parent->waiters);
		rb_add_cached(&se->wait_node, &se->parent->waiters, hs_waiter_less);
	}
}

static struct hs_entity *hs_first_waiter(const struct hs_group *group)
{
	struct rb_node *node = rb_first_cached(&group->waiters);

	return node ? hs_waiter_of(node) : NULL;
}

static bool hs_is_active(const struct hs_entity *se)
{
	return se->nr_waiting || se->nr_running;
}

static void hs_update_min(struct hs_group *group)
{
	struct hs_entity *least = hs_first_waiter(group);
	struct hs_entity *se;

	list_for_each_entry(se, &group->runners, run_node)
		if (!least || hs_before(se->vruntime, least->vruntime))
			least = se;
	if (least)
		group->min_vruntime = hs_max_vruntime(group->min_vruntime, least->vruntime);
}

void hs_fair_init_entity(struct hs_entity *se)
{
	RB_CLEAR_NODE(&se->wait_node);
	INIT_LIST_HEAD(&se->run_node);
}

void hs_fair_init(struct hs_group *group, struct hs_unit *unit)
{
	hs_fair_init_entity(&group->se);
	group->unit = unit;
	group->waiters = RB_ROOT_CACHED;
	group->last.weight = HS_WEIGHT_UNIT;
	INIT_LIST_HEAD(&group->runners);
	INIT_LIST_HEAD(&group->kept_node);
	INIT_LIST_HEAD(&group->empty_node);
	INIT_LIST_HEAD(&group->contention.node);
}

/*
 * Places a new entity at the vruntime of the last sibling to become inactive.
 * If it started at min_vruntime, a stream of new entities would hold the
 * minimum back and starve every sibling that has run. It inherits at most
 * @max_lead of debt, in real time.
 */
void hs_fair_join(struct hs_entity *se, struct hs_group *parent, u64 max_lead)
{
	const struct hs_departure *last = &parent->last;
	u64 limit = parent->min_vruntime + hs_to_virtual(max_lead, se->weight);

	se->parent = parent;
	se->vruntime = hs_rescale_about(last->vruntime, parent->min_vruntime,
					last->weight, se->weight);
	if (hs_before(limit, se->vruntime))
		se->vruntime = limit;
	se->lag = hs_rescale(last->lag, last->weight, se->weight);
	se->left_at = last->at;
	se->residence.seen_at = 0;
}

/* Does the parent point to @se? Unlike the counts, this says whether it can be freed. */
bool hs_fair_is_linked(const struct hs_entity *se)
{
	return !RB_EMPTY_NODE(&se->wait_node) || !list_empty(&se->run_node);
}

/* Moves an inactive entity to another parent, preserving its lag. */
void hs_fair_move(struct hs_entity *se, struct hs_group *parent)
{
	if (HS_FAIL_ON(parent->unit->hs, hs_fair_is_linked(se)))
		return;
	se->vruntime += parent->min_vruntime - se->parent->min_vruntime;
	se->parent = parent;
	se->residence.seen_at = 0;
}

/* Returns @se's group if it is a user's, and NULL for a task or a cgroup. */
static struct hs_group *hs_as_user(struct hs_entity *se)
{
	struct hs_group *group = container_of(se, struct hs_group, se);

	if (se->parent->type == HETSCHED_GROUP_USER || group->type != HETSCHED_GROUP_USER)
		return NULL;
	return group;
}

static void hs_activate_entity(struct hs_entity *se, u64 now)
{
	u64 credit = hs_to_virtual(HS_SLEEPER_CREDIT, se->weight);
	struct hs_group *user = hs_as_user(se);

	if (user) {
		hs_index_add(&user->unit->active_users, &user->active, user->name.key);
		user->unit->nr_users++;
	}

	if (now - se->left_at < HS_SHORT_GAP)
		credit = max_t(u64, credit, se->lag);
	se->vruntime = hs_max_vruntime(se->vruntime, se->parent->min_vruntime - credit);
}

static void hs_deactivate_entity(struct hs_entity *se, u64 now)
{
	struct hs_group *user = hs_as_user(se);
	struct hs_group *parent = se->parent;

	if (user) {
		rb_erase(&user->active.node, &user->unit->active_users);
		user->unit->nr_users--;
	}

	se->lag = hs_max_vruntime(se->vruntime, parent->min_vruntime) - se->vruntime;
	se->left_at = now;
	parent->last = (struct hs_departure){
		.vruntime = se->vruntime,
		.lag = se->lag,
		.at = now,
		.weight = se->weight,
	};
}

/* Do the counts agree with its place in its parent's tree and list, and cover this change? */
static bool hs_counts_allow(const struct hs_entity *se, int waiting, int running)
{
	return (se->nr_waiting == 0) == RB_EMPTY_NODE(&se->wait_node) &&
	       (se->nr_running == 0) == list_empty(&se->run_node) &&
	       (se->parent->nr_runners == 0) == list_empty(&se->parent->runners) &&
	       (int)se->nr_waiting + waiting >= 0 && (int)se->nr_running + running >= 0;
}

/*
 * Adds to nr_waiting and nr_running of @se and of each group above it. A change
 * from waiting to running, or back, must be made in one call, or it counts as a
 * sleep.
 */
void hs_fair_add_nr(struct hs_entity *se, int waiting, int running)
{
	struct hs_unit *unit = se->parent->unit;
	struct hs_sched *hs = unit->hs;
	struct hs_group *parent;
	u64 now = hs->now;

	if (hs_has_failed(hs))
		return;
	for (; (parent = se->parent); se = &parent->se) {
		if (HS_FAIL_ON(hs, !hs_counts_allow(se, waiting, running)))
			return;
		if (!hs_is_active(se))
			hs_activate_entity(se, now);

		if (waiting > 0 && !se->nr_waiting)
			rb_add_cached(&se->wait_node, &parent->waiters, hs_waiter_less);
		se->nr_waiting += waiting;
		if (waiting < 0 && !se->nr_waiting) {
			rb_erase_cached(&se->wait_node, &parent->waiters);
			RB_CLEAR_NODE(&se->wait_node);
		}

		if (running > 0 && !se->nr_running) {
			parent->nr_runners++;
			if (list_empty(&parent->runners)) {
				list_add_tail(&parent->busy_node, &unit->busy);
				unit->nr_busy++;
			}
			list_add_tail(&se->run_node, &parent->runners);
		}
		se->nr_running += running;
		if (running < 0 && !se->nr_running) {
			list_del_init(&se->run_node);
			parent->nr_runners--;
			if (list_empty(&parent->runners)) {
				if (unit->sweep.pass.group == parent)
					unit->sweep.pass.group = NULL;
				list_del(&parent->busy_node);
				unit->nr_busy--;
			}
		}

		/* A long walk is left to hs_fair_update_next(). */
		if (!hs_is_wide(unit) || parent->nr_runners <= HS_HOLDER_BATCH)
			hs_update_min(parent);
		if (!hs_is_active(se))
			hs_deactivate_entity(se, now);
	}

	se->nr_waiting += waiting;
	se->nr_running += running;
	if (!hs_is_active(se))
		se->left_at = now;
}

/* Changes the weight, preserving the entity's credit or debt in real time. */
void hs_fair_reweight(struct hs_entity *se, u32 weight)
{
	if (se->weight == weight)
		return;
	if (se->parent)
		hs_set_vruntime(se, hs_rescale_about(se->vruntime, se->parent->min_vruntime,
						     se->weight, weight));
	se->lag = hs_rescale(se->lag, se->weight, weight);
	se->weight = weight;
}

/* Charges @se, but not the groups above it. */
void hs_fair_charge_one(struct hs_entity *se, u64 delta)
{
	hs_set_vruntime(se, se->vruntime + hs_to_virtual(delta, se->weight));
}

/*
 * Returns the vruntime of @se once it is charged @span while it is inactive. It
 * gets no more credit than it would on waking. If no sibling is active either,
 * the time is taken from nobody, so min_vruntime advances with it.
 */
static u64 hs_advance_inactive(struct hs_entity *se, u64 span)
{
	struct hs_group *parent = se->parent;
	u64 floor = parent->min_vruntime - hs_to_virtual(HS_SLEEPER_CREDIT, se->weight);
	u64 vruntime = hs_max_vruntime(se->vruntime + span, floor);

	if (!hs_first_waiter(parent) && list_empty(&parent->runners) &&
	    hs_before(parent->min_vruntime, vruntime))
		parent->min_vruntime += min_t(u64, span, vruntime - parent->min_vruntime);
	return vruntime;
}

/*
 * Charges @se and each group above it, whether or not they are active. No charge
 * makes one of them owe more than @max_lead of real time; pass HS_NEVER for no
 * bound. hs_fair_update() must follow.
 */
void hs_fair_charge(struct hs_entity *se, u64 delta, u64 max_lead)
{
	for (; se->parent; se = &se->parent->se) {
		u64 span = hs_to_virtual(delta, se->weight);
		u64 vruntime = hs_is_active(se) ? se->vruntime + span :
						  hs_advance_inactive(se, span);

		if (max_lead != HS_NEVER) {
			const struct hs_entity *owed = hs_first_waiter(se->parent) ?: se;
			u64 limit = se->parent->min_vruntime + hs_to_virtual(max_lead, owed->weight);

			if (hs_before(limit, vruntime))
				vruntime = hs_max_vruntime(se->vruntime, limit);
		}
		hs_set_vruntime(se, vruntime);
	}
}

/* Returns the child being charged that is furthest ahead. There must be one. */
static struct hs_entity *hs_last_runner(struct hs_group *group)
{
	struct hs_entity *se, *last = NULL;

	list_for_each_entry(se, &group->runners, run_node)
		if (!last || hs_before(last->vruntime, se->vruntime))
			last = se;
	return last;
}

static u64 hs_lag_floor(const struct hs_group *group, const struct hs_entity *ahead)
{
	u32 slots = min_t(u32, ahead->nr_waiting + ahead->nr_running, group->unit->config.slots);

	return ahead->vruntime - hs_to_virtual(group->unit->longest_turn * slots, ahead->weight);
}

/*
 * With several slots, a child that has all the slots it can use falls behind
 * its siblings without being owed anything. If it later asked for more, it
 * would have the whole unit until it had caught up. So limit its lag to one
 * turn behind the first waiter or, if none waits, behind the runner that is
 * furthest ahead. That one may have had its turn on many slots at once, and all
 * of that time is really owed.
 */
static void hs_limit_lag(struct hs_group *group)
{
	u64 floor = hs_lag_floor(group, hs_first_waiter(group) ?: hs_last_runner(group));
	struct hs_entity *se;

	list_for_each_entry(se, &group->runners, run_node)
		if (!se->nr_waiting)
			se->vruntime = hs_max_vruntime(se->vruntime, floor);
}

/*
 * With one slot, tasks that run beside its holder fall behind in the same way. But
 * the holder is owed all of its lag, so the floor is set by it and the waiters.
 */
static void hs_limit_lag_beside(struct hs_group *group)
{
	struct hs_entity *ahead = hs_first_waiter(group);
	struct hs_entity *se;
	u64 floor;

	if (group->curr && (!ahead || hs_before(group->curr->vruntime, ahead->vruntime)))
		ahead = group->curr;
	if (!ahead)
		ahead = hs_last_runner(group);
	group->curr = NULL;

	floor = ahead->vruntime - hs_to_virtual(HS_OVERLAP_TURN, ahead->weight);
	list_for_each_entry(se, &group->runners, run_node)
		if (!se->nr_waiting)
			se->vruntime = hs_max_vruntime(se->vruntime, floor);
}

static void hs_update_group(struct hs_group *group, bool beside)
{
	if (HS_FAIL_ON(group->unit->hs, list_empty(&group->runners)))
		return;
	if (beside)
		hs_limit_lag_beside(group);
	else if (group->unit->config.slots > 1)
		hs_limit_lag(group);
	hs_update_min(group);
}

/* Follows a charge. A wide unit's groups are left to hs_fair_update_next(). */
void hs_fair_update(struct hs_unit *unit)
{
	bool beside = unit->config.slots == 1 && unit->nr_beside;
	struct hs_group *group;
	struct hs_entity *se;

	if (hs_is_wide(unit))
		return;

	/* For the length of this call, group->curr leads to the slot's holder. */
	if (beside && !list_empty(&unit->holders)) {
		se = &list_first_entry(&unit->holders, struct hs_task, state_node)->se;
		for (; se->parent && se->nr_running; se = &se->parent->se)
			se->parent->curr = se;
	}

	list_for_each_entry(group, &unit->busy, busy_node)
		hs_update_group(group, beside);
	hs_add_work(unit->hs, 2 * (unit->nr_busy + unit->root.se.nr_running));
}

/* Sets out to visit each of the group's runners. A second pass keeps the first one's figures. */
static void hs_begin_pass(struct hs_group *group, struct hs_group_pass *pass, bool limits)
{
	const struct hs_entity *ahead = hs_first_waiter(group) ?:
		list_first_entry(&group->runners, struct hs_entity, run_node);

	if (pass->group != group) {
		pass->floor = hs_lag_floor(group, ahead);
		pass->extreme = ahead->vruntime;
	}
	pass->group = group;
	pass->left = group->nr_runners;
	pass->limits = limits;
}

/*
 * As hs_update_group(), for a batch of runners at a time. Returns true at the end. If
 * nobody waits, a first pass looks for the runner that is furthest ahead. One that
 * starts to run meanwhile is missed, but it was no further behind than the first waiter.
 */
static bool hs_update_large_group(struct hs_group *group, struct hs_group_pass *pass)
{
	int batch = HS_HOLDER_BATCH;
	struct hs_entity *se;

	if (pass->group != group)
		hs_begin_pass(group, pass, hs_first_waiter(group));
	for (; pass->left && batch--; pass->left--) {
		se = list_first_entry(&group->runners, struct hs_entity, run_node);
		list_move_tail(&se->run_node, &group->runners);
		if (pass->limits) {
			if (!se->nr_waiting)
				se->vruntime = hs_max_vruntime(se->vruntime, pass->floor);
			if (hs_before(se->vruntime, pass->extreme))
				pass->extreme = se->vruntime;
		} else if (hs_before(pass->extreme, se->vruntime)) {
			pass->extreme = se->vruntime;
			pass->floor = hs_lag_floor(group, se);
		}
	}
	if (pass->left)
		return false;
	if (!pass->limits) {
		hs_begin_pass(group, pass, true);
		return false;
	}

	se = hs_first_waiter(group);
	if (se && hs_before(se->vruntime, pass->extreme))
		pass->extreme = se->vruntime;
	group->min_vruntime = hs_max_vruntime(group->min_vruntime, pass->extreme);
	return true;
}

/*
 * Takes a step in doing the same for a wide unit, once all its holders have been
 * charged. Returns true if that has finished a group.
 */
bool hs_fair_update_next(struct hs_unit *unit)
{
	struct hs_group *group;

	if (list_empty(&unit->busy))
		return true;
	group = list_first_entry(&unit->busy, struct hs_group, busy_node);
	hs_add_work(unit->hs, 4 * (2 + min_t(u32, group->nr_runners, HS_HOLDER_BATCH)));
	if (group->nr_runners <= HS_HOLDER_BATCH || list_empty(&group->runners))
		hs_update_group(group, false);
	else if (!hs_update_large_group(group, &unit->sweep.pass))
		return false;
	unit->sweep.pass.group = NULL;
	list_move_tail(&group->busy_node, &unit->busy);
	return true;
}

/* Returns the queued task that should run next, or NULL. */
struct hs_task *hs_fair_pick(struct hs_unit *unit)
{
	struct hs_group *group = &unit->root;

	if (!hs_nr_queued(unit))
		return NULL;
	for (;;) {
		struct hs_entity *first = hs_first_waiter(group);

		if (HS_FAIL_ON(unit->hs, !first))
			return NULL;
		if (group->type == HETSCHED_GROUP_USER)
			return container_of(first, struct hs_task, se);
		group = container_of(first, struct hs_group, se);
	}
}

/* Would @se be picked if it were queued, with @margin of real time to spare? */
bool hs_fair_is_first(const struct hs_entity *se, u64 margin)
{
	for (; se->parent; se = &se->parent->se) {
		struct rb_node *rival = rb_first_cached(&se->parent->waiters);

		if (rival == &se->wait_node)
			rival = rb_next(rival);
		if (rival && !hs_before(se->vruntime + hs_to_virtual(margin, se->weight),
					hs_waiter_of(rival)->vruntime))
			return false;
	}
	return true;
}

/* Moves *@a and *@b up to the children of their common ancestor. */
void hs_fair_siblings(const struct hs_entity **a, const struct hs_entity **b)
{
	const struct hs_unit *unit = (*a)->parent->unit;

	if (HS_FAIL_ON(unit->hs, !(*b)->parent || (*b)->parent->unit != unit))
		*b = *a;
	while ((*a)->parent != (*b)->parent) {
		if ((*a)->parent->depth > (*b)->parent->depth)
			*a = &(*a)->parent->se;
		else
			*b = &(*b)->parent->se;
	}
}

/* The real time that @holder owes @waker, compared below their common ancestor. */
u64 hs_fair_owed(const struct hs_task *waker, const struct hs_task *holder)
{
	const struct hs_entity *a = &waker->se;
	const struct hs_entity *b = &holder->se;

	hs_fair_siblings(&a, &b);
	if (!hs_before(a->vruntime, b->vruntime))
		return 0;
	return hs_to_real(b->vruntime - a->vruntime, a->weight);
}

/* Has @task's side run for more than @margin since it drew level with @other's? */
bool hs_fair_leads(const struct hs_task *task, const struct hs_task *other, u64 margin)
{
	const struct hs_entity *a = &task->se;
	const struct hs_entity *b = &other->se;

	hs_fair_siblings(&a, &b);
	return hs_before(b->vruntime + hs_to_virtual(margin, a->weight), a->vruntime);
}

bool hs_fair_in_debt(const struct hs_entity *se)
{
	return hs_before(se->parent->min_vruntime, se->vruntime);
}
