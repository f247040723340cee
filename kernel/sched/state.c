// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A task's state. Nothing here decides which task runs. types.h has a diagram
 * of the states.
 */
#include "outsider.h"

bool hs_task_waits(const struct hs_task *task)
{
	return task->state != HS_IDLE && !hs_holds(task);
}

void hs_update_attention(struct hs_task *task)
{
	bool raised = task->revoked;

	/* See footprint.c. */
	if (task->footprint)
		return;
	if (hs_holds(task))
		raised = task->state > HS_RUNNING || task->asked || task->offer || task->evict ||
			 task->waived;
	if (raised != task->attention) {
		task->attention = raised;
		task->hs->ops->attention(task, raised);
	}
}

/*
 * A late holder that has lost its slot keeps nobody waiting, and a user can have
 * thousands. One that still occupies its slot is helped to reach its checkpoint.
 */
void hs_update_mark(struct hs_task *task)
{
	bool marked = (hs_holds(task) && task->state != HS_OVERLAPPED) ||
		      task == task->hs->successor;

	if (marked != task->marked) {
		task->marked = marked;
		task->hs->ops->mark(task, marked);
	}
}

/* Replaces the task's offer; NULL withdraws it. An offer counts as load on @unit. */
void hs_set_offer(struct hs_task *task, struct hs_unit *unit)
{
	struct hs_unit *old = task->offer ? hs_unit_find(task->hs, task->offer) : NULL;

	if (old) {
		old->nr_offers--;
		hs_update_curr(old);
	}
	if (unit)
		unit->nr_offers++;
	task->offer = unit ? unit->config.id : 0;
	task->offer_reported = 0;
	hs_update_attention(task);
}

/* Keeps the task on the balancer's lists exactly while it can be moved. */
void hs_update_movable(struct hs_task *task)
{
	bool movable;

	if (task->setup.units[0] && !task->setup.units[1])
		movable = false;
	else if (task->state == HS_RUNNING)
		movable = task->setup.flags & HETSCHED_SETUP_OFFERS;
	else
		movable = hs_task_waits(task) && !task->resident && !task->stopped;

	if (!movable)
		list_del_init(&task->movable_node);
	else if (list_empty(&task->movable_node))
		list_add_tail(&task->movable_node, &task->hs->movable);

	if (movable && task->state == HS_QUEUED)
		list_move_tail(&task->new_waiter_node, &task->hs->new_waiters);
	else
		list_del_init(&task->new_waiter_node);
}

static void hs_count_ineligible(struct hs_task *task, int sign)
{
	struct hs_user *user = task->user;
	struct hs_sched *hs = task->hs;

	if (HS_FAIL_ON(hs, (user->nr_ineligible == 0) != list_empty(&user->ineligible)))
		return;
	if (!user->nr_ineligible) {
		list_add_tail(&user->ineligible_node, &hs->ineligible_users);
		hs->nr_ineligible_users++;
	}
	if (sign > 0)
		list_add_tail(&task->ineligible_node, &user->ineligible);
	else
		list_del(&task->ineligible_node);
	user->nr_ineligible += sign;
	task->unit->nr_ineligible += sign;
	if (!user->nr_ineligible) {
		list_del(&user->ineligible_node);
		hs->nr_ineligible_users--;
	}
}

/* Adds @sign, 1 or -1, to the counters for the task's current state. */
static void hs_update_counts(struct hs_task *task, int sign)
{
	struct hs_unit *unit = task->unit;

	if (task->state != HS_IDLE)
		task->hs->nr_active += sign;
	if (task->state == HS_INELIGIBLE)
		hs_count_ineligible(task, sign);
	if (task->state == HS_RUNNING || task->state == HS_STUCK)
		unit->nr_held += sign;
	if (task->state == HS_BESIDE)
		unit->nr_beside += sign;
	if (task->state == HS_STUCK) {
		unit->nr_stuck += sign;
		unit->nr_dying += task->killed ? sign : 0;
	}
	if (task->state == HS_OVERLAPPED)
		unit->nr_overlapped += sign;
	if (task->state == HS_THROTTLED)
		unit->nr_throttled += sign;
	if (task->nr_budgets)
		hs_budgets_count(task, sign);
}

/* The task is giving up its slot. Walks that have paused at it go on with the next. */
static void hs_leave_holders(struct hs_task *task)
{
	struct list_head *node = &task->state_node;
	struct hs_unit *unit = task->unit;

	if (unit->sweep.next == node)
		unit->sweep.next = node->next;
	if (unit->chores.next == node)
		unit->chores.next = node->next;
}

static void hs_task_end_grant(struct hs_task *task)
{
	hs_slice_end(task);
	rb_erase(&task->holder.node, &task->user->holders);
	task->leftover_at = task->hs->now;
	task->turn_over = false;
	task->evict = false;
	task->evict_reported = false;
	task->wanted_at = 0;
	hs_event(task, HETSCHED_EVENT_YIELD, 0);
}

/*
 * The one place where a task's state, and its place in lists and trees, change.
 * Instead of being queued, a task that is stopped or deferred is ineligible, and
 * one that a time limit holds back is throttled.
 */
void hs_task_set_state(struct hs_task *task, enum hs_state state)
{
	bool waited = hs_task_waits(task);
	struct hs_unit *unit = task->unit;
	struct hs_sched *hs = task->hs;
	bool held = hs_holds(task);
	int waiting, running;

	if (state == HS_QUEUED && (task->stopped || task->deferred))
		state = HS_INELIGIBLE;
	if (state == HS_QUEUED && task->nr_budgets) {
		hs_update_task(task);
		if (hs_find_throttle(task))
			state = HS_THROTTLED;
	}
	if (state == task->state) {
		/* It may have waited for memory until it was stopped. */
		if (state == HS_INELIGIBLE && task->stopped) {
			list_del_init(&task->state_node);
			hs_update_movable(task);
			hs_tally_update(task);
		}
		return;
	}
	if (HS_FAIL_ON(hs, !unit) || hs_has_failed(hs))
		return;
	hs_add_work(hs, HS_STEP + unit->nr_beside);
	hs_update_task(task);
	if (unit->starved == task && state != HS_RUNNING)
		hs_end_starved(task);
	if (hs_has_outsiders(unit) &&
	    (task->state == HS_QUEUED || (task->state == HS_INELIGIBLE && task->job && !task->stopped)))
		hs_contend_note(task, hs->now - task->clock, 0);

	hs_update_counts(task, -1);
	task->state = state;
	task->clock = hs->now;
	hs_update_counts(task, 1);
	hs_tally_update(task);

	waiting = (state == HS_QUEUED) - (int)task->se.nr_waiting;
	running = (hs_holds(task) && state != HS_OVERLAPPED) - (int)task->se.nr_running;
	if (waiting || running)
		hs_fair_add_nr(&task->se, waiting, running);

	if (held && state != HS_RUNNING && state != HS_STUCK)
		hs_leave_holders(task);
	if (state == HS_IDLE && !list_empty(&task->resident_node))
		list_move_tail(&task->state_node, &unit->idle_residents);
	else if (state == HS_IDLE || state == HS_BESIDE ||
		 (state == HS_INELIGIBLE && task->stopped))
		list_del_init(&task->state_node);
	else if (state == HS_QUEUED)
		list_move_tail(&task->state_node, &unit->queued);
	else if (state == HS_INELIGIBLE)
		list_move_tail(&task->state_node, &unit->ineligible);
	else if (state == HS_THROTTLED)
		list_move_tail(&task->state_node, &unit->throttled);
	else if (state == HS_OVERLAPPED)
		list_move_tail(&task->state_node, &unit->overlapped);
	else if (!held || list_empty(&task->state_node))
		list_move_tail(&task->state_node, &unit->holders);

	if (held && !hs_holds(task))
		hs_task_end_grant(task);
	if (!held && hs_holds(task)) {
		hs_index_add(&task->user->holders, &task->holder, task->thread);
		hs_event(task, HETSCHED_EVENT_GRANT, 0);
	} else if (waited != hs_task_waits(task)) {
		hs_event(task, waited ? HETSCHED_EVENT_DEQUEUE : HETSCHED_EVENT_ENQUEUE, 0);
	}

	if (state == HS_QUEUED)
		task->queued_at = hs->now;
	if (waited && !hs_task_waits(task))
		task->wait += hs->now - task->state_at;
	if (waited != hs_task_waits(task) || held != hs_holds(task))
		task->state_at = hs->now;

	hs_update_mark(task);
	hs_update_movable(task);
	hs_update_attention(task);
}
