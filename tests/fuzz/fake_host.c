// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "fake_host.h"

#define require(condition) ((condition) ? (void)0 : require_failed(__LINE__, #condition))
#define for_each_client(c, host) \
	for (struct client *c = (host)->clients; c < (host)->clients + NR_CLIENTS; c++)

/* Ticks that one step of the clock delivers on time; the rest become one late tick. */
#define MAX_TICKS 16

#define DEEP "/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d/d"

const char *const cgroup_paths[8] = {
	"/", "/a", "/a/b", "/a/b/c", "/ab", "/d", DEEP DEEP, DEEP DEEP "/d",
};

static _Noreturn void require_failed(int line, const char *condition)
{
	fprintf(stderr, "%s:%d: invariant violated: %s\n", __FILE__, line, condition);
	abort();
}

static struct client *client_of(struct hs_task *task)
{
	return container_of(task, struct client, task);
}

static bool holds(const struct client *client)
{
	return client->marked || client->task.state == HS_OVERLAPPED;
}

static void *host_alloc(struct hs_sched *hs, size_t size)
{
	struct fake_host *host = container_of(hs, struct fake_host, hs);

	if (host->fail_in && !--host->fail_in)
		return NULL;
	host->objects++;
	return calloc(1, size);
}

static void host_free(struct hs_sched *hs, void *object)
{
	container_of(hs, struct fake_host, hs)->objects -= !!object;
	free(object);
}

/* The cgroup's fourth bit says whether the cpu controller is on along its path. */
static void host_identify(struct hs_task *task, struct hs_identity *who)
{
	struct client *client = client_of(task);
	const char *path = cgroup_paths[client->cgroup % 8];
	u64 id = 0;

	who->uid = client->uid;
	who->nice = client->nice;
	who->cgroup = client->cgroup % 8;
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

static const char *host_cgroup_path(struct hs_task *task)
{
	return cgroup_paths[client_of(task)->cgroup % 8];
}

static bool host_stopped(struct hs_task *task)
{
	return client_of(task)->stopped;
}

static bool host_in_group(struct hs_task *task, u32 gid)
{
	return client_of(task)->uid == gid;
}

static void host_mark(struct hs_task *task, bool marked)
{
	require(client_of(task)->marked != marked);
	client_of(task)->marked = marked;
}

static void host_wake(struct hs_task *task)
{
	client_of(task)->woken = true;
}

static void host_attention(struct hs_task *task, bool raised)
{
	require(!raised || client_of(task)->id);
}

static void host_sharing(struct hs_task *task, u32 flags)
{
	require(!flags || hs_task_is_process(task));
	client_of(task)->sharing = flags;
}

static void host_account(struct hs_task *task, u64 delta_ns)
{
	require(delta_ns <= container_of(task->hs, struct fake_host, hs)->now ||
		client_of(task)->is_outsider);
}

/* The process lingers until the input closes its file. */
static void host_kill(struct hs_task *task)
{
	require(client_of(task)->marked);
}

static void host_fault(struct hs_sched *hs)
{
	require_failed(__LINE__, hs->fault);
}

static s32 host_view_pid(struct hs_task *viewer, struct hs_task *task)
{
	return 1 + client_of(task) - container_of(viewer->hs, struct fake_host, hs)->clients;
}

static u32 host_view_id(struct hs_task *viewer __attribute__((unused)), u32 id)
{
	return id;
}

static const struct hs_ops host_ops = {
	.alloc = host_alloc,
	.free = host_free,
	.identify = host_identify,
	.cgroup_path = host_cgroup_path,
	.stopped = host_stopped,
	.in_group = host_in_group,
	.mark = host_mark,
	.wake = host_wake,
	.attention = host_attention,
	.sharing = host_sharing,
	.account = host_account,
	.kill = host_kill,
	.fault = host_fault,
	.view_pid = host_view_pid,
	.view_uid = host_view_id,
	.view_gid = host_view_id,
};

static bool is_documented(int error)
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

static void check_memory_reply(const struct hetsched_memory *reply)
{
	bool patient = reply->flags & HETSCHED_MEMORY_PATIENT;

	require(reply->room <= HETSCHED_ROOM_TIMEOUT && reply->order <= HETSCHED_ORDER_UNPARK);
	require(reply->want || reply->room == HETSCHED_ROOM_GRANTED);
	require(patient || reply->room != HETSCHED_ROOM_WAIT);
	require(!patient || !(reply->flags & HETSCHED_MEMORY_PARKED) ||
		reply->room <= HETSCHED_ROOM_WAIT);
	require(reply->headroom <= reply->limit);
	require(reply->allowance != HETSCHED_UNLIMITED || reply->limit == HETSCHED_UNLIMITED);
}

static void note_result(struct fake_host *host, struct client *client, struct hs_request *req,
			int ret)
{
	const struct hetsched_wait *wait = &req->arg.wait;

	require(!ret || is_documented(-ret));
	if (ret == -EIDRM || ret == -ESHUTDOWN || ret == -EINTR || ret == -EAGAIN)
		require(!holds(client) && hs_task_waits(&client->task) == (ret == -EAGAIN));
	if (ret)
		return;

	if (hs_command_waits(req->command)) {
		require(holds(client) && wait->seq >= client->seq && wait->seq && wait->unit);
		require((wait->answer == HETSCHED_ANSWER_OFFER) == !!wait->target);
		require(wait->target != wait->unit);
		client->seq = wait->seq;
	} else if (req->command == HETSCHED_SETUP) {
		require(req->arg.setup.id && (!client->id || client->id == req->arg.setup.id));
		client->id = req->arg.setup.id;
		client->was_overlapping |= !!req->arg.setup.job;
	} else if (req->command == HETSCHED_OUTSIDER_ADD) {
		require(req->arg.process.id && !client->id && req->found);
		client->id = req->arg.process.id;
		client->is_outsider = true;
	} else if (req->command == HETSCHED_CHARGE) {
		require(client->is_outsider && !host->hs.off);
	} else if (req->command == HETSCHED_MEMORY) {
		check_memory_reply(&req->arg.memory);
	} else if (req->command == HETSCHED_REPORT) {
		require(req->arg.report.others < NR_CLIENTS * HETSCHED_LOAD_SCALE);
	} else if (req->command == HETSCHED_RELEASE) {
		require(!holds(client) && !hs_task_waits(&client->task));
	} else if (req->command == HETSCHED_UNIT_ADD) {
		require(req->arg.unit.id > host->last_unit);
		host->last_unit = req->arg.unit.id;
	}
}

static void check_page(const struct client *client)
{
	const struct hs_task *task = &client->task;

	if (task->state == HS_BESIDE) {
		require(!(client->sharing & HETSCHED_SHARING_SLOT));
		require(task->attention || (client->sharing & HETSCHED_SHARING_OVERLAP));
	} else if (holds(client) && client->sharing) {
		require(client->sharing & HETSCHED_SHARING_SLOT);
	}
}

/* Lets sleepers see their wake-ups, and checks that none was lost. */
static void deliver_wakeups(struct fake_host *host)
{
	for_each_client(client, host) {
		check_page(client);
		if (hs_task_waits(&client->task)) {
			require(!holds(client));
			client->woken = false;
			continue;
		}
		require(client->woken || !(client->blocked || client->polling));
		client->polling = false;
		if (client->blocked && !client->stopped) {
			client->blocked = false;
			note_result(host, client, &client->pending,
				    hs_wait_check(&client->task, &client->pending));
		}
	}
}

static bool is_own_task(struct fake_host *host, const struct client *caller, u64 id)
{
	for_each_client(client, host)
		if (client->id == id)
			return client->task.user->uid.key == caller->uid;
	return false;
}

static void check_own_totals(const struct client *client, const struct hs_request *req)
{
	const struct hetsched_list *list = &req->arg.list;

	if (list->what != HETSCHED_LIST_TOTALS || list->record_size < sizeof(struct hetsched_total))
		return;
	for (u32 i = 0; i < list->count; i++) {
		const struct hetsched_total *total = req->records + i * list->record_size;

		require(total->uid == client->uid);
	}
}

void host_call(struct fake_host *host, struct client *client, struct hs_request *req)
{
	bool was_off = host->hs.off;
	int ret;

	/* An allocation of the exact size, so that the sanitizer sees an overrun. */
	if (req->command == HETSCHED_LIST)
		req->records = malloc(hs_list_bytes(&req->arg.list));
	req->admin = client->admin;
	req->found = hs_makes_outsider(&client->task, req) && req->arg.process.pid % 8;
	ret = hs_handle(&client->task, req, host->now);
	while (hs_has_backlog(&host->hs))
		hs_tick(&host->hs, host->now);
	if (!ret && req->command == HETSCHED_LIST && !client->admin)
		check_own_totals(client, req);
	free(req->records);
	req->records = NULL;

	if (!client->admin && (req->command == HETSCHED_MIGRATE || req->command == HETSCHED_PARK))
		require(ret < 0 || is_own_task(host, client, req->arg.target.task));
	else
		require(client->admin || !hs_command_is_admin(req->command) || ret == -EPERM);
	require(!was_off || !hs_command_waits(req->command) || ret < 0);
	if (ret == HS_BLOCKED || ret == -EAGAIN) {
		require(hs_command_waits(req->command));
		client->pending = *req;
		client->blocked = ret == HS_BLOCKED;
		client->polling = ret == -EAGAIN;
	}
	if (ret != HS_BLOCKED)
		note_result(host, client, req, ret);
	deliver_wakeups(host);
}

void host_interrupt(struct fake_host *host, struct client *client)
{
	if (client->blocked) {
		client->blocked = false;
		note_result(host, client, &client->pending,
			    hs_wait_abort(&client->task, &client->pending, -EINTR, host->now));
	}
	deliver_wakeups(host);
}

static void close_client(struct fake_host *host, struct client *client)
{
	hs_task_close(&client->task, host->now);
	require(!holds(client) && !hs_task_waits(&client->task));
}

void host_reopen(struct fake_host *host, struct client *client)
{
	close_client(host, client);
	*client = (struct client){ .uid = client->uid, .admin = client->admin };
	hs_task_open(&host->hs, &client->task);
	deliver_wakeups(host);
}

static void tick(struct fake_host *host)
{
	hs_tick(&host->hs, host->now);
	/* Otherwise a real host would spin. */
	require(host->hs.next_tick > host->now);
	deliver_wakeups(host);
}

void host_advance(struct fake_host *host, u64 ns)
{
	u64 end = host->now + ns;

	for (int i = 0; i < MAX_TICKS && host->hs.next_tick < end; i++) {
		host->now = max_t(u64, host->now, host->hs.next_tick);
		tick(host);
	}
	host->now = end;
	if (host->hs.next_tick <= end)
		tick(host);
}

static u32 read_list(struct fake_host *host, u32 what, void *records, u32 record_size, u32 room)
{
	struct hs_request req = { .command = HETSCHED_LIST, .thread = 1, .records = records };

	req.arg.list = (struct hetsched_list){
		.size = sizeof(req.arg.list), .what = what, .record_size = record_size,
		.count = room,
	};
	require(!hs_handle(&host->clients[0].task, &req, host->now));
	deliver_wakeups(host);
	return req.arg.list.count;
}

static u64 reportable(struct fake_host *host, u64 id)
{
	for_each_client(client, host)
		if (client->id == id && client->was_overlapping)
			return host->now;
	return 0;
}

void host_check_lists(struct fake_host *host)
{
	struct hetsched_footprint footprints[NR_CLIENTS + 1];
	struct hetsched_outsider outsiders[NR_CLIENTS + 1];
	struct hetsched_task tasks[NR_CLIENTS + 1];
	struct hetsched_usage units[16];
	u32 nr_footprints, nr_outsiders, nr_tasks, nr_units, set_up = 0;

	/* The first listing brings the units up to the present, so that the next two agree. */
	read_list(host, HETSCHED_LIST_USAGE, units, sizeof(*units), ARRAY_SIZE(units));
	nr_units = read_list(host, HETSCHED_LIST_USAGE, units, sizeof(*units), ARRAY_SIZE(units));
	nr_tasks = read_list(host, HETSCHED_LIST_TASKS, tasks, sizeof(*tasks), ARRAY_SIZE(tasks));
	nr_footprints = read_list(host, HETSCHED_LIST_FOOTPRINTS, footprints, sizeof(*footprints),
				  ARRAY_SIZE(footprints));
	nr_outsiders = read_list(host, HETSCHED_LIST_OUTSIDERS, outsiders, sizeof(*outsiders),
				 ARRAY_SIZE(outsiders));
	for_each_client(client, host)
		set_up += !!client->id;
	require(nr_tasks + nr_footprints + nr_outsiders == set_up);

	for (struct hetsched_usage *unit = units; unit < units + nr_units; unit++) {
		u32 states[HETSCHED_STATE_REVOKED + 1] = {};
		u32 beside = 0;
		u64 memory = 0;

		for (struct hetsched_task *task = tasks; task < tasks + nr_tasks; task++) {
			if (task->unit != unit->unit)
				continue;
			states[task->state]++;
			beside += !!(task->flags & HETSCHED_TASK_BESIDE);
			memory += task->flags & HETSCHED_TASK_RESIDENT ? task->memory : 0;
			require(!(task->flags & HETSCHED_TASK_LIMITED) ||
				task->state == HETSCHED_STATE_WAITING);
			/* Reports can claim time that the clock has counted too. */
			require(task->runtime_ns + task->wait_ns <=
				host->now + reportable(host, task->id));
		}
		require(unit->waiting == states[HETSCHED_STATE_WAITING]);
		require(unit->running >= states[HETSCHED_STATE_RUNNING] - beside);
		require(unit->running <=
			states[HETSCHED_STATE_RUNNING] + states[HETSCHED_STATE_LATE]);
		for (u32 i = 0; i < nr_footprints; i++)
			if (footprints[i].unit == unit->unit &&
			    !(footprints[i].flags & HETSCHED_FOOTPRINT_PARKED))
				memory += footprints[i].bytes;
		require(unit->memory == memory);
		require(!host->hs.off || !(unit->running + unit->waiting));
	}
}

void host_begin(struct fake_host *host)
{
	static struct hs_log log;

	*host = (struct fake_host){ .now = 1 };
	hs_init(&host->hs, &host_ops, 0);
	hs_start_log(&host->hs, &log);
	for_each_client(client, host) {
		client->uid = (client - host->clients) % 3;
		client->admin = !client->uid;
		hs_task_open(&host->hs, &client->task);
	}
}

void host_end(struct fake_host *host)
{
	host_check_lists(host);
	for_each_client(client, host)
		close_client(host, client);
	hs_destroy(&host->hs);
	require(!host->objects);
}
