// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The table of totals: what each user has used of each unit, from each cgroup.
 *
 * A recorder reads it about once a minute, so a total is kept for a while after its
 * last task. One that has been idle for longer is stale, and makes way when room is
 * needed. With no such room, a user's further cgroups share the total with no path.
 */
#include "policy.h"

#define HS_STALE_AFTER		(600ULL * NSEC_PER_SEC)
#define HS_MAX_USER_TOTALS	1024
#define HS_MAX_TOTALS		16384
/* Totals with no path can exceed both limits, up to this. */
#define HS_ALL_TOTALS		(2 * HS_MAX_TOTALS)

/* One user's totals. It exists while it has any. */
struct hs_user_totals {
	struct hs_index uid;		/* in hs_sched.totals.users */
	struct rb_root by_id;
	struct rb_root by_name;
	struct list_head idle;		/* the longest idle first */
	u32 count;
};

struct hs_total_name {
	const char *unit;
	const char *path;
	size_t length;			/* of the path, which need not end there */
};

static struct hs_user_totals *hs_user_totals(const struct hs_sched *hs, u32 uid)
{
	struct hs_index *index = hs_index_find(&hs->totals.users, uid);

	return index ? container_of(index, struct hs_user_totals, uid) : NULL;
}

/* Cuts a long path at a slash. A cgroup that the host cannot tell is the root. */
static void hs_name_cgroup(struct hs_total_name *name, const char *path)
{
	size_t length = strnlen(path, HETSCHED_PATH_LEN);

	if (length == HETSCHED_PATH_LEN)
		while (--length && path[length] != '/')
			;
	name->path = length ? path : "/";
	name->length = length ?: 1;
}

static u64 hs_name_key(const struct hs_total_name *name)
{
	return hs_hash(name->unit, strlen(name->unit)) * 31 + hs_hash(name->path, name->length);
}

static bool hs_has_path(const struct hs_total *total, const struct hs_total_name *name)
{
	return !total->counts.path[name->length] &&
	       !memcmp(total->counts.path, name->path, name->length);
}

static struct hs_total *hs_total_lookup(const struct hs_user_totals *own,
					const struct hs_total_name *name)
{
	u64 key = hs_name_key(name);
	struct hs_index *index = own ? hs_index_find(&own->by_name, key) : NULL;
	struct rb_node *node;

	for (node = index ? &index->node : NULL; node; node = rb_next(node)) {
		struct hs_total *total = rb_entry(node, struct hs_total, name.node);

		if (total->name.key != key)
			break;
		if (hs_has_path(total, name) && !strcmp(total->counts.unit, name->unit))
			return total;
	}
	return NULL;
}

static void hs_total_set_idle(struct hs_sched *hs, struct hs_total *total)
{
	total->idle_at = hs->now;
	list_add_tail(&total->idle_node, &hs->totals.idle);
	list_add_tail(&total->own_idle_node, &total->owner->idle);
}

/* It must be idle. */
static void hs_total_free(struct hs_sched *hs, struct hs_total *total)
{
	struct hs_user_totals *own = total->owner;

	list_del(&total->idle_node);
	list_del(&total->own_idle_node);
	rb_erase(&total->id.node, &hs->totals.by_id);
	rb_erase(&total->own_id.node, &own->by_id);
	rb_erase(&total->name.node, &own->by_name);
	hs->totals.count--;
	hs->ops->free(hs, total);
	if (!--own->count) {
		rb_erase(&own->uid.node, &hs->totals.users);
		hs->ops->free(hs, own);
	}
}

static bool hs_drop_if_stale(struct hs_sched *hs, struct hs_total *total)
{
	if (hs->now - total->idle_at < HS_STALE_AFTER)
		return false;
	hs_total_free(hs, total);
	return true;
}

/* Another user's total makes way only for one who is within their limit, and has none stale. */
static bool hs_total_make_room(struct hs_sched *hs, struct hs_user_totals *own)
{
	bool at_limit = own && own->count >= HS_MAX_USER_TOTALS;

	if (!at_limit && hs->totals.count < HS_MAX_TOTALS)
		return true;
	if (own && !list_empty(&own->idle) &&
	    hs_drop_if_stale(hs, list_first_entry(&own->idle, struct hs_total, own_idle_node)))
		return true;
	return !at_limit && !list_empty(&hs->totals.idle) &&
	       hs_drop_if_stale(hs, list_first_entry(&hs->totals.idle, struct hs_total, idle_node));
}

static struct hs_total *hs_total_add(struct hs_sched *hs, u32 uid, const struct hs_total_name *name)
{
	struct hs_total *total = hs->ops->alloc(hs, sizeof(*total));
	struct hs_user_totals *own = hs_user_totals(hs, uid);

	if (!total)
		return NULL;
	if (!own) {
		own = hs->ops->alloc(hs, sizeof(*own));
		if (!own) {
			hs->ops->free(hs, total);
			return NULL;
		}
		INIT_LIST_HEAD(&own->idle);
		hs_index_add(&hs->totals.users, &own->uid, uid);
	}

	total->owner = own;
	total->clock = hs->now;
	total->counts.id = ++hs->last_id;
	total->counts.since_ns = hs->now;
	total->counts.uid = uid;
	memcpy(total->counts.unit, name->unit, sizeof(total->counts.unit));
	memcpy(total->counts.path, name->path, name->length);
	hs_index_add(&hs->totals.by_id, &total->id, total->counts.id);
	hs_index_add(&own->by_id, &total->own_id, total->counts.id);
	hs_index_add(&own->by_name, &total->name, hs_name_key(name));
	hs_total_set_idle(hs, total);
	hs->totals.count++;
	own->count++;
	return total;
}

/*
 * Finds or creates the total for a task that is in @cgroup, on @unit. Past every
 * limit, succeeds with *@found set to NULL.
 */
int hs_total_find(struct hs_task *task, const struct hs_unit *unit, u64 cgroup,
		  struct hs_total **found)
{
	struct hs_total_name name = { .unit = unit->config.name };
	bool same_cgroup = task->total && task->cgroup == cgroup;
	u32 uid = task->user->uid.key;
	struct hs_sched *hs = task->hs;

	hs_name_cgroup(&name, same_cgroup && task->total->counts.path[0] ?
			      task->total->counts.path : hs->ops->cgroup_path(task));
	*found = hs_total_lookup(hs_user_totals(hs, uid), &name);
	if (!*found && !hs_total_make_room(hs, hs_user_totals(hs, uid))) {
		name.length = 0;
		*found = hs_total_lookup(hs_user_totals(hs, uid), &name);
		if (!*found && hs->totals.count >= HS_ALL_TOTALS)
			return 0;
	}
	*found = *found ?: hs_total_add(hs, uid, &name);
	return *found ? 0 : -ENOMEM;
}

void hs_total_get(struct hs_sched *hs, struct hs_total *total)
{
	if (total->refs++ || HS_FAIL_ON(hs, list_empty(&total->idle_node)))
		return;
	list_del_init(&total->idle_node);
	list_del(&total->own_idle_node);
}

void hs_total_put(struct hs_sched *hs, struct hs_total *total)
{
	if (!HS_FAIL_ON(hs, !total->refs) && !--total->refs)
		hs_total_set_idle(hs, total);
}

/*
 * Returns the first total from the id @key on that a plain user may see, or NULL. A
 * uid in one container says nothing about the same uid in another, so a viewer in
 * another pid namespace sees only those of its own cgroup.
 */
struct hs_total *hs_total_own_from(struct hs_task *viewer, u64 key)
{
	struct hs_total_name name = { .path = NULL };
	const struct hs_user_totals *own;
	struct hs_identity who;
	struct hs_index *index;

	hs_task_identify(viewer, NULL, &who);
	own = hs_user_totals(viewer->hs, who.uid);
	if (!own || viewer->outsider)
		return NULL;
	if (viewer->pid_ns != HS_HOST_PID_NS)
		hs_name_cgroup(&name, viewer->hs->ops->cgroup_path(viewer));

	while ((index = hs_index_from(&own->by_id, key))) {
		struct hs_total *total = container_of(index, struct hs_total, own_id);

		if (!name.path || hs_has_path(total, &name))
			return total;
		key = index->key + 1;
		hs_add_work(viewer->hs, 4);
	}
	return NULL;
}

void hs_total_free_all(struct hs_sched *hs)
{
	hs_index_free_all(hs, &hs->totals.by_id, offsetof(struct hs_total, id));
	hs_index_free_all(hs, &hs->totals.users, offsetof(struct hs_user_totals, uid));
}
