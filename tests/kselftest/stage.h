/* SPDX-License-Identifier: MIT */
/*
 * For each command, a host and an argument with which it would succeed, so that
 * a test can make exactly one thing wrong.
 */
#ifndef HETSCHED_KSELFTEST_STAGE_H
#define HETSCHED_KSELFTEST_STAGE_H

#include "support.h"

struct command {
	const char *name;
	unsigned int number;
	size_t size;
	size_t pad;	/* the offset of its padding; zero if it has none */
	__u32 flags;	/* those that it knows */
	bool for_tasks;
	bool for_admins;
};

#define NR_COMMANDS 15
extern const struct command commands[NR_COMMANDS];

#define for_each_command(c) for (const struct command *c = commands; c < commands + NR_COMMANDS; c++)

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
	struct hetsched_unit unit;
	struct hetsched_target target;
	struct hetsched_weight weight;
	unsigned char bytes[HETSCHED_MAX_ARG + 8];
};

struct stage {
	unsigned int command;
	struct task task;	/* the call goes through its file */
	__u32 units[2];		/* a holder is on the first */
	union argument arg;
	struct hetsched_unit records[2];
};

void stage_begin(struct stage *stage, unsigned int command);
int stage_call(struct stage *stage);
/* Calls with @arg instead, and checks that a failure leaves it as it was. */
int stage_try(struct stage *stage, const union argument *arg);
void stage_end(struct stage *stage);

/* The result of the staged call, with one field changed. */
#define call_with(staged, field, value) ({				\
	struct stage *on = (staged);					\
	union argument changed = on->arg;				\
									\
	changed.field = (value);					\
	stage_try(on, &changed);					\
})

/* The same for a string; a @text that fills the field has no NUL. */
#define call_with_text(staged, field, text) ({				\
	struct stage *on = (staged);					\
	union argument changed = on->arg;				\
									\
	copy_text(changed.field, sizeof(changed.field), text);		\
	stage_try(on, &changed);					\
})

void copy_text(char *field, size_t size, const char *text);

#endif
