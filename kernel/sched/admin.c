// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The administrator's commands for units and grants, and the scheduler's setup
 * and teardown.
 */
#include "footprint.h"

#define HS_ALL_KINDS		((1U << (HETSCHED_KIND_CUSTOM + 1)) - 1)
#define HS_DEFAULT_SLICE	(10ULL * NSEC_PER_MSEC)
#define HS_DEFAULT_MAX_SLICE	(1ULL * NSEC_PER_SEC)
#define HS_FPGA_MAX_SLICE	(10ULL * NSEC_PER_SEC)
#define HS_DEFAULT_HOLD_LIMIT	(2ULL * NSEC_PER_SEC)
#define HS_MIN_SLICE		(100ULL * NSEC_PER_USEC)
#define HS_MIN_HOLD_LIMIT	(1ULL * NSEC_PER_MSEC)
#define HS_MAX_SETTING		(3600ULL * NSEC_PER_SEC)
#define HS_DEFAULT_PARK_AFTER	(30ULL * NSEC_PER_SEC)
#define HS_DEFAULT_MEMORY_WAIT	(600ULL * NSEC_PER_SEC)
#define HS_MIN_MEMORY_TIME	(1ULL * NSEC_PER_MSEC)
#define HS_MAX_MEMORY_TIME	(30ULL * 24 * 3600 * NSEC_PER_SEC)

static bool hs_is_memory_time(u64 time)
{
	return time >= HS_MIN_MEMORY_TIME && time <= HS_MAX_MEMORY_TIME;
}

static bool hs_names_are_valid(struct hetsched_unit *config)
{
	const char *c;

	if (!hs_clean_string(config->name, sizeof(config->name)) ||
	    !hs_clean_string(config->identity, sizeof(config->identity)))
		return false;
	for (c = config->identity; *c; c++)
		if (*c < ' ' || *c > '~')
			return false;
	return hs_is_unit_name(config->name);
}

/* Fills in the defaults, and checks the result. */
static int hs_config_complete(struct hetsched_unit *config)
{
	bool fpga = config->kinds & (1U << HETSCHED_KIND_FPGA);

	if (config->pad || config->pad2 || (config->kinds & ~HS_ALL_KINDS) ||
	    config->overrun > HETSCHED_OVERRUN_KILL || config->outsiders > HETSCHED_OUTSIDERS_KILL)
		return -EOPNOTSUPP;

	if (!config->slots)
		config->slots = 1;
	if (config->overrun == HETSCHED_OVERRUN_DEFAULT)
		config->overrun = fpga ? HETSCHED_OVERRUN_WAIT : HETSCHED_OVERRUN_SHARE;
	if (!config->slice_ns)
		config->slice_ns = HS_DEFAULT_SLICE;
	if (!config->max_slice_ns)
		config->max_slice_ns = max_t(u64, config->slice_ns,
					     fpga ? HS_FPGA_MAX_SLICE : HS_DEFAULT_MAX_SLICE);
	if (!config->hold_limit_ns)
		config->hold_limit_ns = HS_DEFAULT_HOLD_LIMIT;
	if (!config->park_after_ns)
		config->park_after_ns = HS_DEFAULT_PARK_AFTER;
	if (!config->memory_wait_ns)
		config->memory_wait_ns = HS_DEFAULT_MEMORY_WAIT;

	if (!config->kinds || config->slots > HS_MAX_SLOTS || !hs_names_are_valid(config) ||
	    config->slice_ns < HS_MIN_SLICE || config->slice_ns > config->max_slice_ns ||
	    config->max_slice_ns > HS_MAX_SETTING || config->hold_limit_ns < HS_MIN_HOLD_LIMIT ||
	    config->hold_limit_ns > HS_MAX_SETTING || !hs_is_memory_time(config->park_after_ns) ||
	    !hs_is_memory_time(config->memory_wait_ns))
		return -EINVAL;
	if (config->flags & HETSCHED_UNIT_RESTRICTED ? config->gid == (u32)-1 : config->gid)
		return -EINVAL;
	return 0;
}

int hs_unit_add(struct hs_task *task, struct hs_request *req)
{
	struct hetsched_unit *config = &req->arg.unit;
	struct hs_sched *hs = task->hs;
	int err = hs_config_complete(config);
	struct hs_unit *unit;

	if (err)
		return err;
	if (config->id)
		return -EINVAL;
	hs_for_each_unit(unit, hs)
		if (!strcmp(unit->config.name, config->name) ||
		    (config->identity[0] && !strcmp(unit->config.identity, config->identity)))
			return -EEXIST;
	if (hs->nr_units >= HS_MAX_UNITS || hs->last_unit == (u32)-1)
		return -ENOSPC;

	unit = hs->ops->alloc(hs, sizeof(*unit));
	if (!unit)
		return -ENOMEM;

	config->id = ++hs->last_unit;
	unit->hs = hs;
	unit->config = *config;
	unit->clock = hs->now;
	unit->longest_turn = config->slice_ns;
	hs_fair_init(&unit->root, unit);
	unit->root.type = HETSCHED_GROUP_CGROUP;
	INIT_LIST_HEAD(&unit->tasks);
	INIT_LIST_HEAD(&unit->holders);
	INIT_LIST_HEAD(&unit->overlapped);
	INIT_LIST_HEAD(&unit->queued);
	INIT_LIST_HEAD(&unit->ineligible);
	INIT_LIST_HEAD(&unit->throttled);
	INIT_LIST_HEAD(&unit->dirty_budgets);
	INIT_LIST_HEAD(&unit->spent_budgets);
	INIT_LIST_HEAD(&unit->urgent);
	INIT_LIST_HEAD(&unit->sharers);
	INIT_LIST_HEAD(&unit->residents);
	INIT_LIST_HEAD(&unit->idle_residents);
	INIT_LIST_HEAD(&unit->kept);
	INIT_LIST_HEAD(&unit->busy);
	INIT_LIST_HEAD(&unit->dirty_node);
	INIT_LIST_HEAD(&unit->idle_node);
	INIT_LIST_HEAD(&unit->memory.footprints);
	INIT_LIST_HEAD(&unit->outside.all);
	INIT_LIST_HEAD(&unit->outside.charged);
	INIT_LIST_HEAD(&unit->outside.contenders);
	unit->sweep.next = &unit->holders;
	unit->chores.round = hs->round.number;
	unit->memory.added_at = hs->now;
	hs_index_add(&hs->units, &unit->id, config->id);
	hs->nr_units++;
	hs_update_curr(unit);
	return 0;
}

int hs_unit_set(struct hs_task *task, struct hs_request *req)
{
	struct hetsched_unit *config = &req->arg.unit;
	struct hs_unit *unit = hs_unit_find(task->hs, config->id);
	int err = hs_config_complete(config);
	struct hs_task *holder;

	if (err)
		return err;
	if (!unit)
		return -ENODEV;
	if (config->kinds != unit->config.kinds || strcmp(config->name, unit->config.name) ||
	    strcmp(config->identity, unit->config.identity))
		return -EINVAL;

	hs_update_curr(unit);
	hs_gaps_expire(unit, HS_NEVER);
	/* Shorten the running slices too, so that the change takes effect promptly. */
	if (config->slice_ns < unit->config.slice_ns)
		list_for_each_entry(holder, &unit->holders, state_node)
			holder->slice_end = min_t(u64, holder->slice_end,
						  task->hs->now + config->slice_ns);
	/* An older caller cannot have started from the settings that it does not know. */
	if (config->size <= offsetof(struct hetsched_unit, park_after_ns)) {
		config->park_after_ns = unit->config.park_after_ns;
		config->memory_wait_ns = unit->config.memory_wait_ns;
	}
	if (config->size <= offsetof(struct hetsched_unit, outsiders))
		config->outsiders = unit->config.outsiders;
	unit->config = *config;
	hs_slack_trim(unit);
	return 0;
}

int hs_unit_remove(struct hs_task *task, struct hs_request *req)
{
	struct hs_unit *unit = hs_unit_find(task->hs, req->arg.target.unit);

	if (req->arg.target.pad)
		return -EOPNOTSUPP;
	if (req->arg.target.task)
		return -EINVAL;
	if (!unit)
		return -ENODEV;
	hs_backlog_remove(unit);
	return 0;
}

int hs_admin_revoke(struct hs_task *admin, struct hs_request *req)
{
	struct hs_task *task = hs_task_find(admin->hs, req->arg.target.task);

	if (req->arg.target.pad)
		return -EOPNOTSUPP;
	if (req->arg.target.unit)
		return -EINVAL;
	if (!task)
		return -ESRCH;
	if (hs_holds(task)) {
		hs_task_revoke(task, HETSCHED_REASON_ADMIN);
		return 0;
	}
	if (!task->resident || !task->setup.memory)
		return -ENOMSG;

	hs_record_revocation(task, HETSCHED_REASON_ADMIN);
	hs_task_cancel(task, -EIDRM);
	hs_memory_drop(task);
	task->state_lost = true;
	return 0;
}

/* A uid in one container says nothing about the same uid in another. */
static bool hs_owns(struct hs_task *caller, struct hs_task *task)
{
	struct hs_identity who;

	hs_task_identify(caller, NULL, &who);
	return !caller->outsider && who.uid == task->user->uid.key && hs_sees(caller, task);
}

/*
 * A user gains nothing by this that releasing and acquiring would not give: the
 * task queues in their group on @unit, under their limits there.
 */
int hs_migrate(struct hs_task *caller, struct hs_request *req)
{
	struct hs_task *task = hs_task_find(caller->hs, req->arg.target.task);
	struct hs_unit *unit = hs_unit_find(caller->hs, req->arg.target.unit);
	u32 reported;

	if (req->arg.target.pad)
		return -EOPNOTSUPP;
	if (!task)
		return -ESRCH;
	if (!req->admin && !hs_owns(caller, task))
		return -EPERM;
	if (!unit)
		return -ENODEV;
	if (task->state == HS_IDLE)
		return -ENOMSG;
	if (!hs_can_move(task, unit) ||
	    (!req->admin && (unit->config.flags & HETSCHED_UNIT_DRAINING)))
		return -EXDEV;

	task->order = unit->config.id;
	if (!task->resident)
		return hs_move(task, unit);
	/*
	 * An offer counts as load on @unit, and so keeps others' tasks away. A
	 * task that is not running may never answer, and gets it with its next grant.
	 */
	if (task->state != HS_RUNNING)
		return 0;

	/*
	 * The task may be saving its state for an earlier offer. Keep that
	 * offer marked as reported, so that its commit is accepted and goes to
	 * @unit.
	 */
	reported = task->offer_reported;
	hs_set_offer(task, unit);
	task->offer_reported = reported;
	return 0;
}

int hs_park(struct hs_task *caller, struct hs_request *req)
{
	const struct hetsched_target *arg = &req->arg.target;
	struct hs_footprint *fp = hs_footprint_find(caller->hs, arg->task);

	if (arg->pad)
		return -EOPNOTSUPP;
	if (arg->unit)
		return -EINVAL;
	if (!fp)
		return -ESRCH;
	if (!req->admin && !hs_owns(caller, fp->task))
		return -EPERM;
	if (!fp->task->unit)
		return -ENODEV;

	hs_footprint_order(fp, arg->flags & HETSCHED_PARK_UNDO ? HETSCHED_ORDER_UNPARK :
								 HETSCHED_ORDER_PARK_BY_HAND);
	return 0;
}

int hs_admin_switch(struct hs_task *admin, struct hs_request *req)
{
	bool off = req->arg.power.flags & HETSCHED_SWITCH_OFF;
	struct hs_sched *hs = admin->hs;

	if (off != hs->off) {
		hs->off = off;
		hs_backlog_switch(hs);
	}
	return 0;
}

int hs_inject_fault(struct hs_sched *hs, u64 now)
{
	struct hs_unit *unit = hs_unit_next(hs, NULL);

	if (!unit)
		return -ENODEV;
	hs_update_clock(hs, now);
	if (!hs_has_failed(hs)) {
		/* Now it counts a waiter, and has none. */
		unit->root.se.nr_waiting++;
		unit->root.waiters = RB_ROOT_CACHED;
		hs_fair_pick(unit);
	}
	hs_schedule(hs);
	return 0;
}

void hs_init(struct hs_sched *hs, const struct hs_ops *ops, u64 features)
{
	memset(hs, 0, sizeof(*hs));
	hs->ops = ops;
	hs->features = features | HETSCHED_FEATURE_OFFERS | HETSCHED_FEATURE_EVICTION |
		       HETSCHED_FEATURE_TRIALS | HETSCHED_FEATURE_WATCH | HETSCHED_FEATURE_RULES |
		       HETSCHED_FEATURE_OVERLAP | HETSCHED_FEATURE_USER_MIGRATE |
		       HETSCHED_FEATURE_FOOTPRINTS | HETSCHED_FEATURE_PATTERNS |
		       HETSCHED_FEATURE_TOTALS | HETSCHED_FEATURE_OUTSIDERS;
	hs->max_tasks = HS_MAX_TASKS;
	hs->max_work = HS_EVENT_WORK;
	hs->next_tick = HS_NEVER;
	hs->next_round = HS_NEVER;
	INIT_LIST_HEAD(&hs->backlog.removed);
	INIT_LIST_HEAD(&hs->patterns);
	INIT_LIST_HEAD(&hs->unused_budgets);
	INIT_LIST_HEAD(&hs->kept_budgets);
	INIT_LIST_HEAD(&hs->totals.idle);
	INIT_LIST_HEAD(&hs->dirty);
	INIT_LIST_HEAD(&hs->idle);
	INIT_LIST_HEAD(&hs->empty);
	INIT_LIST_HEAD(&hs->ineligible_users);
	INIT_LIST_HEAD(&hs->movable);
	INIT_LIST_HEAD(&hs->new_waiters);
}

/* This follows only the trees and lists that own the objects, so it is safe after a fault. */
void hs_destroy(struct hs_sched *hs)
{
	struct hs_party *pattern, *next_pattern;
	struct hs_unit *unit, *next;
	u32 type;

	hs_for_each_unit(unit, hs)
		hs_index_free_all(hs, &unit->budgets, offsetof(struct hs_budget, party));
	list_for_each_entry_safe(unit, next, &hs->backlog.removed, removed_node) {
		hs_index_free_all(hs, &unit->budgets, offsetof(struct hs_budget, party));
		hs->ops->free(hs, unit);
	}
	hs_index_free_all(hs, &hs->units, offsetof(struct hs_unit, id));
	hs_index_free_all(hs, &hs->groups, offsetof(struct hs_group, id));
	hs_index_free_all(hs, &hs->accounts, offsetof(struct hs_account, id));
	hs_index_free_all(hs, &hs->users, offsetof(struct hs_user, uid));
	hs_index_free_all(hs, &hs->rules, offsetof(struct hs_rule, id));
	for (type = 0; type < HS_GROUP_TYPES; type++)
		hs_index_free_all(hs, &hs->parties[type], offsetof(struct hs_party, name));
	list_for_each_entry_safe(pattern, next_pattern, &hs->patterns, pattern_node)
		hs->ops->free(hs, pattern);
	hs_total_free_all(hs);
}
