/* SPDX-License-Identifier: MIT */
/*
 * The few kernel interfaces that the policy uses, for user space. C++ sees only
 * the types.
 */
#ifndef _HS_USER_ENV_H
#define _HS_USER_ENV_H

#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

typedef __u8 u8;
typedef __u32 u32;
typedef __s32 s32;
typedef __u64 u64;
typedef __s64 s64;

struct list_head {
	struct list_head *next, *prev;
};

/* Laid out for libbsd's tree macros, which do the balancing. */
struct rb_node {
	union {
		struct {
			struct rb_node *rbe_left, *rbe_right, *rbe_parent;
			int rbe_color;
		} link;
#ifndef __cplusplus
		struct {
			struct rb_node *rb_left, *rb_right;
		};
#endif
	};
};

struct rb_root {
	union {
		struct rb_node *rb_node;
		struct rb_node *rbh_root;
	};
};

struct rb_root_cached {
	struct rb_root rb_root;
	struct rb_node *rb_leftmost;
};

#define container_of(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

#define NSEC_PER_USEC 1000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC 1000000000ULL

#ifndef __cplusplus

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BUILD_BUG_ON_ZERO(condition) (0 * sizeof(char[(condition) ? -1 : 1]))
#define array_index_nospec(index, size) (index)
#define check_mul_overflow __builtin_mul_overflow
#define __maybe_unused __attribute__((__unused__))
#define __cold __attribute__((__cold__))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define ENV_COMPARISONS(type)				\
static inline type min_##type(type a, type b)		\
{							\
	return a < b ? a : b;				\
}							\
static inline type max_##type(type a, type b)		\
{							\
	return a < b ? b : a;				\
}

ENV_COMPARISONS(s32)
ENV_COMPARISONS(u32)
ENV_COMPARISONS(s64)
ENV_COMPARISONS(u64)

#define min_t(type, a, b) min_##type(a, b)
#define max_t(type, a, b) max_##type(a, b)
#define clamp_t(type, value, low, high) min_##type(max_##type(value, low), high)

static inline u64 div_u64(u64 dividend, u32 divisor)
{
	return dividend / divisor;
}

static inline u64 div64_u64(u64 dividend, u64 divisor)
{
	return dividend / divisor;
}

static inline u64 mul_u64_u32_div(u64 value, u32 factor, u32 divisor)
{
	return value / divisor * factor + value % divisor * factor / divisor;
}

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline void list_add(struct list_head *node, struct list_head *after)
{
	*node = (struct list_head){ after->next, after };
	after->next->prev = node;
	after->next = node;
}

static inline void list_add_tail(struct list_head *node, struct list_head *head)
{
	list_add(node, head->prev);
}

/* As in the kernel, the node is poisoned: using it again faults. */
static inline void list_del(struct list_head *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	node->next = NULL;
	node->prev = NULL;
}

static inline void list_del_init(struct list_head *node)
{
	list_del(node);
	INIT_LIST_HEAD(node);
}

static inline void list_move(struct list_head *node, struct list_head *after)
{
	list_del(node);
	list_add(node, after);
}

static inline void list_move_tail(struct list_head *node, struct list_head *head)
{
	list_del(node);
	list_add_tail(node, head);
}

#define list_first_entry(head, type, member) container_of((head)->next, type, member)

/*
 * Unlike the kernel's, these loops never apply container_of() to the list head:
 * the result would be misaligned or out of bounds.
 */
#define ENV_ENTRY(node, head, cursor, member)						\
	((node) == (head) ? NULL : container_of(node, __typeof__(*(cursor)), member))

#define list_for_each_entry(cursor, head, member)					\
	for ((cursor) = ENV_ENTRY((head)->next, head, cursor, member); (cursor);	\
	     (cursor) = ENV_ENTRY((cursor)->member.next, head, cursor, member))

#define list_for_each_entry_reverse(cursor, head, member)				\
	for ((cursor) = ENV_ENTRY((head)->prev, head, cursor, member); (cursor);	\
	     (cursor) = ENV_ENTRY((cursor)->member.prev, head, cursor, member))

#define list_for_each_entry_safe(cursor, ahead, head, member)				\
	for ((cursor) = ENV_ENTRY((head)->next, head, cursor, member);			\
	     (cursor) &&								\
	     ((ahead) = ENV_ENTRY((cursor)->member.next, head, cursor, member), true);	\
	     (cursor) = (ahead))

#define RB_ROOT_CACHED ((struct rb_root_cached){ 0 })
#define RB_EMPTY_NODE(node) ((node)->link.rbe_parent == (node))
#define RB_CLEAR_NODE(node) ((node)->link.rbe_parent = (node))
#define rb_entry container_of
#define rb_first_cached(root) ((root)->rb_leftmost)

typedef bool (*rb_less)(struct rb_node *a, const struct rb_node *b);

struct rb_node *rb_first(const struct rb_root *root);
struct rb_node *rb_next(const struct rb_node *node);
void rb_add(struct rb_node *node, struct rb_root *root, rb_less less);
void rb_erase(struct rb_node *node, struct rb_root *root);
void rb_add_cached(struct rb_node *node, struct rb_root_cached *root, rb_less less);
void rb_erase_cached(struct rb_node *node, struct rb_root_cached *root);

#endif /* !__cplusplus */
#endif /* _HS_USER_ENV_H */
