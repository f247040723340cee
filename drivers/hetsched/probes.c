// SPDX-License-Identifier: GPL-2.0
/*
 * Compile tests for the kernel's interfaces. Its version says little about
 * them, since distributions backport: RHEL 9 calls itself 5.14, and has a const
 * vm_flags from 9.5 on.
 *
 * For each HS_PROBE_X below, Kbuild compiles this file with that macro, and
 * defines HS_HAVE_X in features.h if that succeeds. With no macro the file must
 * compile, so that a broken toolchain does not pass for an old kernel.
 */
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/rbtree.h>

#ifdef HS_PROBE_RB_ADD			/* Linux 5.12 */
static inline void probe(struct rb_node *node, struct rb_root_cached *root,
			 bool (*less)(struct rb_node *, const struct rb_node *))
{
	rb_add(node, &root->rb_root, less);
	rb_add_cached(node, root, less);
}
#endif

#ifdef HS_PROBE_VM_FLAGS_SET		/* Linux 6.3 */
static inline void probe(struct vm_area_struct *vma)
{
	vm_flags_set(vma, VM_DONTCOPY);
	vm_flags_clear(vma, VM_MAYWRITE);
}
#endif

#ifdef HS_PROBE_HRTIMER_SETUP		/* Linux 6.13 */
static inline void probe(struct hrtimer *timer, enum hrtimer_restart (*function)(struct hrtimer *))
{
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
}
#endif
