/* SPDX-License-Identifier: GPL-2.0 */
/* Each allocation, and each copy to or from the caller, fails in turn. */

SUITE(allocations)

#define FAIL_NTH "/proc/thread-self/fail-nth"

#define SKIP_UNLESS_INJECTION()							\
	do {									\
		if (access(FAIL_NTH, W_OK))					\
			SKIP(return, "the kernel has no fault injection");	\
	} while (0)

static int fail_nth_file = -1;

static void fail_nth(int nth)
{
	char text[16];
	int length = snprintf(text, sizeof(text), "%d", nth);

	if (fail_nth_file < 0)
		fail_nth_file = open(FAIL_NTH, O_RDWR | O_CLOEXEC);
	require(pwrite(fail_nth_file, text, length, 0) == length);
}

/* Ends the injection, and tells whether anything was made to fail. */
static bool fault_happened(void)
{
	int saved = errno;
	char text[16] = "";
	/* If the fault is still to come, it may hit this very read. */
	bool happened = pread(fail_nth_file, text, sizeof(text) - 1, 0) > 0 && !atoi(text);

	while (pwrite(fail_nth_file, "0", 1, 0) != 1)
		happened = false;
	errno = saved;
	return happened;
}

TEST_F_TIMEOUT(allocations, a_command_that_runs_out_of_memory_changes_nothing, 120)
{
	int refusals = 0;
	struct fixture f;

	SKIP_UNLESS_INJECTION();
	for_each_command(c) {
		char *before = NULL;
		bool injected = true;

		for (int nth = 1; injected; nth++) {
			int ret;

			if (!before) {
				fixture_begin(&f, c->number);
				before = describe_host();
			}
			fail_nth(nth);
			ret = fixture_call(&f);
			injected = fault_happened();

			if (ret == -ENOMEM) {
				refusals++;
				EXPECT_FOR(c, true, injected && host_unchanged(before));
				continue;
			}
			/* A copy that fails may be the one that reports success. */
			EXPECT_FOR(c, true, !ret || (ret == -EFAULT && injected));
			free(before);
			before = NULL;
			fixture_end(&f);
		}
	}
	/* A task, a group, a unit and a weight take memory. */
	EXPECT_GE(refusals, 4);
}

TEST_F(allocations, open_and_mmap_fail_cleanly)
{
	struct task task = new_task();
	bool injected = true;
	int refusals = 0;

	SKIP_UNLESS_INJECTION();
	for (int nth = 1; injected; nth++) {
		int fd;

		fail_nth(nth);
		fd = host_open();
		injected = fault_happened();
		EXPECT_TRUE(fd >= 0 || (injected && (fd == -ENOMEM || fd == -EFAULT)));
		refusals += fd == -ENOMEM;
		close(fd);
	}
	EXPECT_GE(refusals, 1);

	injected = true;
	for (int nth = 1; injected; nth++) {
		void *page;

		fail_nth(nth);
		page = map_page(task.fd, PROT_READ, MAP_SHARED);
		injected = fault_happened();
		EXPECT_TRUE(page != MAP_FAILED || (injected && errno == ENOMEM));
		if (page != MAP_FAILED)
			munmap(page, getpagesize());
	}

	add_unit("one");
	EXPECT_EQ(0, acquire(&task));
	EXPECT_FALSE(host_attention(task.fd));
}
