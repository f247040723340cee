// SPDX-License-Identifier: GPL-2.0
/* The file operations of /dev/hetsched, apart from ioctl. */
#include <linux/cred.h>
#include <linux/fdtable.h>
#include <linux/module.h>
#include <linux/pid_namespace.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "driver.h"

static int hs_open(struct inode *inode, struct file *filp)
{
	struct hs_file *file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);
	struct pid_namespace *pid_ns = task_active_pid_ns(current);

	if (!file)
		return -ENOMEM;
	file->page = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (!file->page) {
		kfree(file);
		return -ENOMEM;
	}

	hs_task_open(&hs_sched, &file->task);
	/* The reference on the owner keeps its namespace, and so its number. */
	if (pid_ns->level)
		hs_task_set_pid_ns(&file->task, pid_ns->ns.inum, ktime_get_ns());
	file->thread = get_task_struct(current);
	file->owner = get_pid(task_tgid(current));
	/* The reference keeps the address from being reused, unlike the number. */
	hs_task_set_process(&file->task, (unsigned long)file->owner);
	file->table = current->files;
	hs_subject_init(&file->subject, get_pid(file->owner), get_cred(filp->f_cred));
	INIT_LIST_HEAD(&file->standby_node);
	INIT_LIST_HEAD(&file->sleepers);
	INIT_LIST_HEAD(&file->woken_node);
	init_waitqueue_head(&file->wait);
	filp->private_data = file;
	return nonseekable_open(inode, filp);
}

static void hs_end_task(struct hs_file *file)
{
	hs_task_close(&file->task, hs_host_lock());
	hs_unhold_named(file);
	/* The page may still be mapped by a library whose program has closed the descriptor. */
	WRITE_ONCE(file->page->attention, 1);
	hs_host_unlock();
}

static int hs_is_file(const void *wanted, struct file *filp, unsigned int fd)
{
	return filp == wanted;
}

/*
 * A forked child, a passed descriptor or a mapping can keep the file open for
 * ever, so the task cannot wait for ->release(). It ends when its process
 * closes its last descriptor, whether by close(), exec or exit. When this runs,
 * the descriptor has already been removed from @table; during exit, @table has
 * also been detached from current->files.
 *
 * A thread may have a private copy of the table. Closing a descriptor in that
 * copy does not end the task, unless the whole process is exiting.
 */
static int hs_flush(struct file *filp, fl_owner_t table)
{
	struct hs_file *file = filp->private_data;

	if (!hs_current_owns(file))
		return 0;
	if (table != file->table && !(READ_ONCE(current->signal->flags) & SIGNAL_GROUP_EXIT))
		return 0;
	if (!iterate_fd(current->files, 0, hs_is_file, filp))
		hs_end_task(file);
	return 0;
}

/* Once the task is closed, the policy has no pointer to the file, and no tick sees it. */
static int hs_release(struct inode *inode, struct file *filp)
{
	struct hs_file *file = filp->private_data;

	hs_end_task(file);
	put_task_struct(file->thread);
	hs_threads_put(&file->named);
	hs_subject_put(&file->subject);
	put_pid(file->owner);
	free_page((unsigned long)file->page);
	kfree(file);
	return 0;
}

static int hs_mmap(struct file *filp, struct vm_area_struct *vma)
{
	struct hs_file *file = filp->private_data;

	if (!hs_current_owns(file))
		return -EBADFD;
	if (vma->vm_pgoff || vma_pages(vma) != 1)
		return -EINVAL;
	if (vma->vm_flags & VM_WRITE)
		return -EPERM;

	vm_flags_clear(vma, VM_MAYWRITE);
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND);
	return vm_insert_page(vma, vma->vm_start, virt_to_page(file->page));
}

static __poll_t hs_poll(struct file *filp, poll_table *table)
{
	struct hs_file *file = filp->private_data;
	bool ready;

	poll_wait(filp, &file->wait, table);
	spin_lock_bh(&hs_lock);
	ready = hs_task_is_ready(&file->task);
	spin_unlock_bh(&hs_lock);
	return ready ? EPOLLIN | EPOLLRDNORM : 0;
}

const struct file_operations hs_fops = {
	.owner		= THIS_MODULE,
	.open		= hs_open,
	.flush		= hs_flush,
	.release	= hs_release,
	.mmap		= hs_mmap,
	.poll		= hs_poll,
	.show_fdinfo	= hs_show_fdinfo,
	.unlocked_ioctl	= hs_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};
