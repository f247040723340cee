/* SPDX-License-Identifier: MIT */
/*
 * A fixture prepares the host and an argument with which one command would
 * succeed, so that a test can make exactly one thing wrong.
 */
#ifndef HETSCHED_KSELFTEST_FIXTURE_H
#define HETSCHED_KSELFTEST_FIXTURE_H

#include "support.h"

struct command {
	const char *name;
	unsigned int number;
	size_t size;
	size_t pad;	/* the offset of its padding; zero if it has none */
	__u32 flags;	/* the valid ones */
	bool for_tasks;
	bool for_admins;
	size_t first_size;	/* if the struct has grown since it was published */
};

#define NR_COMMANDS 21
extern const struct command commands[NR_COMMANDS];

#define for_each_command(c) \
	for (const struct command *c = commands; c < commands + NR_COMMANDS; c++)

union argument {
	struct {
		__u32 size;
		__u32 flags;
	};
	struct hetsched_info info;
	struct hetsched_list list;
	struct hetsched_setup setup;
	struct hetsched_hint hint;
	struct hetsched_wait wait;
	struct hetsched_leave release;
	struct hetsched_report report;
	struct hetsched_memory memory;
	struct hetsched_unit unit;
	struct hetsched_target target;
	struct hetsched_weight weight;
	struct hetsched_rule rule;
	struct hetsched_process process;
	struct hetsched_charge charge;
	unsigned char bytes[HETSCHED_MAX_ARG + 8];
};

struct fixture {
	unsigned int command;
	struct task task;	/* the call goes through its file */
	__u32 units[2];		/* a holder is on the first */
	union argument arg;
	struct hetsched_unit records[2];
};

void fixture_begin(struct fixture *fixture, unsigned int command);
int fixture_call(struct fixture *fixture);
/* Calls with @arg instead, and checks that a failure leaves it as it was. */
int fixture_try(struct fixture *fixture, const union argument *arg);
void fixture_end(struct fixture *fixture);

/* Makes the fixture's call with one field changed, and returns the result. */
#define call_with(base, field, value) ({				\
	struct fixture *on = (base);					\
	union argument changed = on->arg;				\
									\
	changed.field = (value);					\
	fixture_try(on, &changed);					\
})

/* The same for a string; a @text that fills the field has no NUL. */
#define call_with_text(base, field, text) ({				\
	struct fixture *on = (base);					\
	union argument changed = on->arg;				\
									\
	copy_text(changed.field, sizeof(changed.field), text);		\
	fixture_try(on, &changed);					\
})

void copy_text(char *field, size_t size, const char *text);

#endif
