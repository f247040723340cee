/* SPDX-License-Identifier: GPL-2.0 */
/* Device time in /proc and cpu.stat, against the module's own figure. */

#define EXPECT_TIME(expected_ns, seen_ns)			\
	do {							\
		__s64 expected = (expected_ns), seen = (seen_ns);	\
								\
		EXPECT_LE(expected - 10 * (__s64)US, seen);	\
		EXPECT_GE(expected + 10 * (__s64)US, seen);	\
	} while (0)

FIXTURE(accounting) {};

FIXTURE_SETUP(accounting)
{
	BEGIN_ON_PATCHED_KERNEL();
	ASSERT_EQ(0, mkdir(TOP, 0755));
	add_unit("one");
}

FIXTURE_TEARDOWN_PARENT(accounting)
{
	remove_groups();
	EXPECT_TRUE(eventually(no_tasks_left()));
	reset_host();
}

static double device_ms(pid_t pid, const char *key)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/sched", pid);
	return read_number(path, key);
}

/* Holds the unit for a while, and returns the time that the module charged. */
static __u64 use_unit(void)
{
	struct task task = new_holder();
	__u64 held_ns;

	sleep_ns(SLICE);
	require(!release(&task));
	held_ns = listed_task(task.id).runtime_ns;
	require(held_ns >= SLICE);
	close(task.fd);
	return held_ns;
}

static void *use_unit_in_thread(void *held_ns)
{
	*(__u64 *)held_ns = use_unit();
	return NULL;
}

TEST_F(accounting, a_process_keeps_the_time_of_its_exited_threads)
{
	__u64 own_ns, thread_ns;
	pthread_t thread;

	own_ns = use_unit();
	ASSERT_EQ(0, pthread_create(&thread, NULL, use_unit_in_thread, &thread_ns));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_TIME(own_ns, device_ms(getpid(), "accel.thread_exec_runtime") * MS);
	EXPECT_TIME(own_ns + thread_ns, device_ms(getpid(), "accel.sum_exec_runtime") * MS);
}

TEST_F(accounting, a_child_starts_with_no_time)
{
	struct child child;

	use_unit();
	if (fork_child(&child))
		receive_value(&child);
	EXPECT_EQ(0, device_ms(child.pid, "accel.sum_exec_runtime"));
	EXPECT_EQ(0, device_ms(child.pid, "accel.thread_exec_runtime"));
	kill_child(&child);
}

static __u64 usage_ns(const char *group)
{
	return read_group(group, "cpu.stat", "accel_usage_usec") * US;
}

static void enter(const char *folder)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/cgroup.procs", folder);
	require(!write_text(path, "0"));
}

/* None of these groups has the cpu controller. */
TEST_F(accounting, a_cgroup_has_the_time_of_its_descendants_at_any_depth)
{
	__u64 root_ns = usage_ns(".."), deep_ns, other_ns;
	char deep[256] = TOP;

	for (int level = 0; level < 40; level++)
		ASSERT_EQ(0, mkdir(strcat(deep, "/d"), 0755));
	ASSERT_EQ(0, mkdir(TOP "/other", 0755));

	enter(deep);
	deep_ns = use_unit();
	enter(TOP "/other");
	other_ns = use_unit();
	enter(CGROUP_ROOT);
	root_ns += use_unit();

	EXPECT_TIME(deep_ns, usage_ns(deep + strlen(TOP)));
	EXPECT_TIME(deep_ns, usage_ns("d"));
	/* Nothing has read this one's time yet. */
	ASSERT_EQ(0, rmdir(TOP "/other"));
	EXPECT_TIME(deep_ns + other_ns, usage_ns("."));
	EXPECT_TIME(root_ns + deep_ns + other_ns, usage_ns(".."));
}
