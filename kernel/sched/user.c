// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Users, who are known for as long as anything counts against their quotas. */
#include "policy.h"

/* Finds or creates the user. hs_user_put() frees one that has nothing. */
struct hs_user *hs_user_get(struct hs_sched *hs, u32 uid)
{
	struct hs_index *index = hs_index_find(&hs->users, uid);
	struct hs_user *user;

	if (index)
		return container_of(index, struct hs_user, uid);

	user = hs->ops->alloc(hs, sizeof(*user));
	if (user) {
		INIT_LIST_HEAD(&user->ineligible);
		hs_index_add(&hs->users, &user->uid, uid);
	}
	return user;
}

void hs_user_put(struct hs_sched *hs, struct hs_user *user)
{
	if (user->nr_tasks || user->nr_groups || user->nr_budgets || user->nr_outsiders ||
	    user->nr_outsider_groups)
		return;
	rb_erase(&user->uid.node, &hs->users);
	hs->ops->free(hs, user);
}
