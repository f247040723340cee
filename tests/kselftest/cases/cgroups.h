/* SPDX-License-Identifier: GPL-2.0 */
/* Named cgroups, and what the fair-class patch adds. */
#include <ftw.h>
#include <limits.h>

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define TOP		"/selftest"

#define SKIP_UNLESS_PATCHED()							\
	do {									\
		if (!(get_info().features & HETSCHED_FEATURE_FAIR_CLASS))	\
			SKIP(return, "the kernel has no CONFIG_SCHED_ACCEL");	\
	} while (0)

static const char *cgroup_file(const char *cgroup, const char *file)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), CGROUP_ROOT "%s/%s", cgroup, file);
	return path;
}

static void make_cgroup(const char *cgroup)
{
	require(!mkdir(cgroup_file(cgroup, ""), 0755));
}

static void enter_cgroup(const char *cgroup)
{
	require(!write_text(cgroup_file(cgroup, "cgroup.procs"), "0"));
}

static void set_cpu_weight(const char *cgroup, int weight)
{
	require(!write_text(cgroup_file(cgroup, "cpu.weight"), "%d", weight));
}

static void enable_cpu_controller(const char *cgroup)
{
	require(!write_text(cgroup_file(cgroup, "cgroup.subtree_control"), "+cpu"));
}

static int remove_cgroup(const char *path, const struct stat *status __attribute__((unused)),
			 int type, struct FTW *walk __attribute__((unused)))
{
	return type == FTW_DP && !eventually(!rmdir(path));
}

/* The weights of the cgroups above a task's user, innermost first, as "20 300". */
static bool weights_are(struct task *task, const char *expected)
{
	struct hetsched_group group = listed_group(listed_task(task->id).group);
	char seen[256] = " ";
	int length = 0;

	while (group.parent) {
		group = listed_group(group.parent);
		require(group.type == HETSCHED_GROUP_CGROUP);
		length += snprintf(seen + length, sizeof(seen) - length, " %u", group.weight);
	}
	return !strcmp(seen + 1, expected);
}

/* A change holds from the task's next call. */
static bool weights_become(struct task *task, const char *expected)
{
	require(!checkpoint(task, 0));
	return weights_are(task, expected);
}

FIXTURE(cgroups) {};

FIXTURE_SETUP(cgroups)
{
	make_cgroup(TOP);
}

FIXTURE_TEARDOWN_PARENT(cgroups)
{
	EXPECT_TRUE(eventually(!count_of(HETSCHED_LIST_TASKS)));
	reset_host();
	EXPECT_EQ(0, nftw(CGROUP_ROOT TOP, remove_cgroup, 8, FTW_DEPTH));
	EXPECT_EQ(0, write_text(cgroup_file("", "cgroup.subtree_control"), "-cpu"));
}

TEST_F(cgroups, the_feature_bit_tells_whether_the_kernel_is_patched)
{
	bool patched = read_number("/proc/self/sched", "accel.sum_exec_runtime") >= 0;

	EXPECT_EQ(patched, !!(get_info().features & HETSCHED_FEATURE_FAIR_CLASS));
}

TEST_F(cgroups, named_ones_nest_and_follow_moves)
{
	struct task task;

	ASSERT_EQ(0, set_cgroup_weight(TOP "/a", 20));
	ASSERT_EQ(0, set_cgroup_weight(TOP, 300));
	make_cgroup(TOP "/a");
	make_cgroup(TOP "/a/below");
	make_cgroup(TOP "/ab");
	add_unit("one");
	enter_cgroup(TOP "/a/below");
	task = new_holder();
	EXPECT_TRUE(weights_are(&task, "20 300"));

	enter_cgroup(TOP "/ab");
	EXPECT_TRUE(weights_become(&task, "300"));
	ASSERT_EQ(0, set_cgroup_weight(TOP, 0));
	EXPECT_TRUE(weights_become(&task, ""));
}

TEST_F(cgroups, each_that_matches_a_pattern_has_its_rule)
{
	struct task task;
	__u64 first;

	ASSERT_TRUE(get_info().features & HETSCHED_FEATURE_PATTERNS);
	ASSERT_EQ(0, set_cgroup_weight(TOP "/a\\x2d*.scope", 20));
	ASSERT_EQ(0, set_cgroup_weight(TOP "/*", 300));
	make_cgroup(TOP "/a\\x2d1.scope");
	make_cgroup(TOP "/a\\x2d1.scope/below");
	make_cgroup(TOP "/a\\x2d2.scope");
	make_cgroup(TOP "/b");
	add_unit("one");
	enter_cgroup(TOP "/a\\x2d1.scope/below");
	task = new_holder();
	EXPECT_TRUE(weights_are(&task, "20"));
	first = listed_task(task.id).group;

	enter_cgroup(TOP "/a\\x2d2.scope");
	EXPECT_TRUE(weights_become(&task, "20"));
	EXPECT_NE(first, listed_task(task.id).group);
	ASSERT_EQ(0, set_cgroup_weight(TOP "/a\\x2d2.scope", 7));
	EXPECT_TRUE(weights_become(&task, "7"));
	enter_cgroup(TOP "/b");
	EXPECT_TRUE(weights_become(&task, "300"));
	ASSERT_EQ(0, set_cgroup_weight(TOP "/*", 0));
	EXPECT_TRUE(weights_become(&task, ""));
}

TEST_F(cgroups, totals_follow_moves_of_tasks_and_outsiders)
{
	__u32 unit = add_unit("moved");
	struct task task, outsider;
	struct child child;

	make_cgroup(TOP "/a");
	make_cgroup(TOP "/b");
	make_cgroup(TOP "/c");
	enter_cgroup(TOP "/a");
	fork_idler(&child, ALICE);
	outsider = new_outsider(child.pid, unit);
	task = new_holder();
	enter_cgroup(TOP "/b");
	ASSERT_EQ(0, checkpoint(&task, 0));
	EXPECT_EQ(HETSCHED_TOTAL_IDLE, listed_total("moved", 0, TOP "/a").flags);
	EXPECT_EQ(0, listed_total("moved", 0, TOP "/b").flags);
	EXPECT_NE(0, listed_total("moved", 0, TOP "/b").busy_ns);

	ASSERT_EQ(0, charge(&outsider, MS, 0));
	ASSERT_EQ(0, write_text(cgroup_file(TOP "/c", "cgroup.procs"), "%d", child.pid));
	ASSERT_EQ(0, charge(&outsider, 2 * MS, 0));
	kill_child(&child);
	ASSERT_TRUE(eventually(!rmdir(CGROUP_ROOT TOP "/c")));
	ASSERT_EQ(0, charge(&outsider, 4 * MS, 0));
	EXPECT_EQ(MS, listed_total("moved", ALICE, TOP "/a").outside_ns);
	EXPECT_EQ(6 * MS, listed_total("moved", ALICE, TOP "/c").outside_ns);
}

TEST_F(cgroups, cpu_weight_shows_and_follows_changes_and_moves)
{
	struct task task;

	SKIP_UNLESS_PATCHED();
	enable_cpu_controller("");
	enable_cpu_controller(TOP);
	make_cgroup(TOP "/a");
	make_cgroup(TOP "/b");
	set_cpu_weight(TOP, 300);
	set_cpu_weight(TOP "/a", 1);
	set_cpu_weight(TOP "/b", 10000);
	add_unit("one");
	enter_cgroup(TOP "/a");
	/* A new session is an autogroup, which does not count. */
	setsid();
	task = new_holder();
	EXPECT_TRUE(weights_are(&task, "1 300"));

	set_cpu_weight(TOP, 77);
	EXPECT_TRUE(weights_become(&task, "1 77"));
	enter_cgroup(TOP "/b");
	EXPECT_TRUE(weights_become(&task, "10000 77"));
	ASSERT_EQ(0, set_cgroup_weight(TOP "/b", 5));
	EXPECT_TRUE(weights_become(&task, "5 77"));
	ASSERT_EQ(0, set_cgroup_weight(TOP "/b", 0));
	EXPECT_TRUE(weights_become(&task, "10000 77"));
	enter_cgroup("");
	EXPECT_TRUE(weights_become(&task, ""));
}

TEST_F(cgroups, a_change_reaches_a_holder_that_makes_no_call)
{
	struct hetsched_unit unit = unit_named("one");
	struct task task;

	SKIP_UNLESS_PATCHED();
	enable_cpu_controller("");
	unit.slice_ns = 500 * MS;
	add_this_unit(unit);
	enter_cgroup(TOP);
	task = new_holder();
	new_waiter();
	set_cpu_weight(TOP, 42);
	EXPECT_TRUE(eventually(weights_are(&task, "42")));
}

TEST_F(cgroups, time_held_shows_in_proc_and_cpu_stat)
{
	struct task task;
	double held_ns;

	SKIP_UNLESS_PATCHED();
	make_cgroup(TOP "/a");
	make_cgroup(TOP "/b");
	add_unit("one");
	enter_cgroup(TOP "/a");
	EXPECT_EQ(0, read_number("/proc/self/sched", "accel.sum_exec_runtime"));
	task = new_holder();
	sleep_ns(50 * MS);
	ASSERT_EQ(0, release(&task));
	held_ns = listed_task(task.id).runtime_ns;
	ASSERT_GE(held_ns, 50 * MS);

	const struct {
		const char *path, *key;
		double unit_ns;
	} reports[] = {
		{ "/proc/self/sched", "accel.sum_exec_runtime", MS },
		{ CGROUP_ROOT TOP "/a/cpu.stat", "accel_usage_usec", US },
		{ CGROUP_ROOT TOP "/cpu.stat", "accel_usage_usec", US },
	};

	for (size_t i = 0; i < ARRAY_SIZE(reports); i++) {
		double seen_ns = read_number(reports[i].path, reports[i].key) * reports[i].unit_ns;

		EXPECT_GE(seen_ns, held_ns - MS) TH_LOG("%s", reports[i].path);
		EXPECT_LE(seen_ns, held_ns + MS) TH_LOG("%s", reports[i].path);
	}
	EXPECT_EQ(0, read_number(CGROUP_ROOT TOP "/b/cpu.stat", "accel_usage_usec"));
}

/* Makes and names a chain of cgroups below TOP, and leaves the deepest in @path. */
static void nest(char *path, int chain, __u32 depth)
{
	sprintf(path, TOP "/%d", chain);
	for (__u32 level = 0; level < depth; level++) {
		make_cgroup(level ? strcat(path, "/d") : path);
		require(!set_cgroup_weight(path, 100));
	}
}

TEST_F(cgroups, nesting_has_a_limit)
{
	char path[HETSCHED_PATH_LEN];
	struct task task;

	add_unit("one");
	nest(path, 0, get_info().max_depth + 1);
	enter_cgroup(path);
	EXPECT_EQ(-ELOOP, try_task(&task, any_custom()));
	ASSERT_EQ(0, set_cgroup_weight(path, 0));
	EXPECT_EQ(0, try_task(&task, any_custom()));
}

/* Queues a task on each unit from a new process in @cgroup, until one is refused. */
static int spread_over_units(const char *cgroup, uid_t uid, size_t nr_units)
{
	struct hetsched_setup setup = any_custom();
	struct hetsched_unit *units;
	struct child child;
	struct task task;
	size_t count;
	int ret = 0;

	if (!fork_child(&child))
		return receive_value(&child);

	enter_cgroup(cgroup);
	switch_user(uid);
	units = list_all(HETSCHED_LIST_UNITS, sizeof(*units), &count);
	for (size_t i = 0; i < nr_units && (!ret || ret == -EAGAIN); i++) {
		setup.units[0] = units[i].id;
		ret = try_task(&task, setup);
	}
	send_value(&child, ret == -EAGAIN ? 0 : ret);
	for (;;)
		pause();
}

TEST_F_TIMEOUT(cgroups, one_users_groups_have_a_limit, 120)
{
	struct hetsched_info info = get_info();
	__u32 per_chain = info.max_units * (info.max_depth + 1);
	char path[HETSCHED_PATH_LEN];
	int ret = 0;

	SKIP_IF_SLOW();
	for (__u32 i = 0; i < info.max_units; i++) {
		snprintf(path, sizeof(path), "u%u", i);
		add_unit(path);
	}
	for (__u32 chain = 0; !ret && chain <= info.max_groups / per_chain; chain++) {
		nest(path, chain, info.max_depth);
		ret = spread_over_units(path, ALICE, info.max_units);
	}
	EXPECT_EQ(-EDQUOT, ret);
	EXPECT_LE(count_of(HETSCHED_LIST_GROUPS), info.max_groups);
	EXPECT_GE(count_of(HETSCHED_LIST_GROUPS), info.max_groups - info.max_depth - 1);
	EXPECT_EQ(0, spread_over_units(path, BOB, 1));
}
