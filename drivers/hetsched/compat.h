/* SPDX-License-Identifier: GPL-2.0 */
/* Everything that depends on the kernel's version, or on its having the patch. */
#ifndef _HS_COMPAT_H
#define _HS_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "hetsched needs Linux 6.1 or later"
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
#define vm_flags_set(vma, flags)	((vma)->vm_flags |= (flags))
#define vm_flags_clear(vma, flags)	((vma)->vm_flags &= ~(flags))
#endif

static inline void hs_hrtimer_setup(struct hrtimer *timer,
				    enum hrtimer_restart (*function)(struct hrtimer *),
				    clockid_t clock, enum hrtimer_mode mode)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
	hrtimer_init(timer, clock, mode);
	timer->function = function;
#else
	hrtimer_setup(timer, function, clock, mode);
#endif
}

#ifdef CONFIG_SCHED_ACCEL
#include <linux/sched/accel.h>
#else
struct sched_accel_level {
	u64 id;
	u32 weight;
};

static inline void sched_accel_get(void) { }
static inline void sched_accel_put(void) { }
static inline void sched_accel_hold(struct task_struct *p) { }
static inline void sched_accel_unhold(struct task_struct *p) { }
static inline void sched_accel_account(struct task_struct *p, u64 delta_ns) { }

static inline int sched_accel_levels(struct task_struct *p, struct sched_accel_level *levels,
				     int max)
{
	return 0;
}
#endif

#endif /* _HS_COMPAT_H */
