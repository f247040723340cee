// SPDX-License-Identifier: GPL-2.0
/* The policy's lock, clock, timer and callbacks, and module setup. */
#include <linux/capability.h>
#include <linux/debugfs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "driver.h"

/* The least time from one tick's end to the next, however short the slices. */
#define HS_TICK_GAP_NS	(50 * NSEC_PER_USEC)

DEFINE_SPINLOCK(hs_lock);
struct hs_sched hs_sched;

static struct hs_log hs_log;		/* hs_lock */
static struct hrtimer hs_timer;
static u64 hs_timer_due = HS_NEVER;	/* hs_lock */
static LIST_HEAD(hs_woken);		/* hs_lock; files */
static struct dentry *hs_debugfs;

/* Takes the lock, and returns the time. */
u64 hs_host_lock(void) __acquires(&hs_lock)
{
	spin_lock_bh(&hs_lock);
	return ktime_get_ns();
}

static void hs_wake_now(struct hs_file *file)
{
	wake_up_interruptible_poll(&file->wait, EPOLLIN | EPOLLRDNORM);
}

/*
 * Whoever ends a wait also answers it, so that the next holder need not take hs_lock
 * on its way out. It would have to spin until the last holder had gone to sleep, and
 * for far longer in a virtual machine whose host has preempted that CPU.
 *
 * A sleeper may return as soon as it sees its result, so that is written last. Its
 * file outlives the wake-up, because releasing a file takes hs_lock.
 */
static void hs_answer_sleepers(struct hs_file *file)
{
	struct hs_sleeper *sleeper, *next;

	list_for_each_entry_safe(sleeper, next, &file->sleepers, node) {
		int result = hs_wait_check(&file->task, sleeper->req);

		if (result == HS_BLOCKED)
			break;
		list_del(&sleeper->node);
		/* Publishes the answer in *req. Pairs with the acquire in hs_sleep(). */
		smp_store_release(&sleeper->result, result);
	}
	WRITE_ONCE(file->expected, false);
	hs_wake_now(file);
}

/*
 * Ends the waits that the policy has ended, arms the timer and drops the lock. The
 * timer is only ever moved earlier: a needless tick costs less than reprogramming it
 * at every switch.
 */
void hs_host_unlock(void) __releases(&hs_lock)
{
	while (!list_empty(&hs_woken)) {
		struct hs_file *file = list_first_entry(&hs_woken, struct hs_file, woken_node);

		list_del_init(&file->woken_node);
		hs_answer_sleepers(file);
	}
	if (hs_sched.next_tick < hs_timer_due) {
		hs_timer_due = hs_sched.next_tick;
		hrtimer_start(&hs_timer, max(hs_timer_due, ktime_get_ns() + HS_TICK_GAP_NS),
			      HRTIMER_MODE_ABS_SOFT);
	}
	spin_unlock_bh(&hs_lock);
}

static enum hrtimer_restart hs_timer_fire(struct hrtimer *timer)
{
	hs_tick(&hs_sched, hs_host_lock());
	hs_timer_due = HS_NEVER;
	hs_host_unlock();
	return HRTIMER_NORESTART;
}

/*
 * Makes @thread the task's thread: its nice level and cgroup apply, and the CPU
 * scheduler favours it while the task is marked. Consumes a reference to
 * @thread, and returns the previous thread with its reference.
 */
struct task_struct *hs_swap_thread(struct hs_file *file, struct task_struct *thread)
{
	lockdep_assert_held(&hs_lock);
	if (file->task.marked) {
		sched_accel_hold(thread);
		sched_accel_unhold(file->thread);
	}
	swap(file->thread, thread);
	return thread;
}

/*
 * The policy allocates in ticks too, and copes with failure everywhere. Its
 * objects are small, and bounded for each user.
 */
static void *hs_alloc(struct hs_sched *hs, size_t size)
{
	return kzalloc(size, GFP_NOWAIT | __GFP_NOWARN);
}

static void hs_free(struct hs_sched *hs, void *object)
{
	kfree(object);
}

static void hs_mark(struct hs_task *task, bool marked)
{
	struct hs_file *file = hs_file_of(task);

	lockdep_assert_held(&hs_lock);
	if (marked)
		sched_accel_hold(file->thread);
	else
		sched_accel_unhold(file->thread);
	hs_mark_named(file, marked);
}

static void hs_wake(struct hs_task *task)
{
	list_move_tail(&hs_file_of(task)->woken_node, &hs_woken);
}

static void hs_wake_early(struct hs_task *task)
{
	struct hs_file *file = hs_file_of(task);

	WRITE_ONCE(file->expected, true);
	hs_wake_now(file);
	hs_wake(task);
}

/* The flag only prompts an ioctl, which takes the lock, so it needs no barrier. */
static void hs_attention(struct hs_task *task, bool raised)
{
	WRITE_ONCE(hs_file_of(task)->page->attention, raised);
}

static void hs_sharing(struct hs_task *task, u32 flags)
{
	WRITE_ONCE(hs_file_of(task)->page->sharing, flags);
}

static void hs_account(struct hs_task *task, u64 delta_ns)
{
	sched_accel_account(hs_file_of(task)->thread, delta_ns);
}

static void hs_kill(struct hs_task *task)
{
	kill_pid(hs_file_of(task)->owner, SIGKILL, 1);
}

/* Not WARN(): the machine is unharmed, and must not go down under panic_on_warn. */
static void hs_fault(struct hs_sched *hs)
{
	pr_err("hetsched: bug: a check has failed (%s); scheduling is off until the module is reloaded\n",
	       hs->fault);
	hs_prune_standby();
}

static const struct hs_ops hs_kernel_ops = {
	.alloc		= hs_alloc,
	.free		= hs_free,
	.identify	= hs_identify,
	.cgroup_path	= hs_cgroup_path,
	.stopped	= hs_stopped,
	.orphaned	= hs_orphaned,
	.in_group	= hs_in_group,
	.mark		= hs_mark,
	.wake		= hs_wake,
	.wake_early	= hs_wake_early,
	.attention	= hs_attention,
	.sharing	= hs_sharing,
	.account	= hs_account,
	.kill		= hs_kill,
	.fault		= hs_fault,
	.trace		= hs_trace,
	.view_pid	= hs_view_pid,
	.view_uid	= hs_view_uid,
	.view_gid	= hs_view_gid,
};

static struct miscdevice hs_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "hetsched",
	.fops	= &hs_fops,
	.mode	= 0666,
};

/* Writing a number to hetsched/inject_fault in debugfs breaks an invariant, for tests. */
static int hs_inject_set(void *data, u64 value)
{
	int err;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	err = hs_inject_fault(&hs_sched, hs_host_lock());
	hs_host_unlock();
	return err;
}
DEFINE_DEBUGFS_ATTRIBUTE(hs_inject_fops, NULL, hs_inject_set, "%llu\n");

static int __init hs_module_init(void)
{
	int err;

	hs_init(&hs_sched, &hs_kernel_ops, HETSCHED_FEATURE_THREADS |
		(IS_ENABLED(CONFIG_SCHED_ACCEL) ? HETSCHED_FEATURE_FAIR_CLASS : 0));
	hs_start_log(&hs_sched, &hs_log);
	hs_hrtimer_setup(&hs_timer, hs_timer_fire, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	sched_accel_get();

	err = misc_register(&hs_device);
	if (err) {
		sched_accel_put();
		return err;
	}
	hs_debugfs = debugfs_create_dir("hetsched", NULL);
	debugfs_create_file_unsafe("inject_fault", 0200, hs_debugfs, NULL, &hs_inject_fops);
	return 0;
}

/*
 * Every open file pins the module, so no task is left. Only the timer can still
 * run, for housekeeping; hrtimer_cancel() copes with its rearming itself.
 */
static void __exit hs_module_exit(void)
{
	debugfs_remove_recursive(hs_debugfs);
	misc_deregister(&hs_device);
	hrtimer_cancel(&hs_timer);
	hs_destroy(&hs_sched);
	sched_accel_put();
}

module_init(hs_module_init);
module_exit(hs_module_exit);

MODULE_DESCRIPTION("Fair scheduling of accelerators");
MODULE_LICENSE("GPL");
