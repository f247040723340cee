// SPDX-License-Identifier: MIT
/* The commands, as functions. */
#include <errno.h>
#include <stdio.h>

#include "support.h"

int open_file(void)
{
	int fd = host_open();

	require(fd >= 0);
	return fd;
}

int call_once(unsigned int command, void *arg)
{
	int fd = open_file();
	int ret = host_call(fd, command, arg);

	host_close(fd);
	return ret;
}

struct hetsched_info get_info(void)
{
	struct hetsched_info info = SIZED(hetsched_info);

	require(!call_once(HETSCHED_INFO, &info));
	return info;
}

struct hetsched_unit unit_named(const char *name)
{
	struct hetsched_unit unit = SIZED(hetsched_unit, .kinds = 1 << HETSCHED_KIND_CUSTOM,
					  .slice_ns = MS, .hold_limit_ns = HOUR);

	snprintf(unit.name, sizeof(unit.name), "%s", name);
	return unit;
}

__u32 add_this_unit(struct hetsched_unit unit)
{
	require(!call_once(HETSCHED_UNIT_ADD, &unit));
	return unit.id;
}

__u32 add_unit(const char *name)
{
	return add_this_unit(unit_named(name));
}

int remove_unit(__u32 unit)
{
	return call_once(HETSCHED_UNIT_REMOVE, &SIZED(hetsched_target, .unit = unit));
}

int revoke_task(__u64 task)
{
	return call_once(HETSCHED_REVOKE, &SIZED(hetsched_target, .task = task));
}

int migrate(__u64 task, __u32 unit)
{
	return call_once(HETSCHED_MIGRATE, &SIZED(hetsched_target, .task = task, .unit = unit));
}

int set_switch(__u32 flags)
{
	return call_once(HETSCHED_SWITCH, &SIZED(hetsched_switch, .flags = flags));
}

int set_user_weight(uid_t uid, __u32 weight)
{
	return call_once(HETSCHED_WEIGHT_SET,
			 &SIZED(hetsched_weight, .uid = uid, .weight = weight));
}

int set_cgroup_weight(const char *path, __u32 weight)
{
	struct hetsched_weight arg = SIZED(hetsched_weight, .type = HETSCHED_GROUP_CGROUP,
					   .weight = weight);

	snprintf(arg.path, sizeof(arg.path), "%s", path);
	return call_once(HETSCHED_WEIGHT_SET, &arg);
}

struct hetsched_setup any_custom(void)
{
	return SIZED(hetsched_setup, .name = "selftest", .affinity[HETSCHED_KIND_CUSTOM] = 100);
}

struct hetsched_setup overlapping(__u32 unit, __u64 job)
{
	struct hetsched_setup setup = any_custom();

	setup.flags = HETSCHED_SETUP_OVERLAP;
	setup.units[0] = unit;
	setup.job = job;
	return setup;
}

struct hetsched_setup footprint_on(__u32 unit)
{
	struct hetsched_setup setup = overlapping(unit, 0);

	setup.flags = HETSCHED_SETUP_FOOTPRINT;
	return setup;
}

static int set_up(struct task *task, struct hetsched_setup setup)
{
	int ret;

	*task = (struct task){ .fd = open_file(), .grant = SIZED(hetsched_wait) };
	ret = host_call(task->fd, HETSCHED_SETUP, &setup);
	task->id = setup.id;
	return ret;
}

struct task new_task_as(struct hetsched_setup setup)
{
	struct task task;

	require(!set_up(&task, setup));
	return task;
}

struct task new_task(void)
{
	return new_task_as(any_custom());
}

struct task new_task_on(__u32 unit)
{
	struct hetsched_setup setup = any_custom();

	setup.units[0] = unit;
	return new_task_as(setup);
}

struct task new_outsider(pid_t pid, __u32 unit)
{
	struct hetsched_process arg = SIZED(hetsched_process, .pid = pid, .unit = unit,
					    .name = "bypass");
	struct task task = { .fd = open_file() };

	require(!host_call(task.fd, HETSCHED_OUTSIDER_ADD, &arg));
	task.id = arg.id;
	return task;
}

struct task new_holder(void)
{
	struct task task = new_task();
	int ret = acquire(&task);

	/* The slot may be kept for a moment for whoever just released it. */
	require(!ret || (ret == -EAGAIN && !resume(&task, HETSCHED_ACQUIRE)));
	return task;
}

struct task new_waiter(void)
{
	struct task task = new_task();

	require(acquire(&task) == -EAGAIN);
	return task;
}

int try_task(struct task *task, struct hetsched_setup setup)
{
	return set_up(task, setup) ?: acquire(task);
}

static int wait_call(struct task *task, unsigned int command, __u32 flags, __u64 deadline_ns)
{
	__u64 seq = command == HETSCHED_ACQUIRE ? 0 : task->grant.seq;

	task->grant = SIZED(hetsched_wait, .flags = flags, .seq = seq, .deadline_ns = deadline_ns);
	return host_call(task->fd, command, &task->grant);
}

int acquire(struct task *task)
{
	return wait_call(task, HETSCHED_ACQUIRE, HETSCHED_WAIT_NONBLOCK, 0);
}

int checkpoint(struct task *task, __u32 flags)
{
	return wait_call(task, HETSCHED_CHECKPOINT, flags | HETSCHED_WAIT_NONBLOCK, 0);
}

int move(struct task *task, __u32 flags)
{
	return wait_call(task, HETSCHED_MOVE, flags | HETSCHED_WAIT_NONBLOCK, 0);
}

int release(struct task *task)
{
	return host_call(task->fd, HETSCHED_RELEASE, &SIZED(hetsched_leave));
}

int resume(struct task *task, unsigned int command)
{
	require(readable(task->fd, WAIT_TIMEOUT));
	return host_call(task->fd, command, &task->grant);
}

int block(struct task *task, unsigned int command, __u64 deadline_ns)
{
	return wait_call(task, command, 0, deadline_ns);
}

static void *sleep_in_call(void *arg)
{
	struct sleeper *sleeper = arg;

	sleeper->result = block(sleeper->task, sleeper->command, 0);
	return NULL;
}

void start_sleeper(struct sleeper *sleeper, struct task *task, unsigned int command)
{
	*sleeper = (struct sleeper){ .task = task, .command = command };
	require(!pthread_create(&sleeper->thread, NULL, sleep_in_call, sleeper));
	require(eventually(listed_task(task->id).state == HETSCHED_STATE_WAITING));
}

int join_sleeper(struct sleeper *sleeper)
{
	require(!pthread_join(sleeper->thread, NULL));
	return sleeper->result;
}
