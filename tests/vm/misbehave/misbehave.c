// SPDX-License-Identifier: MIT
/*
 * Commits the fault that its parameter names, so that tests/vm/selftest can
 * see whether a guest catches it.
 */
#include <linux/jiffies.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/rcupdate.h>
#include <linux/slab.h>
#include <linux/string.h>

static char *fault = "";
module_param(fault, charp, 0);
MODULE_PARM_DESC(fault, "warn, leak, overflow, inversion or stall");

/* Several objects, since a stale pointer on some stack can hide one. */
static void leak(void)
{
	int i;

	for (i = 0; i < 16; i++) {
		void *object = kzalloc(64, GFP_KERNEL);

		barrier_data(object);
	}
}

static void overflow(void)
{
	char *object = kzalloc(64, GFP_KERNEL);

	if (!object)
		return;
	OPTIMIZER_HIDE_VAR(object);
	WRITE_ONCE(object[64], 1);
	kfree(object);
}

static void lock_in_order(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

static void inversion(void)
{
	static DEFINE_MUTEX(a);
	static DEFINE_MUTEX(b);

	lock_in_order(&a, &b);
	lock_in_order(&b, &a);
}

static void stall(void)
{
	unsigned long end = jiffies + 600 * HZ;

	rcu_read_lock();
	while (time_before(jiffies, end))
		cpu_relax();
	rcu_read_unlock();
}

static int __init misbehave_init(void)
{
	if (!strcmp(fault, "warn"))
		WARN_ON(1);
	else if (!strcmp(fault, "leak"))
		leak();
	else if (!strcmp(fault, "overflow"))
		overflow();
	else if (!strcmp(fault, "inversion"))
		inversion();
	else if (!strcmp(fault, "stall"))
		stall();
	else
		return -EINVAL;

	return 0;
}
module_init(misbehave_init);

MODULE_DESCRIPTION("Deliberate faults for testing the guests");
MODULE_LICENSE("Dual MIT/GPL");
