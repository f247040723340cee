// SPDX-License-Identifier: MIT
/* The kernel's red-black tree calls, on libbsd's header-only trees. */
#include "env.h"

#include <bsd/sys/tree.h>

/* libbsd's macros need a comparison, but never call it: rb_add() links the nodes. */
static int unordered(const struct rb_node *a, const struct rb_node *b)
{
	return a != b;
}

RB_PROTOTYPE_INTERNAL(rb_root, rb_node, link, unordered, static __maybe_unused)
RB_GENERATE_INTERNAL(rb_root, rb_node, link, unordered, static __maybe_unused)

struct rb_node *rb_first(const struct rb_root *root)
{
	return RB_MIN(rb_root, (struct rb_root *)root);
}

struct rb_node *rb_next(const struct rb_node *node)
{
	return RB_NEXT(rb_root, NULL, (struct rb_node *)node);
}

void rb_add(struct rb_node *node, struct rb_root *root, rb_less less)
{
	struct rb_node **place = &RB_ROOT(root);
	struct rb_node *parent = NULL;

	while (*place) {
		parent = *place;
		place = less(node, parent) ? &RB_LEFT(parent, link) : &RB_RIGHT(parent, link);
	}
	RB_SET(node, parent, link);
	*place = node;
	rb_root_RB_INSERT_COLOR(root, node);
}

void rb_erase(struct rb_node *node, struct rb_root *root)
{
	RB_REMOVE(rb_root, root, node);
}

void rb_add_cached(struct rb_node *node, struct rb_root_cached *root, rb_less less)
{
	if (!root->rb_leftmost || less(node, root->rb_leftmost))
		root->rb_leftmost = node;
	rb_add(node, &root->rb_root, less);
}

void rb_erase_cached(struct rb_node *node, struct rb_root_cached *root)
{
	if (root->rb_leftmost == node)
		root->rb_leftmost = rb_next(node);
	rb_erase(node, &root->rb_root);
}
