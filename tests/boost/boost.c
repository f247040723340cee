// SPDX-License-Identifier: GPL-2.0
/* What docs/fair-class.md promises of a patched kernel. */
#include "kselftest/harness.h"

#include <limits.h>
#include <sys/utsname.h>

#include "scene.h"

#define ROUNDS 7

#define SCENE(name) TEST_F_TIMEOUT(boost, name, 300)

#define SKIP_UNLESS_EEVDF()							\
	do {									\
		if (!has_eevdf())						\
			SKIP(return, "classic CFS has no custom slices or lag");	\
	} while (0)

/* By version, so that a series which has lost its boost fails and is not skipped. */
static bool series_has_boost(void)
{
	struct utsname name;

	require(!uname(&name));
	return atoi(name.release) < 7;
}

#define BEGIN_ON_PATCHED_KERNEL()						\
	do {									\
		prctl(PR_SET_PDEATHSIG, SIGKILL);				\
		if (!(get_info().features & HETSCHED_FEATURE_FAIR_CLASS))	\
			SKIP(return, "the kernel has no CONFIG_SCHED_ACCEL");	\
	} while (0)

FIXTURE(boost) {
	struct tunables saved;
	bool begun;
};

FIXTURE_SETUP(boost)
{
	BEGIN_ON_PATCHED_KERNEL();
	if (!series_has_boost())
		SKIP(return, "the series for Linux 7.3 has no boost");
	begin_scene(&self->saved);
	self->begun = true;
}

FIXTURE_TEARDOWN_PARENT(boost)
{
	if (self->begun)
		end_scene(&self->saved);
	EXPECT_TRUE(eventually(no_tasks_left()));
	reset_host();
}

#include "cases/order.h"
#include "cases/limits.h"
#include "cases/lifetime.h"
#include "cases/named.h"
#include "cases/accounting.h"
