/* SPDX-License-Identifier: GPL-2.0 */
/* The administrator's commands, and overruns. */

SUITE(units)

TEST_F(units, zero_selects_the_defaults)
{
	struct hetsched_unit unit = SIZED(hetsched_unit, .name = "0aZ_-.",
					  .kinds = 1 << HETSCHED_KIND_CUDA);
	struct hetsched_unit listed;

	ASSERT_EQ(0, call_once(HETSCHED_UNIT_ADD, &unit));
	EXPECT_NE(0, unit.id);
	EXPECT_EQ(1, unit.slots);
	EXPECT_EQ(HETSCHED_OVERRUN_SHARE, unit.overrun);
	EXPECT_EQ(10 * MS, unit.slice_ns);
	EXPECT_EQ(SECOND, unit.max_slice_ns);
	EXPECT_EQ(2 * SECOND, unit.hold_limit_ns);
	listed = listed_unit(unit.id);
	EXPECT_EQ(0, memcmp(&unit, &listed, sizeof(unit)));

	unit.slice_ns = HOUR;
	unit.max_slice_ns = 0;
	ASSERT_EQ(0, call_once(HETSCHED_UNIT_SET, &unit));
	EXPECT_EQ(HOUR, unit.max_slice_ns);

	unit = SIZED(hetsched_unit, .name = "fpga", .kinds = 1 << HETSCHED_KIND_FPGA);
	ASSERT_EQ(0, call_once(HETSCHED_UNIT_ADD, &unit));
	EXPECT_EQ(HETSCHED_OVERRUN_WAIT, unit.overrun);
	EXPECT_EQ(10 * SECOND, unit.max_slice_ns);
	EXPECT_EQ(HOUR, listed_unit(listed.id).slice_ns);
}

TEST_F(units, names_and_identities_are_unique_and_ids_never_return)
{
	struct hetsched_unit unit = unit_named("one");
	__u32 first;

	strcpy(unit.identity, "pci:0000:01:00.0");
	first = add_this_unit(unit);
	strcpy(unit.name, "two");
	EXPECT_EQ(-EEXIST, call_once(HETSCHED_UNIT_ADD, &unit));
	unit = unit_named("one");
	EXPECT_EQ(-EEXIST, call_once(HETSCHED_UNIT_ADD, &unit));

	ASSERT_EQ(0, remove_unit(first));
	EXPECT_EQ(-ENODEV, remove_unit(first));
	EXPECT_NE(first, add_unit("one"));
}

TEST_F(units, a_new_slot_goes_to_a_waiter)
{
	struct hetsched_unit unit = listed_unit(add_unit("one"));
	struct task waiter;

	new_holder();
	waiter = new_waiter();
	unit.slots = 2;
	ASSERT_EQ(0, call_once(HETSCHED_UNIT_SET, &unit));
	EXPECT_EQ(0, resume(&waiter, HETSCHED_ACQUIRE));
	new_waiter();
	EXPECT_EQ(2, listed_usage(unit.id).running);
}

TEST_F(units, removal_sends_waiters_elsewhere_or_wakes_them)
{
	__u32 doomed = add_unit("doomed"), other;
	struct task holder = new_holder(), flexible = new_waiter(), bound = new_task_on(doomed);
	struct hetsched_unit spare = unit_named("spare");
	struct sleeper sleeper;
	struct task blocker;

	start_sleeper(&sleeper, &bound, HETSCHED_ACQUIRE);
	spare.flags = HETSCHED_UNIT_SIMULATED;
	other = add_this_unit(spare);
	blocker = new_task_on(other);
	acquire(&blocker);
	ASSERT_EQ(0, remove_unit(doomed));
	EXPECT_EQ(-EIDRM, join_sleeper(&sleeper));
	EXPECT_EQ(other, listed_task(flexible.id).unit);

	EXPECT_TRUE(host_attention(holder.fd));
	EXPECT_EQ(HETSCHED_REASON_REMOVED, listed_task(holder.id).reason);
	EXPECT_EQ(-EIDRM, checkpoint(&holder, 0));
	EXPECT_EQ(-ENODEV, acquire(&bound));
}

TEST_F(units, revoking_frees_the_slot_and_the_holder_queues_again)
{
	__u32 unit = add_unit("one");
	struct task holder = new_holder(), waiter = new_waiter();
	__u64 old = holder.grant.seq;
	struct hetsched_usage usage;

	EXPECT_EQ(-ENOMSG, revoke_task(waiter.id));
	ASSERT_EQ(0, revoke_task(holder.id));
	EXPECT_EQ(0, acquire(&waiter));
	EXPECT_TRUE(host_attention(holder.fd));
	EXPECT_EQ(HETSCHED_STATE_REVOKED, listed_task(holder.id).state);
	EXPECT_EQ(HETSCHED_REASON_ADMIN, listed_task(holder.id).reason);
	usage = listed_usage(unit);
	EXPECT_EQ(1, usage.revocations);
	EXPECT_EQ(HETSCHED_REASON_ADMIN, usage.last_reason);
	EXPECT_STREQ("selftest", usage.last_name);

	EXPECT_EQ(-EAGAIN, checkpoint(&holder, 0));
	ASSERT_EQ(0, release(&waiter));
	EXPECT_EQ(0, resume(&holder, HETSCHED_CHECKPOINT));
	EXPECT_NE(old, holder.grant.seq);
}

TEST_F(units, switching_off_ends_grants_and_waits_but_keeps_settings)
{
	__u32 unit = add_unit("one");
	struct task holder = new_holder(), polling = new_waiter(), asleep = new_task();
	struct sleeper sleeper;

	ASSERT_EQ(0, set_user_weight(ALICE, 7));
	start_sleeper(&sleeper, &asleep, HETSCHED_ACQUIRE);
	ASSERT_EQ(0, set_switch(HETSCHED_SWITCH_OFF));
	EXPECT_EQ(HETSCHED_HOST_OFF, get_info().state);
	EXPECT_EQ(-ESHUTDOWN, join_sleeper(&sleeper));
	EXPECT_EQ(-ESHUTDOWN, resume(&polling, HETSCHED_ACQUIRE));
	EXPECT_TRUE(host_attention(holder.fd));
	EXPECT_EQ(HETSCHED_REASON_OFF, listed_task(holder.id).reason);
	EXPECT_EQ(-ESHUTDOWN, checkpoint(&holder, 0));
	EXPECT_EQ(-ESHUTDOWN, acquire(&asleep));
	EXPECT_EQ(0, listed_usage(unit).running + listed_usage(unit).waiting);
	EXPECT_EQ(0, set_switch(HETSCHED_SWITCH_OFF));

	ASSERT_EQ(0, set_switch(0));
	EXPECT_EQ(0, get_info().state);
	EXPECT_EQ(1, count_of(HETSCHED_LIST_WEIGHTS));
	EXPECT_EQ(0, acquire(&asleep));
}

TEST_F(units, a_weight_is_listed_applied_replaced_and_forgotten)
{
	struct hetsched_weight *weights;
	struct task task;
	size_t count;

	add_unit("one");
	task = new_holder();
	EXPECT_EQ(HETSCHED_DEFAULT_WEIGHT, listed_group(listed_task(task.id).group).weight);
	ASSERT_EQ(0, set_user_weight(geteuid(), 1));
	ASSERT_EQ(0, set_cgroup_weight("/not/there", 20));
	ASSERT_EQ(0, set_user_weight(geteuid(), 300));
	ASSERT_EQ(0, checkpoint(&task, 0));
	EXPECT_EQ(300, listed_group(listed_task(task.id).group).weight);

	weights = list_all(HETSCHED_LIST_WEIGHTS, sizeof(*weights), &count);
	ASSERT_EQ(2, count);
	EXPECT_EQ(geteuid(), weights[0].uid);
	EXPECT_EQ(300, weights[0].weight);
	EXPECT_STREQ("/not/there", weights[1].path);
	free(weights);

	ASSERT_EQ(0, set_user_weight(geteuid(), 0));
	ASSERT_EQ(0, checkpoint(&task, 0));
	EXPECT_EQ(HETSCHED_DEFAULT_WEIGHT, listed_group(listed_task(task.id).group).weight);
	EXPECT_EQ(1, count_of(HETSCHED_LIST_WEIGHTS));
}

static __u32 add_short_limit_unit(__u32 overrun)
{
	struct hetsched_unit unit = unit_named("impatient");

	unit.overrun = overrun;
	unit.hold_limit_ns = 50 * MS;
	return add_this_unit(unit);
}

TEST_F(units, under_share_a_waiter_starts_beside_a_late_holder)
{
	__u32 unit = add_short_limit_unit(HETSCHED_OVERRUN_SHARE);
	struct task holder = new_holder(), waiter;
	__u64 start;

	/* Nobody is late until asked. */
	sleep_ns(70 * MS);
	EXPECT_EQ(HETSCHED_STATE_RUNNING, listed_task(holder.id).state);
	EXPECT_EQ(0, holder.grant.grant_flags);

	start = now_ns();
	waiter = new_waiter();
	ASSERT_EQ(0, resume(&waiter, HETSCHED_ACQUIRE));
	EXPECT_GE(now_ns() - start, 50 * MS);
	EXPECT_EQ(HETSCHED_STATE_LATE, listed_task(holder.id).state);
	EXPECT_EQ(HETSCHED_REASON_LATE, listed_usage(unit).last_reason);
	EXPECT_EQ(-EAGAIN, checkpoint(&holder, 0));
}

TEST_F(units, under_wait_a_late_holder_keeps_the_slot)
{
	struct task holder, waiter;

	add_short_limit_unit(HETSCHED_OVERRUN_WAIT);
	holder = new_holder();
	EXPECT_EQ(HETSCHED_GRANT_EXCLUSIVE, holder.grant.grant_flags);
	waiter = new_waiter();
	ASSERT_TRUE(eventually(listed_task(holder.id).state == HETSCHED_STATE_LATE));
	EXPECT_FALSE(readable(waiter.fd, 70 * MS));
	EXPECT_EQ(-EAGAIN, checkpoint(&holder, 0));
	EXPECT_EQ(0, resume(&waiter, HETSCHED_ACQUIRE));
}

TEST_F(units, under_kill_a_late_holder_dies)
{
	__u32 unit = add_short_limit_unit(HETSCHED_OVERRUN_KILL);
	struct child child;
	struct task waiter;

	if (fork_child(&child)) {
		send_value(&child, new_holder().id);
		_exit(receive_value(&child));
	}
	receive_value(&child);
	waiter = new_waiter();
	EXPECT_EQ(128 + SIGKILL, reap(&child));
	EXPECT_EQ(0, resume(&waiter, HETSCHED_ACQUIRE));
	EXPECT_EQ(HETSCHED_REASON_KILLED, listed_usage(unit).last_reason);
}
