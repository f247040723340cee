// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Each party's priority, time limit and memory limit on each unit.
 *
 * A budget is created when one of the party's tasks first comes to the unit, and
 * lasts as long as the party has such a rule, so that exiting clears no debt.
 * No event walks all of a unit's budgets: it visits those that were charged or
 * whose tasks changed state, which are dirty, and those whose timers are due.
 */
#include "footprint.h"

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

static void hs_budget_stop_timer(struct hs_budget *budget)
{
	if (budget->timer.key)
		rb_erase(&budget->timer.node, &budget->unit->budget_timers);
	budget->timer.key = 0;
}

/* Arranges a visit when a bucket may next change, and after @latest at most. */
void hs_budget_set_timer(struct hs_budget *budget, u64 latest)
{
	struct hs_unit *unit = budget->unit;
	u32 slots = unit->config.slots;
	u64 delay = min_t(u64, hs_bucket_next_change(&budget->priority, slots, budget->nr_held),
			  hs_bucket_next_change(&budget->limit, slots, budget->nr_held));

	hs_budget_stop_timer(budget);
	delay = min_t(u64, delay, latest);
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

/* The party's holders must have been charged up to now. */
static void hs_budget_refill(struct hs_budget *budget)
{
	struct hs_unit *unit = budget->unit;
	u64 elapsed = unit->hs->now - budget->clock;
	u32 slots = unit->config.slots;

	budget->clock = unit->hs->now;
	hs_bucket_refill(&budget->priority, elapsed, slots, HS_MAX_CREDIT * slots);
	hs_bucket_refill(&budget->limit, elapsed, slots, hs_limit_cap(budget, slots));
	hs_budget_update_urgent(budget);
}

/* Brings the dirty and due budgets up to date, once the unit's holders are charged. */
void hs_budgets_refill(struct hs_unit *unit)
{
	struct hs_budget *budget;
	struct hs_index *timer;

	while ((timer = hs_index_from(&unit->budget_timers, 0)) && timer->key <= unit->hs->now) {
		budget = container_of(timer, struct hs_budget, timer);
		hs_budget_stop_timer(budget);
		hs_budget_mark_dirty(budget);
	}
	list_for_each_entry(budget, &unit->dirty_budgets, dirty_node)
		hs_budget_refill(budget);
	if (hs_has_urgent(unit))
		unit->priority_at = unit->hs->now;
}

static void hs_budget_free(struct hs_budget *budget)
{
	struct hs_unit *unit = budget->unit;

	rb_erase(&budget->party.node, &unit->budgets);
	unit->hs->ops->free(unit->hs, budget);
}

/* Applies the party's rules as they are now. May free the budget. */
void hs_budget_reload(struct hs_budget *budget, const struct hs_party *party)
{
	const struct hs_unit *unit = budget->unit;

	hs_budget_refill(budget);
	hs_bucket_set(&budget->priority, hs_party_setting(party, unit, HETSCHED_SETTING_PRIORITY),
		      unit->config.slots);
	hs_bucket_set(&budget->limit, hs_party_setting(party, unit, HETSCHED_SETTING_TIME_LIMIT),
		      unit->config.slots);
	budget->memory.limit = hs_party_setting(party, unit, HETSCHED_SETTING_MEMORY_LIMIT);
	budget->forgotten = !party->nr_budgeted;
	hs_budget_refill(budget);

	if (budget->refs)
		hs_budget_mark_dirty(budget);
	else if (budget->forgotten)
		hs_budget_free(budget);
}

static void hs_budget_put(struct hs_budget *budget)
{
	if (--budget->refs)
		return;
	hs_budget_stop_timer(budget);
	list_del_init(&budget->dirty_node);
	if (budget->forgotten)
		hs_budget_free(budget);
}

/* The unit must have no tasks. */
void hs_budget_free_all(struct hs_unit *unit)
{
	while (unit->budgets.rb_node)
		hs_budget_free(rb_entry(unit->budgets.rb_node, struct hs_budget, party.node));
}

/* Creates the budgets that hs_budgets_attach() will need. */
int hs_budgets_prepare(struct hs_unit *unit, const struct hs_identity *who)
{
	u32 i;

	for (i = 0; i < who->nr_parties; i++) {
		struct hs_budget *budget;

		if (hs_budget_find(unit, who->parties[i]->id))
			continue;
		budget = unit->hs->ops->alloc(unit->hs, sizeof(*budget));
		if (!budget)
			return -ENOMEM;
		budget->unit = unit;
		INIT_LIST_HEAD(&budget->dirty_node);
		INIT_LIST_HEAD(&budget->urgent_node);
		INIT_LIST_HEAD(&budget->queued);
		INIT_LIST_HEAD(&budget->throttled);
		hs_index_add(&unit->budgets, &budget->party, who->parties[i]->id);
		hs_budget_reload(budget, who->parties[i]);
	}
	return 0;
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
		if (task->budgets[i].budget->party.key != who->parties[i]->id)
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

		link->budget = hs_budget_find(unit, who->parties[task->nr_budgets++]->id);
		link->task = task;
		INIT_LIST_HEAD(&link->node);
		hs_budget_refill(link->budget);
		hs_budget_mark_dirty(link->budget);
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
		hs_budget_mark_dirty(budget);
	}
}

/* hs_budgets_refill() must follow. */
void hs_spend_limits(struct hs_task *task, u64 delta)
{
	struct hs_budget_link *link;

	hs_for_each_link(link, task) {
		hs_bucket_spend(&link->budget->limit, delta);
		hs_budget_mark_dirty(link->budget);
	}
}
