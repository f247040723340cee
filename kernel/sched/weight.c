// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The weights that an administrator has set. A group picks up its weight when
 * one of its tasks is next identified. Cgroups are named by path, so that a
 * weight can be set before its cgroup exists, and still applies if the cgroup
 * is recreated.
 */
#include "policy.h"

#define HS_FNV_BASIS	0xcbf29ce484222325ULL
#define HS_FNV_PRIME	0x100000001b3ULL

/* Set in the id of a level that is named by path, so that it matches no cgroup id. */
#define HS_NAMED_LEVEL	(1ULL << 63)

static u64 hs_path_hash(const char *path, size_t len)
{
	u64 hash = HS_FNV_BASIS;

	while (len--)
		hash = (hash ^ (u8)*path++) * HS_FNV_PRIME;
	return hash;
}

static struct hs_weight *hs_weight_find(const struct hs_sched *hs, u32 type, u64 name)
{
	struct hs_index *index = hs_index_find(&hs->weights_by_name[type], name);

	return index ? container_of(index, struct hs_weight, name) : NULL;
}

u32 hs_user_weight(const struct hs_sched *hs, u32 uid)
{
	const struct hs_weight *weight = hs_weight_find(hs, HETSCHED_GROUP_USER, uid);

	return weight ? weight->entry.weight : HETSCHED_DEFAULT_WEIGHT;
}

bool hs_has_named_cgroups(const struct hs_sched *hs)
{
	return hs->weights_by_name[HETSCHED_GROUP_CGROUP].rb_node;
}

void hs_add_named_cgroups(struct hs_sched *hs, struct hs_identity *who,
			  const char *path, u32 aligned)
{
	u32 component = 0;
	size_t len;

	for (len = 1; len < HETSCHED_PATH_LEN && path[len - 1]; len++) {
		const struct hs_weight *weight;
		u32 at = component;

		if (path[len] && path[len] != '/')
			continue;
		component++;

		weight = hs_weight_find(hs, HETSCHED_GROUP_CGROUP, hs_path_hash(path, len));
		if (!weight || weight->entry.path[len] || memcmp(weight->entry.path, path, len))
			continue;

		if (at >= aligned)
			at = who->depth++;
		if (at >= HS_MAX_DEPTH)
			return;
		if (component > aligned)
			who->level[at].id = weight->id.key | HS_NAMED_LEVEL;
		who->level[at].weight = weight->entry.weight;
	}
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

static void hs_weight_free(struct hs_sched *hs, struct hs_weight *weight)
{
	rb_erase(&weight->id.node, &hs->weights);
	rb_erase(&weight->name.node, &hs->weights_by_name[weight->entry.type]);
	hs->nr_weights--;
	hs->ops->free(hs, weight);
}

int hs_weight_set(struct hs_task *task, struct hs_request *req)
{
	struct hetsched_weight *arg = &req->arg.weight;
	struct hs_sched *hs = task->hs;
	struct hs_weight *weight;
	u64 name;

	if (arg->pad || arg->type > HETSCHED_GROUP_CGROUP)
		return -EOPNOTSUPP;
	if (arg->weight > HETSCHED_MAX_WEIGHT || !hs_clean_string(arg->path, sizeof(arg->path)))
		return -EINVAL;

	if (arg->type == HETSCHED_GROUP_USER) {
		if (arg->path[0] || arg->uid == (u32)-1)
			return -EINVAL;
		name = arg->uid;
	} else {
		if (arg->uid || !hs_path_is_canonical(arg->path))
			return -EINVAL;
		name = hs_path_hash(arg->path, strlen(arg->path));
	}

	weight = hs_weight_find(hs, arg->type, name);
	/* A hash collision: the table holds only one path for each hash. */
	if (weight && strcmp(weight->entry.path, arg->path))
		return arg->weight ? -ENOSPC : 0;

	if (!arg->weight) {
		if (weight)
			hs_weight_free(hs, weight);
		return 0;
	}

	if (!weight) {
		if (hs->nr_weights >= HS_MAX_WEIGHTS)
			return -ENOSPC;
		weight = hs->ops->alloc(hs, sizeof(*weight));
		if (!weight)
			return -ENOMEM;
		hs_index_add(&hs->weights, &weight->id, ++hs->last_id);
		hs_index_add(&hs->weights_by_name[arg->type], &weight->name, name);
		hs->nr_weights++;
	}
	weight->entry = *arg;
	return 0;
}

void hs_weight_free_all(struct hs_sched *hs)
{
	while (hs->weights.rb_node)
		hs_weight_free(hs, rb_entry(hs->weights.rb_node, struct hs_weight, id.node));
}
