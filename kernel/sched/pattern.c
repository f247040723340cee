// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The parties whose paths are patterns. No task belongs to one: it only lends its
 * rules to each cgroup that matches. Each has a bit, so that a set of them is a word.
 */
#include "glob.h"
#include "policy.h"

static u32 hs_path_depth(const char *path, size_t len)
{
	u32 depth = 0;

	while (len--)
		depth += path[len] == '/';
	return depth;
}

struct hs_party *hs_pattern_find(struct hs_sched *hs, const char *path)
{
	struct hs_party *pattern;

	hs_for_each_pattern(pattern, hs)
		if (!strcmp(pattern->path, path))
			return pattern;
	return NULL;
}

/* There must be a bit left. */
void hs_pattern_add(struct hs_sched *hs, struct hs_party *pattern)
{
	struct list_head *after = &hs->patterns;
	struct hs_party *other;

	hs_for_each_pattern(other, hs)
		if (hs_glob_overrides(other->path, pattern->path))
			after = &other->pattern_node;
	list_add(&pattern->pattern_node, after);
	pattern->depth = hs_path_depth(pattern->path, strlen(pattern->path));
	/* The lowest that is clear. */
	pattern->bit = ~hs->pattern_bits & (hs->pattern_bits + 1);
	hs->pattern_bits |= pattern->bit;
}

void hs_pattern_remove(struct hs_sched *hs, struct hs_party *pattern)
{
	list_del(&pattern->pattern_node);
	hs->pattern_bits &= ~pattern->bit;
}

/*
 * Returns the patterns that match the first @len bytes of @path. A pattern is tried
 * only at its own depth, and so once for all the cgroups along a path.
 */
u64 hs_patterns_matching(struct hs_sched *hs, const char *path, size_t len)
{
	const struct hs_party *pattern;
	u64 matching = 0;
	u32 depth;

	/* The root has no name for a "*" to match. */
	if (!hs->pattern_bits || len <= 1)
		return 0;
	depth = hs_path_depth(path, len);
	hs_for_each_pattern(pattern, hs) {
		hs_add_work(hs, 1 + (pattern->depth == depth ? len / 4 : 0));
		if (pattern->depth == depth && hs_glob_matches(pattern->path, path, len))
			matching |= pattern->bit;
	}
	return matching;
}
