// SPDX-License-Identifier: GPL-2.0 OR MIT
/* HETSCHED_LIST: the policy's state, as records. */
#include "footprint.h"
#include "outsider.h"

/* The user of a hidden task, whom every namespace shows as its overflow id. */
#define HS_NO_UID	((u32)-1)

union hs_record {
	struct hs_header header;
	struct hetsched_unit unit;
	struct hetsched_usage usage;
	struct hetsched_task task;
	struct hetsched_group group;
	struct hetsched_weight weight;
	struct hetsched_rule rule;
	struct hetsched_account account;
	struct hetsched_event event;
	struct hetsched_footprint footprint;
	struct hetsched_outsider outsider;
	struct hetsched_total total;
};

static void hs_show_unit(struct hs_task *viewer, struct hs_index *index, union hs_record *record)
{
	struct hetsched_unit *out = &record->unit;

	*out = container_of(index, struct hs_unit, id)->config;
	if (out->flags & HETSCHED_UNIT_RESTRICTED)
		out->gid = viewer->hs->ops->view_gid(viewer, out->gid);
}

static void hs_show_usage(struct hs_task *viewer, struct hs_index *index, union hs_record *record)
{
	struct hs_unit *unit = container_of(index, struct hs_unit, id);
	struct hetsched_usage *out = &record->usage;

	if (hs_has_failed(viewer->hs)) {
		*out = unit->usage;
		out->memory = 0;
	} else {
		hs_update_curr(unit);
		*out = unit->usage;
		out->memory += hs_footprint_bytes(unit);
		out->running = max_t(u32, unit->nr_held, min_t(u32, unit->nr_held + unit->nr_beside,
							       unit->config.slots));
		out->waiting = hs_nr_queued(unit) + unit->nr_ineligible + unit->nr_throttled;
	}
	out->unit = unit->config.id;
	if (!out->revocations)
		return;
	out->last_ago_ns = viewer->hs->now - unit->revoked.time;
	if (!hs_sees_origin(viewer, &unit->revoked))
		memset(out->last_name, 0, sizeof(out->last_name));
}

static u32 hs_show_state(const struct hs_task *task)
{
	if (hs_task_waits(task))
		return HETSCHED_STATE_WAITING;
	if (hs_holds(task))
		return task->state <= HS_RUNNING ? HETSCHED_STATE_RUNNING : HETSCHED_STATE_LATE;
	return task->revoked ? HETSCHED_STATE_REVOKED : HETSCHED_STATE_IDLE;
}

static void hs_fill_task(struct hs_task *task, struct hetsched_task *out)
{
	struct hs_sched *hs = task->hs;

	if (task->unit) {
		out->unit = task->unit->config.id;
		out->group = task->se.parent->id.key;
	}
	if (task->asked)
		out->flags |= HETSCHED_TASK_ASKED;
	if (task->stopped && task->state != HS_IDLE)
		out->flags |= HETSCHED_TASK_STOPPED;
	else if (task->state == HS_INELIGIBLE && !task->job)
		out->flags |= HETSCHED_TASK_NO_ROOM;
	if (task->state == HS_THROTTLED)
		out->flags |= HETSCHED_TASK_LIMITED;
	if (task->state != HS_IDLE && hs_has_priority(task))
		out->flags |= HETSCHED_TASK_PRIORITY;
	if (task->state == HS_BESIDE)
		out->flags |= HETSCHED_TASK_BESIDE;
	if (task->resident)
		out->flags |= HETSCHED_TASK_RESIDENT;

	out->id = task->id.key;
	out->state = hs_show_state(task);
	out->nice = task->nice;
	out->reason = task->reason;
	memcpy(out->name, task->setup.name, sizeof(out->name));
	out->memory = task->setup.memory;
	out->vruntime_ns = task->se.vruntime;
	out->runtime_ns = task->runtime;
	out->state_ns = hs->now - task->state_at;
	out->wait_ns = task->wait + (hs_task_waits(task) ? out->state_ns : 0);
	out->switches = task->switches;
	out->migrations = task->migrations;
}

static void hs_show_task(struct hs_task *viewer, struct hs_index *index, union hs_record *record)
{
	struct hs_task *task = container_of(index, struct hs_task, id);
	const struct hs_ops *ops = task->hs->ops;

	if (!hs_sees(viewer, task)) {
		/* Enough to show how long each queue is. */
		record->task.id = index->key;
		record->task.unit = task->unit ? task->unit->config.id : 0;
		record->task.state = hs_show_state(task);
		record->task.uid = ops->view_uid(viewer, HS_NO_UID);
		return;
	}
	if (task->unit)
		hs_update_task(task);
	hs_fill_task(task, &record->task);
	record->task.pid = ops->view_pid(viewer, task);
	record->task.uid = ops->view_uid(viewer, task->user->uid.key);
}

static u32 hs_footprint_flags(struct hs_footprint *fp)
{
	u32 flags = 0;

	if (hs_is_parking(fp))
		flags |= HETSCHED_FOOTPRINT_PARKING;
	if (hs_is_parked(fp))
		flags |= HETSCHED_FOOTPRINT_PARKED;
	if (hs_is_parked(fp) && fp->stage == HS_PROMISED)
		flags |= HETSCHED_FOOTPRINT_RESTORING;
	if (hs_is_waiting(fp))
		flags |= HETSCHED_FOOTPRINT_WAITING;
	if (fp->order)
		flags |= HETSCHED_FOOTPRINT_ORDERED;
	if (fp->task->unit && hs_footprint_stopped(fp))
		flags |= HETSCHED_FOOTPRINT_STOPPED;
	return flags;
}

static void hs_show_footprint(struct hs_task *viewer, struct hs_index *index,
			      union hs_record *record)
{
	struct hs_task *task = container_of(index, struct hs_task, id);
	struct hetsched_footprint *out = &record->footprint;
	struct hs_footprint *fp = task->footprint;
	const struct hs_ops *ops = task->hs->ops;

	out->flags = hs_footprint_flags(fp);
	out->id = index->key;
	out->unit = task->unit ? task->unit->config.id : 0;
	out->bytes = fp->bytes;
	if (!hs_sees(viewer, task)) {
		out->uid = ops->view_uid(viewer, HS_NO_UID);
		return;
	}
	out->pid = ops->view_pid(viewer, task);
	out->uid = ops->view_uid(viewer, task->user->uid.key);
	out->obstacle = fp->obstacle;
	out->failure = fp->failure;
	memcpy(out->name, task->setup.name, sizeof(out->name));
	out->want = hs_is_waiting(fp) ? fp->want : 0;
	out->limit = hs_quota_limit(task);
	out->idle_ns = task->hs->now - fp->active_at;
	out->state_ns = task->hs->now - fp->state_at;
	out->parks = fp->parks;
}

static void hs_show_outsider(struct hs_task *viewer, struct hs_index *index,
			     union hs_record *record)
{
	struct hs_task *task = container_of(index, struct hs_task, id);
	struct hetsched_outsider *out = &record->outsider;
	const struct hs_ops *ops = task->hs->ops;

	out->id = index->key;
	out->unit = task->unit ? task->unit->config.id : 0;
	out->busy = task->outsider->busy;
	out->bytes = task->outsider->bytes;
	if (!hs_sees(viewer, task)) {
		out->uid = ops->view_uid(viewer, HS_NO_UID);
		return;
	}
	out->flags = task->outsider->flags;
	out->group = task->unit ? task->se.parent->id.key : 0;
	out->pid = ops->view_pid(viewer, task);
	out->uid = ops->view_uid(viewer, task->user->uid.key);
	memcpy(out->name, task->setup.name, sizeof(out->name));
	out->runtime_ns = task->runtime;
}

/* This charges no unit, and so needs no hs_schedule() afterwards. */
void hs_task_describe(struct hs_task *task, struct hetsched_task *out, u64 now)
{
	u64 clock;

	if (!task->user || task->outsider || hs_has_failed(task->hs))
		return;
	hs_update_clock(task->hs, now);
	hs_fill_task(task, out);
	if (task->footprint)
		out->memory = task->footprint->bytes;
	if (!hs_holds(task) || hs_pays_by_report(task) || task->stopped)
		return;
	clock = task->state == HS_BESIDE ? task->unit->clock : task->clock;
	out->runtime_ns += hs_remainder_of(task->unit, task->hs->now - clock);
}

/* A party's uid or gid, as the viewer knows it. A cgroup has neither. */
static u32 hs_show_id(struct hs_task *viewer, u32 type, u64 name)
{
	if (type == HETSCHED_GROUP_USER)
		return viewer->hs->ops->view_uid(viewer, name);
	return type == HETSCHED_GROUP_GID ? viewer->hs->ops->view_gid(viewer, name) : 0;
}

static void hs_show_group(struct hs_task *viewer, struct hs_index *index, union hs_record *record)
{
	struct hs_group *group = container_of(index, struct hs_group, id);
	struct hetsched_group *out = &record->group;

	hs_update_curr(group->unit);
	hs_group_add_time(group, 0);
	out->id = index->key;
	out->parent = group->se.parent->id.key;
	out->unit = group->unit->config.id;
	out->type = group->type;
	out->uid = hs_show_id(viewer, group->type, group->name.key);
	out->weight = group->se.weight / (HS_WEIGHT_UNIT / HETSCHED_DEFAULT_WEIGHT);
	out->running = group->se.nr_running;
	out->waiting = group->se.nr_waiting;
	out->runtime_ns = group->runtime;
	out->recent_ns = group->recent;
}

static void hs_show_weight(struct hs_task *viewer, struct hs_index *index, union hs_record *record)
{
	const struct hs_rule *rule = container_of(index, struct hs_rule, weight_id);
	struct hetsched_weight *out = &record->weight;

	out->type = rule->party->type;
	out->uid = hs_show_id(viewer, out->type, rule->party->name.key);
	out->weight = rule->value;
	memcpy(out->path, rule->party->path, sizeof(out->path));
}

static void hs_show_rule(struct hs_task *viewer, struct hs_index *index, union hs_record *record)
{
	const struct hs_rule *rule = container_of(index, struct hs_rule, id);
	struct hetsched_rule *out = &record->rule;

	out->type = rule->party->type;
	out->id = hs_show_id(viewer, out->type, rule->party->name.key);
	out->setting = rule->setting;
	out->value = rule->value;
	memcpy(out->unit, rule->unit, sizeof(out->unit));
	memcpy(out->path, rule->party->path, sizeof(out->path));
}

/* Charges up to now. A wide unit's holders, and further late ones, follow within a round. */
static void hs_update_counters(struct hs_sched *hs, u32 id)
{
	struct hs_unit *unit = hs_unit_find(hs, id);
	int batch = HS_LATE_BATCH;
	struct hs_task *task;

	/* It is being removed. */
	if (!unit)
		return;
	hs_add_work(hs, min_t(u32, unit->nr_overlapped, batch));
	hs_update_curr(unit);
	list_for_each_entry(task, &unit->overlapped, state_node) {
		if (!batch--)
			break;
		hs_update_task(task);
	}
}

static void hs_show_account(struct hs_task *viewer, struct hs_index *index, union hs_record *record)
{
	struct hs_account *account = container_of(index, struct hs_account, id);
	struct hs_sched *hs = viewer->hs;

	if (hs_has_failed(hs)) {
		account->counts.running = 0;
		account->counts.waiting = 0;
	} else {
		hs_update_counters(hs, account->counts.unit);
	}
	hs_account_update(account, hs->now);
	record->account = account->counts;
	record->account.uid = hs->ops->view_uid(viewer, account->uid.key);
}

static void hs_show_total(struct hs_task *viewer, struct hs_index *index, union hs_record *record)
{
	struct hs_total *total = container_of(index, struct hs_total, id);
	struct hs_sched *hs = viewer->hs;

	if (hs_has_failed(hs))
		memset(&total->rates, 0, sizeof(total->rates));
	else if (total->refs)
		hs_update_counters(hs, total->unit);
	hs_total_advance(total, hs->now);
	record->total = total->counts;
	record->total.flags = total->refs ? 0 : HETSCHED_TOTAL_IDLE;
	record->total.uid = hs->ops->view_uid(viewer, total->counts.uid);
}

static void hs_show_event(struct hs_task *viewer, const struct hetsched_event *event,
			  struct hetsched_event *out)
{
	struct hs_sched *hs = viewer->hs;
	struct hs_origin origin = hs_event_origin(hs, event);
	struct hs_task *task = hs_task_find(hs, event->task);

	*out = *event;
	out->ago_ns = hs->now - event->time_ns;
	if (!hs_sees_origin(viewer, &origin)) {
		out->uid = HS_NO_UID;
		memset(out->name, 0, sizeof(out->name));
	} else if (task) {
		out->pid = hs->ops->view_pid(viewer, task);
	}
	out->uid = hs->ops->view_uid(viewer, out->uid);
}

#define HS_LISTING(_tree, _record, _live) {			\
	.live = _live,						\
	.tree = offsetof(struct hs_sched, _tree),		\
	.size = sizeof(struct hetsched_##_record),		\
	.show = hs_show_##_record,				\
}

static const struct hs_listing {
	size_t tree;
	u32 size;
	bool live;	/* it shows the queues, and so is empty after a fault */
	void (*show)(struct hs_task *viewer, struct hs_index *index, union hs_record *record);
} hs_listings[] = {
	[HETSCHED_LIST_UNITS]	= HS_LISTING(units, unit, false),
	[HETSCHED_LIST_USAGE]	= HS_LISTING(units, usage, false),
	[HETSCHED_LIST_TASKS]	= HS_LISTING(tasks, task, true),
	[HETSCHED_LIST_GROUPS]	= HS_LISTING(groups, group, true),
	[HETSCHED_LIST_WEIGHTS]	= HS_LISTING(weights, weight, false),
	[HETSCHED_LIST_ACCOUNTS] = HS_LISTING(accounts, account, false),
	[HETSCHED_LIST_EVENTS]	= { .size = sizeof(struct hetsched_event) },
	[HETSCHED_LIST_RULES]	= HS_LISTING(rules, rule, false),
	[HETSCHED_LIST_FOOTPRINTS] = HS_LISTING(footprints, footprint, true),
	[HETSCHED_LIST_OUTSIDERS] = HS_LISTING(outsiders, outsider, true),
	[HETSCHED_LIST_TOTALS]	= HS_LISTING(totals.by_id, total, false),
};

/*
 * Returns the key of the first record from @key on, or zero if there is none.
 * Fills in @record unless that is NULL.
 */
static u64 hs_list_step(struct hs_task *viewer, bool admin, const struct hs_listing *listing,
			u64 key, union hs_record *record)
{
	const struct rb_root *tree = (void *)((char *)viewer->hs + listing->tree);
	const struct hetsched_event *event;
	struct hs_index *index;

	if (listing->live && hs_has_failed(viewer->hs))
		return 0;
	if (!listing->show) {
		event = hs_event_from(viewer->hs, key);
		if (event && record)
			hs_show_event(viewer, event, &record->event);
		return event ? event->seq : 0;
	}
	if (listing->show == hs_show_total && !admin) {
		struct hs_total *total = hs_total_own_from(viewer, key);

		index = total ? &total->id : NULL;
	} else {
		index = hs_index_from(tree, key);
	}
	if (index && record)
		listing->show(viewer, index, record);
	return index ? index->key : 0;
}

size_t hs_list_bytes(const struct hetsched_list *list)
{
	return min_t(u64, (u64)list->count * list->record_size, HETSCHED_MAX_LIST);
}

int hs_list(struct hs_task *viewer, struct hs_request *req)
{
	struct hetsched_list *arg = &req->arg.list;
	const struct hs_listing *listing;
	char *out = req->records;
	u64 key = arg->cursor;
	u32 room, known;

	if (arg->pad || arg->what >= ARRAY_SIZE(hs_listings))
		return -EOPNOTSUPP;
	if (!arg->count || !arg->record_size || arg->record_size % 8 ||
	    arg->record_size > HETSCHED_MAX_ARG)
		return -EINVAL;

	listing = &hs_listings[array_index_nospec(arg->what, ARRAY_SIZE(hs_listings))];
	known = min_t(u32, listing->size, arg->record_size);
	room = hs_list_bytes(arg) / arg->record_size;

	for (arg->count = 0; arg->count < room; arg->count++, key++) {
		union hs_record record;

		if (arg->count && hs_must_pause(viewer->hs))
			break;
		hs_add_work(viewer->hs, HS_STEP / 4);
		memset(&record, 0, sizeof(record));
		key = hs_list_step(viewer, req->admin, listing, key, &record);
		if (!key)
			break;
		record.header.size = known;
		memcpy(out, &record, known);
		memset(out + known, 0, arg->record_size - known);
		out += arg->record_size;
	}
	arg->cursor = key ? hs_list_step(viewer, req->admin, listing, key, NULL) : 0;
	return 0;
}
