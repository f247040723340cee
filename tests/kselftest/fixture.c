// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "fixture.h"

#define COMMAND(command, type, ...) \
	{ #command, HETSCHED_##command, sizeof(struct hetsched_##type), __VA_ARGS__ }
#define PAD(type) .pad = offsetof(struct hetsched_##type, pad)
#define UNIT_FLAGS (HETSCHED_UNIT_SIMULATED | HETSCHED_UNIT_DRAINING | HETSCHED_UNIT_RESTRICTED | \
		    HETSCHED_UNIT_NO_PARKING)
#define UNIT_COMMAND(command)								\
	COMMAND(command, unit, PAD(unit), .flags = UNIT_FLAGS, .for_admins = true,	\
		.first_size = offsetof(struct hetsched_unit, park_after_ns))

const struct command commands[NR_COMMANDS] = {
	COMMAND(INFO, info, PAD(info), .first_size = offsetof(struct hetsched_info, fault)),
	COMMAND(LIST, list, PAD(list)),
	COMMAND(SETUP, setup, .first_size = offsetof(struct hetsched_setup, job),
		.flags = HETSCHED_SETUP_OFFERS | HETSCHED_SETUP_EVICTION | HETSCHED_SETUP_OVERLAP |
			 HETSCHED_SETUP_FOOTPRINT),
	COMMAND(HINT, hint, PAD(hint), .flags = HETSCHED_HINT_TRY, .for_tasks = true,
		.first_size = offsetof(struct hetsched_hint, threads)),
	COMMAND(ACQUIRE, wait, PAD(wait), .flags = HETSCHED_WAIT_NONBLOCK, .for_tasks = true),
	COMMAND(CHECKPOINT, wait, PAD(wait), .flags = HETSCHED_WAIT_NONBLOCK | HETSCHED_WAIT_SAVED,
		.for_tasks = true),
	COMMAND(MOVE, wait, PAD(wait), .flags = HETSCHED_WAIT_NONBLOCK | HETSCHED_WAIT_REFUSE,
		.for_tasks = true),
	COMMAND(RELEASE, leave, .for_tasks = true),
	UNIT_COMMAND(UNIT_ADD),
	UNIT_COMMAND(UNIT_SET),
	COMMAND(UNIT_REMOVE, target, PAD(target), .for_admins = true),
	COMMAND(WEIGHT_SET, weight, PAD(weight), .for_admins = true),
	COMMAND(REVOKE, target, PAD(target), .for_admins = true),
	COMMAND(MIGRATE, target, PAD(target), .for_admins = true),
	COMMAND(SWITCH, switch, .flags = HETSCHED_SWITCH_OFF, .for_admins = true),
	COMMAND(RULE_SET, rule, PAD(rule), .for_admins = true),
	COMMAND(REPORT, report, PAD(report), .for_tasks = true,
		.flags = HETSCHED_REPORT_IN_FLIGHT | HETSCHED_REPORT_SATURATING |
			 HETSCHED_REPORT_BURSTY | HETSCHED_REPORT_STALLED |
			 HETSCHED_REPORT_UNSCHEDULED),
	COMMAND(MEMORY, memory, .for_tasks = true,
		.flags = HETSCHED_MEMORY_PARKING | HETSCHED_MEMORY_PARKED |
			 HETSCHED_MEMORY_PATIENT | HETSCHED_MEMORY_TAKING | HETSCHED_MEMORY_BY_COUNT),
	COMMAND(PARK, target, PAD(target), .flags = HETSCHED_PARK_UNDO, .for_admins = true),
	COMMAND(OUTSIDER_ADD, process, .for_admins = true),
	COMMAND(CHARGE, charge, PAD(charge), .for_admins = true,
		.flags = HETSCHED_OUTSIDER_THROTTLED | HETSCHED_OUTSIDER_MPS |
			 HETSCHED_OUTSIDER_UNMEASURED),
};

static void fixture_task(struct fixture *fixture)
{
	struct hetsched_setup setup = any_custom();
	struct task *task = &fixture->task;

	setup.flags = HETSCHED_SETUP_OFFERS;
	fixture->units[0] = add_unit("first");
	if (fixture->command == HETSCHED_REPORT)
		setup = overlapping(fixture->units[0], 1);
	if (fixture->command == HETSCHED_MEMORY || fixture->command == HETSCHED_PARK)
		setup = footprint_on(fixture->units[0]);
	if (fixture->command == HETSCHED_SETUP || fixture->command == HETSCHED_OUTSIDER_ADD) {
		task->fd = open_file();
	} else if (fixture->command == HETSCHED_CHARGE) {
		*task = new_outsider(getpid(), fixture->units[0]);
	} else {
		*task = new_task_as(setup);
		if (fixture->command != HETSCHED_ACQUIRE && setup.flags != HETSCHED_SETUP_FOOTPRINT)
			require(!acquire(task));
	}
	fixture->units[1] = add_unit("second");
	if (fixture->command == HETSCHED_MOVE) {
		require(!migrate(task->id, fixture->units[1]));
		require(!checkpoint(task, 0) && task->grant.answer == HETSCHED_ANSWER_OFFER);
	}
}

void fixture_begin(struct fixture *fixture, unsigned int command)
{
	union argument *arg = &fixture->arg;

	memset(fixture, 0, sizeof(*fixture));
	fixture->command = command;
	fixture_task(fixture);

	switch (command) {
	case HETSCHED_INFO:
		arg->info = SIZED(hetsched_info);
		break;
	case HETSCHED_LIST:
		arg->list = SIZED(hetsched_list, .what = HETSCHED_LIST_UNITS, .count = 2,
				  .record_size = sizeof(*fixture->records),
				  .records = (uintptr_t)fixture->records);
		break;
	case HETSCHED_SETUP:
		arg->setup = any_custom();
		break;
	case HETSCHED_HINT:
		arg->hint = SIZED(hetsched_hint, .unit = fixture->units[0], .rate = 1 << 20);
		break;
	case HETSCHED_ACQUIRE:
	case HETSCHED_CHECKPOINT:
	case HETSCHED_MOVE:
		arg->wait = SIZED(hetsched_wait, .seq = fixture->task.grant.seq);
		break;
	case HETSCHED_RELEASE:
		arg->release = SIZED(hetsched_leave, .seq = fixture->task.grant.seq);
		break;
	case HETSCHED_REPORT:
		arg->report = SIZED(hetsched_report, .device_ns = MS, .busy = 1, .demand = 1);
		break;
	case HETSCHED_MEMORY:
		arg->memory = SIZED(hetsched_memory, .bytes = 100);
		break;
	case HETSCHED_OUTSIDER_ADD:
		arg->process = SIZED(hetsched_process, .pid = getpid(), .unit = fixture->units[0]);
		break;
	case HETSCHED_CHARGE:
		arg->charge = SIZED(hetsched_charge, .device_ns = MS, .bytes = 100, .busy = 1);
		break;
	case HETSCHED_UNIT_ADD:
		arg->unit = unit_named("third");
		break;
	case HETSCHED_UNIT_SET:
		arg->unit = listed_unit(fixture->units[0]);
		arg->unit.slots = 2;
		break;
	case HETSCHED_UNIT_REMOVE:
		arg->target = SIZED(hetsched_target, .unit = fixture->units[0]);
		break;
	case HETSCHED_WEIGHT_SET:
		arg->weight = SIZED(hetsched_weight, .uid = ALICE, .weight = 300);
		break;
	case HETSCHED_RULE_SET:
		arg->rule = SIZED(hetsched_rule, .id = ALICE, .value = 300);
		break;
	case HETSCHED_REVOKE:
	case HETSCHED_PARK:
		arg->target = SIZED(hetsched_target, .task = fixture->task.id);
		break;
	case HETSCHED_MIGRATE:
		arg->target = SIZED(hetsched_target, .task = fixture->task.id,
				    .unit = fixture->units[1]);
		break;
	case HETSCHED_SWITCH:
		arg->size = sizeof(struct hetsched_switch);
		arg->flags = HETSCHED_SWITCH_OFF;
		break;
	}
}

int fixture_call(struct fixture *fixture)
{
	return host_call(fixture->task.fd, fixture->command, &fixture->arg);
}

int fixture_try(struct fixture *fixture, const union argument *arg)
{
	union argument copy = *arg;
	int ret = host_call(fixture->task.fd, fixture->command, &copy);

	require(!ret || !memcmp(copy.bytes, arg->bytes, sizeof(copy.bytes)));
	return ret;
}

void fixture_end(struct fixture *fixture)
{
	host_close(fixture->task.fd);
	reset_host();
	require(eventually(no_tasks_left()));
}

void copy_text(char *field, size_t size, const char *text)
{
	memset(field, 0, size);
	memcpy(field, text, strnlen(text, size));
}
