/* SPDX-License-Identifier: MIT */
/*
 * Steps that many tests share. Those that return an int give 0 or a negative
 * errno; the others are preconditions, and abort the test if they fail.
 */
#ifndef HETSCHED_KSELFTEST_SUPPORT_H
#define HETSCHED_KSELFTEST_SUPPORT_H

#include <linux/hetsched.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/types.h>

#include "host.h"

#define DEVICE		"/dev/hetsched"

#define US		1000ULL
#define MS		(1000 * US)
#define SECOND		(1000 * MS)
#define HOUR		(3600 * SECOND)
#define WAIT_TIMEOUT	(15 * SECOND)

#define ALICE		61001
#define BOB		61002
#define NO_SUCH_ID	0x7fffffff

#define SIZED(type, ...) ((struct type){ .size = sizeof(struct type), __VA_ARGS__ })

#define require(condition) ((condition) ? (void)0 : require_failed(__FILE__, __LINE__, #condition))
_Noreturn void require_failed(const char *file, int line, const char *condition);

/* Whether the condition becomes true within WAIT_TIMEOUT. */
#define eventually(condition) ({					\
	__u64 give_up = now_ns() + WAIT_TIMEOUT;			\
	bool met;							\
									\
	while (!(met = (condition)) && now_ns() < give_up)		\
		sleep_ns(MS);						\
	met;								\
})

/* process.c */

__u64 now_ns(void);
void sleep_ns(__u64 ns);
int write_text(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The number that follows @key in a file, or -1. */
double read_number(const char *path, const char *key);
/* Drops root for this uid, and for the gid of the same number. */
void switch_user(uid_t uid);
bool readable(int fd, __u64 timeout_ns);

/* A forked process, and this side's end of a channel to it. */
struct child {
	pid_t pid;
	int channel;
};

/* Returns true in the child, which dies with its parent. */
bool fork_child(struct child *child);
void send_value(struct child *child, __s64 value);
__s64 receive_value(struct child *child);
/* Returns the exit status, or 128 plus the signal's number. */
int reap(struct child *child);
void kill_child(struct child *child);

/* calls.c */

int open_file(void);
/* Makes one call on a newly opened file. */
int call_once(unsigned int command, void *arg);
struct hetsched_info get_info(void);

/* A custom unit whose holders are never late, and have a slice of 1 ms. */
struct hetsched_unit unit_named(const char *name);
__u32 add_this_unit(struct hetsched_unit unit);
__u32 add_unit(const char *name);
int remove_unit(__u32 unit);
int revoke_task(__u64 task);
int migrate(__u64 task, __u32 unit);
int set_switch(__u32 flags);
int set_user_weight(uid_t uid, __u32 weight);
int set_cgroup_weight(const char *path, __u32 weight);

struct task {
	int fd;
	__u64 id;
	struct hetsched_wait grant;	/* the last call's argument */
};

/* A setup that accepts any custom unit. */
struct hetsched_setup any_custom(void);
struct hetsched_setup overlapping(__u32 unit, __u64 job);
struct hetsched_setup footprint_on(__u32 unit);
struct task new_task_as(struct hetsched_setup setup);
struct task new_task(void);
struct task new_task_on(__u32 unit);
struct task new_outsider(pid_t pid, __u32 unit);
/* A new task that holds a grant, or one that is queued. */
struct task new_holder(void);
struct task new_waiter(void);
/* Sets up and acquires without blocking; either step may refuse. */
int try_task(struct task *task, struct hetsched_setup setup);

/* These pass HETSCHED_WAIT_NONBLOCK, so that one thread can drive many tasks. */
int acquire(struct task *task);
int checkpoint(struct task *task, __u32 flags);
int move(struct task *task, __u32 flags);
int release(struct task *task);
/* Polls, and repeats the call that gave EAGAIN. */
int resume(struct task *task, unsigned int command);
int block(struct task *task, unsigned int command, __u64 deadline_ns);

/* A thread that calls block(). */
struct sleeper {
	pthread_t thread;
	struct task *task;
	unsigned int command;
	int result;
};

/* Returns once the task is listed as waiting. */
void start_sleeper(struct sleeper *sleeper, struct task *task, unsigned int command);
int join_sleeper(struct sleeper *sleeper);

/* lists.c */

/* The caller frees the records. */
void *list_all(__u32 what, size_t record_size, size_t *count);
size_t count_of(__u32 what);
/* Nor any footprints or outsiders. */
bool no_tasks_left(void);
/* Each is all zero if there is no such record. */
struct hetsched_unit listed_unit(__u32 id);
struct hetsched_usage listed_usage(__u32 unit);
struct hetsched_task listed_task(__u64 id);
struct hetsched_group listed_group(__u64 id);
struct hetsched_footprint listed_footprint(__u64 id);
struct hetsched_outsider listed_outsider(__u64 id);
/* The one for the unit's name and @uid, and for @path unless that is NULL. */
struct hetsched_total listed_total(const char *unit, uid_t uid, const char *path);

/* Units, rules, tasks and queues as text, without what changes with time. */
char *describe_host(void);
/* Prints both descriptions if they differ. */
bool host_unchanged(const char *before);
/* Switches on, and removes every unit and rule. */
void reset_host(void);

#endif
