/* SPDX-License-Identifier: GPL-2.0 */
/* HETSCHED_LIST. */

SUITE(lists)

static struct hetsched_list list_into(void *records, __u32 what, __u32 record_size, __u32 count)
{
	return SIZED(hetsched_list, .what = what, .record_size = record_size, .count = count,
		     .records = (uintptr_t)records);
}

TEST_F(lists, an_empty_host_has_empty_lists)
{
	for (__u32 what = 0; what <= HETSCHED_LIST_ACCOUNTS; what++) {
		EXPECT_EQ(0, count_of(what));
	}
}

TEST_F(lists, a_cursor_survives_changes_between_calls)
{
	__u32 ids[] = { add_unit("a"), add_unit("b"), add_unit("c"), add_unit("d"), 0 };
	struct hetsched_unit got[3] = {};
	struct hetsched_list list = list_into(got, HETSCHED_LIST_UNITS, sizeof(*got), 2);

	ASSERT_EQ(0, call_once(HETSCHED_LIST, &list));
	EXPECT_EQ(2, list.count);
	EXPECT_EQ(ids[0], got[0].id);
	EXPECT_EQ(ids[1], got[1].id);
	EXPECT_EQ(0, got[2].size);
	ASSERT_NE(0, list.cursor);

	ASSERT_EQ(0, remove_unit(ids[1]));
	ASSERT_EQ(0, remove_unit(ids[2]));
	ids[4] = add_unit("e");
	list.count = 3;
	ASSERT_EQ(0, call_once(HETSCHED_LIST, &list));
	EXPECT_EQ(2, list.count);
	EXPECT_EQ(ids[3], got[0].id);
	EXPECT_EQ(ids[4], got[1].id);
	EXPECT_EQ(0, list.cursor);
}

static struct hetsched_event event_from(__u64 seq)
{
	struct hetsched_event event = {};
	struct hetsched_list list = list_into(&event, HETSCHED_LIST_EVENTS, sizeof(event), 1);

	list.cursor = seq;
	call_once(HETSCHED_LIST, &list);
	return event;
}

TEST_F(lists, the_log_keeps_the_latest_events_in_order)
{
	static const __u32 cycle[] = {
		HETSCHED_EVENT_ENQUEUE, HETSCHED_EVENT_GRANT, HETSCHED_EVENT_YIELD
	};
	__u32 unit = add_unit("a");
	struct task task = new_task();
	struct hetsched_event event;
	__u64 last;

	for (int i = 0; i < 1400; i++) {
		ASSERT_EQ(0, acquire(&task));
		ASSERT_EQ(0, host_call(task.fd, HETSCHED_RELEASE, &SIZED(hetsched_leave)));
	}
	EXPECT_EQ(4096, count_of(HETSCHED_LIST_EVENTS));
	last = event_from(0).seq + 4095;
	for (int i = 0; i < 3; i++) {
		event = event_from(last - 2 + i);
		EXPECT_EQ(last - 2 + i, event.seq);
		EXPECT_EQ(cycle[i], event.type);
		EXPECT_EQ(unit, event.unit);
		EXPECT_EQ(getpid(), event.pid);
	}
	EXPECT_EQ(0, event_from(last + 1).size);
	EXPECT_EQ(0, event_from(UINT64_MAX).size);
}

TEST_F(lists, records_are_cut_or_padded_and_come_one_at_a_time)
{
	static const __u32 known[] = {
		[HETSCHED_LIST_UNITS] = sizeof(struct hetsched_unit),
		[HETSCHED_LIST_USAGE] = sizeof(struct hetsched_usage),
		[HETSCHED_LIST_TASKS] = sizeof(struct hetsched_task),
		[HETSCHED_LIST_GROUPS] = sizeof(struct hetsched_group),
		[HETSCHED_LIST_WEIGHTS] = sizeof(struct hetsched_weight),
	};
	static const __u32 sizes[] = { 8, 24, 512, HETSCHED_MAX_ARG };
	static const union argument zero;
	union argument got;

	add_unit("a");
	add_unit("b");
	new_holder();
	new_holder();
	ASSERT_EQ(0, set_user_weight(ALICE, 1));
	ASSERT_EQ(0, set_user_weight(BOB, 1));

	for (__u32 what = 0; what < ARRAY_SIZE(known); what++) {
		size_t all = count_of(what);

		ASSERT_GE(all, 2);
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			struct hetsched_list list = list_into(&got, what, sizes[i], 1);
			__u32 filled = sizes[i] < known[what] ? sizes[i] : known[what];
			size_t seen = 0;

			do {
				memset(&got, 0x5a, sizeof(got));
				ASSERT_EQ(0, call_once(HETSCHED_LIST, &list));
				ASSERT_EQ(1, list.count);
				EXPECT_EQ(filled, got.size);
				EXPECT_EQ(0, memcmp(got.bytes + filled, &zero, sizes[i] - filled));
				EXPECT_EQ(0x5a, got.bytes[sizes[i]]);
			} while (++seen <= all && list.cursor);
			EXPECT_EQ(all, seen);
		}
	}
}

TEST_F(lists, one_call_returns_a_bounded_number_of_bytes)
{
	const __u32 fit = HETSCHED_MAX_LIST / HETSCHED_MAX_ARG;
	static char records[2 * HETSCHED_MAX_LIST];
	struct hetsched_list list = list_into(records, HETSCHED_LIST_WEIGHTS, HETSCHED_MAX_ARG,
					      2 * fit);

	for (__u32 i = 0; i <= fit; i++)
		require(!set_user_weight(ALICE + i, 1));
	ASSERT_EQ(0, call_once(HETSCHED_LIST, &list));
	EXPECT_EQ(fit, list.count);
	ASSERT_EQ(0, call_once(HETSCHED_LIST, &list));
	EXPECT_EQ(1, list.count);
	EXPECT_EQ(0, list.cursor);
}

TEST_F(lists, records_describe_holders_waiters_and_their_group)
{
	__u64 start = now_ns();
	__u32 unit = add_unit("one");
	struct hetsched_task holder, waiter;
	struct hetsched_group group;
	struct hetsched_usage usage;

	ASSERT_EQ(0, setpriority(PRIO_PROCESS, 0, 19));
	holder.id = new_holder().id;
	waiter.id = new_waiter().id;
	sleep_ns(20 * MS);

	holder = listed_task(holder.id);
	EXPECT_EQ(getpid(), holder.pid);
	EXPECT_EQ(geteuid(), holder.uid);
	EXPECT_EQ(unit, holder.unit);
	EXPECT_EQ(19, holder.nice);
	EXPECT_EQ(HETSCHED_STATE_RUNNING, holder.state);
	EXPECT_GE(holder.runtime_ns, 20 * MS);
	EXPECT_LE(holder.runtime_ns, now_ns() - start);
	EXPECT_GE(holder.state_ns, 20 * MS);

	waiter = listed_task(waiter.id);
	EXPECT_EQ(HETSCHED_STATE_WAITING, waiter.state);
	EXPECT_EQ(0, waiter.runtime_ns);
	EXPECT_GE(waiter.wait_ns, 20 * MS);
	EXPECT_EQ(holder.group, waiter.group);

	group = listed_group(holder.group);
	EXPECT_EQ(unit, group.unit);
	EXPECT_EQ(HETSCHED_GROUP_USER, group.type);
	EXPECT_EQ(geteuid(), group.uid);
	EXPECT_EQ(1, group.running);
	EXPECT_EQ(1, group.waiting);
	EXPECT_GE(group.runtime_ns, 20 * MS);

	usage = listed_usage(unit);
	EXPECT_EQ(1, usage.running);
	EXPECT_EQ(1, usage.waiting);
	EXPECT_GE(usage.busy_ns, 20 * MS);
	EXPECT_LE(usage.busy_ns, now_ns() - start);
}
