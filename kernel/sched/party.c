// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Finding the rules that apply to a task. A rule is for a party: a user, a Unix
 * group or a cgroup. A task picks up its parties whenever it is identified.
 *
 * A party lasts while it has rules or budgets. So a cgroup that only patterns match
 * is one while it has a budget; for a weight it needs no more than a level's id.
 */
#include "policy.h"

#define HS_FNV_BASIS	0xcbf29ce484222325ULL
#define HS_FNV_PRIME	0x100000001b3ULL

/* Set in the id of a level that is named by path, so that it matches no cgroup id. */
#define HS_NAMED_LEVEL	(1ULL << 63)
/*
 * Set too if a pattern gave the weight. The rest is then the path's hash. Levels that
 * collide are merged only if they are siblings, and whoever can name a cgroup so as
 * to cause that could take more from the victim by making many.
 */
#define HS_MATCHED_LEVEL (HS_NAMED_LEVEL | 1ULL << 62)

#define hs_party_of(rb) rb_entry(rb, struct hs_party, name.node)

u64 hs_hash(const char *text, size_t len)
{
	u64 hash = HS_FNV_BASIS;

	while (len--)
		hash = (hash ^ (u8)*text++) * HS_FNV_PRIME;
	return hash;
}

/* Finds a user or a Unix group. */
struct hs_party *hs_party_find(const struct hs_sched *hs, u32 type, u32 id)
{
	struct hs_index *index = hs_index_find(&hs->parties[type], id);

	return index ? container_of(index, struct hs_party, name) : NULL;
}

/* Users can choose the paths that patterns match, so equal hashes are ordered by path. */
static int hs_cgroup_cmp(u64 hash, const char *path, size_t len, const struct hs_party *party)
{
	if (hash != party->name.key)
		return hash < party->name.key ? -1 : 1;
	return memcmp(path, party->path, len) ?: -!!party->path[len];
}

static bool hs_cgroup_less(struct rb_node *a, const struct rb_node *b)
{
	const struct hs_party *party = hs_party_of(a);

	return hs_cgroup_cmp(party->name.key, party->path, strlen(party->path), hs_party_of(b)) < 0;
}

/* @len must be under HETSCHED_PATH_LEN. */
struct hs_party *hs_cgroup_find(const struct hs_sched *hs, const char *path, size_t len)
{
	struct rb_node *node = hs->parties[HETSCHED_GROUP_CGROUP].rb_node;
	u64 hash = hs_hash(path, len);

	while (node) {
		int order = hs_cgroup_cmp(hash, path, len, hs_party_of(node));

		if (!order)
			return hs_party_of(node);
		node = order < 0 ? node->rb_left : node->rb_right;
	}
	return NULL;
}

struct hs_party *hs_cgroup_next(const struct hs_party *party)
{
	struct rb_node *node = rb_next(&party->name.node);

	return node ? hs_party_of(node) : NULL;
}

static struct hs_party *hs_party_alloc(struct hs_sched *hs, u32 type)
{
	struct hs_party *party = hs->ops->alloc(hs, sizeof(*party));

	if (party) {
		party->id = ++hs->last_id;
		party->type = type;
	}
	return party;
}

struct hs_party *hs_party_add(struct hs_sched *hs, u32 type, u32 id)
{
	struct hs_party *party = hs_party_alloc(hs, type);

	if (party)
		hs_index_add(&hs->parties[type], &party->name, id);
	return party;
}

/* A task's cgroup is no pattern, even if it has a "*" in its name. */
struct hs_party *hs_cgroup_add(struct hs_sched *hs, const char *path, size_t len, bool is_pattern)
{
	struct hs_party *party = hs_party_alloc(hs, HETSCHED_GROUP_CGROUP);

	if (!party)
		return NULL;
	memcpy(party->path, path, len);
	if (is_pattern) {
		hs_pattern_add(hs, party);
	} else {
		party->patterns = hs_patterns_matching(hs, path, len);
		party->name.key = hs_hash(path, len);
		rb_add(&party->name.node, &hs->parties[HETSCHED_GROUP_CGROUP], hs_cgroup_less);
	}
	return party;
}

/* Frees the party if it has neither rules nor budgets. */
void hs_party_put(struct hs_sched *hs, struct hs_party *party)
{
	if (party->rules.rb_node || party->nr_budgets)
		return;
	if (hs->backlog.rematch == party)
		hs->backlog.rematch = hs_cgroup_next(party);
	if (party->bit)
		hs_pattern_remove(hs, party);
	else
		rb_erase(&party->name.node, &hs->parties[party->type]);
	hs->ops->free(hs, party);
}

u64 hs_rule_key(u32 setting, const char *unit)
{
	return hs_hash(unit, strlen(unit)) << 8 | setting;
}

/* The rule that is found may be for another unit, whose name has the same hash. */
struct hs_rule *hs_rule_find(const struct hs_party *party, u32 setting, const char *unit)
{
	struct hs_index *index = hs_index_find(&party->rules, hs_rule_key(setting, unit));

	return index ? container_of(index, struct hs_rule, name) : NULL;
}

static u64 hs_own_setting(const struct hs_party *party, const struct hs_unit *unit, u32 setting)
{
	const struct hs_rule *rule;

	if (!party)
		return 0;
	rule = hs_rule_find(party, setting, unit->config.name);
	if (!rule || strcmp(rule->unit, unit->config.name))
		rule = hs_rule_find(party, setting, "");
	return rule ? rule->value : 0;
}

/*
 * Returns the value in force on @unit, or zero if there is none. It is @party's own,
 * unless that is NULL or has none, and then that of the first of @patterns with one.
 */
u64 hs_setting(const struct hs_party *party, u64 patterns, const struct hs_unit *unit, u32 setting)
{
	u64 value = hs_own_setting(party, unit, setting);
	const struct hs_party *pattern;

	hs_for_each_pattern(pattern, unit->hs) {
		if (value || !patterns)
			break;
		if (patterns & pattern->bit)
			value = hs_own_setting(pattern, unit, setting);
	}
	return value;
}

/*
 * Notes that the task belongs to a party, and returns the party's own weight or zero.
 * An outsider may have too many, and then keeps the last, which is its user if any is.
 */
static u32 hs_add_member(struct hs_identity *who, struct hs_party *party, u64 patterns, u32 len)
{
	if ((party && party->nr_budgeted) || (patterns & who->unit->hs->budgeted_patterns)) {
		u32 at = min_t(u32, who->nr_parties, HS_MAX_BUDGETS - 1);

		who->parties[at] = (struct hs_membership){ party, patterns, len };
		who->nr_parties++;
	}
	return hs_own_setting(party, who->unit, HETSCHED_SETTING_WEIGHT);
}

bool hs_has_named_cgroups(const struct hs_sched *hs)
{
	return hs->nr_parties[HETSCHED_GROUP_CGROUP];
}

void hs_add_named_cgroups(struct hs_sched *hs, struct hs_identity *who,
			  const char *path, u32 aligned)
{
	u32 component = 0;
	size_t len;

	who->path = path;
	if (!who->unit)
		return;
	for (len = 1; len < HETSCHED_PATH_LEN && path[len - 1]; len++) {
		struct hs_party *party;
		u32 own_weight, weight;
		u32 at = component;
		u64 patterns;

		if (path[len] && path[len] != '/')
			continue;
		component++;

		party = hs_cgroup_find(hs, path, len);
		patterns = party ? party->patterns : hs_patterns_matching(hs, path, len);
		own_weight = hs_add_member(who, party, patterns, len);
		weight = own_weight ?:
			 hs_setting(NULL, patterns, who->unit, HETSCHED_SETTING_WEIGHT);
		if (!weight)
			continue;

		if (at >= aligned)
			at = who->depth++;
		if (at >= HS_MAX_DEPTH)
			return;
		if (component > aligned)
			who->level[at].id = own_weight ? party->id | HS_NAMED_LEVEL :
							 hs_hash(path, len) | HS_MATCHED_LEVEL;
		who->level[at].weight = weight;
	}
}

/*
 * A member of several Unix groups with weights is in the heaviest, and of equal
 * ones in that with the lowest gid. The primary group has no say, because a
 * user could then take a share in each group with newgrp(1).
 */
static void hs_add_unix_groups(struct hs_task *task, struct hs_identity *who)
{
	struct rb_node *node;

	for (node = rb_first(&task->hs->parties[HETSCHED_GROUP_GID]); node; node = rb_next(node)) {
		struct hs_party *party = hs_party_of(node);
		u32 weight;

		if (!task->hs->ops->in_group(task, party->name.key))
			continue;
		weight = hs_add_member(who, party, 0, 0);
		if (weight > who->unix_group.weight)
			who->unix_group = (struct hs_level){ party->name.key, weight };
	}
}

/* Asks the host who the task is, and applies the rules for @unit unless that is NULL. */
void hs_task_identify(struct hs_task *task, const struct hs_unit *unit, struct hs_identity *who)
{
	struct hs_party *party;

	who->unit = unit;
	who->depth = 0;
	who->nr_parties = 0;
	who->unix_group.weight = 0;
	task->hs->ops->identify(task, who);
	if (!unit)
		return;

	hs_add_work(task->hs, HS_STEP + 4 * who->depth + task->hs->nr_parties[HETSCHED_GROUP_GID]);
	hs_add_unix_groups(task, who);
	party = hs_party_find(task->hs, HETSCHED_GROUP_USER, task->user->uid.key);
	who->user.id = task->user->uid.key;
	who->user.weight = hs_add_member(who, party, 0, 0) ?: HETSCHED_DEFAULT_WEIGHT;
}
