// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Trees ordered by a number: for look-up, and for listing from a cursor. */
#include "policy.h"

#define hs_index_of(rb) rb_entry(rb, struct hs_index, node)

static bool hs_index_less(struct rb_node *a, const struct rb_node *b)
{
	return hs_index_of(a)->key < hs_index_of(b)->key;
}

void hs_index_add(struct rb_root *root, struct hs_index *index, u64 key)
{
	index->key = key;
	rb_add(&index->node, root, hs_index_less);
}

/* Returns the first node whose key is @key or more, or NULL. */
struct hs_index *hs_index_from(const struct rb_root *root, u64 key)
{
	struct rb_node *node = root->rb_node;
	struct hs_index *found = NULL;

	while (node) {
		if (hs_index_of(node)->key < key) {
			node = node->rb_right;
		} else {
			found = hs_index_of(node);
			node = node->rb_left;
		}
	}
	return found;
}

struct hs_index *hs_index_find(const struct rb_root *root, u64 key)
{
	struct hs_index *index = hs_index_from(root, key);

	return index && index->key == key ? index : NULL;
}

/* Frees the objects in a tree, whose indexes are at @offset in them. */
void hs_index_free_all(struct hs_sched *hs, struct rb_root *root, size_t offset)
{
	struct rb_node *node;

	while ((node = root->rb_node)) {
		rb_erase(node, root);
		hs->ops->free(hs, (char *)hs_index_of(node) - offset);
	}
}

struct hs_unit *hs_unit_find(const struct hs_sched *hs, u32 id)
{
	struct hs_index *index = hs_index_find(&hs->units, id);

	return index ? container_of(index, struct hs_unit, id) : NULL;
}

/* Returns the unit after @unit, or the first if @unit is NULL. */
struct hs_unit *hs_unit_next(const struct hs_sched *hs, struct hs_unit *unit)
{
	struct rb_node *node = unit ? rb_next(&unit->id.node) : rb_first(&hs->units);

	return node ? rb_entry(node, struct hs_unit, id.node) : NULL;
}

struct hs_task *hs_task_find(const struct hs_sched *hs, u64 id)
{
	struct hs_index *index = hs_index_find(&hs->tasks, id);

	return index ? container_of(index, struct hs_task, id) : NULL;
}
