/* SPDX-License-Identifier: GPL-2.0 */
/* HETSCHED_RULE_SET and its list: weights, priority and time limits. */

SUITE(rules)

#define set_rule(...) call_once(HETSCHED_RULE_SET, &SIZED(hetsched_rule, __VA_ARGS__))

/* The oldest rule; there must be one. */
static struct hetsched_rule first_rule(void)
{
	struct hetsched_rule *all, first;
	size_t count;

	all = list_all(HETSCHED_LIST_RULES, sizeof(*all), &count);
	require(count);
	first = *all;
	free(all);
	return first;
}

TEST_F(rules, each_field_is_checked)
{
	struct fixture f;

	EXPECT_TRUE(get_info().features & HETSCHED_FEATURE_RULES);
	fixture_begin(&f, HETSCHED_RULE_SET);
	EXPECT_EQ(-EOPNOTSUPP, call_with(&f, rule.type, HETSCHED_GROUP_GID + 1));
	EXPECT_EQ(-EOPNOTSUPP, call_with(&f, rule.setting, HETSCHED_SETTING_MEMORY_LIMIT + 1));
	EXPECT_EQ(-EINVAL, call_with(&f, rule.value, HETSCHED_MAX_WEIGHT + 1));
	EXPECT_EQ(-EINVAL, call_with(&f, rule.value, 1ULL << 32));
	EXPECT_EQ(-EINVAL, call_with(&f, rule.id, (__u32)-1));
	EXPECT_EQ(-EINVAL, call_with_text(&f, rule.path, "/a"));
	EXPECT_EQ(-EINVAL, call_with_text(&f, rule.unit, "no spaces"));
	EXPECT_EQ(-EINVAL, call_with_text(&f, rule.unit, "abcdefghijklmnopqrstuvwxyz0123456789"));
	EXPECT_EQ(-EINVAL, call_with(&f, rule.type, HETSCHED_GROUP_CGROUP));

	f.arg.rule.setting = HETSCHED_SETTING_PRIORITY;
	EXPECT_EQ(-EINVAL, call_with(&f, rule.value, HETSCHED_WHOLE_UNIT + 1));
	EXPECT_EQ(0, call_with(&f, rule.value, 0));
	EXPECT_EQ(0, count_of(HETSCHED_LIST_RULES));
	EXPECT_EQ(0, call_with(&f, rule.value, HETSCHED_WHOLE_UNIT));
}

TEST_F(rules, a_party_has_one_for_each_setting_and_unit)
{
	struct hetsched_rule listed;

	for (int value = 1; value <= 2; value++) {
		ASSERT_EQ(0, set_rule(.type = HETSCHED_GROUP_CGROUP, .path = "/a", .unit = "later",
				      .setting = HETSCHED_SETTING_TIME_LIMIT, .value = value));
		ASSERT_EQ(0, set_rule(.type = HETSCHED_GROUP_GID, .id = ALICE, .value = value));
		ASSERT_EQ(0, set_rule(.id = ALICE, .unit = "later", .value = value));
		ASSERT_EQ(0, set_rule(.id = ALICE, .value = value));
	}
	EXPECT_EQ(4, count_of(HETSCHED_LIST_RULES));
	listed = first_rule();
	EXPECT_EQ(HETSCHED_GROUP_CGROUP, listed.type);
	EXPECT_EQ(HETSCHED_SETTING_TIME_LIMIT, listed.setting);
	EXPECT_EQ(2, listed.value);
	EXPECT_STREQ("/a", listed.path);
	EXPECT_STREQ("later", listed.unit);

	/* Only the last is also an entry of HETSCHED_WEIGHT_SET. */
	EXPECT_EQ(1, count_of(HETSCHED_LIST_WEIGHTS));
	EXPECT_EQ(0, set_user_weight(ALICE, 0));
	EXPECT_EQ(3, count_of(HETSCHED_LIST_RULES));
}

TEST_F(rules, a_unix_group_is_a_level_above_its_member)
{
	struct hetsched_group above;

	add_unit("one");
	ASSERT_EQ(0, set_rule(.type = HETSCHED_GROUP_GID, .id = getegid(), .value = 200));
	ASSERT_EQ(0, set_rule(.type = HETSCHED_GROUP_GID, .id = getegid(), .unit = "one",
			      .value = 300));
	ASSERT_EQ(0, set_rule(.type = HETSCHED_GROUP_GID, .id = STAFF, .value = 900));
	above = listed_group(listed_group(listed_task(new_holder().id).group).parent);
	EXPECT_EQ(HETSCHED_GROUP_GID, above.type);
	EXPECT_EQ(getegid(), above.uid);
	EXPECT_EQ(300, above.weight);
}

TEST_F(rules, unix_groups_run_out)
{
	SKIP_IF_SLOW();
	for (__u32 gid = 0; gid < 1024; gid++) {
		ASSERT_EQ(0, set_rule(.type = HETSCHED_GROUP_GID, .id = gid, .value = 1));
	}
	EXPECT_EQ(-ENOSPC, set_rule(.type = HETSCHED_GROUP_GID, .id = STAFF, .value = 1));
	EXPECT_EQ(0, set_rule(.type = HETSCHED_GROUP_GID, .id = 5, .unit = "one", .value = 1));
}

TEST_F(rules, a_limit_holds_on_an_idle_unit_until_it_is_forgotten)
{
	__u32 unit = add_unit("one");
	struct task task;

	ASSERT_EQ(0, set_rule(.id = geteuid(), .setting = HETSCHED_SETTING_TIME_LIMIT, .value = 1));
	task = new_holder();
	sleep_ns(MS);
	ASSERT_TRUE(eventually(listed_task(task.id).flags & HETSCHED_TASK_ASKED));
	ASSERT_EQ(-EAGAIN, checkpoint(&task, 0));
	EXPECT_TRUE(listed_task(task.id).flags & HETSCHED_TASK_LIMITED);
	EXPECT_EQ(0, listed_usage(unit).running);
	EXPECT_EQ(1, listed_usage(unit).waiting);

	/* The debt outlives the task. */
	host_close(task.fd);
	task = new_waiter();
	ASSERT_EQ(0, set_rule(.id = geteuid(), .setting = HETSCHED_SETTING_TIME_LIMIT));
	EXPECT_EQ(0, resume(&task, HETSCHED_ACQUIRE));
}

TEST_F(rules, priority_ends_anothers_slice_at_once)
{
	struct hetsched_unit unit = unit_named("one");
	struct task holder;
	struct child child;
	__u64 waiter;

	SKIP_UNLESS_ROOT();
	unit.slice_ns = HOUR;
	add_this_unit(unit);
	ASSERT_EQ(0, set_rule(.id = ALICE, .setting = HETSCHED_SETTING_PRIORITY, .value = 300000));
	holder = new_holder();
	ASSERT_EQ(0, host_call(holder.fd, HETSCHED_HINT, &SIZED(hetsched_hint, .switch_ns = HOUR)));
	if (fork_child(&child)) {
		switch_user(ALICE);
		send_value(&child, new_waiter().id);
		_exit(receive_value(&child));
	}
	waiter = receive_value(&child);
	EXPECT_TRUE(listed_task(waiter).flags & HETSCHED_TASK_PRIORITY);
	EXPECT_EQ(-EAGAIN, checkpoint(&holder, 0));
	EXPECT_EQ(HETSCHED_STATE_RUNNING, listed_task(waiter).state);
	kill_child(&child);
}

TEST_F(rules, listed_ids_are_those_of_the_callers_namespace)
{
	static const __u32 types[] = { HETSCHED_GROUP_USER, HETSCHED_GROUP_GID };
	struct child child;

	SKIP_UNLESS_NAMESPACES(0);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		ASSERT_EQ(0, set_rule(.type = types[i], .id = SUBORDINATE + 5, .value = 1));
		if (fork_into_namespace(&child, ALICE, SUBORDINATE))
			_exit(first_rule().id);
		EXPECT_EQ(5, reap(&child));
		reset_host();
	}
}
