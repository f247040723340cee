/* SPDX-License-Identifier: GPL-2.0 */
/* The limits that HETSCHED_INFO states are the ones in force. */

SUITE(limits)

TEST_F(limits, lie_well_above_real_use)
{
	const __u64 features = HETSCHED_FEATURE_OFFERS | HETSCHED_FEATURE_EVICTION;
	struct hetsched_info info = get_info();

	EXPECT_EQ(features, info.features & features);
	EXPECT_GE(info.max_units, 64);
	EXPECT_GE(info.max_slots, 256);
	EXPECT_GE(info.max_tasks, 1000);
	EXPECT_GE(info.max_groups, info.max_units);
	EXPECT_GE(info.max_depth, 8);
	EXPECT_GE(info.max_weights, 256);
}

TEST_F(limits, the_table_of_units_fills)
{
	__u32 limit = get_info().max_units, last = 0;
	struct hetsched_unit unit;
	int fd = open_file();

	for (__u32 i = 0; i < limit; i++) {
		unit = unit_named("");
		snprintf(unit.name, sizeof(unit.name), "u%u", i);
		ASSERT_EQ(0, host_call(fd, HETSCHED_UNIT_ADD, &unit));
		last = unit.id;
	}
	unit = unit_named("extra");
	EXPECT_EQ(-ENOSPC, host_call(fd, HETSCHED_UNIT_ADD, &unit));
	ASSERT_EQ(0, remove_unit(last));
	EXPECT_EQ(0, host_call(fd, HETSCHED_UNIT_ADD, &unit));
}

TEST_F_TIMEOUT(limits, the_table_of_weights_fills, 300)
{
	struct hetsched_weight weight = SIZED(hetsched_weight, .weight = 1);
	__u32 limit = get_info().max_weights;
	int fd = open_file();

	SKIP_IF_SLOW();
	for (weight.uid = ALICE; weight.uid < ALICE + limit; weight.uid++) {
		ASSERT_EQ(0, host_call(fd, HETSCHED_WEIGHT_SET, &weight));
	}
	EXPECT_EQ(-ENOSPC, set_cgroup_weight("/extra", 1));
	EXPECT_EQ(0, set_user_weight(ALICE, 2));
	EXPECT_EQ(0, set_user_weight(ALICE, 0));
	EXPECT_EQ(0, set_cgroup_weight("/extra", 1));
}

TEST_F_TIMEOUT(limits, one_users_tasks_run_out_and_anothers_do_not, 120)
{
	__u32 limit = get_info().max_tasks;
	struct rlimit files;
	struct child child;

	SKIP_IF_SLOW();
	SKIP_UNLESS_ROOT();
	require(!getrlimit(RLIMIT_NOFILE, &files));
	/* A user-space host needs a socket and a pidfd for each. */
	if (files.rlim_cur < 2 * limit + 100)
		SKIP(return, "RLIMIT_NOFILE is too low for %u tasks", limit);

	add_unit("one");
	if (fork_child(&child)) {
		struct hetsched_setup setup = any_custom();
		struct task task, extra;

		switch_user(ALICE);
		for (__u32 i = 0; i < limit; i++)
			task = new_task();
		EXPECT_EQ(-EDQUOT, try_task(&extra, setup));
		send_value(&child, 0);
		receive_value(&child);
		host_close(task.fd);
		EXPECT_TRUE(eventually(!host_call(extra.fd, HETSCHED_SETUP, &setup)));
		_exit(0);
	}
	receive_value(&child);
	EXPECT_EQ(0, try_task_as(BOB, BOB, BOB));
	send_value(&child, 0);
	EXPECT_EQ(0, reap(&child));
}
