/* SPDX-License-Identifier: GPL-2.0 */
/* Footprints: counting, limits, requests for room, and parking. */

SUITE(footprints)

#define call_memory(task, ...) memory_call(task, SIZED(hetsched_memory, __VA_ARGS__))

static struct hetsched_memory memory_call(const struct task *task, struct hetsched_memory arg)
{
	require(!host_call(task->fd, HETSCHED_MEMORY, &arg));
	return arg;
}

static int park(__u64 footprint, __u32 flags)
{
	return call_once(HETSCHED_PARK, &SIZED(hetsched_target, .flags = flags, .task = footprint));
}

/* Does it become readable, with its flag raised? */
static bool is_called(const struct task *task)
{
	return readable(task->fd, WAIT_TIMEOUT) && host_attention(task->fd);
}

TEST_F(footprints, setup_is_checked)
{
	struct fixture f;

	EXPECT_TRUE(get_info().features & HETSCHED_FEATURE_FOOTPRINTS);
	fixture_begin(&f, HETSCHED_SETUP);
	f.arg.setup = footprint_on(f.units[0]);
	EXPECT_EQ(-EINVAL, call_with(&f, setup.units[0], 0));
	EXPECT_EQ(-EINVAL, call_with(&f, setup.units[1], f.units[1]));
	EXPECT_EQ(-EINVAL, call_with(&f, setup.job, 1));
	EXPECT_EQ(-EINVAL, call_with(&f, setup.memory, 1));
	EXPECT_EQ(-EINVAL, call_with(&f, flags, HETSCHED_SETUP_FOOTPRINT | HETSCHED_SETUP_OFFERS));
	EXPECT_EQ(-ENODEV, call_with(&f, setup.units[0], NO_SUCH_ID));
	EXPECT_TRUE(no_tasks_left());

	ASSERT_EQ(0, fixture_call(&f));
	EXPECT_EQ(-EBUSY, call_with(&f, setup.units[0], f.units[1]));
	EXPECT_EQ(-EINVAL, call_with(&f, flags, 0));
	EXPECT_EQ(-EINVAL, host_call(f.task.fd, HETSCHED_ACQUIRE, &SIZED(hetsched_wait)));
	EXPECT_EQ(-ESRCH, revoke_task(f.arg.setup.id));
}

TEST_F(footprints, other_tasks_are_none)
{
	struct hetsched_setup setup = footprint_on(add_unit("card"));
	struct task task = new_task();

	EXPECT_EQ(-EINVAL, host_call(task.fd, HETSCHED_MEMORY, &SIZED(hetsched_memory)));
	EXPECT_EQ(-EINVAL, host_call(task.fd, HETSCHED_SETUP, &setup));
	EXPECT_EQ(-ESRCH, park(task.id, 0));
}

TEST_F(footprints, are_counted_and_listed)
{
	__u32 unit = add_unit("card");
	struct task task = new_task_as(footprint_on(unit));
	struct hetsched_memory reply = call_memory(&task, .bytes = 5ULL << 32, .idle_ns = HOUR,
						   .obstacle = HETSCHED_OBSTACLE_NCCL);
	struct hetsched_footprint listed = listed_footprint(task.id);

	EXPECT_EQ(HETSCHED_UNLIMITED, reply.allowance);
	EXPECT_EQ(5ULL << 32, listed.bytes);
	EXPECT_EQ(getpid(), listed.pid);
	EXPECT_EQ(geteuid(), listed.uid);
	EXPECT_EQ(unit, listed.unit);
	EXPECT_EQ(HETSCHED_OBSTACLE_NCCL, listed.obstacle);
	EXPECT_GE(listed.idle_ns, HOUR);
	EXPECT_EQ(0, count_of(HETSCHED_LIST_TASKS));
	EXPECT_EQ(5ULL << 32, listed_usage(unit).memory);
	host_close(task.fd);
	EXPECT_TRUE(eventually(!listed_usage(unit).memory));
}

TEST_F(footprints, are_readable_exactly_while_the_flag_is_raised)
{
	struct task task = new_task_as(footprint_on(add_unit("card")));

	EXPECT_FALSE(readable(task.fd, 0));
	ASSERT_EQ(0, park(task.id, 0));
	EXPECT_TRUE(is_called(&task));
	/* Neither mapping the page nor another call uses that up. */
	EXPECT_TRUE(is_called(&task));
	EXPECT_EQ(0, host_call(task.fd, HETSCHED_INFO, &SIZED(hetsched_info)));
	EXPECT_TRUE(is_called(&task));

	EXPECT_EQ(HETSCHED_ORDER_PARK_BY_HAND, call_memory(&task, .bytes = 9).order);
	EXPECT_FALSE(readable(task.fd, 10 * MS) || host_attention(task.fd));
	EXPECT_EQ(HETSCHED_FOOTPRINT_ORDERED, listed_footprint(task.id).flags);
	EXPECT_EQ(0, call_memory(&task, .bytes = 9, .flags = HETSCHED_MEMORY_PARKED).order);
	EXPECT_EQ(HETSCHED_FOOTPRINT_PARKED, listed_footprint(task.id).flags);

	ASSERT_EQ(0, park(task.id, HETSCHED_PARK_UNDO));
	EXPECT_TRUE(is_called(&task));
	EXPECT_EQ(HETSCHED_ORDER_UNPARK,
		  call_memory(&task, .bytes = 9, .flags = HETSCHED_MEMORY_PARKED).order);
}

TEST_F(footprints, a_limit_counts_a_process_once)
{
	struct hetsched_setup setup = any_custom();
	struct task task = new_task_as(footprint_on(add_unit("card"))), declared;

	call_memory(&task, .bytes = 60);
	EXPECT_EQ(-EINVAL, set_rule(.id = geteuid(), .setting = HETSCHED_SETTING_MEMORY_LIMIT,
				    .value = (1ULL << 44) + 1));
	ASSERT_EQ(0, set_rule(.id = geteuid(), .setting = HETSCHED_SETTING_MEMORY_LIMIT,
			      .value = 100));
	EXPECT_TRUE(is_called(&task));
	EXPECT_EQ(HETSCHED_ROOM_LIMIT,
		  call_memory(&task, .bytes = 60, .want = 41, .free = 99).room);

	setup.memory = 101;
	EXPECT_EQ(-EFBIG, try_task(&declared, setup));
	setup.memory = 60;
	EXPECT_EQ(0, try_task(&declared, setup));
	EXPECT_EQ(40, call_memory(&task, .bytes = 60).headroom);
	EXPECT_EQ(100, listed_footprint(task.id).limit);
}

TEST_F(footprints, an_idle_one_is_parked_to_make_room)
{
	__u32 unit = add_unit("card");
	struct task idle = new_task_as(footprint_on(unit)), task = new_task_as(footprint_on(unit));

	call_memory(&idle, .bytes = 80, .idle_ns = HOUR);
	EXPECT_EQ(80, call_memory(&task).reclaimable);
	EXPECT_EQ(HETSCHED_ROOM_SOON, call_memory(&task, .want = 50, .free = 20).room);
	EXPECT_TRUE(is_called(&idle));
	EXPECT_EQ(0, call_memory(&idle, .bytes = 80, .idle_ns = HOUR).allowance);
	EXPECT_TRUE(is_called(&task));

	while (host_attention(task.fd))
		ASSERT_EQ(HETSCHED_ROOM_SOON, call_memory(&task, .want = 50, .free = 20).room);
	EXPECT_TRUE(is_called(&idle));
	EXPECT_EQ(HETSCHED_ORDER_PARK_IDLE, call_memory(&idle, .bytes = 80, .idle_ns = HOUR).order);
	call_memory(&idle, .bytes = 80, .flags = HETSCHED_MEMORY_PARKED);
	EXPECT_TRUE(is_called(&task));
	EXPECT_EQ(HETSCHED_ROOM_GRANTED, call_memory(&task, .want = 50, .free = 100).room);
}

TEST_F(footprints, are_told_of_the_switch_and_of_their_units_removal)
{
	struct hetsched_setup setup = footprint_on(add_unit("card"));
	struct hetsched_memory arg = SIZED(hetsched_memory, .bytes = 7);
	struct task task = new_task_as(setup);

	ASSERT_EQ(0, set_switch(HETSCHED_SWITCH_OFF));
	EXPECT_TRUE(is_called(&task));
	EXPECT_EQ(-ESHUTDOWN, host_call(task.fd, HETSCHED_MEMORY, &arg));
	EXPECT_FALSE(readable(task.fd, 0));
	EXPECT_EQ(7, listed_footprint(task.id).bytes);
	ASSERT_EQ(0, park(task.id, 0));
	EXPECT_EQ(HETSCHED_ORDER_PARK_BY_HAND, memory_call(&task, arg).order);
	ASSERT_EQ(0, set_switch(0));
	EXPECT_TRUE(is_called(&task));
	memory_call(&task, arg);

	ASSERT_EQ(0, remove_unit(setup.units[0]));
	EXPECT_TRUE(is_called(&task));
	EXPECT_EQ(-EIDRM, host_call(task.fd, HETSCHED_MEMORY, &arg));
	setup.units[0] = add_unit("card");
	EXPECT_EQ(0, host_call(task.fd, HETSCHED_SETUP, &setup));
	EXPECT_EQ(0, memory_call(&task, arg).order);
}

TEST_F(footprints, a_user_parks_only_their_own_and_stops_are_seen)
{
	struct child child;
	__u64 others;
	__u32 unit;

	SKIP_UNLESS_ROOT();
	unit = add_unit("card");
	others = new_task_as(footprint_on(unit)).id;
	if (fork_child(&child)) {
		struct task own;

		switch_user(ALICE);
		own = new_task_as(footprint_on(unit));
		send_value(&child, park(others, 0));
		send_value(&child, park(own.id, 0) ?: (__s64)own.id);
		_exit(receive_value(&child));
	}
	EXPECT_EQ(-EPERM, receive_value(&child));
	others = receive_value(&child);
	kill(child.pid, SIGSTOP);
	EXPECT_TRUE(eventually(listed_footprint(others).flags ==
			       (HETSCHED_FOOTPRINT_ORDERED | HETSCHED_FOOTPRINT_STOPPED)));
	kill_child(&child);
}

TEST_F(footprints, a_units_settings_are_checked_and_survive_an_older_caller)
{
	struct fixture f;

	fixture_begin(&f, HETSCHED_UNIT_SET);
	EXPECT_EQ(30 * SECOND, f.arg.unit.park_after_ns);
	EXPECT_EQ(600 * SECOND, f.arg.unit.memory_wait_ns);
	EXPECT_EQ(-EINVAL, call_with(&f, unit.park_after_ns, MS - 1));
	EXPECT_EQ(-EINVAL, call_with(&f, unit.memory_wait_ns, 30 * 24 * HOUR + 1));
	EXPECT_EQ(0, call_with(&f, unit.park_after_ns, HOUR));

	f.arg.unit.slots = 3;
	EXPECT_EQ(0, call_with(&f, size, offsetof(struct hetsched_unit, park_after_ns)));
	EXPECT_EQ(3, listed_unit(f.units[0]).slots);
	EXPECT_EQ(HOUR, listed_unit(f.units[0]).park_after_ns);
}
