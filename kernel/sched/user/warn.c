// SPDX-License-Identifier: MIT
/* WARN_ON_ONCE(), for user space. As in the kernel, the host goes on. */
#include "env.h"

#include <stdio.h>

static unsigned long warnings;

bool hs_env_warn(const char *condition, const char *file, int line)
{
	if (!__atomic_fetch_add(&warnings, 1, __ATOMIC_RELAXED))
		fprintf(stderr, "hetsched: bug at %s:%d: %s\n", file, line, condition);
	return true;
}

unsigned long hs_env_warnings(void)
{
	return __atomic_load_n(&warnings, __ATOMIC_RELAXED);
}
