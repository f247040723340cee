/* SPDX-License-Identifier: GPL-2.0 */
/* Setting up, acquiring, yielding and releasing. */

SUITE(grants)

TEST_F(grants, a_lone_task_is_never_disturbed)
{
	__u32 unit = add_unit("one");
	struct task task = new_task();
	__u64 seq;

	ASSERT_EQ(0, block(&task, HETSCHED_ACQUIRE, 0));
	seq = task.grant.seq;
	EXPECT_NE(0, seq);
	EXPECT_EQ(unit, task.grant.unit);
	EXPECT_EQ(HETSCHED_KIND_CUSTOM, task.grant.kind);
	EXPECT_EQ(HETSCHED_ANSWER_RUN, task.grant.answer);

	sleep_ns(20 * MS);
	EXPECT_FALSE(host_attention(task.fd));
	EXPECT_EQ(0, block(&task, HETSCHED_CHECKPOINT, 0));
	EXPECT_EQ(seq, task.grant.seq);
	EXPECT_EQ(1, listed_task(task.id).switches);
}

TEST_F(grants, two_tasks_take_turns_at_checkpoints)
{
	__u32 unit = add_unit("one");
	struct task a = new_holder(), b = new_waiter();
	__u64 first = a.grant.seq;

	ASSERT_TRUE(eventually(host_attention(a.fd)));
	EXPECT_TRUE(listed_task(a.id).flags & HETSCHED_TASK_ASKED);
	EXPECT_FALSE(readable(b.fd, 0));
	ASSERT_EQ(-EAGAIN, checkpoint(&a, 0));
	ASSERT_EQ(0, resume(&b, HETSCHED_ACQUIRE));
	EXPECT_FALSE(readable(a.fd, 0));

	ASSERT_TRUE(eventually(host_attention(b.fd)));
	ASSERT_EQ(-EAGAIN, checkpoint(&b, 0));
	ASSERT_EQ(0, release(&b));
	ASSERT_EQ(0, resume(&a, HETSCHED_CHECKPOINT));
	EXPECT_EQ(unit, a.grant.unit);
	EXPECT_NE(first, a.grant.seq);
	EXPECT_TRUE(eventually(!host_attention(a.fd) || (checkpoint(&a, 0), false)));
	EXPECT_EQ(3, listed_usage(unit).grants);
}

TEST_F(grants, release_gives_up_whatever_the_task_has)
{
	__u32 unit = add_unit("one");
	struct task a = new_holder(), b = new_waiter(), c = new_waiter(), idle = new_task();

	EXPECT_EQ(0, release(&idle));
	EXPECT_EQ(0, release(&b));
	EXPECT_EQ(1, listed_usage(unit).waiting);
	EXPECT_EQ(0, release(&a));
	EXPECT_EQ(0, release(&a));
	EXPECT_EQ(0, resume(&c, HETSCHED_ACQUIRE));
	EXPECT_EQ(HETSCHED_STATE_IDLE, listed_task(a.id).state);
	EXPECT_EQ(-ENOMSG, checkpoint(&a, 0));
	EXPECT_EQ(-ENOMSG, checkpoint(&idle, 0));

	EXPECT_EQ(-EAGAIN, acquire(&a));
	host_close(c.fd);
	EXPECT_EQ(0, resume(&a, HETSCHED_ACQUIRE));
	EXPECT_EQ(0, listed_task(c.id).id);
}

TEST_F(grants, setup_redefines_only_a_task_that_has_nothing)
{
	struct hetsched_setup setup = any_custom();
	struct task holder, waiter;

	add_unit("one");
	holder = new_holder();
	waiter = new_waiter();
	strcpy(setup.name, "again\n\xff");
	EXPECT_EQ(-EBUSY, host_call(holder.fd, HETSCHED_SETUP, &setup));
	EXPECT_EQ(-EBUSY, host_call(waiter.fd, HETSCHED_SETUP, &setup));

	ASSERT_EQ(0, release(&holder));
	ASSERT_EQ(0, host_call(holder.fd, HETSCHED_SETUP, &setup));
	EXPECT_EQ(holder.id, setup.id);
	EXPECT_EQ(1, listed_task(holder.id).switches);
	EXPECT_NE(0, listed_task(holder.id).runtime_ns);
	EXPECT_EQ(0, strcmp(setup.name, listed_task(holder.id).name));

	host_close(waiter.fd);
	EXPECT_NE(waiter.id, new_task().id);
}

TEST_F(grants, a_holder_cannot_acquire_again)
{
	struct task task;

	add_unit("one");
	add_unit("two");
	task = new_holder();
	ASSERT_EQ(0, checkpoint(&task, 0));
	EXPECT_EQ(-EBUSY, acquire(&task));
}

TEST_F(grants, placement_follows_affinity_and_the_list_of_units)
{
	struct hetsched_unit unit = unit_named("both");
	struct hetsched_setup setup = any_custom();
	__u32 slow = add_unit("slow"), fast;
	struct task task;

	unit.kinds = 1 << HETSCHED_KIND_OPENCL | 1 << HETSCHED_KIND_CUDA;
	fast = add_this_unit(unit);
	setup.affinity[HETSCHED_KIND_OPENCL] = 500;
	setup.affinity[HETSCHED_KIND_CUDA] = 900;
	ASSERT_EQ(0, try_task(&task, setup));
	EXPECT_EQ(fast, task.grant.unit);
	EXPECT_EQ(HETSCHED_KIND_CUDA, task.grant.kind);
	ASSERT_EQ(0, release(&task));

	/* A full list has no zero at its end. */
	for (int i = 0; i < HETSCHED_SETUP_UNITS; i++)
		setup.units[i] = slow;
	ASSERT_EQ(0, try_task(&task, setup));
	EXPECT_EQ(slow, task.grant.unit);
}

TEST_F(grants, impossible_requests_are_refused)
{
	struct hetsched_unit unit = unit_named("small");
	struct hetsched_setup setup = any_custom();
	struct task task;

	EXPECT_EQ(-ENODEV, try_task(&task, setup));
	unit.memory = 1ULL << 33;
	add_this_unit(unit);

	setup.units[0] = NO_SUCH_ID;
	EXPECT_EQ(-ENODEV, try_task(&task, setup));
	setup = SIZED(hetsched_setup, .affinity[HETSCHED_KIND_FPGA] = 1);
	EXPECT_EQ(-ENODEV, try_task(&task, setup));

	setup = any_custom();
	setup.memory = UINT64_MAX;
	EXPECT_EQ(-EFBIG, try_task(&task, setup));
	setup.memory = unit.memory + 1;
	EXPECT_EQ(-EFBIG, try_task(&task, setup));
	setup.memory = unit.memory;
	EXPECT_EQ(0, try_task(&task, setup));
}

TEST_F(grants, a_draining_unit_takes_only_tasks_with_no_choice)
{
	struct hetsched_unit unit = unit_named("draining");
	struct task bound;
	__u32 other;

	unit.flags = HETSCHED_UNIT_DRAINING;
	bound = new_task_on(add_this_unit(unit));
	other = add_unit("other");
	EXPECT_EQ(other, new_holder().grant.unit);
	EXPECT_EQ(other, listed_task(new_waiter().id).unit);
	EXPECT_EQ(0, acquire(&bound));
}

TEST_F(grants, an_idle_unit_pulls_a_waiter)
{
	struct task waiter;
	__u32 idle;

	add_unit("busy");
	new_holder();
	waiter = new_waiter();
	idle = add_unit("idle");
	ASSERT_EQ(0, resume(&waiter, HETSCHED_ACQUIRE));
	EXPECT_EQ(idle, waiter.grant.unit);
}
