/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the policy uses and an older kernel lacks. The policy knows no host, so
 * Kbuild puts this header before each of its files.
 */
#ifndef _HS_BACKPORTS_H
#define _HS_BACKPORTS_H

#include <linux/rbtree.h>

#include <hetsched/features.h>

#ifndef HS_HAVE_RB_ADD
typedef bool (*hs_rb_less_t)(struct rb_node *, const struct rb_node *);

/* Links @node after its equals, without rebalancing. Returns whether it is the first. */
static __always_inline bool hs_rb_link(struct rb_node *node, struct rb_root *root,
				       hs_rb_less_t less)
{
	struct rb_node **link = &root->rb_node, *parent = NULL;
	bool first = true;

	while (*link) {
		bool left = less(node, *link);

		parent = *link;
		link = left ? &parent->rb_left : &parent->rb_right;
		first &= left;
	}
	rb_link_node(node, parent, link);
	return first;
}

static __always_inline void rb_add(struct rb_node *node, struct rb_root *root, hs_rb_less_t less)
{
	hs_rb_link(node, root, less);
	rb_insert_color(node, root);
}

static __always_inline void rb_add_cached(struct rb_node *node, struct rb_root_cached *root,
					  hs_rb_less_t less)
{
	rb_insert_color_cached(node, root, hs_rb_link(node, &root->rb_root, less));
}
#endif

#endif /* _HS_BACKPORTS_H */
