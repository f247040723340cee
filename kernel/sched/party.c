// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Finding the rules that apply to a task. A rule is for a party: a user, a Unix
 * group or a cgroup. A task picks up its parties whenever it is identified.
 */
#include "policy.h"

#define HS_FNV_BASIS	0xcbf29ce484222325ULL
#define HS_FNV_PRIME	0x100000001b3ULL

/* Set in the id of a level that is named by path, so that it matches no cgroup id. */
#define HS_NAMED_LEVEL	(1ULL << 63)

u64 hs_hash(const char *text, size_t len)
{
	u64 hash = HS_FNV_BASIS;

	while (len--)
		hash = (hash ^ (u8)*text++) * HS_FNV_PRIME;
	return hash;
}

struct hs_party *hs_party_find(const struct hs_sched *hs, u32 type, u64 name)
{
	struct hs_index *index = hs_index_find(&hs->parties[type], name);

	return index ? container_of(index, struct hs_party, name) : NULL;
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

/* Returns the value in force on @unit, or zero if there is none. */
u64 hs_party_setting(const struct hs_party *party, const struct hs_unit *unit, u32 setting)
{
	const struct hs_rule *rule = hs_rule_find(party, setting, unit->config.name);

	if (!rule || strcmp(rule->unit, unit->config.name))
		rule = hs_rule_find(party, setting, "");
	return rule ? rule->value : 0;
}

/* Notes that the task belongs to @party, and returns the party's weight or zero. */
static u32 hs_add_party(struct hs_identity *who, struct hs_party *party)
{
	if (party->nr_budgeted) {
		if (who->nr_parties < HS_MAX_BUDGETS)
			who->parties[who->nr_parties] = party;
		who->nr_parties++;
	}
	return hs_party_setting(party, who->unit, HETSCHED_SETTING_WEIGHT);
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

	if (!who->unit)
		return;
	for (len = 1; len < HETSCHED_PATH_LEN && path[len - 1]; len++) {
		struct hs_party *party;
		u32 at = component;
		u32 weight;

		if (path[len] && path[len] != '/')
			continue;
		component++;

		party = hs_party_find(hs, HETSCHED_GROUP_CGROUP, hs_hash(path, len));
		if (!party || party->path[len] || memcmp(party->path, path, len))
			continue;
		weight = hs_add_party(who, party);
		if (!weight)
			continue;

		if (at >= aligned)
			at = who->depth++;
		if (at >= HS_MAX_DEPTH)
			return;
		if (component > aligned)
			who->level[at].id = party->id | HS_NAMED_LEVEL;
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
		struct hs_party *party = rb_entry(node, struct hs_party, name.node);
		u32 weight;

		if (!task->hs->ops->in_group(task, party->name.key))
			continue;
		weight = hs_add_party(who, party);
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

	hs_add_unix_groups(task, who);
	party = hs_party_find(task->hs, HETSCHED_GROUP_USER, task->user->uid.key);
	who->user.id = task->user->uid.key;
	who->user.weight = (party ? hs_add_party(who, party) : 0) ?: HETSCHED_DEFAULT_WEIGHT;
}
