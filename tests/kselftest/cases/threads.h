/* SPDX-License-Identifier: GPL-2.0 */
/* The threads that a hint names, which fdinfo lists while the CPU scheduler favours them. */

SUITE(threads)

#define STANDBY_LIMIT	64

#define name_threads(task, ...) \
	host_call((task).fd, HETSCHED_HINT, &SIZED(hetsched_hint, .threads = { __VA_ARGS__ }))

/* Is @thread the only one listed? Zero stands for none. */
static bool favours(const struct task *task, pid_t thread)
{
	char path[64], wanted[64] = "hetsched-threads:\n", text[1024] = "";
	int fd;

	if (thread)
		sprintf(wanted, "hetsched-threads:\t%d\n", thread);
	sprintf(path, "/proc/self/fdinfo/%d", task->fd);
	fd = open(path, O_RDONLY);
	require(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strstr(text, wanted);
}

TEST_F(threads, they_are_favoured_while_the_task_holds)
{
	struct task holder, waiter;

	EXPECT_TRUE(get_info().features & HETSCHED_FEATURE_THREADS);
	add_unit("one");
	holder = new_holder();
	waiter = new_waiter();
	ASSERT_EQ(0, name_threads(holder, getpid()));
	ASSERT_EQ(0, name_threads(waiter, 0, getpid()));
	EXPECT_TRUE(favours(&holder, getpid()));
	EXPECT_TRUE(favours(&waiter, 0));

	ASSERT_EQ(0, release(&holder));
	EXPECT_TRUE(favours(&holder, 0));
	EXPECT_TRUE(favours(&waiter, getpid()));

	EXPECT_EQ(-EOPNOTSUPP, host_call(waiter.fd, HETSCHED_HINT, &SIZED(hetsched_hint, .pad = 1)));
	EXPECT_TRUE(favours(&waiter, getpid()));
	ASSERT_EQ(0, name_threads(waiter, 0));
	EXPECT_TRUE(favours(&waiter, 0));
}

TEST_F(threads, those_of_other_processes_are_ignored)
{
	struct child child;
	struct task task;

	add_unit("one");
	if (fork_child(&child))
		for (;;)
			pause();
	task = new_holder();
	ASSERT_EQ(0, name_threads(task, child.pid, getppid(), -1, -getpid(), NO_SUCH_ID, getpid()));
	EXPECT_TRUE(favours(&task, getpid()));
	kill_child(&child);
}

static void *name_self(void *task)
{
	pid_t self = syscall(SYS_gettid);

	require(!name_threads(*(struct task *)task, self) && favours(task, self));
	return NULL;
}

TEST_F(threads, one_may_exit_while_it_is_favoured)
{
	pthread_t thread;
	struct task task;

	add_unit("one");
	task = new_holder();
	ASSERT_EQ(0, pthread_create(&thread, NULL, name_self, &task));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_TRUE(eventually(favours(&task, 0)));
	EXPECT_EQ(0, release(&task));
	EXPECT_EQ(0, acquire(&task));
}

TEST_F(threads, priority_keeps_those_of_a_few_idle_tasks_favoured)
{
	struct task tasks[STANDBY_LIMIT + 1];

	add_unit("one");
	ASSERT_EQ(0, set_rule(.setting = HETSCHED_SETTING_PRIORITY, .value = HETSCHED_WHOLE_UNIT / 2));
	for (int i = 0; i <= STANDBY_LIMIT; i++) {
		tasks[i] = new_holder();
		ASSERT_EQ(0, name_threads(tasks[i], getpid()));
		ASSERT_EQ(0, release(&tasks[i]));
		EXPECT_TRUE(favours(&tasks[i], getpid()));
	}
	EXPECT_TRUE(favours(&tasks[0], 0));
	EXPECT_TRUE(favours(&tasks[1], getpid()));

	/* A task that ends makes room. */
	close(tasks[2].fd);
	ASSERT_EQ(0, acquire(&tasks[0]));
	ASSERT_EQ(0, release(&tasks[0]));
	EXPECT_TRUE(favours(&tasks[0], getpid()));
	EXPECT_TRUE(favours(&tasks[1], getpid()));

	ASSERT_EQ(0, set_rule(.setting = HETSCHED_SETTING_PRIORITY));
	ASSERT_EQ(0, acquire(&tasks[0]));
	ASSERT_EQ(0, release(&tasks[0]));
	EXPECT_TRUE(favours(&tasks[0], 0));
}
