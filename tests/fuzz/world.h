/* SPDX-License-Identifier: MIT */
/* A host for the class with a made-up clock, which aborts when the class breaks a promise. */
#ifndef HETSCHED_FUZZ_WORLD_H
#define HETSCHED_FUZZ_WORLD_H

#include "sched/host.h"

#define NR_CLIENTS 8

struct client {
	struct hs_task task;

	/* What the host would know about the process. */
	u32 uid;
	s32 nice;
	u32 cgroup;
	bool admin;
	bool stopped;

	/* What the class has told it. */
	u64 id;
	u64 seq;
	bool holds;
	bool woken;

	/* The call that it sleeps in, or would repeat after poll(). */
	struct hs_request pending;
	bool blocked;
	bool polling;
};

struct world {
	struct hs_sched hs;
	struct client clients[NR_CLIENTS];
	u64 now;
	u32 last_unit;
	long objects;
	/* If not zero, counts down to an allocation that fails. */
	u32 fail_in;
};

extern const char *const cgroup_paths[8];

void world_begin(struct world *world);
void world_end(struct world *world);

void world_call(struct world *world, struct client *client, struct hs_request *req);
void world_interrupt(struct world *world, struct client *client);
void world_reopen(struct world *world, struct client *client);
void world_advance(struct world *world, u64 ns);

/* Compares the lists with each other. Listing is a request too, so the input says when. */
void world_audit(struct world *world);

#endif
