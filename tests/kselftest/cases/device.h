/* SPDX-License-Identifier: GPL-2.0 */
/* What only a device file has: its mode, its page, bad addresses, and threads that share it. */

SUITE(device)

static void *map_page(int fd, int protection, int flags)
{
	return mmap(NULL, getpagesize(), protection, flags, fd, 0);
}

TEST_F(device, is_open_to_everyone)
{
	struct stat status;

	ASSERT_EQ(0, stat(DEVICE, &status));
	EXPECT_EQ(S_IFCHR | 0666, status.st_mode);
}

TEST_F(device, bad_addresses_change_nothing)
{
	char *pages = mmap(NULL, 2 * getpagesize(), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *end = pages + getpagesize();
	struct fixture f;

	ASSERT_NE(MAP_FAILED, pages);
	ASSERT_EQ(0, mprotect(end, getpagesize(), PROT_NONE));
	for_each_command(c) {
		char *before;

		fixture_begin(&f, c->number);
		before = describe_host();
		EXPECT_FOR(c, -EFAULT, host_call(f.task.fd, c->number, NULL));
		memcpy(end - c->size + 4, &f.arg, c->size - 4);
		EXPECT_FOR(c, -EFAULT, host_call(f.task.fd, c->number, end - c->size + 4));
		f.arg.size += 8;
		memcpy(end - c->size, &f.arg, c->size);
		EXPECT_FOR(c, -EFAULT, host_call(f.task.fd, c->number, end - c->size));
		EXPECT_FOR(c, true, host_unchanged(before));

		f.arg.size -= 8;
		memcpy(end - c->size, &f.arg, c->size);
		EXPECT_FOR(c, 0, host_call(f.task.fd, c->number, end - c->size));
		free(before);
		fixture_end(&f);
	}

	fixture_begin(&f, HETSCHED_LIST);
	EXPECT_EQ(-EFAULT, call_with(&f, list.records, 0));
	EXPECT_EQ(-EFAULT, call_with(&f, list.records, (uintptr_t)end - 8));
	EXPECT_EQ(-EFAULT, call_with(&f, list.records, UINT64_MAX - 7));
}

TEST_F(device, the_page_cannot_be_written)
{
	struct task task = new_task();
	struct hetsched_page *page = map_page(task.fd, PROT_READ, MAP_SHARED);
	static const char zero[4096];
	int ends[2], memory;

	ASSERT_NE(MAP_FAILED, page);
	EXPECT_EQ(0, memcmp(&page->pad, zero, sizeof(zero) - offsetof(struct hetsched_page, pad)));
	EXPECT_EQ(MAP_FAILED, map_page(task.fd, PROT_READ | PROT_WRITE, MAP_SHARED));
	EXPECT_EQ(-1, mprotect(page, getpagesize(), PROT_READ | PROT_WRITE));

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(1, write(ends[1], "x", 1));
	EXPECT_EQ(-1, read(ends[0], &page->pad, 1));
	memory = open("/proc/self/mem", O_RDWR);
	ASSERT_LE(0, memory);
	EXPECT_EQ(-1, pwrite64(memory, "x", 1, (uintptr_t)&page->pad));
	EXPECT_EQ(0, page->pad);
}

TEST_F(device, there_is_one_page_and_a_child_does_not_inherit_it)
{
	struct task task = new_task();
	size_t size = getpagesize();
	void *page = map_page(task.fd, PROT_READ, MAP_SHARED);
	struct child child;

	ASSERT_NE(MAP_FAILED, page);
	EXPECT_EQ(MAP_FAILED, mmap(NULL, 2 * size, PROT_READ, MAP_SHARED, task.fd, 0));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, size, PROT_READ, MAP_SHARED, task.fd, size));
	EXPECT_EQ(MAP_FAILED, mremap(page, size, 2 * size, MREMAP_MAYMOVE));

	if (fork_child(&child)) {
		EXPECT_EQ(-1, msync(page, size, MS_ASYNC));
		EXPECT_EQ(MAP_FAILED, map_page(task.fd, PROT_READ, MAP_SHARED));
		EXPECT_EQ(EBADFD, errno);
		_exit(0);
	}
	EXPECT_EQ(0, reap(&child));
}

TEST_F(device, a_mapping_shows_the_flag_and_does_not_keep_the_task)
{
	struct hetsched_page *page;
	struct task task, waiter;

	add_unit("one");
	task = new_holder();
	page = map_page(task.fd, PROT_READ, MAP_SHARED);
	ASSERT_NE(MAP_FAILED, page);
	EXPECT_EQ(0, page->attention);
	waiter = new_waiter();
	EXPECT_TRUE(eventually(__atomic_load_n(&page->attention, __ATOMIC_RELAXED)));

	close(task.fd);
	EXPECT_EQ(0, resume(&waiter, HETSCHED_ACQUIRE));
	EXPECT_EQ(0, page->pad);
}

TEST_F(device, another_thread_can_cancel_a_wait)
{
	struct sleeper sleeper;
	struct task task;

	add_unit("one");
	new_holder();
	task = new_task();
	start_sleeper(&sleeper, &task, HETSCHED_ACQUIRE);
	ASSERT_EQ(0, release(&task));
	EXPECT_EQ(-ECANCELED, join_sleeper(&sleeper));

	start_sleeper(&sleeper, &task, HETSCHED_ACQUIRE);
	close(task.fd);
	EXPECT_EQ(-ECANCELED, join_sleeper(&sleeper));
}

TEST_F(device, privilege_is_needed_both_at_open_and_at_the_call)
{
	struct hetsched_switch on = SIZED(hetsched_switch);
	int by_root = open_file(), by_user;

	ASSERT_EQ(0, seteuid(ALICE));
	by_user = open_file();
	EXPECT_EQ(-EPERM, host_call(by_root, HETSCHED_SWITCH, &on));
	ASSERT_EQ(0, seteuid(0));
	EXPECT_EQ(-EPERM, host_call(by_user, HETSCHED_SWITCH, &on));
	EXPECT_EQ(0, host_call(by_root, HETSCHED_SWITCH, &on));
}
