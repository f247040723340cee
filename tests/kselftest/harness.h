/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The harness keeps its list of tests in static variables, so a program is one
 * translation unit that includes its files from cases/.
 */
#ifndef HETSCHED_KSELFTEST_HARNESS_H
#define HETSCHED_KSELFTEST_HARNESS_H

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <kselftest_harness.h>

#include "fixture.h"

/* A suite whose tests start with an empty host, and must leave no task behind. */
#define SUITE(name)							\
	FIXTURE(name) {};						\
	FIXTURE_SETUP(name)						\
	{								\
		prctl(PR_SET_PDEATHSIG, SIGKILL);			\
	}								\
	FIXTURE_TEARDOWN_PARENT(name)					\
	{								\
		EXPECT_TRUE(eventually(no_tasks_left()));		\
		reset_host();						\
	}

#define SKIP_UNLESS_ROOT()						\
	do {								\
		if (geteuid())						\
			SKIP(return, "only root can act as other users");	\
	} while (0)

/* For tests that make many thousands of calls. */
#define SKIP_IF_SLOW()								\
	do {									\
		if (getenv("HETSCHED_VM_KERNEL") && !getenv("THOROUGH"))	\
			SKIP(return, "slow in a guest; THOROUGH=1 runs it");	\
	} while (0)

static pid_t runner;

static void stop_host_in_runner(void)
{
	if (getpid() == runner)
		host_stop();
}

int main(int argc, char **argv)
{
	struct rlimit files;
	const char *skip_reason;

	require(!getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	require(!setrlimit(RLIMIT_NOFILE, &files));
	if (files.rlim_max < 1 << 16)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1 << 16, 1 << 16 });

	skip_reason = host_start();
	if (skip_reason) {
		ksft_print_header();
		ksft_exit_skip("%s\n", skip_reason);
	}
	runner = getpid();
	atexit(stop_host_in_runner);
	return test_harness_run(argc, argv);
}

#endif
