/* SPDX-License-Identifier: MIT */
/* A host with a simulated clock, which aborts when the policy violates an invariant. */
#ifndef HETSCHED_FUZZ_FAKE_HOST_H
#define HETSCHED_FUZZ_FAKE_HOST_H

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
	bool was_overlapping;
	bool is_outsider;

	/* What the policy has told it. */
	u64 id;
	u64 seq;
	u32 sharing;
	bool marked;
	bool woken;

	/* The call that it sleeps in, or would repeat after poll(). */
	struct hs_request pending;
	bool blocked;
	bool polling;
};

struct fake_host {
	struct hs_sched hs;
	struct client clients[NR_CLIENTS];
	u64 now;
	u32 last_unit;
	long objects;
	/* If not zero, counts down to an allocation that fails. */
	u32 fail_in;
};

extern const char *const cgroup_paths[8];

void host_begin(struct fake_host *host);
void host_end(struct fake_host *host);

void host_call(struct fake_host *host, struct client *client, struct hs_request *req);
void host_interrupt(struct fake_host *host, struct client *client);
void host_reopen(struct fake_host *host, struct client *client);
void host_advance(struct fake_host *host, u64 ns);

/*
 * Checks the listings against each other. Listing changes the policy's state
 * like any request, so the fuzzer's input decides when this runs.
 */
void host_check_lists(struct fake_host *host);

#endif
