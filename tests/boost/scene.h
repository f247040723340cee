/* SPDX-License-Identifier: MIT */
/*
 * A scene is a set of actors on one CPU. The test directs it from the same CPU
 * as a real-time task, so nothing moves until the test sleeps.
 *
 * The guest may be emulated on a busy machine, where any instruction can take
 * milliseconds. So the tests look at order and at accounted CPU time, with a
 * slice that is long against both that noise and the tick, over several trials.
 */
#ifndef HETSCHED_BOOST_SCENE_H
#define HETSCHED_BOOST_SCENE_H

#include "actor.h"

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define TOP		CGROUP_ROOT "/boost"

/* In a scene, both the length of a boost and the debt that it allows. */
#define SLICE		(20 * MS)

/* The scheduler's settings from before the scene. */
struct tunables {
	__u64 values[4];
};

void begin_scene(struct tunables *saved);
void end_scene(const struct tunables *saved);

/* Whether the fair class is EEVDF, which has lag and custom slices, or classic CFS. */
bool has_eevdf(void);
void set_feature(const char *name);
/* A scene begins with lag forgotten at each wake-up, so that trials are independent. */
void keep_lag(void);
/* After keep_lag(), forgets it once. */
void forget_lag(struct actor *sleeper);

/* @group is a path below TOP, such as "a/b". It is made with the cpu controller if need be. */
void set_group(const char *group, const char *file, const char *value);
double read_group(const char *group, const char *file, const char *key);
/* Removes TOP and the groups in it, once their tasks have gone. */
void remove_groups(void);

struct actor *new_hog(const char *group);
/* Its slice is longer than the hogs', so that it is never first without a boost. */
struct actor *new_sleeper(const char *group);
/* A sleeper that holds a unit of its own. */
struct actor *new_holding_sleeper(const char *group);

/* Changes whenever any hog runs. */
__u64 hog_spins(void);
/* A job that leaves hog_spins() in result[0]. */
void note_spins(struct actor *self);
/* A hog's job: wakes @other for @other_job, and leaves in result[0] whether it ran at once. */
void wake_other(struct actor *self);

/* Whether @sleeper both preempts a hog that wakes it and is picked before the hogs. */
bool boosted(struct actor *sleeper);
/* Whether it does neither. */
bool not_boosted(struct actor *sleeper);

/* Sorts @values. */
__u64 median(__u64 *values, size_t count);

#endif
