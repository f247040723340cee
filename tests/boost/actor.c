// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "actor.h"

#define MAX_ACTORS	32

/* They share one mapping, so that an actor can reach those that are made after it. */
struct actor *alloc_actor(void)
{
	static struct actor *actors;
	static size_t count;
	struct actor *actor;

	if (!actors)
		actors = mmap(NULL, MAX_ACTORS * sizeof(*actors), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	require(actors != MAP_FAILED && count < MAX_ACTORS);
	actor = &actors[count++];
	require(!sem_init(&actor->go, 1, 0) && !sem_init(&actor->done, 1, 0));
	return actor;
}

static void await_job(struct actor *self)
{
	if (!self->hog) {
		require(!TEMP_FAILURE_RETRY(sem_wait(&self->go)));
		return;
	}
	while (sem_trywait(&self->go))
		self->spins++;
}

void fork_actor(struct actor *actor)
{
	struct child child;

	if (!fork_child(&child)) {
		actor->pid = child.pid;
		return;
	}
	for (;;) {
		await_job(actor);
		actor->started++;
		actor->job(actor);
		require(!sem_post(&actor->done));
	}
}

void post(struct actor *actor, job_fn job)
{
	actor->job = job;
	require(!sem_post(&actor->go));
}

static bool asleep(const struct actor *actor)
{
	char path[32], line[128];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", actor->pid);
	file = fopen(path, "re");
	require(file && fgets(line, sizeof(line), file));
	fclose(file);
	return strstr(line, ") S ");
}

/* The caller blocks, since each of its wake-ups would make the scheduler pick again. */
void finish(struct actor *actor)
{
	struct timespec deadline = { .tv_sec = (now_ns() + WAIT_TIMEOUT) / SECOND };

	require(!TEMP_FAILURE_RETRY(sem_clockwait(&actor->done, CLOCK_MONOTONIC, &deadline)));
	require(actor->hog || eventually(asleep(actor)));
}

static void set_attributes(pid_t pid, int policy, __u64 slice_ns)
{
	/* struct sched_attr, which not every C library declares. */
	struct {
		__u32 size, policy;
		__u64 flags;
		__s32 nice;
		__u32 priority;
		__u64 runtime, deadline, period;
	} attr = {
		.size = sizeof(attr),
		.policy = policy,
		.priority = policy == SCHED_FIFO,
		.runtime = slice_ns,
	};

	require(!syscall(SYS_sched_setattr, pid, &attr, 0));
}

void hurry(struct actor *actor)
{
	set_attributes(actor->pid, SCHED_FIFO, 0);
	finish(actor);
	set_attributes(actor->pid, actor->policy, actor->slice_ns);
}

void run(struct actor *actor, job_fn job)
{
	post(actor, job);
	finish(actor);
}

void set_policy(struct actor *actor, int policy, __u64 slice_ns)
{
	actor->policy = policy;
	actor->slice_ns = slice_ns;
	set_attributes(actor->pid, policy, slice_ns);
}

void requeue(struct actor *actor)
{
	set_policy(actor, actor->policy, actor->slice_ns ^ 1);
}

static __u64 read_clock(clockid_t clock)
{
	struct timespec time;

	require(!clock_gettime(clock, &time));
	return time.tv_sec * SECOND + time.tv_nsec;
}

__u64 cpu_ns(const struct actor *actor)
{
	clockid_t clock;

	require(!clock_getcpuclockid(actor->pid, &clock));
	return read_clock(clock);
}

void burn(__u64 ns)
{
	__u64 end = read_clock(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
		;
}
