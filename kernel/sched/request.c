// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Opening and closing tasks, the table of commands, and the checks that every
 * command passes in every host.
 */
#include "footprint.h"
#include "outsider.h"

/* Hinted times are clamped to this, which keeps their multiples from overflowing. */
#define HS_MAX_HINT	(3600ULL * NSEC_PER_SEC)

static int hs_info(struct hs_task *task, struct hs_request *req)
{
	struct hetsched_info *arg = &req->arg.info;

	if (arg->pad)
		return -EOPNOTSUPP;
	arg->features = task->hs->features;
	arg->state = task->hs->off ? HETSCHED_HOST_OFF : 0;
	arg->max_units = HS_MAX_UNITS;
	arg->max_slots = HS_MAX_SLOTS;
	arg->max_tasks = task->hs->max_tasks;
	arg->max_groups = HS_MAX_GROUPS;
	arg->max_depth = HS_MAX_DEPTH;
	arg->max_weights = HS_MAX_RULES;
	return 0;
}

/* Do the other fields go with the flags? */
static bool hs_setup_is_consistent(const struct hetsched_setup *arg)
{
	bool one_unit = arg->units[0] && !arg->units[1];

	if (arg->flags == HETSCHED_SETUP_OVERLAP)
		return one_unit && arg->job && !arg->memory;
	if (arg->flags == HETSCHED_SETUP_FOOTPRINT)
		return one_unit && !arg->job == !arg->memory;
	return !(arg->flags & (HETSCHED_SETUP_OVERLAP | HETSCHED_SETUP_FOOTPRINT)) && !arg->job;
}

static int hs_setup_check(struct hetsched_setup *arg)
{
	u32 any = 0;
	int i;

	for (i = 0; i < HETSCHED_KIND_SLOTS; i++) {
		if (arg->affinity[i] && i > HETSCHED_KIND_CUSTOM)
			return -EOPNOTSUPP;
		if (arg->affinity[i] > HETSCHED_MAX_AFFINITY)
			return -EINVAL;
		any |= arg->affinity[i];
	}
	for (i = 1; i < HETSCHED_SETUP_UNITS; i++)
		if (arg->units[i] && !arg->units[i - 1])
			return -EINVAL;
	if (!any || !hs_setup_is_consistent(arg) || !hs_clean_string(arg->name, sizeof(arg->name)))
		return -EINVAL;
	return arg->memory > HS_MAX_MEMORY ? -EFBIG : 0;
}

void hs_task_open(struct hs_sched *hs, struct hs_task *task)
{
	memset(task, 0, sizeof(*task));
	task->hs = hs;
	task->se.weight = HS_WEIGHT_UNIT;
	INIT_LIST_HEAD(&task->unit_node);
	INIT_LIST_HEAD(&task->state_node);
	INIT_LIST_HEAD(&task->sharer_node);
	INIT_LIST_HEAD(&task->resident_node);
	INIT_LIST_HEAD(&task->movable_node);
	INIT_LIST_HEAD(&task->new_waiter_node);
}

/* An outsider has its own quota, on each unit. */
static int hs_register(struct hs_task *task, struct rb_root *tree)
{
	struct hs_sched *hs = task->hs;
	struct hs_identity who;
	struct hs_user *user;

	hs_task_identify(task, NULL, &who);
	user = hs_user_get(hs, who.uid);
	if (!user)
		return -ENOMEM;
	if (task->outsider)
		user->nr_outsiders++;
	else if (user->nr_tasks < hs->max_tasks)
		user->nr_tasks++;
	else
		return -EDQUOT;

	task->user = user;
	task->nice = who.nice;
	task->state_at = hs->now;
	hs_index_add(tree, &task->id, ++hs->last_id);
	return 0;
}

static void hs_unregister(struct hs_task *task, struct rb_root *tree)
{
	rb_erase(&task->id.node, tree);
	if (task->outsider)
		task->user->nr_outsiders--;
	else
		task->user->nr_tasks--;
	hs_user_put(task->hs, task->user);
	task->user = NULL;
}

static void hs_outsider_free(struct hs_task *task)
{
	if (task->user)
		hs_unregister(task, &task->hs->outsiders);
	task->hs->ops->free(task->hs, task->outsider);
	task->outsider = NULL;
}

void hs_task_close(struct hs_task *task, u64 now)
{
	struct hs_sched *hs = task->hs;

	task->closed = true;
	if (!task->user)
		return;

	hs_update_clock(hs, now);
	hs_task_release(task);
	hs_sharer_remove(task);
	hs_job_leave(task);
	if (task->footprint && task->unit)
		hs_footprint_leave(task->footprint);
	if (task->outsider && task->unit)
		hs_outsider_leave(task->outsider);
	hs_group_detach(task);
	if (task->outsider)
		hs_outsider_free(task);
	else
		hs_unregister(task, task->footprint ? &hs->footprints : &hs->tasks);
	if (task->footprint)
		hs->ops->free(hs, task->footprint);
	task->footprint = NULL;
	hs_schedule(hs);
}

static int hs_setup_footprint(struct hs_task *task, struct hetsched_setup *arg)
{
	struct hs_sched *hs = task->hs;
	bool fresh = !task->user;
	int err;

	if (task->unit)
		return -EBUSY;
	err = fresh ? hs_register(task, &hs->footprints) : 0;
	if (err)
		return err;

	arg->id = task->id.key;
	err = hs_footprint_join(task, arg);
	if (err && fresh)
		hs_unregister(task, &hs->footprints);
	return err;
}

static int hs_setup(struct hs_task *task, struct hs_request *req)
{
	struct hetsched_setup *arg = &req->arg.setup;
	int err = hs_setup_check(arg);
	struct hs_sched *hs = task->hs;
	struct hs_job *job = NULL;

	if (!err && task->outsider)
		err = -EBUSY;
	if (!err && task->user && hs_task_is_footprint(task) != hs_makes_footprint(req))
		err = -EINVAL;
	if (!err && hs_makes_footprint(req))
		return hs_setup_footprint(task, arg);
	if (!err && task->state != HS_IDLE)
		err = -EBUSY;
	if (!err && arg->job) {
		job = hs->ops->alloc(hs, sizeof(*job));
		err = job ? 0 : -ENOMEM;
	}
	if (!err && !task->user)
		err = hs_register(task, &hs->tasks);
	if (err) {
		if (job)
			hs->ops->free(hs, job);
		return err;
	}

	hs_task_release(task);
	hs_sharer_remove(task);
	hs_job_leave(task);
	arg->id = task->id.key;
	task->setup = *arg;
	if (job)
		hs_job_join(task, job);
	memset(&task->report, 0, sizeof(task->report));
	task->cooldown_until = 0;
	task->trial = 0;
	memset(&task->hint, 0, sizeof(task->hint));
	memset(task->rates, 0, sizeof(task->rates));
	return 0;
}

static int hs_outsider_add(struct hs_task *task, struct hs_request *req)
{
	struct hetsched_process *arg = &req->arg.process;
	struct hs_unit *unit = hs_unit_find(task->hs, arg->unit);
	struct hs_sched *hs = task->hs;
	int err;

	if (arg->pid <= 0 || !hs_clean_string(arg->name, sizeof(arg->name)))
		return -EINVAL;
	if (task->user)
		return -EBUSY;
	if (!unit)
		return -ENODEV;
	if (!req->found)
		return -ESRCH;

	task->outsider = hs->ops->alloc(hs, sizeof(*task->outsider));
	if (!task->outsider)
		return -ENOMEM;
	err = hs_register(task, &hs->outsiders) ?: hs_outsider_join(task, unit);
	if (err) {
		hs_outsider_free(task);
		return err;
	}
	memcpy(task->setup.name, arg->name, sizeof(arg->name));
	arg->id = task->id.key;
	return 0;
}

static int hs_hint(struct hs_task *task, struct hs_request *req)
{
	const struct hetsched_hint *arg = &req->arg.hint;
	struct hs_unit *unit = hs_unit_find(task->hs, arg->unit);
	bool new_cost = arg->switch_ns != task->hint.switch_ns;

	if (arg->pad)
		return -EOPNOTSUPP;
	if (arg->unit && !unit)
		return -ENODEV;

	task->hint.left_ns = min_t(u64, arg->left_ns, HS_MAX_HINT);
	task->hint.switch_ns = min_t(u64, arg->switch_ns, HS_MAX_HINT);
	task->hint.move_ns = min_t(u64, arg->move_ns, HS_MAX_HINT);
	if (new_cost && task->state == HS_RUNNING)
		hs_slice_extend(task);
	hs_update_movable(task);

	if (arg->flags & HETSCHED_HINT_TRY) {
		hs_trial_set(task, arg->unit);
	} else if (unit && arg->rate) {
		hs_record_rate(task, unit, arg->rate);
		hs_trial_set(task, 0);
	}
	return 0;
}

/* The task may never have acquired, and then has no total yet. */
static int hs_report_unscheduled(struct hs_task *task, u64 delta)
{
	struct hs_unit *unit = hs_unit_find(task->hs, task->setup.units[0]);
	int err;

	if (task->state == HS_IDLE) {
		err = unit ? hs_unit_accepts(unit, task) : -ENODEV;
		if (err)
			return err;
		hs_update_curr(unit);
		err = hs_group_attach(task, unit);
		if (err)
			return err;
	}
	hs_tally_time(task, min_t(u64, delta, HS_MAX_BACKLOG));
	return 0;
}

static int hs_report(struct hs_task *task, struct hs_request *req)
{
	struct hetsched_report *arg = &req->arg.report;

	if (arg->pad)
		return -EOPNOTSUPP;
	if (!task->job)
		return -EINVAL;

	arg->others = 0;
	if (arg->flags & HETSCHED_REPORT_UNSCHEDULED)
		return hs_report_unscheduled(task, arg->device_ns);
	if (hs_is_sharer(task) && !task->hs->off)
		hs_sharer_report(task, arg);
	return 0;
}

static int hs_release(struct hs_task *task, struct hs_request *req)
{
	u64 seq = req->arg.release.seq;

	/* While the latest grant is unreported, the caller still knows the one before. */
	if (seq && seq != task->seq && (task->grant_reported || seq != task->yielded_seq))
		return -ESTALE;
	hs_task_release(task);
	return 0;
}

#define HS_ADMIN	(1 << 0)
#define HS_TASK		(1 << 1)	/* needs HETSCHED_SETUP first */
#define HS_REPLY	(1 << 2)
#define HS_WAIT		(1 << 3)
#define HS_OWNER	(1 << 4)	/* with HS_ADMIN: it checks other callers itself */

#define HS_UNIT_FLAGS	(HETSCHED_UNIT_SIMULATED | HETSCHED_UNIT_DRAINING | \
			 HETSCHED_UNIT_RESTRICTED | HETSCHED_UNIT_NO_PARKING)

/* @_first is the struct's size when it was first published, and never changes. */
#define HS_COMMAND(_name, _arg, _first, _run, _traits, _flags)			\
	[_IOC_NR(HETSCHED_##_name)] = {						\
		.run = _run,							\
		.size = sizeof(struct hetsched_##_arg) +			\
			BUILD_BUG_ON_ZERO(sizeof(struct hetsched_##_arg) < (_first)), \
		.min_size = _first,						\
		.traits = _traits,						\
		.flags = _flags,						\
	}

static const struct hs_command {
	int (*run)(struct hs_task *task, struct hs_request *req);
	u32 size;
	u32 min_size;
	u32 traits;
	u32 flags;
} hs_commands[] = {
	HS_COMMAND(INFO, info, 48, hs_info, HS_REPLY, 0),
	HS_COMMAND(LIST, list, 40, hs_list, HS_REPLY, 0),
	HS_COMMAND(SETUP, setup, 344, hs_setup, HS_REPLY,
		   HETSCHED_SETUP_OFFERS | HETSCHED_SETUP_EVICTION | HETSCHED_SETUP_OVERLAP |
		   HETSCHED_SETUP_FOOTPRINT),
	HS_COMMAND(HINT, hint, 48, hs_hint, HS_TASK, HETSCHED_HINT_TRY),
	HS_COMMAND(ACQUIRE, wait, 48, hs_wait_acquire, HS_TASK | HS_REPLY | HS_WAIT,
		   HETSCHED_WAIT_NONBLOCK),
	HS_COMMAND(CHECKPOINT, wait, 48, hs_wait_checkpoint, HS_TASK | HS_REPLY | HS_WAIT,
		   HETSCHED_WAIT_NONBLOCK | HETSCHED_WAIT_SAVED),
	HS_COMMAND(MOVE, wait, 48, hs_wait_move, HS_TASK | HS_REPLY | HS_WAIT,
		   HETSCHED_WAIT_NONBLOCK | HETSCHED_WAIT_REFUSE),
	HS_COMMAND(RELEASE, leave, 16, hs_release, HS_TASK, 0),
	HS_COMMAND(REPORT, report, 32, hs_report, HS_TASK | HS_REPLY,
		   HETSCHED_REPORT_IN_FLIGHT | HETSCHED_REPORT_SATURATING | HETSCHED_REPORT_BURSTY |
		   HETSCHED_REPORT_STALLED | HETSCHED_REPORT_UNSCHEDULED),
	HS_COMMAND(MEMORY, memory, 96, hs_memory_exchange, HS_TASK | HS_REPLY,
		   HETSCHED_MEMORY_PARKING | HETSCHED_MEMORY_PARKED | HETSCHED_MEMORY_PATIENT |
		   HETSCHED_MEMORY_TAKING | HETSCHED_MEMORY_BY_COUNT),
	HS_COMMAND(UNIT_ADD, unit, 224, hs_unit_add, HS_ADMIN | HS_REPLY, HS_UNIT_FLAGS),
	HS_COMMAND(UNIT_SET, unit, 224, hs_unit_set, HS_ADMIN | HS_REPLY, HS_UNIT_FLAGS),
	HS_COMMAND(UNIT_REMOVE, target, 24, hs_unit_remove, HS_ADMIN, 0),
	HS_COMMAND(WEIGHT_SET, weight, 280, hs_weight_set, HS_ADMIN, 0),
	HS_COMMAND(REVOKE, target, 24, hs_admin_revoke, HS_ADMIN, 0),
	HS_COMMAND(MIGRATE, target, 24, hs_migrate, HS_ADMIN | HS_OWNER, 0),
	HS_COMMAND(SWITCH, switch, 8, hs_admin_switch, HS_ADMIN, HETSCHED_SWITCH_OFF),
	HS_COMMAND(RULE_SET, rule, 320, hs_rule_set, HS_ADMIN, 0),
	HS_COMMAND(PARK, target, 24, hs_park, HS_ADMIN | HS_OWNER, HETSCHED_PARK_UNDO),
	HS_COMMAND(OUTSIDER_ADD, process, 56, hs_outsider_add, HS_ADMIN | HS_REPLY, 0),
	HS_COMMAND(CHARGE, charge, 40, hs_outsider_charge, HS_ADMIN | HS_REPLY,
		   HETSCHED_OUTSIDER_THROTTLED | HETSCHED_OUTSIDER_MPS |
		   HETSCHED_OUTSIDER_UNMEASURED),
};

bool hs_command_exists(u32 command)
{
	return command - HETSCHED_INFO < ARRAY_SIZE(hs_commands);
}

static const struct hs_command *hs_command(u32 command)
{
	return &hs_commands[array_index_nospec(command - HETSCHED_INFO, ARRAY_SIZE(hs_commands))];
}

static bool hs_command_has(u32 command, u32 trait)
{
	return hs_command_exists(command) && (hs_command(command)->traits & trait);
}

bool hs_command_is_admin(u32 command)
{
	return hs_command_has(command, HS_ADMIN);
}

bool hs_checks_admin(const struct hs_request *req)
{
	return hs_command_is_admin(req->command) ||
	       (req->command == HETSCHED_LIST && req->arg.list.what == HETSCHED_LIST_TOTALS);
}

bool hs_command_waits(u32 command)
{
	return hs_command_has(command, HS_WAIT);
}

bool hs_command_replies(u32 command)
{
	return hs_command_has(command, HS_REPLY);
}

int hs_command_size(u32 command, u32 size)
{
	if (!hs_command_exists(command))
		return -ENOTTY;
	if (size > HETSCHED_MAX_ARG)
		return -E2BIG;
	if (size < hs_command(command)->min_size)
		return -EINVAL;
	return min_t(u32, size, hs_command(command)->size);
}

int hs_handle(struct hs_task *task, struct hs_request *req, u64 now)
{
	const struct hs_command *command;
	int ret;

	if (!hs_command_exists(req->command))
		return -ENOTTY;
	command = hs_command(req->command);
	if (task->closed)
		return -EBADFD;
	if ((command->traits & (HS_ADMIN | HS_OWNER)) == HS_ADMIN && !req->admin)
		return -EPERM;
	if (req->arg.header.flags & ~command->flags)
		return -EOPNOTSUPP;
	if ((command->traits & HS_TASK) && (!task->user || task->outsider))
		return -ENXIO;

	hs_update_clock(task->hs, now);
	ret = command->run(task, req);
	hs_schedule(task->hs);
	if (ret || !(command->traits & HS_WAIT))
		return ret;

	ret = hs_wait_check(task, req);
	if (ret == HS_BLOCKED && (req->arg.wait.flags & HETSCHED_WAIT_NONBLOCK))
		return -EAGAIN;
	return ret;
}
