// SPDX-License-Identifier: GPL-2.0
/* Copies requests between user memory and the policy, and sleeps while they block. */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/time_namespace.h>
#include <linux/uaccess.h>
#include <linux/user_namespace.h>

#include "driver.h"

/* Longer than a hand-over holds hs_lock, unless a hypervisor has preempted that CPU. */
#define HS_SPIN_NS	(100 * NSEC_PER_USEC)

/*
 * Converts a deadline from the caller's time namespace to the host's clock. The
 * kernel's own function for that is not exported to modules.
 */
static ktime_t hs_deadline(u64 deadline_ns)
{
	struct timespec64 offset = {};

	timens_add_monotonic(&offset);
	return max_t(ktime_t, 0, min_t(u64, deadline_ns, KTIME_MAX / 2) -
				 timespec64_to_ktime(offset));
}

/* A signal has come, or the deadline. The wait may have been answered all the same. */
static int hs_give_up(struct hs_file *file, struct hs_sleeper *sleeper, int error)
{
	u64 now = hs_host_lock();

	if (sleeper->result == HS_BLOCKED) {
		list_del(&sleeper->node);
		sleeper->result = hs_wait_abort(&file->task, sleeper->req, error, now);
	}
	hs_host_unlock();
	return sleeper->result;
}

static bool hs_answer_is_coming(const struct hs_file *file, const struct hs_sleeper *sleeper)
{
	return READ_ONCE(file->expected) && READ_ONCE(sleeper->result) == HS_BLOCKED;
}

/* A thread that was woken early may be ahead of its answer. That is not worth another sleep. */
static void hs_spin_for_answer(const struct hs_file *file, const struct hs_sleeper *sleeper)
{
	u64 limit;

	if (!hs_answer_is_coming(file, sleeper))
		return;
	limit = ktime_get_ns() + HS_SPIN_NS;
	while (hs_answer_is_coming(file, sleeper) && !need_resched() && ktime_get_ns() < limit)
		cpu_relax();
}

/*
 * Drops hs_lock, which the caller has held since its request blocked, and waits for
 * hs_answer_sleepers(). A wake-up can come early, or for nothing.
 */
static int hs_sleep(struct hs_file *file, struct hs_request *req) __releases(&hs_lock)
{
	struct hs_sleeper sleeper = { .req = req, .result = HS_BLOCKED };
	bool timed = req->arg.wait.deadline_ns;
	ktime_t deadline = timed ? hs_deadline(req->arg.wait.deadline_ns) : 0;
	DEFINE_WAIT(wait);
	int ret, error = 0;

	list_add_tail(&sleeper.node, &file->sleepers);
	hs_host_unlock();

	do {
		prepare_to_wait(&file->wait, &wait, TASK_INTERRUPTIBLE);
		if (READ_ONCE(sleeper.result) == HS_BLOCKED &&
		    !schedule_hrtimeout_range(timed ? &deadline : NULL, current->timer_slack_ns,
					      HRTIMER_MODE_ABS))
			error = -ETIMEDOUT;
		else if (signal_pending(current))
			error = -ERESTARTSYS;
		else
			hs_spin_for_answer(file, &sleeper);
		/* Pairs with the release in hs_answer_sleepers(). */
		ret = smp_load_acquire(&sleeper.result);
	} while (ret == HS_BLOCKED && !error);
	finish_wait(&file->wait, &wait);

	return ret == HS_BLOCKED ? hs_give_up(file, &sleeper, error) : ret;
}

/* The timer would do this too, but an administrator expects the command to have taken effect. */
static void hs_finish_command(void) __must_hold(&hs_lock)
{
	while (hs_has_backlog(&hs_sched) && !fatal_signal_pending(current)) {
		hs_host_unlock();
		cond_resched();
		hs_tick(&hs_sched, hs_host_lock());
	}
	hs_prune_standby();
}

static int hs_run(struct hs_file *file, struct hs_request *req)
{
	struct task_struct *thread, *old = NULL;
	bool footprint = hs_makes_footprint(req);
	u64 now = hs_host_lock();
	int ret;

	thread = footprint || hs_task_is_process(&file->task) ? current->group_leader : current;
	if ((footprint || hs_command_waits(req->command)) && file->thread != thread)
		old = hs_swap_thread(file, get_task_struct(thread));
	ret = hs_handle(&file->task, req, now);
	/* If the policy rejected the call, restore the previous thread. */
	if (old && (footprint ? ret : !hs_is_last_caller(&file->task, req)))
		old = hs_swap_thread(file, old);
	if (req->admin)
		hs_finish_command();
	if (ret == HS_BLOCKED)
		ret = hs_sleep(file, req);
	else
		hs_host_unlock();

	if (old)
		put_task_struct(old);
	return ret;
}

static int hs_run_list(struct hs_file *file, struct hs_request *req)
{
	const struct hetsched_list *list = &req->arg.list;
	int ret;

	req->records = kvmalloc(hs_list_bytes(list), GFP_KERNEL_ACCOUNT);
	if (!req->records)
		return -ENOMEM;

	ret = hs_run(file, req);
	if (!ret && copy_to_user(u64_to_user_ptr(list->records), req->records,
				 hs_list_bytes(list)))
		ret = -EFAULT;
	kvfree(req->records);
	return ret;
}

static int hs_run_hint(struct hs_file *file, struct hs_request *req)
{
	struct hs_threads threads = {};
	int ret;

	hs_threads_get(&threads, &req->arg.hint);
	ret = hs_handle(&file->task, req, hs_host_lock());
	if (!ret)
		hs_swap_named(file, &threads);
	hs_host_unlock();
	hs_threads_put(&threads);
	return ret;
}

/*
 * The references keep the outsider's identity for as long as the file, even once the
 * process has exited and another has its number.
 */
static int hs_run_outsider_add(struct hs_file *file, struct hs_request *req)
{
	struct pid *pid = find_get_pid(req->arg.process.pid);
	struct task_struct *thread = get_pid_task(pid, PIDTYPE_TGID);
	struct hs_subject subject;
	u64 now;
	int ret;

	if (!thread) {
		put_pid(pid);
		return hs_run(file, req);
	}
	hs_subject_init(&subject, pid, get_task_cred(thread));

	now = hs_host_lock();
	req->found = hs_makes_outsider(&file->task, req) && atomic_read(&thread->signal->live);
	if (req->found) {
		thread = hs_swap_thread(file, thread);
		swap(file->subject, subject);
	}
	ret = hs_handle(&file->task, req, now);
	if (req->found && ret) {
		thread = hs_swap_thread(file, thread);
		swap(file->subject, subject);
	}
	hs_host_unlock();

	hs_subject_put(&subject);
	put_task_struct(thread);
	return ret;
}

long hs_ioctl(struct file *filp, unsigned int command, unsigned long arg)
{
	struct hs_file *file = filp->private_data;
	void __user *uarg = (void __user *)arg;
	struct hs_request req;
	int known, ret;
	u32 size;

	if (!hs_command_exists(command))
		return -ENOTTY;
	if (!hs_current_owns(file))
		return -EBADFD;
	if (get_user(size, (u32 __user *)uarg))
		return -EFAULT;
	known = hs_command_size(command, size);
	if (known < 0)
		return known;

	memset(&req, 0, sizeof(req));
	ret = copy_struct_from_user(&req.arg, known, uarg, size);
	if (ret)
		return ret;
	/* The size was fetched twice. Keep the value that was checked. */
	req.arg.header.size = size;
	req.command = command;
	req.thread = (u64)task_pid_nr(current) << 32 | (u32)current->start_time;
	req.admin = hs_checks_admin(&req) &&
		    file_ns_capable(filp, &init_user_ns, CAP_SYS_ADMIN) && capable(CAP_SYS_ADMIN);

	if (command == HETSCHED_LIST)
		ret = hs_run_list(file, &req);
	else if (command == HETSCHED_HINT)
		ret = hs_run_hint(file, &req);
	else if (command == HETSCHED_OUTSIDER_ADD)
		ret = hs_run_outsider_add(file, &req);
	else
		ret = hs_run(file, &req);
	if (!ret && hs_command_replies(command) && copy_to_user(uarg, &req.arg, known))
		return -EFAULT;
	return ret;
}
