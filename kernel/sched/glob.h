/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Patterns for the paths of cgroups. Within a component, "*" matches any bytes and
 * "?" one. Every other byte matches itself: unlike glob_match(), this has no escapes,
 * because systemd's names contain backslashes.
 *
 * hetsched-ctl includes this file too, so that it cannot disagree with the host.
 */
#ifndef _HS_GLOB_H
#define _HS_GLOB_H

#ifdef __KERNEL__
#include <linux/string.h>
#include <linux/types.h>
#else
#include <stdbool.h>
#include <string.h>
#endif

static inline bool hs_is_glob(const char *path)
{
	return path[strcspn(path, "*?")] != '\0';
}

/*
 * Does @glob match the @len bytes at @path? Only the latest "*" is ever retried, so
 * the steps are at most the product of the two lengths.
 */
static inline bool hs_glob_matches(const char *glob, const char *path, size_t len)
{
	size_t at = 0, next = 0;	/* in @path and in @glob */
	size_t star_end = 0;		/* in @path: the end of what the latest "*" matches */
	size_t after_star = 0;		/* in @glob; zero while there is none */

	while (at < len) {
		if (glob[next] == '*') {
			after_star = ++next;
			star_end = at;
		} else if (glob[next] == path[at] || (glob[next] == '?' && path[at] != '/')) {
			next++;
			at++;
		} else if (after_star && path[star_end] != '/') {
			next = after_star;
			at = ++star_end;
		} else {
			return false;
		}
	}
	return !glob[next + strspn(glob + next, "*")];
}

/* Literal bytes count most, and then "?". A path has fewer than 256 of either. */
static inline unsigned int hs_glob_rank(const char *glob)
{
	unsigned int rank = 0;

	for (; *glob; glob++)
		if (*glob != '*')
			rank += *glob == '?' ? 1 : 256;
	return rank;
}

/* Does @a override @b? The order in which they were set does not matter. */
static inline bool hs_glob_overrides(const char *a, const char *b)
{
	unsigned int rank_a = hs_glob_rank(a), rank_b = hs_glob_rank(b);

	return rank_a != rank_b ? rank_a > rank_b : strcmp(a, b) < 0;
}

#endif /* _HS_GLOB_H */
