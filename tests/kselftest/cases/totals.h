/* SPDX-License-Identifier: GPL-2.0 */
/* HETSCHED_LIST_TOTALS. Totals outlive their units, so each test has its own unit's name. */

SUITE(totals)

TEST_F(totals, count_time_waiting_and_memory_and_outlive_the_unit)
{
	struct hetsched_setup setup = any_custom();
	__u32 unit = add_unit("counted");
	struct hetsched_total before = listed_total("counted", geteuid(), NULL), total;
	struct task holder, waiter;
	__u64 start = now_ns();

	EXPECT_NE(0, get_info().features & HETSCHED_FEATURE_TOTALS);
	setup.memory = 100 << 20;
	ASSERT_EQ(0, try_task(&holder, setup));
	waiter = new_waiter();
	sleep_ns(20 * MS);
	total = listed_total("counted", geteuid(), NULL);
	EXPECT_EQ(0, total.flags);
	EXPECT_EQ('/', total.path[0]);
	EXPECT_GE(total.busy_ns - before.busy_ns, 20 * MS);
	EXPECT_GE(total.wait_ns - before.wait_ns, 20 * MS);
	EXPECT_GE(total.memory_mib_ms - before.memory_mib_ms, 20 * 100);
	EXPECT_LE(total.memory_mib_ms - before.memory_mib_ms, ((now_ns() - start) / MS + 1) * 100);

	host_close(waiter.fd);
	host_close(holder.fd);
	ASSERT_TRUE(eventually(no_tasks_left()));
	before.busy_ns += listed_usage(unit).busy_ns;
	ASSERT_EQ(0, remove_unit(unit));
	total = listed_total("counted", geteuid(), NULL);
	EXPECT_EQ(HETSCHED_TOTAL_IDLE, total.flags);
	EXPECT_EQ(before.busy_ns, total.busy_ns);
	EXPECT_EQ(0, total.outside_ns);
}

TEST_F(totals, take_unscheduled_time_even_while_scheduling_is_off)
{
	struct hetsched_report report = SIZED(hetsched_report, .device_ns = MS,
					      .flags = HETSCHED_REPORT_UNSCHEDULED);
	__u64 before = listed_total("unscheduled", geteuid(), NULL).busy_ns;
	__u32 unit = add_unit("unscheduled");
	struct task task = new_task_as(overlapping(unit, 1));

	ASSERT_EQ(0, set_switch(HETSCHED_SWITCH_OFF));
	ASSERT_EQ(0, host_call(task.fd, HETSCHED_REPORT, &report));
	EXPECT_EQ(before + MS, listed_total("unscheduled", geteuid(), NULL).busy_ns);
	EXPECT_EQ(0, listed_usage(unit).busy_ns);
}

TEST_F(totals, plain_users_see_only_their_own)
{
	struct hetsched_total *all;
	struct child child;
	struct task task;
	size_t count, own = 0;

	SKIP_UNLESS_ROOT();
	add_unit("private");
	task = new_holder();
	ASSERT_EQ(0, release(&task));
	if (fork_child(&child)) {
		switch_user(ALICE);
		new_holder();
		all = list_all(HETSCHED_LIST_TOTALS, sizeof(*all), &count);
		for (size_t i = 0; i < count; i++)
			own += all[i].uid == ALICE;
		_exit(!own || own != count);
	}
	EXPECT_EQ(0, reap(&child));
	EXPECT_NE(0, listed_total("private", ALICE, NULL).id);
	EXPECT_NE(0, listed_total("private", 0, NULL).id);
}
