// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Setting and forgetting rules. Cgroups are named by path and units by name, so
 * that a rule can be set before either exists, and still applies if one is
 * recreated.
 */
#include "glob.h"
#include "policy.h"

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

static u64 hs_max_value(u32 setting)
{
	if (setting == HETSCHED_SETTING_WEIGHT)
		return HETSCHED_MAX_WEIGHT;
	return setting == HETSCHED_SETTING_MEMORY_LIMIT ? HS_MAX_MEMORY : HETSCHED_WHOLE_UNIT;
}

static int hs_rule_check(struct hetsched_rule *arg)
{
	if (arg->pad || arg->type >= HS_GROUP_TYPES || arg->setting > HETSCHED_SETTING_MEMORY_LIMIT)
		return -EOPNOTSUPP;
	if (arg->value > hs_max_value(arg->setting) ||
	    !hs_clean_string(arg->path, sizeof(arg->path)) ||
	    !hs_clean_string(arg->unit, sizeof(arg->unit)) ||
	    (arg->unit[0] && !hs_is_unit_name(arg->unit)))
		return -EINVAL;
	if (arg->type == HETSCHED_GROUP_CGROUP)
		return arg->id || !hs_path_is_canonical(arg->path) ? -EINVAL : 0;
	return arg->path[0] || arg->id == (u32)-1 ? -EINVAL : 0;
}

static struct hs_party *hs_rule_party(struct hs_sched *hs, const struct hetsched_rule *arg)
{
	if (arg->type != HETSCHED_GROUP_CGROUP)
		return hs_party_find(hs, arg->type, arg->id);
	return hs_is_glob(arg->path) ? hs_pattern_find(hs, arg->path) :
				       hs_cgroup_find(hs, arg->path, strlen(arg->path));
}

/* Is there room for another party with rules, of the kind that @arg names? */
static bool hs_party_fits(const struct hs_sched *hs, const struct hetsched_rule *arg)
{
	if (arg->type == HETSCHED_GROUP_GID)
		return hs->nr_parties[HETSCHED_GROUP_GID] < HS_MAX_GIDS;
	return !hs_is_glob(arg->path) || ~hs->pattern_bits;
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
	hs->nr_parties[party->type] += !party->rules.rb_node;
	hs_index_add(&party->rules, &rule->name, hs_rule_key(rule->setting, rule->unit));
	hs_index_add(&hs->rules, &rule->id, ++hs->last_id);
	if (hs_rule_is_plain_weight(rule))
		hs_index_add(&hs->weights, &rule->weight_id, rule->id.key);
	party->nr_budgeted += rule->setting != HETSCHED_SETTING_WEIGHT;
	hs->nr_memory_limits += rule->setting == HETSCHED_SETTING_MEMORY_LIMIT;
	hs->nr_rules++;
	return rule;
}

static void hs_rule_free(struct hs_sched *hs, struct hs_rule *rule)
{
	if (hs_rule_is_plain_weight(rule))
		rb_erase(&rule->weight_id.node, &hs->weights);
	rb_erase(&rule->id.node, &hs->rules);
	rb_erase(&rule->name.node, &rule->party->rules);
	hs->nr_parties[rule->party->type] -= !rule->party->rules.rb_node;
	rule->party->nr_budgeted -= rule->setting != HETSCHED_SETTING_WEIGHT;
	hs->nr_memory_limits -= rule->setting == HETSCHED_SETTING_MEMORY_LIMIT;
	hs->nr_rules--;
	hs->ops->free(hs, rule);
}

/* Passes a change of @pattern's @setting on to the cgroups that are parties. */
static void hs_reload_matches(struct hs_sched *hs, const struct hs_party *pattern, u32 setting)
{
	hs->budgeted_patterns &= ~pattern->bit;
	if (pattern->nr_budgeted)
		hs->budgeted_patterns |= pattern->bit;
	hs_backlog_rematch(hs, setting == HETSCHED_SETTING_WEIGHT ? 0 : pattern->bit);
}

static int hs_rule_apply(struct hs_sched *hs, struct hetsched_rule *arg)
{
	int err = hs_rule_check(arg);
	struct hs_party *party;
	struct hs_rule *rule;

	if (err)
		return err;
	arg->type = array_index_nospec(arg->type, HS_GROUP_TYPES);
	party = hs_rule_party(hs, arg);
	rule = party ? hs_rule_find(party, arg->setting, arg->unit) : NULL;

	/* A hash collision: a party's table holds only one unit for each hash. */
	if (rule && strcmp(rule->unit, arg->unit))
		return arg->value ? -ENOSPC : 0;
	if (!rule && !arg->value)
		return 0;
	if (!rule && hs->nr_rules >= HS_MAX_RULES)
		return -ENOSPC;
	if (!(party && party->rules.rb_node) && !hs_party_fits(hs, arg))
		return -ENOSPC;

	if (!party && arg->type == HETSCHED_GROUP_CGROUP)
		party = hs_cgroup_add(hs, arg->path, strlen(arg->path), hs_is_glob(arg->path));
	else if (!party)
		party = hs_party_add(hs, arg->type, arg->id);
	if (!party)
		return -ENOMEM;
	rule = rule ?: hs_rule_add(hs, party, arg);
	if (!rule)
		err = -ENOMEM;
	else if (arg->value)
		rule->value = arg->value;
	else
		hs_rule_free(hs, rule);

	if (party->bit)
		hs_reload_matches(hs, party, arg->setting);
	/* A party that has budgets goes with the last of them. */
	if (!party->nr_budgets)
		hs_party_put(hs, party);
	else if (arg->setting != HETSCHED_SETTING_WEIGHT)
		hs_reload_budgets(hs, party);
	if (arg->setting == HETSCHED_SETTING_MEMORY_LIMIT)
		hs_backlog_reload_memory(hs);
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
