// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The administrator's rules, and the parties that they are for: users, Unix
 * groups and cgroups. A task picks up its parties when it is next identified.
 * Cgroups are named by path and units by name, so that a rule can be set before
 * either exists, and still applies if one is recreated.
 */
#include "policy.h"

#define HS_FNV_BASIS	0xcbf29ce484222325ULL
#define HS_FNV_PRIME	0x100000001b3ULL

/* Set in the id of a level that is named by path, so that it matches no cgroup id. */
#define HS_NAMED_LEVEL	(1ULL << 63)

static u64 hs_hash(const char *text, size_t len)
{
	u64 hash = HS_FNV_BASIS;

	while (len--)
		hash = (hash ^ (u8)*text++) * HS_FNV_PRIME;
	return hash;
}

static struct hs_party *hs_party_find(const struct hs_sched *hs, u32 type, u64 name)
{
	struct hs_index *index = hs_index_find(&hs->parties[type], name);

	return index ? container_of(index, struct hs_party, name) : NULL;
}

static u64 hs_rule_key(u32 setting, const char *unit)
{
	return hs_hash(unit, strlen(unit)) << 8 | setting;
}

/* The rule that is found may be for another unit, whose name has the same hash. */
static struct hs_rule *hs_rule_find(const struct hs_party *party, u32 setting, const char *unit)
{
	struct hs_index *index = hs_index_find(&party->rules, hs_rule_key(setting, unit));

	return index ? container_of(index, struct hs_rule, name) : NULL;
}

/* Returns the value in force on @unit, or zero if there is none. */
u32 hs_party_setting(const struct hs_party *party, const struct hs_unit *unit, u32 setting)
{
	const struct hs_rule *rule = hs_rule_find(party, setting, unit->config.name);

	if (!rule || strcmp(rule->unit, unit->config.name))
		rule = hs_rule_find(party, setting, "");
	return rule ? rule->value : 0;
}

/* Notes that the task belongs to @party, and returns the party's weight or zero. */
static u32 hs_add_party(struct hs_identity *who, struct hs_party *party)
{
	if (hs_party_setting(party, who->unit, HETSCHED_SETTING_PRIORITY) ||
	    hs_party_setting(party, who->unit, HETSCHED_SETTING_TIME_LIMIT)) {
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

/* A path can only ever match in the form in which the kernel prints it. */
static bool hs_path_is_canonical(const char *path)
{
	if (*path != '/')
		return false;
	while (*path) {
		size_t len = strcspn(++path, "/\n");

		if (path[len] == '\n' || (len <= 2 && strspn(path, ".") == len))
			return false;
		path += len;
	}
	return true;
}

static int hs_rule_check(struct hetsched_rule *arg)
{
	bool weight = arg->setting == HETSCHED_SETTING_WEIGHT;

	if (arg->pad || arg->type >= HS_GROUP_TYPES || arg->setting > HETSCHED_SETTING_TIME_LIMIT)
		return -EOPNOTSUPP;
	if (arg->value > (weight ? HETSCHED_MAX_WEIGHT : HETSCHED_WHOLE_UNIT) ||
	    !hs_clean_string(arg->path, sizeof(arg->path)) ||
	    !hs_clean_string(arg->unit, sizeof(arg->unit)) ||
	    (arg->unit[0] && !hs_is_unit_name(arg->unit)))
		return -EINVAL;
	if (arg->type == HETSCHED_GROUP_CGROUP)
		return arg->id || !hs_path_is_canonical(arg->path) ? -EINVAL : 0;
	return arg->path[0] || arg->id == (u32)-1 ? -EINVAL : 0;
}

static struct hs_party *hs_party_add(struct hs_sched *hs, const struct hetsched_rule *arg, u64 name)
{
	struct hs_party *party = hs->ops->alloc(hs, sizeof(*party));

	if (!party)
		return NULL;
	party->id = ++hs->last_id;
	party->type = arg->type;
	memcpy(party->path, arg->path, sizeof(party->path));
	hs_index_add(&hs->parties[party->type], &party->name, name);
	hs->nr_parties[party->type]++;
	return party;
}

/* Frees the party if it has no rules. */
static void hs_party_put(struct hs_sched *hs, struct hs_party *party)
{
	if (party->rules.rb_node)
		return;
	rb_erase(&party->name.node, &hs->parties[party->type]);
	hs->nr_parties[party->type]--;
	hs->ops->free(hs, party);
}

/* Is this a rule that HETSCHED_WEIGHT_SET could have made? */
static bool hs_rule_is_plain_weight(const struct hs_rule *rule)
{
	return rule->setting == HETSCHED_SETTING_WEIGHT && !rule->unit[0] &&
	       rule->party->type != HETSCHED_GROUP_GID;
}

static struct hs_rule *hs_rule_add(struct hs_sched *hs, struct hs_party *party,
				   const struct hetsched_rule *arg)
{
	struct hs_rule *rule = hs->ops->alloc(hs, sizeof(*rule));

	if (!rule)
		return NULL;
	rule->party = party;
	rule->setting = arg->setting;
	memcpy(rule->unit, arg->unit, sizeof(rule->unit));
	hs_index_add(&party->rules, &rule->name, hs_rule_key(rule->setting, rule->unit));
	hs_index_add(&hs->rules, &rule->id, ++hs->last_id);
	if (hs_rule_is_plain_weight(rule))
		hs_index_add(&hs->weights, &rule->weight_id, rule->id.key);
	hs->nr_rules++;
	return rule;
}

static void hs_rule_free(struct hs_sched *hs, struct hs_rule *rule)
{
	if (hs_rule_is_plain_weight(rule))
		rb_erase(&rule->weight_id.node, &hs->weights);
	rb_erase(&rule->id.node, &hs->rules);
	rb_erase(&rule->name.node, &rule->party->rules);
	hs->nr_rules--;
	hs->ops->free(hs, rule);
}

static int hs_rule_apply(struct hs_sched *hs, struct hetsched_rule *arg)
{
	int err = hs_rule_check(arg);
	struct hs_party *party;
	struct hs_rule *rule;
	u64 name;

	if (err)
		return err;
	arg->type = array_index_nospec(arg->type, HS_GROUP_TYPES);
	name = arg->type == HETSCHED_GROUP_CGROUP ? hs_hash(arg->path, strlen(arg->path)) : arg->id;
	party = hs_party_find(hs, arg->type, name);
	rule = party ? hs_rule_find(party, arg->setting, arg->unit) : NULL;

	/* A hash collision: the table holds only one path, or unit, for each hash. */
	if ((party && strcmp(party->path, arg->path)) || (rule && strcmp(rule->unit, arg->unit)))
		return arg->value ? -ENOSPC : 0;
	if (!rule && !arg->value)
		return 0;
	if (!rule && hs->nr_rules >= HS_MAX_RULES)
		return -ENOSPC;
	if (!party && arg->type == HETSCHED_GROUP_GID && hs->nr_parties[arg->type] >= HS_MAX_GIDS)
		return -ENOSPC;

	party = party ?: hs_party_add(hs, arg, name);
	if (!party)
		return -ENOMEM;
	rule = rule ?: hs_rule_add(hs, party, arg);
	if (!rule)
		err = -ENOMEM;
	else if (arg->value)
		rule->value = arg->value;
	else
		hs_rule_free(hs, rule);
	hs_party_put(hs, party);
	return err;
}

int hs_rule_set(struct hs_task *task, struct hs_request *req)
{
	return hs_rule_apply(task->hs, &req->arg.rule);
}

int hs_weight_set(struct hs_task *task, struct hs_request *req)
{
	const struct hetsched_weight *arg = &req->arg.weight;
	struct hetsched_rule rule = {
		.type = arg->type,
		.id = arg->uid,
		.setting = HETSCHED_SETTING_WEIGHT,
		.pad = arg->pad,
		.value = arg->weight,
	};

	if (arg->type == HETSCHED_GROUP_GID)
		return -EOPNOTSUPP;
	memcpy(rule.path, arg->path, sizeof(rule.path));
	return hs_rule_apply(task->hs, &rule);
}

/* The units must have been freed. */
void hs_rule_free_all(struct hs_sched *hs)
{
	while (hs->rules.rb_node) {
		struct hs_rule *rule = rb_entry(hs->rules.rb_node, struct hs_rule, id.node);
		struct hs_party *party = rule->party;

		hs_rule_free(hs, rule);
		hs_party_put(hs, party);
	}
}
