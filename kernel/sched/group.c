// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Each unit's hierarchy of groups, which mirrors its tasks' cgroups, Unix
 * groups and users, and the per-user quotas.
 *
 * A group outlives its last task until its siblings have caught up with it.
 * Otherwise a process could escape its debt by exiting after an overrun.
 */
#include "outsider.h"

/*
 * An empty group is kept at least this long. Its debt is forgiven once its
 * parent has been inactive for as long.
 */
#define HS_LINGER	(1ULL * NSEC_PER_SEC)

static void hs_group_get(struct hs_group *group)
{
	if (group->refs++ || !group->se.parent ||
	    HS_FAIL_ON(group->unit->hs, list_empty(&group->empty_node)))
		return;
	list_del_init(&group->empty_node);
}

static void hs_group_put(struct hs_group *group)
{
	struct hs_sched *hs = group->unit->hs;

	if (HS_FAIL_ON(hs, !group->refs) || --group->refs || !group->se.parent)
		return;
	group->empty_at = hs->now;
	list_add_tail(&group->empty_node, &hs->empty);
}

static u32 *hs_group_count(struct hs_user *user, bool for_outsider)
{
	return for_outsider ? &user->nr_outsider_groups : &user->nr_groups;
}

static void hs_group_free(struct hs_group *group)
{
	struct hs_group *parent = group->se.parent;
	struct hs_sched *hs = group->unit->hs;

	if (HS_FAIL_ON(hs, group->se.nr_waiting || group->se.nr_running ||
			   hs_fair_is_linked(&group->se) ||
			   !list_empty(&group->runners) || group->waiters.rb_root.rb_node))
		return;
	hs_add_work(hs, HS_STEP / 2);
	list_del(&group->empty_node);
	rb_erase(&group->id.node, &hs->groups);
	rb_erase(&group->name.node, &parent->children[group->type]);
	hs_contend_end(group);
	(*hs_group_count(group->creator, group->for_outsider))--;
	hs_user_put(hs, group->creator);
	hs->ops->free(hs, group);
	hs_group_put(parent);
}

/* Advances *@at to its child for @level, creating the child if necessary. */
static int hs_group_descend(struct hs_group **at, const struct hs_task *task, u32 type,
			    const struct hs_level *level)
{
	u32 weight = clamp_t(u32, level->weight, 1, HETSCHED_MAX_WEIGHT) *
		     (HS_WEIGHT_UNIT / HETSCHED_DEFAULT_WEIGHT);
	u32 *count = hs_group_count(task->user, task->outsider);
	struct hs_group *parent = *at;
	struct hs_unit *unit = parent->unit;
	struct hs_sched *hs = unit->hs;
	struct hs_index *index = hs_index_find(&parent->children[type], level->id);
	struct hs_group *group;

	if (index) {
		*at = container_of(index, struct hs_group, name);
		hs_fair_reweight(&(*at)->se, weight);
		return 0;
	}

	if (*count >= HS_MAX_GROUPS)
		return -EDQUOT;
	group = hs->ops->alloc(hs, sizeof(*group));
	if (!group)
		return -ENOMEM;

	hs_fair_init(group, unit);
	group->creator = task->user;
	group->for_outsider = task->outsider;
	group->type = type;
	group->claimed_to = hs->now;
	group->depth = parent->depth + 1;
	group->se.weight = weight;
	/*
	 * The last sibling to leave may be unrelated, so inherit at most a
	 * slice of debt.
	 */
	hs_fair_join(&group->se, parent, unit->config.slice_ns);
	hs_index_add(&hs->groups, &group->id, ++hs->last_id);
	hs_index_add(&parent->children[type], &group->name, level->id);
	list_add_tail(&group->empty_node, &hs->empty);
	hs_group_get(parent);
	(*count)++;
	*at = group;
	return 0;
}

/* Finds or creates the group for @who on @unit. On failure, frees any that it created. */
static int hs_group_find(struct hs_unit *unit, const struct hs_task *task,
			 const struct hs_identity *who, struct hs_group **found)
{
	u64 old_ids = unit->hs->last_id;
	struct hs_group *group = &unit->root;
	int err = 0;
	u32 i;

	for (i = 0; !err && i < who->depth; i++)
		err = hs_group_descend(&group, task, HETSCHED_GROUP_CGROUP, &who->level[i]);
	if (!err && who->unix_group.weight)
		err = hs_group_descend(&group, task, HETSCHED_GROUP_GID, &who->unix_group);
	if (!err)
		err = hs_group_descend(&group, task, HETSCHED_GROUP_USER, &who->user);
	if (!err && !group->account)
		err = hs_account_get(unit, task->user->uid.key, &group->account);

	while (err && group->id.key > old_ids) {
		struct hs_group *parent = group->se.parent;

		hs_group_free(group);
		group = parent;
	}
	*found = group;
	return err;
}

/* A task that exceeds a quota is refused. An outsider would only escape, so it makes do. */
static int hs_prepare_outsider(struct hs_task *task, struct hs_unit *unit, struct hs_identity *who)
{
	u32 i, kept = 0;
	int err;

	who->depth = min_t(u32, who->depth, HS_MAX_DEPTH);
	who->nr_parties = min_t(u32, who->nr_parties, HS_MAX_BUDGETS);
	err = hs_budgets_prepare(unit, task->user, who);
	if (err != -EDQUOT)
		return err;

	/* Only the budgets that patterns give have a quota. The failure may have freed a party. */
	hs_task_identify(task, unit, who);
	who->depth = min_t(u32, who->depth, HS_MAX_DEPTH);
	for (i = 0; i < min_t(u32, who->nr_parties, HS_MAX_BUDGETS); i++) {
		const struct hs_party *party = who->parties[i].party;

		if (party && (party->nr_budgeted || hs_budget_find(unit, party->id)))
			who->parties[kept++] = who->parties[i];
	}
	who->nr_parties = kept;
	return hs_budgets_prepare(unit, task->user, who);
}

/*
 * Reads the task's identity, and puts the task in the matching group on @unit
 * with the current weights, budgets and total. Only an idle task can change units.
 * The caller must have called hs_update_curr(), and must try to queue a throttled
 * task afterwards. On failure the task stays where it was.
 */
int hs_group_attach(struct hs_task *task, struct hs_unit *unit)
{
	struct hs_entity *se = &task->se;
	struct hs_group *old = se->parent;
	int waiting = se->nr_waiting;
	int running = se->nr_running;
	struct hs_total *total = task->total;
	struct hs_identity who;
	struct hs_group *group;
	int err = 0;

	hs_task_identify(task, unit, &who);
	if (task->outsider)
		err = hs_prepare_outsider(task, unit, &who);
	else if (who.depth > HS_MAX_DEPTH || who.nr_parties > HS_MAX_BUDGETS)
		err = -ELOOP;
	else if (who.nr_parties)
		err = hs_budgets_prepare(unit, task->user, &who);
	if (!err && (!total || task->unit != unit || task->cgroup != who.cgroup))
		err = hs_total_find(task, unit, who.cgroup, &total);
	err = err ?: hs_group_find(unit, task, &who, &group);
	if (err)
		return err;

	hs_budgets_attach(task, unit, &who);
	task->unit = unit;
	task->cgroup = who.cgroup;
	hs_tally_move(task, total);
	task->nice = who.nice;
	hs_fair_reweight(se, hs_nice_weight(who.nice));
	if (group == old)
		return 0;

	hs_group_get(group);
	if (!old) {
		hs_fair_join(se, group, HS_NEVER);
	} else {
		if (waiting || running)
			hs_fair_add_nr(se, -waiting, -running);
		hs_fair_move(se, group);
		if (waiting || running)
			hs_fair_add_nr(se, waiting, running);
		hs_group_put(old);
	}
	list_move_tail(&task->unit_node, &unit->tasks);
	return 0;
}

/* The task must be idle. */
void hs_group_detach(struct hs_task *task)
{
	if (!task->unit ||
	    HS_FAIL_ON(task->hs, task->state != HS_IDLE || hs_fair_is_linked(&task->se)))
		return;
	hs_budgets_detach(task);
	hs_tally_move(task, NULL);
	hs_group_put(task->se.parent);
	list_del_init(&task->unit_node);
	task->se.parent = NULL;
	task->unit = NULL;
}

/* Counts time for the listings, in @group and above. */
void hs_group_add_time(struct hs_group *group, u64 delta)
{
	u64 epoch = group->unit->hs->now >> 30;

	for (; group; group = group->se.parent) {
		group->recent >>= min_t(u64, epoch - group->recent_epoch, 63);
		group->recent_epoch = epoch;
		group->recent += delta;
		group->runtime += delta;
	}
}

static bool hs_group_can_free(const struct hs_group *group, u64 now)
{
	const struct hs_entity *above = &group->se.parent->se;

	if (group->se.nr_running)
		return false;
	if (!hs_fair_in_debt(&group->se))
		return true;
	return !above->nr_waiting && !above->nr_running && now - above->left_at >= HS_LINGER;
}

/* Looks at the group that has been empty for longest. Returns false if none is due. */
bool hs_group_reap_one(struct hs_sched *hs)
{
	struct hs_group *group;

	if (list_empty(&hs->empty))
		return false;
	group = list_first_entry(&hs->empty, struct hs_group, empty_node);
	if (hs->now - group->empty_at < HS_LINGER || HS_FAIL_ON(hs, group->refs))
		return false;
	if (hs_group_can_free(group, hs->now)) {
		hs_group_free(group);
	} else {
		group->empty_at = hs->now;
		list_move_tail(&group->empty_node, &hs->empty);
	}
	return true;
}

/* The unit must have no tasks and no kept slots. Returns false if it has no groups either. */
bool hs_group_free_one(struct hs_unit *unit)
{
	struct hs_group *group = &unit->root;
	struct rb_node *child;

	while ((child = group->children[HETSCHED_GROUP_USER].rb_node ?:
			group->children[HETSCHED_GROUP_GID].rb_node ?:
			group->children[HETSCHED_GROUP_CGROUP].rb_node))
		group = rb_entry(child, struct hs_group, name.node);
	if (HS_FAIL_ON(unit->hs, group->refs) || group == &unit->root)
		return false;
	hs_group_free(group);
	return true;
}
