/* SPDX-License-Identifier: GPL-2.0 */
/* Offers and eviction. */

SUITE(moves)

/* A holder of units[0] that has been offered units[1]. */
#define fixture_offer(fixture) fixture_begin(fixture, HETSCHED_MOVE)

TEST_F(moves, a_commit_takes_the_task_to_the_target)
{
	struct fixture f;

	fixture_begin(&f, HETSCHED_MIGRATE);
	EXPECT_EQ(-ENOMSG, move(&f.task, 0));
	EXPECT_EQ(-ENOMSG, move(&f.task, HETSCHED_WAIT_REFUSE));
	ASSERT_EQ(0, fixture_call(&f));
	EXPECT_TRUE(host_attention(f.task.fd));
	ASSERT_EQ(0, checkpoint(&f.task, 0));
	EXPECT_EQ(HETSCHED_ANSWER_OFFER, f.task.grant.answer);
	EXPECT_EQ(f.units[0], f.task.grant.unit);
	EXPECT_EQ(f.units[1], f.task.grant.target);

	ASSERT_EQ(0, move(&f.task, 0));
	EXPECT_EQ(HETSCHED_ANSWER_RUN, f.task.grant.answer);
	EXPECT_EQ(f.units[1], f.task.grant.unit);
	EXPECT_EQ(1, listed_task(f.task.id).migrations);
	EXPECT_EQ(1, listed_usage(f.units[1]).migrations);
	EXPECT_EQ(0, listed_usage(f.units[0]).running);
}

TEST_F(moves, a_refusal_keeps_the_unit)
{
	struct fixture f;

	fixture_offer(&f);
	ASSERT_EQ(0, move(&f.task, HETSCHED_WAIT_REFUSE));
	EXPECT_EQ(HETSCHED_ANSWER_RUN, f.task.grant.answer);
	EXPECT_EQ(f.units[0], f.task.grant.unit);
	EXPECT_FALSE(host_attention(f.task.fd));
	EXPECT_EQ(-ENOMSG, move(&f.task, 0));
	EXPECT_EQ(0, listed_task(f.task.id).migrations);
}

TEST_F(moves, a_commit_waits_for_a_busy_target)
{
	struct task blocker;
	struct fixture f;

	fixture_offer(&f);
	blocker = new_task_on(f.units[1]);
	ASSERT_EQ(0, acquire(&blocker));
	ASSERT_EQ(-EAGAIN, move(&f.task, 0));
	EXPECT_EQ(-EAGAIN, move(&f.task, 0));
	ASSERT_EQ(0, release(&blocker));
	ASSERT_EQ(0, resume(&f.task, HETSCHED_MOVE));
	EXPECT_EQ(f.units[1], f.task.grant.unit);
}

TEST_F(moves, a_commit_finds_another_unit_if_the_target_has_gone)
{
	struct fixture f;

	fixture_offer(&f);
	ASSERT_EQ(0, remove_unit(f.units[1]));
	ASSERT_EQ(0, block(&f.task, HETSCHED_MOVE, 0));
	EXPECT_EQ(f.units[0], f.task.grant.unit);
}

TEST_F(moves, only_a_willing_and_able_task_can_be_migrated)
{
	struct hetsched_unit cpu = unit_named("cpu");
	struct task no_offers;
	struct fixture f;

	fixture_begin(&f, HETSCHED_MIGRATE);
	cpu.kinds = 1 << HETSCHED_KIND_CPU;
	EXPECT_EQ(-EXDEV, migrate(f.task.id, add_this_unit(cpu)));
	no_offers = new_holder();
	EXPECT_EQ(-EXDEV, migrate(no_offers.id, f.units[0]));
	ASSERT_EQ(0, release(&f.task));
	EXPECT_EQ(-ENOMSG, fixture_call(&f));
}

TEST_F(moves, a_faster_idle_unit_offers_itself_to_tasks_that_understand)
{
	struct hetsched_unit unit = unit_named("slow");
	struct hetsched_setup setup = any_custom();
	struct hetsched_hint hint = SIZED(hetsched_hint, .left_ns = HOUR, .move_ns = MS);
	struct task no_offers, willing;
	__u32 fast;

	unit.slots = 2;
	add_this_unit(unit);
	setup.affinity[HETSCHED_KIND_CUDA] = HETSCHED_MAX_AFFINITY;
	ASSERT_EQ(0, try_task(&no_offers, setup));
	setup.flags = HETSCHED_SETUP_OFFERS;
	ASSERT_EQ(0, try_task(&willing, setup));
	ASSERT_EQ(0, host_call(no_offers.fd, HETSCHED_HINT, &hint));
	ASSERT_EQ(0, host_call(willing.fd, HETSCHED_HINT, &hint));

	unit = unit_named("fast");
	unit.kinds = 1 << HETSCHED_KIND_CUDA;
	fast = add_this_unit(unit);
	ASSERT_TRUE(eventually(host_attention(willing.fd)));
	ASSERT_EQ(0, checkpoint(&willing, 0));
	EXPECT_EQ(HETSCHED_ANSWER_OFFER, willing.grant.answer);
	EXPECT_EQ(fast, willing.grant.target);
	ASSERT_EQ(0, checkpoint(&no_offers, 0));
	EXPECT_EQ(HETSCHED_ANSWER_RUN, no_offers.grant.answer);
}

TEST_F(moves, only_a_saved_task_comes_back_on_another_unit)
{
	__u32 first = add_unit("first"), second;
	struct task task = new_holder(), rival = new_task_on(first);

	ASSERT_EQ(-EAGAIN, acquire(&rival));
	second = add_unit("second");
	ASSERT_TRUE(eventually(checkpoint(&task, 0) == -EAGAIN));
	EXPECT_FALSE(readable(task.fd, 20 * MS));
	ASSERT_EQ(0, release(&rival));
	ASSERT_EQ(0, resume(&task, HETSCHED_CHECKPOINT));
	EXPECT_EQ(first, task.grant.unit);

	ASSERT_EQ(-EAGAIN, acquire(&rival));
	ASSERT_TRUE(eventually(host_attention(task.fd)));
	if (checkpoint(&task, HETSCHED_WAIT_SAVED) == -EAGAIN)
		require(!resume(&task, HETSCHED_CHECKPOINT));
	EXPECT_EQ(second, task.grant.unit);
}

/* Two tasks whose states do not fit together; the first holds the unit. */
static __u32 overcommit(struct task *resident, struct task *newcomer, __u32 flags)
{
	struct hetsched_unit unit = unit_named("small");
	struct hetsched_setup setup = any_custom();
	__u32 id;

	unit.memory = 100;
	id = add_this_unit(unit);
	setup.flags = flags;
	setup.memory = 60;
	require(!try_task(resident, setup));
	setup.memory = 70;
	require(try_task(newcomer, setup) == -EAGAIN);
	return id;
}

/* Checkpoints, waiting where it has to, until the answer is to evict. */
static bool is_evicted(struct task *task)
{
	int ret = checkpoint(task, 0);

	if (ret == -EAGAIN)
		ret = resume(task, HETSCHED_CHECKPOINT);
	require(!ret);
	return task->grant.answer == HETSCHED_ANSWER_EVICT;
}

TEST_F(moves, eviction_makes_room)
{
	struct task resident, newcomer;
	__u32 unit = overcommit(&resident, &newcomer, HETSCHED_SETUP_EVICTION);

	EXPECT_EQ(60, listed_usage(unit).memory);
	EXPECT_TRUE(listed_task(resident.id).flags & HETSCHED_TASK_RESIDENT);
	ASSERT_TRUE(eventually(is_evicted(&resident)));
	EXPECT_FALSE(readable(newcomer.fd, 0));

	EXPECT_EQ(-EAGAIN, checkpoint(&resident, HETSCHED_WAIT_SAVED));
	ASSERT_EQ(0, resume(&newcomer, HETSCHED_ACQUIRE));
	EXPECT_EQ(70, listed_usage(unit).memory);
	EXPECT_EQ(1, listed_usage(unit).evictions);
	EXPECT_FALSE(listed_task(resident.id).flags & HETSCHED_TASK_RESIDENT);

	ASSERT_EQ(0, release(&newcomer));
	EXPECT_EQ(0, resume(&resident, HETSCHED_CHECKPOINT));
	EXPECT_EQ(60, listed_usage(unit).memory);
}

TEST_F(moves, a_refused_eviction_keeps_the_state)
{
	struct task resident, newcomer;
	__u32 unit = overcommit(&resident, &newcomer, HETSCHED_SETUP_EVICTION);

	ASSERT_TRUE(eventually(is_evicted(&resident)));
	EXPECT_FALSE(is_evicted(&resident));
	EXPECT_EQ(60, listed_usage(unit).memory);
	EXPECT_EQ(0, listed_usage(unit).evictions);
	EXPECT_EQ(-EAGAIN, acquire(&newcomer));
}

TEST_F(moves, a_task_that_cannot_save_is_waited_for)
{
	struct task resident, newcomer;

	overcommit(&resident, &newcomer, 0);
	ASSERT_TRUE(eventually(!is_evicted(&resident) &&
			       listed_task(newcomer.id).flags & HETSCHED_TASK_NO_ROOM));
	sleep_ns(20 * MS);
	EXPECT_FALSE(is_evicted(&resident));
	EXPECT_EQ(-EAGAIN, acquire(&newcomer));
	ASSERT_EQ(0, release(&resident));
	EXPECT_EQ(0, resume(&newcomer, HETSCHED_ACQUIRE));
}
