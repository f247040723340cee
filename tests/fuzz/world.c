// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "world.h"

#define promise(condition) ((condition) ? (void)0 : broken(__LINE__, #condition))
#define for_each_client(c, world) \
	for (struct client *c = (world)->clients; c < (world)->clients + NR_CLIENTS; c++)

/* Ticks that one step of the clock delivers on time; the rest become one late tick. */
#define MAX_TICKS 16

#define DEEP "/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d"

const char *const cgroup_paths[8] = {
	"/", "/a", "/a/b", "/a/b/c", "/ab", "/d", DEEP DEEP, DEEP DEEP "/d",
};

static _Noreturn void broken(int line, const char *condition)
{
	fprintf(stderr, "%s:%d: the class broke the promise %s\n", __FILE__, line, condition);
	abort();
}

static struct client *client_of(struct hs_task *task)
{
	return container_of(task, struct client, task);
}

static void *world_alloc(struct hs_sched *hs, size_t size)
{
	struct world *world = container_of(hs, struct world, hs);

	if (world->fail_in && !--world->fail_in)
		return NULL;
	world->objects++;
	return calloc(1, size);
}

static void world_free(struct hs_sched *hs, void *object)
{
	container_of(hs, struct world, hs)->objects -= !!object;
	free(object);
}

/* The cgroup's fourth bit says whether the cpu controller is on along its path. */
static void world_identify(struct hs_task *task, struct hs_identity *who)
{
	struct client *client = client_of(task);
	const char *path = cgroup_paths[client->cgroup % 8];
	u64 id = 0;

	who->uid = client->uid;
	who->nice = client->nice;
	for (const char *c = path + 1; (client->cgroup & 8) && *c; c++) {
		id = id * 31 + *c;
		if (c[1] && c[1] != '/')
			continue;
		if (who->depth < HS_MAX_DEPTH)
			who->level[who->depth] = (struct hs_level){ id >> 1, 1 + id * 997 % 10000 };
		who->depth++;
	}
	if (hs_has_named_cgroups(task->hs))
		hs_add_named_cgroups(task->hs, who, path, who->depth);
}

static bool world_stopped(struct hs_task *task)
{
	return client_of(task)->stopped;
}

static bool world_in_group(struct hs_task *task, u32 gid)
{
	return client_of(task)->uid == gid;
}

static void world_hold(struct hs_task *task, bool holds)
{
	promise(client_of(task)->holds != holds);
	client_of(task)->holds = holds;
}

static void world_wake(struct hs_task *task)
{
	client_of(task)->woken = true;
}

static void world_attention(struct hs_task *task, bool raised)
{
	promise(!raised || client_of(task)->id);
}

static void world_account(struct hs_task *task, u64 delta_ns)
{
	promise(delta_ns <= container_of(task->hs, struct world, hs)->now);
}

/* The process lingers until the input closes its file. */
static void world_kill(struct hs_task *task)
{
	promise(client_of(task)->holds);
}

static s32 world_view_pid(struct hs_task *viewer, struct hs_task *task)
{
	return client_of(task) - container_of(viewer->hs, struct world, hs)->clients;
}

static u32 world_view_id(struct hs_task *viewer __attribute__((unused)), u32 id)
{
	return id;
}

static const struct hs_ops world_ops = {
	.alloc = world_alloc,
	.free = world_free,
	.identify = world_identify,
	.stopped = world_stopped,
	.in_group = world_in_group,
	.hold = world_hold,
	.wake = world_wake,
	.attention = world_attention,
	.account = world_account,
	.kill = world_kill,
	.view_pid = world_view_pid,
	.view_uid = world_view_id,
	.view_gid = world_view_id,
};

static bool is_in_the_header(int error)
{
	static const int errors[] = {
		ENOTTY, EOPNOTSUPP, EINVAL, ENOMEM, EPERM, EACCES, ENODEV, EFBIG, EIDRM, ESRCH,
		EEXIST, ENOSPC, EDQUOT, ELOOP, ENXIO, EBUSY, EDEADLK, ESTALE, ENOMSG, EXDEV,
		EAGAIN, EINTR, ECANCELED, ESHUTDOWN,
	};

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (errors[i] == error)
			return true;
	return false;
}

static void note_result(struct world *world, struct client *client, struct hs_request *req, int ret)
{
	const struct hetsched_wait *wait = &req->arg.wait;

	promise(!ret || is_in_the_header(-ret));
	if (ret == -EIDRM || ret == -ESHUTDOWN || ret == -EINTR || ret == -EAGAIN)
		promise(!client->holds && hs_task_waits(&client->task) == (ret == -EAGAIN));
	if (ret)
		return;

	if (hs_command_waits(req->command)) {
		promise(client->holds && wait->seq >= client->seq && wait->seq && wait->unit);
		promise((wait->answer == HETSCHED_ANSWER_OFFER) == !!wait->target);
		promise(wait->target != wait->unit);
		client->seq = wait->seq;
	} else if (req->command == HETSCHED_SETUP) {
		promise(req->arg.setup.id && (!client->id || client->id == req->arg.setup.id));
		client->id = req->arg.setup.id;
	} else if (req->command == HETSCHED_RELEASE) {
		promise(!client->holds && !hs_task_waits(&client->task));
	} else if (req->command == HETSCHED_UNIT_ADD) {
		promise(req->arg.unit.id > world->last_unit);
		world->last_unit = req->arg.unit.id;
	}
}

/* Lets sleepers see their wake-ups, and checks that none was lost. */
static void settle(struct world *world)
{
	for_each_client(client, world) {
		if (hs_task_waits(&client->task)) {
			promise(!client->holds);
			client->woken = false;
			continue;
		}
		promise(client->woken || !(client->blocked || client->polling));
		client->polling = false;
		if (client->blocked && !client->stopped) {
			client->blocked = false;
			note_result(world, client, &client->pending,
				    hs_wait_check(&client->task, &client->pending));
		}
	}
}

void world_call(struct world *world, struct client *client, struct hs_request *req)
{
	bool was_off = world->hs.off;
	int ret;

	/* Of its own size, so that the sanitizer sees an overrun. */
	if (req->command == HETSCHED_LIST)
		req->records = malloc(hs_list_bytes(&req->arg.list));
	req->admin = client->admin;
	ret = hs_handle(&client->task, req, world->now);
	free(req->records);
	req->records = NULL;

	promise(client->admin || !hs_command_is_admin(req->command) || ret == -EPERM);
	promise(!was_off || !hs_command_waits(req->command) || ret < 0);
	if (ret == HS_BLOCKED || ret == -EAGAIN) {
		promise(hs_command_waits(req->command));
		client->pending = *req;
		client->blocked = ret == HS_BLOCKED;
		client->polling = ret == -EAGAIN;
	}
	if (ret != HS_BLOCKED)
		note_result(world, client, req, ret);
	settle(world);
}

void world_interrupt(struct world *world, struct client *client)
{
	if (client->blocked) {
		client->blocked = false;
		note_result(world, client, &client->pending,
			    hs_wait_abort(&client->task, &client->pending, -EINTR, world->now));
	}
	settle(world);
}

static void close_client(struct world *world, struct client *client)
{
	hs_task_close(&client->task, world->now);
	promise(!client->holds && !hs_task_waits(&client->task));
}

void world_reopen(struct world *world, struct client *client)
{
	close_client(world, client);
	*client = (struct client){ .uid = client->uid, .admin = client->admin };
	hs_task_open(&world->hs, &client->task);
	settle(world);
}

static void tick(struct world *world)
{
	hs_tick(&world->hs, world->now);
	/* Else a real host would spin. */
	promise(world->hs.next_tick > world->now);
	settle(world);
}

void world_advance(struct world *world, u64 ns)
{
	u64 end = world->now + ns;

	for (int i = 0; i < MAX_TICKS && world->hs.next_tick < end; i++) {
		world->now = max_t(u64, world->now, world->hs.next_tick);
		tick(world);
	}
	world->now = end;
	if (world->hs.next_tick <= end)
		tick(world);
}

static u32 read_list(struct world *world, u32 what, void *records, u32 record_size, u32 room)
{
	struct hs_request req = { .command = HETSCHED_LIST, .thread = 1, .records = records };

	req.arg.list = (struct hetsched_list){
		.size = sizeof(req.arg.list), .what = what, .record_size = record_size,
		.count = room,
	};
	promise(!hs_handle(&world->clients[0].task, &req, world->now));
	settle(world);
	return req.arg.list.count;
}

void world_audit(struct world *world)
{
	struct hetsched_task tasks[NR_CLIENTS + 1];
	struct hetsched_usage units[16];
	u32 nr_tasks, nr_units, set_up = 0;

	/* The first listing brings the units up to the present, so that the next two agree. */
	read_list(world, HETSCHED_LIST_USAGE, units, sizeof(*units), ARRAY_SIZE(units));
	nr_units = read_list(world, HETSCHED_LIST_USAGE, units, sizeof(*units), ARRAY_SIZE(units));
	nr_tasks = read_list(world, HETSCHED_LIST_TASKS, tasks, sizeof(*tasks), ARRAY_SIZE(tasks));
	for_each_client(client, world)
		set_up += !!client->id;
	promise(nr_tasks == set_up);

	for (struct hetsched_usage *unit = units; unit < units + nr_units; unit++) {
		u32 states[HETSCHED_STATE_REVOKED + 1] = {};
		u64 memory = 0;

		for (struct hetsched_task *task = tasks; task < tasks + nr_tasks; task++) {
			if (task->unit != unit->unit)
				continue;
			states[task->state]++;
			memory += task->flags & HETSCHED_TASK_RESIDENT ? task->memory : 0;
			promise(task->runtime_ns + task->wait_ns <= world->now);
		}
		promise(unit->waiting == states[HETSCHED_STATE_WAITING]);
		promise(unit->running >= states[HETSCHED_STATE_RUNNING]);
		promise(unit->running <= states[HETSCHED_STATE_RUNNING] + states[HETSCHED_STATE_LATE]);
		promise(unit->memory == memory);
		promise(!world->hs.off || !(unit->running + unit->waiting));
	}
}

void world_begin(struct world *world)
{
	static struct hs_log log;

	*world = (struct world){ .now = 1 };
	hs_init(&world->hs, &world_ops, 0);
	hs_start_log(&world->hs, &log);
	for_each_client(client, world) {
		client->uid = (client - world->clients) % 3;
		client->admin = !client->uid;
		hs_task_open(&world->hs, &client->task);
	}
}

void world_end(struct world *world)
{
	world_audit(world);
	for_each_client(client, world)
		close_client(world, client);
	hs_destroy(&world->hs);
	promise(!world->objects);
}
