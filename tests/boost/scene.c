// SPDX-License-Identifier: MIT
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "scene.h"

#define SCHED		"/sys/kernel/debug/sched/"
#define MAX_HOGS	4
#define TRIALS		9
#define BATCHES		8

/* A kernel has either the first of these or the others. */
static const struct {
	const char *path;
	__u64 value;
} tunables[] = {
	{ SCHED "base_slice_ns", SLICE },
	{ SCHED "min_granularity_ns", SLICE },
	{ SCHED "latency_ns", 2 * SLICE },
	/* Keeps a sleeper's credit from preempting. */
	{ SCHED "wakeup_granularity_ns", SECOND },
};

#define NR_TUNABLES (sizeof(tunables) / sizeof(*tunables))
_Static_assert(sizeof(struct tunables) == NR_TUNABLES * sizeof(__u64), "one value for each");

/* An actor knows the hogs that were made before it. */
static struct actor *hogs[MAX_HOGS];
static size_t nr_hogs;

static bool lag_is_kept;

bool has_eevdf(void)
{
	return !access(tunables[0].path, F_OK);
}

void set_feature(const char *name)
{
	require(!write_text(SCHED "features", "%s", name));
}

void keep_lag(void)
{
	lag_is_kept = has_eevdf();
	if (lag_is_kept)
		set_feature("PLACE_LAG");
}

void forget_lag(struct actor *sleeper)
{
	if (!lag_is_kept)
		return;
	set_feature("NO_PLACE_LAG");
	run(sleeper, note_spins);
	set_feature("PLACE_LAG");
}

void begin_scene(struct tunables *saved)
{
	cpu_set_t one;

	for (size_t i = 0; i < NR_TUNABLES; i++) {
		if (access(tunables[i].path, F_OK))
			continue;
		saved->values[i] = read_number(tunables[i].path, "");
		require(!write_text(tunables[i].path, "%llu", tunables[i].value));
	}
	if (has_eevdf())
		set_feature("NO_PLACE_LAG");

	require(!write_text(CGROUP_ROOT "/cgroup.subtree_control", "+cpu"));
	require(!mkdir(TOP, 0755));

	CPU_ZERO(&one);
	CPU_SET(0, &one);
	require(!sched_setaffinity(0, sizeof(one), &one));
	require(!sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
				    &(struct sched_param){ .sched_priority = 2 }));
}

static int remove_group(const char *path, const struct stat *status __attribute__((unused)),
			int type, struct FTW *walk __attribute__((unused)))
{
	return type == FTW_DP && !eventually(!rmdir(path));
}

void remove_groups(void)
{
	require(access(TOP, F_OK) || !nftw(TOP, remove_group, 8, FTW_DEPTH));
}

void end_scene(const struct tunables *saved)
{
	for (size_t i = 0; i < NR_TUNABLES; i++)
		require(!saved->values[i] || !write_text(tunables[i].path, "%llu", saved->values[i]));
	keep_lag();
	set_feature("ACCEL_BOOST");
	remove_groups();
	require(!write_text(CGROUP_ROOT "/cgroup.subtree_control", "-cpu"));
}

void set_group(const char *group, const char *file, const char *value)
{
	char path[PATH_MAX];

	for (int end = 0; !end || group[end - 1];) {
		snprintf(path, sizeof(path), TOP "/%.*scgroup.subtree_control", end, group);
		require(!write_text(path, "+cpu"));
		end += strcspn(group + end, "/") + 1;
		snprintf(path, sizeof(path), TOP "/%.*s", end, group);
		require(!mkdir(path, 0755) || errno == EEXIST);
	}
	snprintf(path, sizeof(path), TOP "/%s/%s", group, file);
	require(!write_text(path, "%s", value));
}

double read_group(const char *group, const char *file, const char *key)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), TOP "/%s/%s", group, file);
	return read_number(path, key);
}

static struct actor *new_actor(const char *group, bool hog)
{
	struct actor *actor = alloc_actor();
	char pid[16];

	actor->hog = hog;
	if (hog) {
		require(nr_hogs < MAX_HOGS);
		hogs[nr_hogs++] = actor;
	}
	fork_actor(actor);
	snprintf(pid, sizeof(pid), "%d", actor->pid);
	set_group(group, "cgroup.procs", pid);
	return actor;
}

struct actor *new_hog(const char *group)
{
	return new_actor(group, true);
}

struct actor *new_sleeper(const char *group)
{
	struct actor *actor = new_actor(group, false);

	set_policy(actor, SCHED_OTHER, 2 * SLICE);
	post(actor, note_spins);
	hurry(actor);
	return actor;
}

static void hold(struct actor *self)
{
	char name[16];

	snprintf(name, sizeof(name), "unit%d", self->pid);
	self->task = new_task_on(add_unit(name));
	require(!block(&self->task, HETSCHED_ACQUIRE, 0));
}

struct actor *new_holding_sleeper(const char *group)
{
	struct actor *actor = new_sleeper(group);

	post(actor, hold);
	hurry(actor);
	return actor;
}

__u64 hog_spins(void)
{
	__u64 sum = 0;

	for (size_t i = 0; i < nr_hogs; i++)
		sum += hogs[i]->spins;
	return sum;
}

void note_spins(struct actor *self)
{
	self->result[0] = hog_spins();
}

void wake_other(struct actor *self)
{
	unsigned int before = self->other->started;

	post(self->other, self->other_job);
	self->result[0] = self->other->started != before;
}

/* Under classic CFS, the others are a whole slice ahead just as the hog's turn begins. */
static void wake_in_mid_turn(struct actor *self)
{
	if (!has_eevdf())
		burn(SLICE / 2);
	wake_other(self);
}

static bool preempts(struct actor *sleeper)
{
	hogs[0]->other = sleeper;
	hogs[0]->other_job = note_spins;
	run(hogs[0], wake_in_mid_turn);
	hurry(sleeper);
	return hogs[0]->result[0];
}

static bool picked_first(struct actor *sleeper)
{
	unsigned int started = sleeper->started;
	__u64 spins = hog_spins();

	post(sleeper, note_spins);
	require(eventually(hog_spins() != spins));
	started = sleeper->started - started;
	hurry(sleeper);
	return started && sleeper->result[0] == spins;
}

/*
 * Whether @trial mostly gives @wanted. A stall puts whoever was running into
 * debt, which can spoil a whole batch; a wrong kernel spoils every batch.
 */
static bool mostly(bool wanted, bool (*trial)(struct actor *), const char *what,
		   struct actor *sleeper)
{
	for (int batch = 0; batch < BATCHES; batch++) {
		int times = 0;

		for (int i = 0; i < TRIALS; i++)
			times += trial(sleeper);
		printf("# %s %d of %d times\n", what, times, TRIALS);
		fflush(stdout);
		if ((wanted ? times : TRIALS - times) > TRIALS / 2)
			return true;
	}
	return false;
}

bool boosted(struct actor *sleeper)
{
	return mostly(true, preempts, "preempted", sleeper) &&
	       mostly(true, picked_first, "picked first", sleeper);
}

/* Classic CFS picks any sleeper first. */
bool not_boosted(struct actor *sleeper)
{
	return mostly(false, preempts, "preempted", sleeper) &&
	       (!has_eevdf() || mostly(false, picked_first, "picked first", sleeper));
}

static int compare(const void *a, const void *b)
{
	return (*(const __u64 *)a > *(const __u64 *)b) - (*(const __u64 *)a < *(const __u64 *)b);
}

__u64 median(__u64 *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare);
	return values[count / 2];
}
