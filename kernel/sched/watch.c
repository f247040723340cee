// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Statistics, which have no effect on scheduling: each user's account on each
 * unit, the log of recent events, and who may see them.
 */
#include "policy.h"

/* Finds or creates the account. Past the limit, succeeds with *@found set to NULL. */
int hs_account_get(struct hs_unit *unit, u32 uid, struct hs_account **found)
{
	struct hs_index *index = hs_index_find(&unit->accounts, uid);
	struct hs_sched *hs = unit->hs;
	struct hs_account *account;

	*found = index ? container_of(index, struct hs_account, uid) : NULL;
	if (index || hs->nr_accounts >= HS_MAX_ACCOUNTS)
		return 0;

	account = hs->ops->alloc(hs, sizeof(*account));
	if (!account)
		return -ENOMEM;
	account->counts.unit = unit->config.id;
	hs_index_add(&unit->accounts, &account->uid, uid);
	hs_index_add(&hs->accounts, &account->id, ++hs->last_id);
	hs->nr_accounts++;
	*found = account;
	return 0;
}

/* Counts waiting time up to @now. Call it before the number of waiters changes. */
void hs_account_update(struct hs_account *account, u64 now)
{
	account->counts.wait_ns += account->counts.waiting * (now - account->clock);
	account->clock = now;
}

/* The unit must have no groups. Returns false if it has no accounts either. */
bool hs_account_free_one(struct hs_unit *unit)
{
	struct hs_index *index = hs_index_from(&unit->accounts, 0);
	struct hs_sched *hs = unit->hs;
	struct hs_account *account;

	if (!index)
		return false;
	account = container_of(index, struct hs_account, uid);
	rb_erase(&account->uid.node, &unit->accounts);
	rb_erase(&account->id.node, &hs->accounts);
	hs->nr_accounts--;
	hs->ops->free(hs, account);
	return true;
}

static void hs_account_event(struct hs_account *account, u32 type, u64 now)
{
	struct hetsched_account *counts = &account->counts;

	hs_account_update(account, now);
	counts->waiting += (type == HETSCHED_EVENT_ENQUEUE) -
			   (type == HETSCHED_EVENT_DEQUEUE || type == HETSCHED_EVENT_GRANT);
	counts->running += (type == HETSCHED_EVENT_GRANT) - (type == HETSCHED_EVENT_YIELD);
	counts->grants += type == HETSCHED_EVENT_GRANT;
	counts->migrations += type == HETSCHED_EVENT_MIGRATE;
	counts->revocations += type == HETSCHED_EVENT_REVOKE;
}

/* Counts and logs an event. The task must have a unit. */
void hs_event(struct hs_task *task, u32 type, u32 detail)
{
	struct hs_sched *hs = task->hs;
	struct hetsched_event *event;

	if (type == HETSCHED_EVENT_ENQUEUE)
		task->account = task->se.parent->account;
	if (task->account)
		hs_account_event(task->account, type, hs->now);
	if (!hs->log)
		return;

	event = &hs->log->events[++hs->last_event & (HS_LOG_EVENTS - 1)];
	hs->log->pid_ns[event - hs->log->events] = task->pid_ns;
	event->seq = hs->last_event;
	event->time_ns = hs->now;
	event->task = task->id.key;
	event->type = type;
	event->detail = detail;
	event->unit = task->unit->config.id;
	event->uid = task->user->uid.key;
	memcpy(event->name, task->setup.name, sizeof(event->name));
	if (hs->ops->trace)
		hs->ops->trace(task, event);
}

void hs_record_revocation(struct hs_task *task, u32 reason)
{
	struct hs_unit *unit = task->unit;

	task->reason = reason;
	unit->revoked = (struct hs_origin){ task->id.key, task->pid_ns, task->hs->now };
	unit->usage.revocations++;
	unit->usage.last_reason = reason;
	memcpy(unit->usage.last_name, task->setup.name, HETSCHED_NAME_LEN);
	hs_event(task, HETSCHED_EVENT_REVOKE, reason);
}

/* Returns the oldest logged event whose number is @seq or more, or NULL. */
const struct hetsched_event *hs_event_from(const struct hs_sched *hs, u64 seq)
{
	u64 oldest = hs->last_event - min_t(u64, hs->last_event, HS_LOG_EVENTS) + 1;

	seq = max_t(u64, seq, oldest);
	return seq <= hs->last_event ? &hs->log->events[seq & (HS_LOG_EVENTS - 1)] : NULL;
}

struct hs_origin hs_event_origin(const struct hs_sched *hs, const struct hetsched_event *event)
{
	return (struct hs_origin){
		event->task, hs->log->pid_ns[event - hs->log->events], event->time_ns
	};
}

bool hs_sees(struct hs_task *viewer, struct hs_task *task)
{
	return viewer == task || viewer->hs->ops->view_pid(viewer, task);
}

/* If the task has ended, the host cannot be asked, and in doubt it stays hidden. */
bool hs_sees_origin(struct hs_task *viewer, const struct hs_origin *origin)
{
	struct hs_task *task = hs_task_find(viewer->hs, origin->task);

	if (task)
		return hs_sees(viewer, task);
	if (viewer->pid_ns == HS_HOST_PID_NS)
		return origin->pid_ns != HS_OUTER_PID_NS;
	return origin->pid_ns == viewer->pid_ns && origin->time >= viewer->pid_ns_since;
}
