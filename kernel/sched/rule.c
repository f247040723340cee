// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Setting and forgetting rules. Cgroups are named by path and units by name, so
 * that a rule can be set before either exists, and still applies if one is
 * recreated.
 */
#include "footprint.h"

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
	rule->party->nr_budgeted -= rule->setting != HETSCHED_SETTING_WEIGHT;
	hs->nr_memory_limits -= rule->setting == HETSCHED_SETTING_MEMORY_LIMIT;
	hs->nr_rules--;
	hs->ops->free(hs, rule);
}

/* Makes a change of priority or a limit take effect for tasks that already have one. */
static void hs_reload_budgets(struct hs_sched *hs, const struct hs_party *party)
{
	struct hs_unit *unit;

	hs_for_each_unit(unit, hs) {
		struct hs_budget *budget = hs_budget_find(unit, party->id);

		if (budget) {
			hs_update_curr(unit);
			hs_budget_reload(budget, party);
		}
	}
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
	if (arg->setting != HETSCHED_SETTING_WEIGHT)
		hs_reload_budgets(hs, party);
	hs_party_put(hs, party);
	if (arg->setting == HETSCHED_SETTING_MEMORY_LIMIT)
		hs_footprints_reload(hs);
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
