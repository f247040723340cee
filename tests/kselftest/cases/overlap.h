/* SPDX-License-Identifier: GPL-2.0 */
/* Overlapping tasks: HETSCHED_SETUP_OVERLAP, HETSCHED_REPORT and the page's flags. */

SUITE(overlap)

#define send_report(task, ...) \
	host_call((task)->fd, HETSCHED_REPORT, &SIZED(hetsched_report, __VA_ARGS__))

static struct task new_sharer(__u32 unit, __u64 job)
{
	struct task task;

	require(!try_task(&task, overlapping(unit, job)));
	return task;
}

/* Reports first, as a host soon forgets a silent task. */
static __u32 sharing_after_report(struct task *task, __u32 flags)
{
	require(!send_report(task, .flags = flags));
	return host_sharing(task->fd);
}

TEST_F(overlap, setup_checks_each_field)
{
	struct fixture f;

	EXPECT_TRUE(get_info().features & HETSCHED_FEATURE_OVERLAP);
	fixture_begin(&f, HETSCHED_SETUP);
	EXPECT_EQ(-EINVAL, call_with(&f, setup.job, 1));

	f.arg.setup = overlapping(f.units[0], 1);
	EXPECT_EQ(-EINVAL, call_with(&f, setup.job, 0));
	EXPECT_EQ(-EINVAL, call_with(&f, setup.memory, 1));
	EXPECT_EQ(-EINVAL, call_with(&f, setup.units[0], 0));
	EXPECT_EQ(-EINVAL, call_with(&f, setup.units[1], f.units[1]));
	EXPECT_EQ(-EINVAL, call_with(&f, flags, HETSCHED_SETUP_OVERLAP | HETSCHED_SETUP_OFFERS));
	EXPECT_EQ(-EINVAL, call_with(&f, flags, HETSCHED_SETUP_OVERLAP | HETSCHED_SETUP_EVICTION));
	EXPECT_EQ(0, count_of(HETSCHED_LIST_TASKS));
	EXPECT_EQ(0, call_with(&f, setup.job, 1ULL << 63));
}

TEST_F(overlap, a_setup_of_the_first_size_has_no_job)
{
	struct fixture f;

	fixture_begin(&f, HETSCHED_SETUP);
	f.arg.setup = overlapping(f.units[0], UINT64_MAX);
	f.arg.size = offsetof(struct hetsched_setup, job);
	EXPECT_EQ(-EINVAL, fixture_call(&f));

	f.arg.flags = 0;
	EXPECT_EQ(0, fixture_call(&f));
	EXPECT_EQ(UINT64_MAX, f.arg.setup.job);
	EXPECT_NE(0, f.arg.setup.id);
}

TEST_F(overlap, only_an_overlapping_task_reports)
{
	__u32 unit = add_unit("gpu");
	struct hetsched_setup setup = overlapping(unit, 1), plain = any_custom();
	struct task task = new_holder();

	EXPECT_EQ(-EINVAL, send_report(&task));
	EXPECT_EQ(0, host_sharing(task.fd));
	ASSERT_EQ(0, release(&task));

	ASSERT_EQ(0, host_call(task.fd, HETSCHED_SETUP, &setup));
	EXPECT_EQ(0, send_report(&task));
	ASSERT_EQ(0, acquire(&task));
	ASSERT_EQ(0, remove_unit(unit));
	EXPECT_EQ(0, send_report(&task, .device_ns = MS));
	EXPECT_EQ(0, host_sharing(task.fd));

	ASSERT_EQ(0, host_call(task.fd, HETSCHED_SETUP, &plain));
	EXPECT_EQ(-EINVAL, send_report(&task));
}

TEST_F(overlap, a_task_with_no_slot_is_charged_what_it_reports)
{
	__u64 start = now_ns();
	__u32 unit = add_unit("gpu");
	struct task task = new_sharer(unit, 1);

	EXPECT_EQ(HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_ALONE, host_sharing(task.fd));
	EXPECT_EQ(HETSCHED_STATE_RUNNING, listed_task(task.id).state);
	EXPECT_TRUE(listed_task(task.id).flags & HETSCHED_TASK_BESIDE);
	EXPECT_EQ(1, listed_usage(unit).running);

	sleep_ns(10 * MS);
	ASSERT_EQ(0, send_report(&task, .device_ns = 3 * MS));
	EXPECT_EQ(3 * MS, listed_task(task.id).runtime_ns);
	EXPECT_EQ(3 * MS, listed_usage(unit).busy_ns);

	ASSERT_EQ(0, send_report(&task, .device_ns = UINT64_MAX));
	EXPECT_GE(listed_task(task.id).runtime_ns, 10 * MS);
	EXPECT_LE(listed_task(task.id).runtime_ns, now_ns() - start);
}

TEST_F(overlap, a_report_says_how_busy_the_others_are)
{
	__u32 unit = add_unit("gpu");
	struct task a = new_sharer(unit, 1), b = new_sharer(unit, 2), c = new_sharer(unit, 3);
	struct hetsched_report report = SIZED(hetsched_report, .busy = 7, .others = 1);

	EXPECT_TRUE(eventually(!send_report(&a, .busy = 100) &&
			       !send_report(&b, .busy = UINT32_MAX, .demand = UINT32_MAX) &&
			       !host_call(c.fd, HETSCHED_REPORT, &report) &&
			       report.others == 100 + HETSCHED_LOAD_SCALE));
	EXPECT_EQ(HETSCHED_SHARING_OVERLAP, host_sharing(c.fd));
}

TEST_F(overlap, a_saturating_task_takes_the_slot_in_company)
{
	__u32 unit = add_unit("gpu");
	struct task heavy = new_sharer(unit, 1), light = new_sharer(unit, 2);

	EXPECT_TRUE(eventually(sharing_after_report(&light, 0) == HETSCHED_SHARING_OVERLAP &&
			       sharing_after_report(&heavy, HETSCHED_REPORT_SATURATING) ==
			       (HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_SLOT)));
	EXPECT_FALSE(listed_task(heavy.id).flags & HETSCHED_TASK_BESIDE);
	EXPECT_FALSE(host_attention(light.fd));
}

TEST_F(overlap, an_exclusive_task_waits_until_the_sharer_yields)
{
	struct task sharer = new_sharer(add_unit("gpu"), 1);
	struct task waiter = new_waiter();

	EXPECT_TRUE(host_attention(sharer.fd));
	EXPECT_EQ(HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_DRAIN, host_sharing(sharer.fd));
	EXPECT_FALSE(readable(waiter.fd, 20 * MS));

	ASSERT_EQ(0, release(&sharer));
	EXPECT_EQ(0, resume(&waiter, HETSCHED_ACQUIRE));
	EXPECT_EQ(-EAGAIN, acquire(&sharer));
}

TEST_F(overlap, a_unit_that_allows_none_gives_exclusive_turns)
{
	struct hetsched_unit unit = unit_named("fpga");
	struct task first, second;

	unit.overrun = HETSCHED_OVERRUN_WAIT;
	unit.id = add_this_unit(unit);
	first = new_sharer(unit.id, 1);
	EXPECT_EQ(HETSCHED_GRANT_EXCLUSIVE, first.grant.grant_flags);
	EXPECT_EQ(0, host_sharing(first.fd));
	EXPECT_EQ(-EAGAIN, try_task(&second, overlapping(unit.id, 1)));
}

static void *acquire_at_nice_19(void *task)
{
	require(!setpriority(PRIO_PROCESS, gettid(), 19));
	require(!acquire(task));
	return (void *)(intptr_t)listed_task(((struct task *)task)->id).nice;
}

static int nice_when_a_thread_acquires(struct hetsched_setup setup)
{
	struct task task = new_task_as(setup);
	pthread_t thread;
	void *nice;

	require(!pthread_create(&thread, NULL, acquire_at_nice_19, &task));
	require(!pthread_join(thread, &nice));
	host_close(task.fd);
	return (intptr_t)nice;
}

TEST_F(overlap, the_nice_level_is_the_main_threads)
{
	int nice = getpriority(PRIO_PROCESS, 0);

	if (nice == 19)
		SKIP(return, "no thread can be nicer than this one");
	EXPECT_EQ(nice, nice_when_a_thread_acquires(overlapping(add_unit("first"), 1)));
	add_unit("second");
	EXPECT_EQ(19, nice_when_a_thread_acquires(any_custom()));
}
