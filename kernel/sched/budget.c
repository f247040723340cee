// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Each party's priority, time limit and memory limit on each unit.
 *
 * A budget is created when one of the party's tasks first comes to the unit, and
 * lasts as long as the party has such a rule, so that exiting clears no debt.
 * If only patterns give it one, nobody will ever forget the rule, and users may be
 * able to make such cgroups at will. So that budget counts against a user's quota,
 * and is freed once it has no tasks and no debt.
 *
 * No event walks all of a unit's budgets: it visits those that were charged or
 * whose tasks changed state, which are dirty, and those whose timers are due.
 */
#include "footprint.h"

#define HS_TIMER_BATCH	32	/* in one event */

struct hs_budget *hs_budget_find(const struct hs_unit *unit, u64 party)
{
	struct hs_index *index = hs_index_find(&unit->budgets, party);

	return index ? container_of(index, struct hs_budget, party) : NULL;
}

static void hs_budget_mark_dirty(struct hs_budget *budget)
{
	if (list_empty(&budget->dirty_node))
		list_add_tail(&budget->dirty_node, &budget->unit->dirty_budgets);
}

static void hs_budget_mark_spent(struct hs_budget *budget)
{
	if (list_empty(&budget->spent_node))
		list_add_tail(&budget->spent_node, &budget->unit->spent_budgets);
	hs_budget_mark_dirty(budget);
}

static void hs_budget_stop_timer(struct hs_budget *budget)
{
	if (budget->timer.key)
		rb_erase(&budget->timer.node, &budget->unit->budget_timers);
	budget->timer.key = 0;
}

/* Arranges a visit when a bucket may next change. */
void hs_budget_set_timer(struct hs_budget *budget)
{
	struct hs_unit *unit = budget->unit;
	u32 slots = unit->config.slots;
	u64 delay = min_t(u64, hs_bucket_next_change(&budget->priority, slots, budget->nr_held),
			  hs_bucket_next_change(&budget->limit, slots, budget->nr_held));

	hs_budget_stop_timer(budget);
	if (budget->refs && delay != HS_NEVER)
		hs_index_add(&unit->budget_timers, &budget->timer, unit->hs->now + delay);
}

static void hs_budget_update_urgent(struct hs_budget *budget)
{
	if (!budget->priority.open || !budget->nr_queued)
		list_del_init(&budget->urgent_node);
	else if (list_empty(&budget->urgent_node))
		list_add_tail(&budget->urgent_node, &budget->unit->urgent);
}

/*
 * A limit saves up in full only while its party is active, as when others keep it
 * waiting. Idleness earns less, so that even a run of a few seconds gets close to
 * its percentage.
 */
static u64 hs_limit_cap(const struct hs_budget *budget, u32 slots)
{
	u64 small = hs_bucket_small_cap(&budget->limit, slots);

	if (budget->nr_queued || budget->nr_held)
		return HS_MAX_CREDIT * slots;
	if (!budget->refs)
		return small;
	return clamp_t(s64, budget->limit.credit, small, HS_MAX_CREDIT * slots);
}

/* The party's holders must have been charged up to now, unless the unit is wide. */
void hs_budget_refill(struct hs_budget *budget)
{
	bool had_priority = budget->priority.open, had_credit = budget->limit.open;
	struct hs_unit *unit = budget->unit;
	u64 elapsed = unit->hs->now - budget->clock;
	u32 slots = unit->config.slots;

	budget->clock = unit->hs->now;
	hs_bucket_refill(&budget->priority, elapsed, slots, HS_MAX_CREDIT * slots);
	hs_bucket_refill(&budget->limit, elapsed, slots, hs_limit_cap(budget, slots));
	hs_budget_update_urgent(budget);
	if (budget->priority.open != had_priority || budget->limit.open != had_credit)
		unit->sweep.restart = true;
	hs_add_work(unit->hs, 2);
}

/* Has hs_budgets_refill() visit the budgets that are due. Any further ones keep the tick due. */
void hs_budgets_expire(struct hs_unit *unit)
{
	int batch = HS_TIMER_BATCH;
	struct hs_index *timer;

	while (batch-- && (timer = hs_index_from(&unit->budget_timers, 0)) &&
	       timer->key <= unit->hs->now) {
		struct hs_budget *budget = container_of(timer, struct hs_budget, timer);

		hs_budget_stop_timer(budget);
		hs_budget_mark_spent(budget);
	}
}

/* Brings the budgets that have just been charged up to date. */
void hs_budgets_refill(struct hs_unit *unit)
{
	while (!list_empty(&unit->spent_budgets)) {
		struct hs_budget *budget = list_first_entry(&unit->spent_budgets, struct hs_budget,
							    spent_node);

		list_del_init(&budget->spent_node);
		hs_budget_refill(budget);
		unit->nr_refilled++;
	}
	if (hs_has_urgent(unit))
		unit->priority_at = unit->hs->now;
}

/* May free the budget's party too. */
static void hs_budget_free(struct hs_budget *budget)
{
	struct hs_unit *unit = budget->unit;
	struct hs_sched *hs = unit->hs;

	rb_erase(&budget->party.node, &unit->budgets);
	list_del(&budget->unused_node);
	hs_add_work(hs, HS_STEP / 2);
	if (budget->creator) {
		hs->nr_pattern_budgets--;
		budget->creator->nr_budgets--;
		hs_user_put(hs, budget->creator);
	}
	budget->owner->nr_budgets--;
	hs_party_put(hs, budget->owner);
	hs->ops->free(hs, budget);
}

/* Keeps a budget that has no tasks, leaves it to hs_budget_reap_one(), or frees it. */
static void hs_budget_unused(struct hs_budget *budget)
{
	struct hs_sched *hs = budget->unit->hs;

	if (budget->owner->nr_budgeted)
		list_move_tail(&budget->unused_node, &hs->kept_budgets);
	else if (budget->owner->patterns & hs->budgeted_patterns)
		list_move_tail(&budget->unused_node, &hs->unused_budgets);
	else
		hs_budget_free(budget);
}

/* Looks at the next unused budget. *@first_kept is NULL at first. Returns false after the last. */
bool hs_budget_reap_one(struct hs_sched *hs, struct hs_budget **first_kept)
{
	struct hs_budget *budget;
	u32 slots;

	if (list_empty(&hs->unused_budgets))
		return false;
	budget = list_first_entry(&hs->unused_budgets, struct hs_budget, unused_node);
	if (budget == *first_kept || HS_FAIL_ON(hs, budget->refs))
		return false;

	slots = budget->unit->config.slots;
	hs_budget_refill(budget);
	if (hs_bucket_has_recovered(&budget->priority, slots) &&
	    hs_bucket_has_recovered(&budget->limit, slots)) {
		hs_budget_free(budget);
	} else {
		*first_kept = *first_kept ?: budget;
		list_move_tail(&budget->unused_node, &hs->unused_budgets);
	}
	return true;
}

static u64 hs_budget_setting(const struct hs_budget *budget, u32 setting)
{
	return hs_setting(budget->owner, budget->owner->patterns, budget->unit, setting);
}

/* Applies the party's rules as they are now. May free the budget. */
void hs_budget_reload(struct hs_budget *budget)
{
	u32 slots = budget->unit->config.slots;

	hs_budget_refill(budget);
	hs_bucket_set(&budget->priority, hs_budget_setting(budget, HETSCHED_SETTING_PRIORITY),
		      slots);
	hs_bucket_set(&budget->limit, hs_budget_setting(budget, HETSCHED_SETTING_TIME_LIMIT),
		      slots);
	budget->memory.limit = hs_budget_setting(budget, HETSCHED_SETTING_MEMORY_LIMIT);
	hs_budget_refill(budget);

	if (budget->refs)
		hs_budget_mark_dirty(budget);
	else if (!HS_FAIL_ON(budget->unit->hs, list_empty(&budget->unused_node)))
		hs_budget_unused(budget);
}

static void hs_budget_put(struct hs_budget *budget)
{
	struct hs_sched *hs = budget->unit->hs;

	if (HS_FAIL_ON(hs, !budget->refs) || --budget->refs ||
	    HS_FAIL_ON(hs, !list_empty(&budget->queued) || !list_empty(&budget->throttled) ||
			   budget->nr_queued || budget->nr_held))
		return;
	hs_budget_stop_timer(budget);
	list_del_init(&budget->dirty_node);
	hs_budget_unused(budget);
}

/* The unit must have no tasks. Returns false if it has no budgets either. */
bool hs_budget_free_one(struct hs_unit *unit)
{
	if (!unit->budgets.rb_node)
		return false;
	hs_budget_free(rb_entry(unit->budgets.rb_node, struct hs_budget, party.node));
	return true;
}

static int hs_budget_add(struct hs_unit *unit, struct hs_party *party, struct hs_user *user)
{
	struct hs_sched *hs = unit->hs;
	struct hs_budget *budget;

	/* Each user leaves as many as they take, so that a few cannot shut out the rest. */
	if (!party->nr_budgeted &&
	    user->nr_budgets >= HS_MAX_PATTERN_BUDGETS - hs->nr_pattern_budgets)
		return -EDQUOT;
	budget = hs->ops->alloc(hs, sizeof(*budget));
	if (!budget)
		return -ENOMEM;

	if (!party->nr_budgeted) {
		budget->creator = user;
		user->nr_budgets++;
		hs->nr_pattern_budgets++;
	}
	budget->unit = unit;
	budget->owner = party;
	party->nr_budgets++;
	INIT_LIST_HEAD(&budget->dirty_node);
	INIT_LIST_HEAD(&budget->spent_node);
	list_add_tail(&budget->unused_node, &hs->kept_budgets);
	INIT_LIST_HEAD(&budget->urgent_node);
	INIT_LIST_HEAD(&budget->queued);
	INIT_LIST_HEAD(&budget->throttled);
	hs_index_add(&unit->budgets, &budget->party, party->id);
	hs_budget_reload(budget);
	return 0;
}

/* Creates the parties and budgets that hs_budgets_attach() will need for a task of @user. */
int hs_budgets_prepare(struct hs_unit *unit, struct hs_user *user, struct hs_identity *who)
{
	struct hs_membership *member;
	int err = 0;

	for (member = who->parties; !err && member < who->parties + who->nr_parties; member++) {
		if (!member->party)
			member->party = hs_cgroup_add(unit->hs, who->path, member->len, false);
		if (!member->party)
			return -ENOMEM;
		if (!hs_budget_find(unit, member->party->id))
			err = hs_budget_add(unit, member->party, user);
		if (err)
			hs_party_put(unit->hs, member->party);
	}
	return err;
}

/* Adds @sign, 1 or -1, to the budgets' counters and lists for the task's current state. */
void hs_budgets_count(struct hs_task *task, int sign)
{
	struct hs_budget_link *link;

	if (task->state == HS_IDLE || !task->nr_budgets)
		return;

	hs_for_each_link(link, task) {
		struct hs_budget *budget = link->budget;

		hs_budget_refill(budget);
		hs_budget_mark_dirty(budget);
		list_del_init(&link->node);
		if (budget->priority.parts)
			budget->unit->priority_at = budget->clock;
		if (task->state == HS_RUNNING || task->state == HS_STUCK)
			budget->nr_held += sign;
		if (task->state != HS_QUEUED)
			continue;

		budget->nr_queued += sign;
		/* A party that has been served goes to the back of unit->urgent. */
		if (sign > 0)
			list_add_tail(&link->node, &budget->queued);
		else
			list_del_init(&budget->urgent_node);
		hs_budget_update_urgent(budget);
	}

	/* If nothing holds it back any more, any of its dirty budgets will let it go. */
	if (task->state == HS_THROTTLED && sign > 0) {
		link = hs_find_throttle(task) ?: task->budgets;
		list_add_tail(&link->node, &link->budget->throttled);
	}
}

void hs_budgets_detach(struct hs_task *task)
{
	struct hs_budget_link *link;

	hs_budgets_count(task, -1);
	hs_for_each_link(link, task) {
		hs_quota_count(&link->budget->memory, task, -1);
		hs_budget_put(link->budget);
	}
	task->nr_budgets = 0;
}

static bool hs_budgets_match(const struct hs_task *task, const struct hs_unit *unit,
			     const struct hs_identity *who)
{
	u32 i;

	if (task->unit != unit || task->nr_budgets != who->nr_parties)
		return false;
	for (i = 0; i < who->nr_parties; i++)
		if (task->budgets[i].budget->owner != who->parties[i].party)
			return false;
	return true;
}

/* Replaces the task's budgets with those of @who's parties on @unit. */
void hs_budgets_attach(struct hs_task *task, struct hs_unit *unit, const struct hs_identity *who)
{
	if (hs_budgets_match(task, unit, who))
		return;

	hs_budgets_detach(task);
	while (task->nr_budgets < who->nr_parties) {
		struct hs_budget_link *link = &task->budgets[task->nr_budgets];

		link->budget = hs_budget_find(unit, who->parties[task->nr_budgets].party->id);
		if (HS_FAIL_ON(task->hs, !link->budget) ||
		    HS_FAIL_ON(task->hs, !link->budget->refs &&
					 list_empty(&link->budget->unused_node)))
			return;
		task->nr_budgets++;
		link->task = task;
		INIT_LIST_HEAD(&link->node);
		hs_budget_refill(link->budget);
		hs_budget_mark_dirty(link->budget);
		list_del_init(&link->budget->unused_node);
		link->budget->refs++;
		hs_quota_count(&link->budget->memory, task, 1);
	}
	hs_budgets_count(task, 1);
	if (task->resident && task->setup.memory)
		hs_slack_trim(unit);
}

/*
 * Takes @delta from the priority that the task's parties have left. If they have
 * none, the time is ordinary, unless @overdraw makes it a debt of them all.
 * hs_budgets_refill() must follow.
 */
void hs_spend_priority(struct hs_task *task, s64 delta, bool overdraw)
{
	struct hs_budget_link *link;

	hs_for_each_link(link, task)
		if (link->budget->priority.open)
			overdraw = false;

	hs_for_each_link(link, task) {
		struct hs_budget *budget = link->budget;

		if (budget->priority.parts)
			budget->unit->priority_at = task->hs->now;
		if (budget->priority.open || overdraw)
			hs_bucket_spend(&budget->priority, delta);
		hs_budget_mark_spent(budget);
	}
}

/* hs_budgets_refill() must follow. */
void hs_spend_limits(struct hs_task *task, u64 delta)
{
	struct hs_budget_link *link;

	hs_for_each_link(link, task) {
		hs_bucket_spend(&link->budget->limit, delta);
		hs_budget_mark_spent(link->budget);
	}
}
