/* SPDX-License-Identifier: GPL-2.0 */
/* Deadlines, signals, polling and deadlock. */

SUITE(waits)

/* Holds a slot, from another process, until told to exit. */
static void start_holder(struct child *child)
{
	if (fork_child(child)) {
		send_value(child, new_holder().id);
		_exit(receive_value(child));
	}
	receive_value(child);
}

TEST_F(waits, a_deadline_leaves_the_task_unqueued)
{
	__u32 unit = add_unit("one");
	struct task task = new_task();
	struct child holder;
	__u64 deadline;

	start_holder(&holder);
	deadline = now_ns() + 30 * MS;
	EXPECT_EQ(-ETIMEDOUT, block(&task, HETSCHED_ACQUIRE, deadline));
	EXPECT_GE(now_ns(), deadline);
	EXPECT_EQ(0, listed_usage(unit).waiting);
	EXPECT_EQ(-ETIMEDOUT, block(&task, HETSCHED_ACQUIRE, 1));

	send_value(&holder, 0);
	EXPECT_EQ(0, block(&task, HETSCHED_ACQUIRE, UINT64_MAX));
	EXPECT_EQ(0, reap(&holder));
}

TEST_F(waits, a_grant_wins_over_a_past_deadline)
{
	struct task task = new_task();

	add_unit("one");
	EXPECT_EQ(0, block(&task, HETSCHED_ACQUIRE, 1));
	EXPECT_EQ(0, block(&task, HETSCHED_CHECKPOINT, 1));
}

TEST_F(waits, a_checkpoint_that_timed_out_can_be_repeated)
{
	__u32 unit = add_unit("one");
	struct task task = new_holder(), other = new_task();
	__u64 seq = task.grant.seq;
	struct sleeper sleeper;

	start_sleeper(&sleeper, &other, HETSCHED_ACQUIRE);
	ASSERT_TRUE(eventually(host_attention(task.fd)));
	EXPECT_EQ(-ETIMEDOUT, block(&task, HETSCHED_CHECKPOINT, now_ns() + 10 * MS));
	ASSERT_EQ(0, join_sleeper(&sleeper));
	EXPECT_EQ(0, listed_usage(unit).waiting);

	ASSERT_EQ(0, release(&other));
	EXPECT_EQ(0, block(&task, HETSCHED_CHECKPOINT, 0));
	EXPECT_NE(seq, task.grant.seq);
	EXPECT_EQ(unit, task.grant.unit);
}

TEST_F(waits, deadlines_are_in_the_callers_time_namespace)
{
	struct child holder, child;

	add_unit("one");
	start_holder(&holder);
	if (unshare(CLONE_NEWTIME))
		SKIP(return, "cannot make a time namespace: %s", strerror(errno));
	ASSERT_EQ(0, write_text("/proc/self/timens_offsets", "%d 86400 0", CLOCK_MONOTONIC));

	if (fork_child(&child)) {
		struct task task = new_task();
		__u64 deadline = now_ns() + 30 * MS;

		EXPECT_EQ(-ETIMEDOUT, block(&task, HETSCHED_ACQUIRE, deadline));
		EXPECT_GE(now_ns(), deadline);
		/* This is before the machine's clock began. */
		EXPECT_EQ(-ETIMEDOUT, block(&task, HETSCHED_ACQUIRE, 1));
		_exit(0);
	}
	EXPECT_EQ(0, reap(&child));
}

static int signals_seen;

static void count_signal(int signal)
{
	__atomic_add_fetch(&signals_seen, signal == SIGUSR1, __ATOMIC_RELAXED);
}

static void catch_signal(int flags)
{
	struct sigaction action = { .sa_handler = count_signal, .sa_flags = flags };

	require(!sigaction(SIGUSR1, &action, NULL));
}

/* A signal that comes just before the thread sleeps interrupts nothing, so this repeats it. */
static int interrupt(struct sleeper *sleeper)
{
	require(eventually(!pthread_tryjoin_np(sleeper->thread, NULL) ||
			   (pthread_kill(sleeper->thread, SIGUSR1), false)));
	return sleeper->result;
}

TEST_F(waits, a_signal_leaves_the_task_unqueued)
{
	__u32 unit = add_unit("one");
	struct task task = new_holder(), other = new_task();
	struct sleeper sleeper;

	catch_signal(0);
	start_sleeper(&sleeper, &other, HETSCHED_ACQUIRE);
	EXPECT_EQ(-EINTR, interrupt(&sleeper));
	EXPECT_EQ(0, listed_usage(unit).waiting);

	ASSERT_EQ(-EAGAIN, acquire(&other));
	ASSERT_TRUE(eventually(host_attention(task.fd)));
	start_sleeper(&sleeper, &task, HETSCHED_CHECKPOINT);
	EXPECT_EQ(-EINTR, interrupt(&sleeper));
	EXPECT_EQ(0, listed_usage(unit).waiting);
	EXPECT_EQ(HETSCHED_STATE_RUNNING, listed_task(other.id).state);

	ASSERT_EQ(0, release(&other));
	EXPECT_EQ(0, block(&task, HETSCHED_CHECKPOINT, 0));
	EXPECT_EQ(2, listed_task(task.id).switches);
}

TEST_F(waits, a_restarted_checkpoint_yields_once)
{
	struct task task, other;
	struct sleeper sleeper;

	add_unit("one");
	task = new_holder();
	other = new_waiter();
	catch_signal(SA_RESTART);
	ASSERT_TRUE(eventually(host_attention(task.fd)));
	start_sleeper(&sleeper, &task, HETSCHED_CHECKPOINT);
	for (int i = 0; i < 20; i++) {
		pthread_kill(sleeper.thread, SIGUSR1);
		sleep_ns(MS);
	}
	ASSERT_EQ(0, resume(&other, HETSCHED_ACQUIRE));
	ASSERT_TRUE(eventually(checkpoint(&other, 0) == -EAGAIN));
	EXPECT_EQ(0, join_sleeper(&sleeper));
	EXPECT_NE(0, __atomic_load_n(&signals_seen, __ATOMIC_RELAXED));
	EXPECT_EQ(2, listed_task(task.id).switches);
	EXPECT_EQ(HETSCHED_STATE_RUNNING, listed_task(task.id).state);
}

TEST_F(waits, a_repeated_call_collects_its_grant_even_when_asked_to_yield)
{
	struct task task, other;
	__u64 old;

	add_unit("one");
	task = new_holder();
	other = new_waiter();
	old = task.grant.seq;
	ASSERT_TRUE(eventually(checkpoint(&task, 0) == -EAGAIN));
	EXPECT_EQ(-EAGAIN, checkpoint(&task, 0));
	ASSERT_EQ(0, resume(&other, HETSCHED_ACQUIRE));
	ASSERT_TRUE(eventually(checkpoint(&other, 0) == -EAGAIN));

	ASSERT_TRUE(eventually(listed_task(task.id).flags & HETSCHED_TASK_ASKED));
	EXPECT_EQ(0, resume(&task, HETSCHED_CHECKPOINT));
	EXPECT_NE(old, task.grant.seq);
	EXPECT_EQ(2, listed_task(task.id).switches);
	EXPECT_EQ(1, listed_task(other.id).switches);
}

TEST_F(waits, a_thread_that_holds_a_grant_may_not_block)
{
	__u32 first = add_unit("one"), second = add_unit("two");
	struct task held = new_task_on(first), wanted = new_task_on(second);
	struct task rival = new_task_on(first);
	struct sleeper sleeper;
	char *before;

	ASSERT_EQ(0, block(&held, HETSCHED_ACQUIRE, 0));
	before = describe_host();
	EXPECT_EQ(-EDEADLK, block(&wanted, HETSCHED_ACQUIRE, 0));
	EXPECT_EQ(-EDEADLK, block(&rival, HETSCHED_ACQUIRE, 0));
	EXPECT_TRUE(host_unchanged(before));
	free(before);

	/* With two grants, a checkpoint would wait for one while keeping the other. */
	ASSERT_EQ(0, acquire(&wanted));
	start_sleeper(&sleeper, &rival, HETSCHED_ACQUIRE);
	ASSERT_TRUE(eventually(host_attention(held.fd)));
	EXPECT_EQ(-EDEADLK, block(&held, HETSCHED_CHECKPOINT, 0));
	EXPECT_EQ(HETSCHED_STATE_RUNNING, listed_task(held.id).state);

	ASSERT_EQ(0, release(&held));
	ASSERT_EQ(0, release(&wanted));
	EXPECT_EQ(0, join_sleeper(&sleeper));
	EXPECT_EQ(0, block(&wanted, HETSCHED_ACQUIRE, 0));
}
