// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The table of commands, the short ones, and the checks that each passes in every host. */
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
	if (hs_has_failed(task->hs))
		arg->state |= HETSCHED_HOST_FAULT;
	arg->max_units = HS_MAX_UNITS;
	arg->max_slots = HS_MAX_SLOTS;
	arg->max_tasks = task->hs->max_tasks;
	arg->max_groups = HS_MAX_GROUPS;
	arg->max_depth = HS_MAX_DEPTH;
	arg->max_weights = HS_MAX_RULES;
	memcpy(arg->fault, task->hs->fault, sizeof(arg->fault));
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

/*
 * The task may never have acquired, and then has no total yet. Its word cannot be
 * checked, so bound it by what is possible, lest it swamp every sum over users.
 */
static int hs_report_unscheduled(struct hs_task *task, u64 delta)
{
	struct hs_unit *unit = hs_unit_find(task->hs, task->setup.units[0]);
	struct hs_account *account;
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
	account = task->se.parent->account;
	if (account) {
		delta = min_t(u64, delta, task->hs->now - account->unscheduled);
		account->unscheduled += delta;
		hs_tally_time(task, delta);
	}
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
	/* One that has been asked to yield is not next, and so keeps no slot across a gap. */
	if (task->asked)
		hs_wake_successor(task);
	hs_task_release(task);
	return 0;
}

#define HS_ADMIN	(1 << 0)
#define HS_TASK		(1 << 1)	/* needs HETSCHED_SETUP first */
#define HS_REPLY	(1 << 2)
#define HS_WAIT		(1 << 3)
#define HS_OWNER	(1 << 4)	/* with HS_ADMIN: it checks other callers itself */
#define HS_ALWAYS	(1 << 5)	/* works after a fault */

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
	HS_COMMAND(INFO, info, 48, hs_info, HS_REPLY | HS_ALWAYS, 0),
	HS_COMMAND(LIST, list, 40, hs_list, HS_REPLY | HS_ALWAYS, 0),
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
	struct hs_sched *hs = task->hs;
	int ret = 0;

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

	hs_update_clock(hs, now);
	if (hs_has_backlog(hs))
		hs_backlog_catch_up(task);
	if (!hs_has_failed(hs) || (command->traits & HS_ALWAYS))
		ret = command->run(task, req);
	/* The caller's unit does not wait behind those that earlier events have left. */
	if (hs->paused && task->unit && !list_empty(&task->unit->dirty_node))
		list_move(&task->unit->dirty_node, &hs->dirty);
	hs_schedule(hs);
	if (hs_has_failed(hs) && !(command->traits & HS_ALWAYS))
		return hs_fault_answer(task, req);
	if (ret || !(command->traits & HS_WAIT))
		return ret;

	ret = hs_wait_check(task, req);
	if (ret == HS_BLOCKED && (req->arg.wait.flags & HETSCHED_WAIT_NONBLOCK))
		return -EAGAIN;
	return ret;
}
