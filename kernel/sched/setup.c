// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opening a task, making it one kind or another, and closing it. */
#include "footprint.h"
#include "outsider.h"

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
	hs_fair_init_entity(&task->se);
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

static void hs_task_leave(struct hs_task *task)
{
	hs_task_release(task);
	if (hs_has_failed(task->hs))
		return;
	hs_sharer_remove(task);
	hs_job_leave(task);
	if (task->footprint && task->unit)
		hs_footprint_leave(task->footprint);
	if (task->outsider && task->unit)
		hs_outsider_leave(task->outsider);
	hs_group_detach(task);
}

void hs_task_close(struct hs_task *task, u64 now)
{
	struct hs_sched *hs = task->hs;

	task->closed = true;
	if (!task->user)
		return;

	hs_update_clock(hs, now);
	if (!hs_has_failed(hs))
		hs_task_leave(task);
	if (hs_has_failed(hs))
		hs_fault_close(task);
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

int hs_setup(struct hs_task *task, struct hs_request *req)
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

int hs_outsider_add(struct hs_task *task, struct hs_request *req)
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
