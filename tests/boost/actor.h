/* SPDX-License-Identifier: MIT */
/*
 * An actor is a process that runs the jobs which a test gives it. Between jobs
 * it sleeps, or spins if it is a hog. Actors live in shared memory, and die with
 * the test.
 */
#ifndef HETSCHED_BOOST_ACTOR_H
#define HETSCHED_BOOST_ACTOR_H

#include <semaphore.h>
#include <stdatomic.h>

#include "kselftest/support.h"

struct actor;
typedef void (*job_fn)(struct actor *self);

struct actor {
	pid_t pid;
	bool hog;
	int policy;
	__u64 slice_ns;		/* zero for the base slice */
	struct task task;	/* valid in the actor's process */

	sem_t go, done;
	job_fn job;
	atomic_uint started;	/* the number of jobs begun */
	atomic_ullong spins;	/* rises whenever a hog runs */

	/* The job's arguments and results. */
	struct actor *other;
	job_fn other_job;
	__u64 result[2];
};

/* Only the test may call this. */
struct actor *alloc_actor(void);
/* Forks from the caller, which may be another actor. */
void fork_actor(struct actor *actor);

/* Wakes the actor for a job, and returns at once. */
void post(struct actor *actor, job_fn job);
/* Waits for the posted job, and then until an actor that is no hog sleeps again. */
void finish(struct actor *actor);
/* The same without waiting for the actor's turn, by making it real-time meanwhile. */
void hurry(struct actor *actor);
void run(struct actor *actor, job_fn job);

/* Dequeues and enqueues the actor, unless nothing changes. */
void set_policy(struct actor *actor, int policy, __u64 slice_ns);
/* The same for an actor's present policy, with a change that is too small to matter. */
void requeue(struct actor *actor);

/* The CPU time that has been accounted to the actor. */
__u64 cpu_ns(const struct actor *actor);
/* Spins until the caller has been charged so much more. */
void burn(__u64 ns);

#endif
