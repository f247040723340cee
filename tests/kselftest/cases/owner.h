/* SPDX-License-Identifier: GPL-2.0 */
/* A task is bound to the process that opened it. */
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>

SUITE(owner)

static void send_file(struct child *peer, int fd)
{
	char control[CMSG_SPACE(sizeof(fd))] __attribute__((aligned(8))) = {};
	struct msghdr message = {
		.msg_iov = &(struct iovec){ "f", 1 }, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	header->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	require(sendmsg(peer->channel, &message, 0) == 1);
}

static int receive_file(struct child *peer)
{
	char byte, control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8)));
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &byte, 1 }, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	int fd;

	require(recvmsg(peer->channel, &message, 0) == 1 && CMSG_FIRSTHDR(&message));
	memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(fd));
	return fd;
}

TEST_F(owner, a_forked_child_can_neither_use_nor_end_the_task)
{
	struct child child;
	struct fixture f;

	fixture_begin(&f, HETSCHED_RELEASE);
	if (fork_child(&child)) {
		for_each_command(c) {
			union argument arg = { .size = c->size };

			EXPECT_FOR(c, -EBADFD, host_call(f.task.fd, c->number, &arg));
		}
		EXPECT_EQ(-EBADFD, fixture_call(&f));
		_exit(close(f.task.fd));
	}
	EXPECT_EQ(0, reap(&child));
	EXPECT_EQ(HETSCHED_STATE_RUNNING, listed_task(f.task.id).state);
	EXPECT_EQ(0, fixture_call(&f));
}

TEST_F(owner, the_task_ends_with_the_owners_last_descriptor)
{
	struct task task, waiter;
	struct child child;
	int copy;

	add_unit("one");
	task = new_holder();
	if (fork_child(&child))
		_exit(receive_value(&child));
	waiter = new_waiter();

	copy = dup(task.fd);
	close(task.fd);
	task.fd = copy;
	EXPECT_EQ(HETSCHED_STATE_RUNNING, listed_task(task.id).state);
	EXPECT_EQ(0, host_call(copy, HETSCHED_HINT, &SIZED(hetsched_hint)));

	close(copy);
	EXPECT_EQ(0, resume(&waiter, HETSCHED_ACQUIRE));
	EXPECT_EQ(0, listed_task(task.id).id);
	kill_child(&child);
}

enum departure { BY_EXIT, BY_SIGNAL, BY_EXEC, NR_DEPARTURES };

TEST_F(owner, a_passed_descriptor_does_not_outlive_the_owner)
{
	add_unit("one");
	for (enum departure how = 0; how < NR_DEPARTURES; how++) {
		struct task passed = {}, waiter;
		struct child child;

		if (fork_child(&child)) {
			struct task task = new_holder();

			send_file(&child, task.fd);
			send_value(&child, task.id);
			if (receive_value(&child) == BY_EXEC)
				execlp("sleep", "sleep", "600", NULL);
			_exit(0);
		}
		passed.fd = receive_file(&child);
		passed.id = receive_value(&child);
		EXPECT_EQ(-EBADFD, release(&passed));
		waiter = new_waiter();

		if (how == BY_SIGNAL)
			kill(child.pid, SIGKILL);
		else
			send_value(&child, how);
		EXPECT_EQ(0, resume(&waiter, HETSCHED_ACQUIRE));
		EXPECT_TRUE(eventually(!listed_task(passed.id).id));
		EXPECT_EQ(-EBADFD, acquire(&passed));

		if (how == BY_EXEC)
			kill(child.pid, SIGKILL);
		EXPECT_EQ(how == BY_EXIT ? 0 : 128 + SIGKILL, reap(&child));
		close(passed.fd);
		close(waiter.fd);
	}
}

TEST_F(owner, a_descriptor_in_flight_does_not_keep_the_task)
{
	struct child child;
	struct task waiter;

	add_unit("one");
	if (fork_child(&child)) {
		send_file(&child, new_holder().fd);
		_exit(0);
	}
	ASSERT_EQ(child.pid, waitpid(child.pid, NULL, 0));
	waiter = new_holder();
	EXPECT_EQ(1, count_of(HETSCHED_LIST_TASKS));
	EXPECT_EQ(0, release(&waiter));
}

TEST_F(owner, a_shared_descriptor_table_does_not_keep_the_grant)
{
	struct task waiter;
	struct child child;
	pid_t sharer;

	add_unit("one");
	if (fork_child(&child)) {
		new_holder();
		sharer = syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
		if (!sharer)
			_exit(sleep(600));
		send_value(&child, sharer);
		_exit(receive_value(&child));
	}
	sharer = receive_value(&child);
	ASSERT_GT(sharer, 0);
	waiter = new_waiter();
	send_value(&child, 0);
	EXPECT_EQ(0, reap(&child));
	EXPECT_EQ(0, resume(&waiter, HETSCHED_ACQUIRE));
	kill(sharer, SIGKILL);
}

static void *hold_and_leave(void *task)
{
	*(struct task *)task = new_holder();
	return NULL;
}

TEST_F(owner, the_task_outlives_the_thread_that_made_it)
{
	pthread_t thread;
	struct task task;

	add_unit("one");
	ASSERT_EQ(0, pthread_create(&thread, NULL, hold_and_leave, &task));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_EQ(HETSCHED_STATE_RUNNING, listed_task(task.id).state);
	EXPECT_EQ(0, block(&task, HETSCHED_CHECKPOINT, 0));
	EXPECT_EQ(0, release(&task));
}
