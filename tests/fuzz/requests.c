// SPDX-License-Identifier: MIT
/*
 * A libFuzzer target for request handling. The input is a script for several
 * clients: plausible requests, some with bytes overwritten, and raw ones, mixed
 * with ticks, signals, closes, stops and failing allocations.
 */
#include <stdint.h>
#include <stdio.h>

#include "fake_host.h"

struct input {
	const u8 *next, *end;
};

static u8 byte(struct input *in)
{
	return in->next < in->end ? *in->next++ : 0;
}

/* Returns zero, or a power of two below 2^@bits. */
static u64 magnitude(struct input *in, int bits)
{
	int shift = byte(in) % (bits + 1);

	return shift ? 1ULL << (shift - 1) : 0;
}

static u32 recent_unit(struct fake_host *host, struct input *in)
{
	u32 age = byte(in) % 4;

	return age < host->last_unit ? host->last_unit - age : 0;
}

static void generate_unit(struct input *in, struct hetsched_unit *unit, u32 id)
{
	u8 shape = byte(in);

	/* The name and kinds follow from the id, since changing a unit must repeat them. */
	snprintf(unit->name, sizeof(unit->name), "u%u", id);
	unit->kinds = id % 4 ? 1 << id % 4 : 6;
	unit->slots = shape % 4;
	unit->overrun = shape / 4 % 4;
	unit->memory = shape / 16 % 4 * 100;
	unit->slice_ns = magnitude(in, 26) * 100000;
	unit->hold_limit_ns = magnitude(in, 22) * NSEC_PER_MSEC;
	unit->park_after_ns = shape % 3 ? shape * NSEC_PER_MSEC : 0;
	unit->memory_wait_ns = shape % 5 * NSEC_PER_SEC;
	unit->gid = unit->flags & HETSCHED_UNIT_RESTRICTED ? shape / 64 : 0;
}

static void generate_setup(struct fake_host *host, struct input *in, struct hetsched_setup *setup)
{
	for (int kind = HETSCHED_KIND_OPENCL; kind <= HETSCHED_KIND_FPGA; kind++)
		setup->affinity[kind] = magnitude(in, 14);
	if (setup->flags & HETSCHED_SETUP_FOOTPRINT) {
		setup->flags = HETSCHED_SETUP_FOOTPRINT;
		setup->job = byte(in) % 3;
		setup->memory = setup->job * 60;
		setup->units[0] = recent_unit(host, in);
		return;
	}
	if (setup->flags & HETSCHED_SETUP_OVERLAP) {
		setup->flags = HETSCHED_SETUP_OVERLAP;
		setup->job = 1 + byte(in) % 3;
		setup->units[0] = recent_unit(host, in);
		return;
	}
	setup->memory = byte(in) % 128;
	if (byte(in) % 4 == 1)
		setup->units[0] = recent_unit(host, in);
}

/* Mostly of the size of a unit's memory, and otherwise of any size. */
static u64 amount(struct input *in)
{
	u8 choice = byte(in);

	if (choice < 240)
		return choice / 2;
	return choice == 240 ? HETSCHED_UNLIMITED : magnitude(in, 64);
}

static void generate_memory(struct input *in, struct hetsched_memory *memory)
{
	u8 trouble;

	memory->flags = byte(in) % 32;
	memory->bytes = amount(in);
	memory->want = amount(in);
	memory->free = amount(in);
	memory->idle_ns = magnitude(in, 64);
	memory->swap_ns = magnitude(in, 64);
	trouble = byte(in);
	memory->obstacle = trouble % 8 == 1 ? trouble / 16 : 0;
	memory->failure = trouble % 8 == 2 ? trouble / 16 : 0;
}

static void generate_weight(struct input *in, struct hetsched_weight *weight)
{
	u8 choice = byte(in);

	weight->type = choice % 2;
	weight->weight = magnitude(in, 14);
	if (weight->type == HETSCHED_GROUP_USER)
		weight->uid = choice / 2 % 3;
	else
		strcpy(weight->path, cgroup_paths[choice / 2 % ARRAY_SIZE(cgroup_paths)]);
}

static void generate_rule(struct fake_host *host, struct input *in, struct hetsched_rule *rule)
{
	u8 party = byte(in), choice = byte(in);

	rule->type = party % 3;
	rule->setting = choice % 4;
	if (rule->setting == HETSCHED_SETTING_MEMORY_LIMIT)
		rule->value = amount(in);
	else
		rule->value = magnitude(in, rule->setting == HETSCHED_SETTING_WEIGHT ? 14 : 20);
	if (rule->type == HETSCHED_GROUP_CGROUP) {
		strcpy(rule->path, cgroup_paths[party / 3 % ARRAY_SIZE(cgroup_paths)]);
		if (party & 0x80)
			rule->path[1] = '*';
	} else {
		rule->id = party / 3 % 3;
	}
	if (choice / 4 % 2)
		snprintf(rule->unit, sizeof(rule->unit), "u%u", recent_unit(host, in));
}

static void generate(struct fake_host *host, struct client *client, struct input *in,
		     struct hs_request *req)
{
	union hs_arg *arg = &req->arg;

	switch (req->command) {
	case HETSCHED_LIST:
		arg->list.what = byte(in) % (HETSCHED_LIST_TOTALS + 1);
		arg->list.record_size = magnitude(in, 10) * 8;
		arg->list.count = byte(in);
		arg->list.cursor = byte(in);
		break;
	case HETSCHED_SETUP:
		arg->header.flags = byte(in) % 12;
		generate_setup(host, in, &arg->setup);
		break;
	case HETSCHED_HINT:
		arg->header.flags = byte(in) & HETSCHED_HINT_TRY;
		arg->hint.unit = recent_unit(host, in);
		arg->hint.rate = magnitude(in, 64);
		arg->hint.left_ns = magnitude(in, 64);
		arg->hint.switch_ns = magnitude(in, 64);
		arg->hint.move_ns = magnitude(in, 64);
		break;
	case HETSCHED_REPORT:
		arg->header.flags = byte(in) % 20;
		arg->report.device_ns = magnitude(in, 64);
		arg->report.busy = magnitude(in, 12);
		arg->report.demand = magnitude(in, 12);
		break;
	case HETSCHED_MEMORY:
		generate_memory(in, &arg->memory);
		break;
	case HETSCHED_OUTSIDER_ADD:
		arg->process.pid = byte(in);
		arg->process.unit = recent_unit(host, in);
		break;
	case HETSCHED_CHARGE:
		arg->header.flags = byte(in) % 8;
		arg->charge.device_ns = magnitude(in, 64);
		arg->charge.bytes = magnitude(in, 64);
		arg->charge.busy = byte(in) * 5;
		break;
	case HETSCHED_PARK:
		arg->header.flags = byte(in) & HETSCHED_PARK_UNDO;
		arg->target.task = host->clients[byte(in) % NR_CLIENTS].id;
		break;
	case HETSCHED_ACQUIRE:
		arg->header.flags = byte(in) & HETSCHED_WAIT_NONBLOCK;
		break;
	case HETSCHED_CHECKPOINT:
	case HETSCHED_MOVE:
		arg->header.flags = byte(in) & (req->command == HETSCHED_MOVE ? 5 : 3);
		arg->wait.seq = client->seq;
		break;
	case HETSCHED_UNIT_ADD:
		arg->header.flags = magnitude(in, 4);
		generate_unit(in, &arg->unit, host->last_unit + 1);
		break;
	case HETSCHED_UNIT_SET:
		arg->header.flags = magnitude(in, 4);
		arg->unit.id = recent_unit(host, in);
		generate_unit(in, &arg->unit, arg->unit.id);
		break;
	case HETSCHED_WEIGHT_SET:
		generate_weight(in, &arg->weight);
		break;
	case HETSCHED_RULE_SET:
		generate_rule(host, in, &arg->rule);
		break;
	case HETSCHED_UNIT_REMOVE:
	case HETSCHED_REVOKE:
	case HETSCHED_MIGRATE:
		if (req->command != HETSCHED_UNIT_REMOVE)
			arg->target.task = host->clients[byte(in) % NR_CLIENTS].id;
		if (req->command != HETSCHED_REVOKE)
			arg->target.unit = recent_unit(host, in);
		break;
	case HETSCHED_SWITCH:
		arg->header.flags = byte(in) % 4 == 1;
		break;
	}
}

enum encoding { VALID, MUTATED, RAW };

static void request(struct fake_host *host, struct client *client, struct input *in, u32 number,
		    enum encoding encoding)
{
	struct hs_request req = { .command = HETSCHED_INFO + number };
	u32 size = encoding == RAW ? byte(in) * 17 : HETSCHED_MAX_ARG;
	int known = hs_command_size(req.command, size);
	u8 *bytes = (u8 *)&req.arg;

	if (known < 0)
		return;
	if (encoding == RAW) {
		for (int i = 0; i < known; i++)
			bytes[i] = byte(in);
	} else {
		generate(host, client, in, &req);
	}
	for (int count = encoding == MUTATED ? 1 + byte(in) % 4 : 0; count; count--) {
		int offset = byte(in);

		offset += byte(in) << 8;
		bytes[offset % known] = byte(in);
	}
	req.arg.header.size = size;

	/* Two clients share a thread. A client that sleeps can only call from a second one. */
	req.thread = 1 + (client - host->clients) % (NR_CLIENTS - 1) + client->blocked * NR_CLIENTS;
	if (!client->blocked || !hs_command_waits(req.command))
		host_call(host, client, &req);
}

static void step(struct fake_host *host, struct input *in)
{
	u8 first = byte(in), action = first / NR_CLIENTS;
	struct client *client = &host->clients[first % NR_CLIENTS];

	switch (action) {
	case 0 ... 20:
		request(host, client, in, action, VALID);
		break;
	case 21:
	case 22:
		request(host, client, in, byte(in) % 32, action == 21 ? MUTATED : RAW);
		break;
	case 23:
	case 24:
		host_advance(host, magnitude(in, 44));
		break;
	case 25:
		host_interrupt(host, client);
		break;
	case 26:
		host_reopen(host, client);
		break;
	case 27:
		client->stopped = !client->stopped;
		break;
	case 28:
		client->nice = byte(in) % 40 - 20;
		break;
	case 29:
		client->cgroup = byte(in);
		break;
	case 30:
		host->fail_in = byte(in) % 8;
		break;
	default:
		host_check_lists(host);
	}
}

/* Queues five clients on two units, a state that the fuzzer would be slow to reach. */
static void populate(struct fake_host *host)
{
	static const u8 unit[] = { 0, 16, 4, 4 }, setup[] = { 3, 5, 7, 1, 40, 0 }, poll[] = { 1 };

#define SCRIPT(bytes) (&(struct input){ bytes, bytes + sizeof(bytes) })
	for (int i = 0; i < 2; i++)
		request(host, host->clients, SCRIPT(unit), _IOC_NR(HETSCHED_UNIT_ADD), VALID);
	for (struct client *client = host->clients; client < host->clients + 5; client++) {
		request(host, client, SCRIPT(setup), _IOC_NR(HETSCHED_SETUP), VALID);
		request(host, client, SCRIPT(poll), _IOC_NR(HETSCHED_ACQUIRE), VALID);
	}
}

/*
 * Gives the last six clients overlapping tasks. Each user has a job on both units,
 * and some saturate them.
 */
static void add_sharers(struct fake_host *host)
{
	for (u8 i = NR_CLIENTS - 6; i < NR_CLIENTS; i++) {
		const u8 setup[] = { HETSCHED_SETUP_OVERLAP, 5, 7, 1, 0, i % 2 }, poll[] = { 1 };
		const u8 report[] = { i % 3 ? HETSCHED_REPORT_SATURATING : 0, 0, 11, 10 };
		struct client *client = &host->clients[i];

		host_reopen(host, client);
		request(host, client, SCRIPT(setup), _IOC_NR(HETSCHED_SETUP), VALID);
		request(host, client, SCRIPT(poll), _IOC_NR(HETSCHED_ACQUIRE), VALID);
		request(host, client, SCRIPT(report), _IOC_NR(HETSCHED_REPORT), VALID);
	}
}

/* Gives the last four clients footprints on one unit, of which two have the same job. */
static void add_footprints(struct fake_host *host)
{
	for (u8 i = NR_CLIENTS - 4; i < NR_CLIENTS; i++) {
		const u8 setup[] = { HETSCHED_SETUP_FOOTPRINT, 5, 7, 1, i % 3, 0 };
		const u8 memory[] = { 0, 40, 0, 0, i % 2 * 40 };
		struct client *client = &host->clients[i];

		host_reopen(host, client);
		request(host, client, SCRIPT(setup), _IOC_NR(HETSCHED_SETUP), VALID);
		request(host, client, SCRIPT(memory), _IOC_NR(HETSCHED_MEMORY), VALID);
	}
}

/* Makes the first three clients outsiders, one of each user, which fill a unit. */
static void add_outsiders(struct fake_host *host)
{
	static const u8 process[] = { 1, 0 }, charge[] = { 0, 28, 30, 60 };

	for (struct client *client = host->clients; client < host->clients + 3; client++) {
		host_reopen(host, client);
		client->admin = true;
		request(host, client, SCRIPT(process), _IOC_NR(HETSCHED_OUTSIDER_ADD), VALID);
		request(host, client, SCRIPT(charge), _IOC_NR(HETSCHED_CHARGE), VALID);
	}
}

/*
 * Gives user 1 a time limit and Unix group 2 priority, of about a quarter each, and
 * user 1 a memory limit too.
 */
static void add_rules(struct fake_host *host)
{
	static const u8 limit[] = { 3, 2, 19 }, priority[] = { 8, 1, 19 }, memory[] = { 3, 3, 200 };

	request(host, host->clients, SCRIPT(memory), _IOC_NR(HETSCHED_RULE_SET), VALID);
	request(host, host->clients, SCRIPT(limit), _IOC_NR(HETSCHED_RULE_SET), VALID);
	request(host, host->clients, SCRIPT(priority), _IOC_NR(HETSCHED_RULE_SET), VALID);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input in = { data, size ? data + size : data };
	static struct fake_host host;
	u8 start = byte(&in);

	host_begin(&host);
	if (start & 4)
		add_rules(&host);
	if (start % 4)
		populate(&host);
	if (start % 4 > 1)
		add_sharers(&host);
	if (start % 4 && (start & 8))
		add_footprints(&host);
	if (start % 4 == 3)
		for (int i = 0; i < 2; i++)
			host_reopen(&host, &host.clients[i]);
	if (start % 4 && (start & 16))
		add_outsiders(&host);
	while (in.next < in.end)
		step(&host, &in);
	host_end(&host);
	return 0;
}
