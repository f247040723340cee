/* SPDX-License-Identifier: GPL-2.0 */
/* What the driver does differently on an older kernel (see probes.c), or one without the patch. */
#ifndef _HS_COMPAT_H
#define _HS_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/sched.h>

#include <hetsched/features.h>

#ifndef HS_HAVE_VM_FLAGS_SET
#define vm_flags_set(vma, flags)	((vma)->vm_flags |= (flags))
#define vm_flags_clear(vma, flags)	((vma)->vm_flags &= ~(flags))
#endif

static inline void hs_hrtimer_setup(struct hrtimer *timer,
				    enum hrtimer_restart (*function)(struct hrtimer *),
				    clockid_t clock, enum hrtimer_mode mode)
{
#ifdef HS_HAVE_HRTIMER_SETUP
	hrtimer_setup(timer, function, clock, mode);
#else
	hrtimer_init(timer, clock, mode);
	timer->function = function;
#endif
}

/* By a v1 cgroup or for suspend. The kernel's frozen() is not exported since it became a state. */
static inline bool hs_in_freezer(struct task_struct *p)
{
#ifdef TASK_FROZEN
	return READ_ONCE(p->__state) & TASK_FROZEN;
#else
	return READ_ONCE(p->flags) & PF_FROZEN;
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
