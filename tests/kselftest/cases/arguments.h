/* SPDX-License-Identifier: GPL-2.0 */
/* What every command does with its argument, and each field's range. */

SUITE(arguments)

#define EXPECT_FOR(command, expected, seen) EXPECT_EQ(expected, seen) TH_LOG("%s", (command)->name)

TEST_F(arguments, unknown_commands_are_refused)
{
	union argument arg = { .info = SIZED(hetsched_info) };

	EXPECT_EQ(-ENOTTY, call_once(HETSCHED_INFO + NR_COMMANDS, &arg));
	EXPECT_EQ(-ENOTTY, call_once(_IO(HETSCHED_IOCTL_TYPE + 1, 0), &arg));
	EXPECT_EQ(-ENOTTY, call_once(_IOWR(HETSCHED_IOCTL_TYPE, 0, struct hetsched_info), &arg));
	EXPECT_EQ(0, call_once(HETSCHED_INFO, &arg));
}

TEST_F(arguments, bad_sizes_flags_and_padding_change_nothing)
{
	struct fixture fixture;

	for_each_command(c) {
		union argument longer;
		char *before;

		fixture_begin(&fixture, c->number);
		before = describe_host();

		EXPECT_FOR(c, -EINVAL, call_with(&fixture, size, 0));
		EXPECT_FOR(c, -EINVAL, call_with(&fixture, size, (c->first_size ?: c->size) - 1));
		EXPECT_FOR(c, -E2BIG, call_with(&fixture, size, HETSCHED_MAX_ARG + 1));
		EXPECT_FOR(c, -E2BIG, call_with(&fixture, size, UINT32_MAX));

		longer = fixture.arg;
		longer.size = c->size + 1;
		longer.bytes[c->size] = 1;
		EXPECT_FOR(c, -E2BIG, fixture_try(&fixture, &longer));
		longer = fixture.arg;
		longer.size = HETSCHED_MAX_ARG;
		longer.bytes[HETSCHED_MAX_ARG - 1] = 1;
		EXPECT_FOR(c, -E2BIG, fixture_try(&fixture, &longer));

		for (__u32 flag = 1; flag; flag <<= 1) {
			if (c->flags & flag)
				continue;
			EXPECT_FOR(c, -EOPNOTSUPP, call_with(&fixture, flags, flag));
		}
		if (c->pad) {
			EXPECT_FOR(c, -EOPNOTSUPP, call_with(&fixture, bytes[c->pad], 1));
			EXPECT_FOR(c, -EOPNOTSUPP, call_with(&fixture, bytes[c->pad + 3], 1));
		}

		EXPECT_FOR(c, true, host_unchanged(before));
		/* What follows the argument is neither read nor written. */
		fixture.arg.bytes[c->size] = 0x5a;
		EXPECT_FOR(c, 0, fixture_call(&fixture));
		EXPECT_FOR(c, 0x5a, fixture.arg.bytes[c->size]);
		free(before);
		fixture_end(&fixture);
	}
}

TEST_F(arguments, long_ones_with_a_zero_tail_work)
{
	static const union argument zero;
	struct fixture fixture;

	for_each_command(c) {
		fixture_begin(&fixture, c->number);
		fixture.arg.size = HETSCHED_MAX_ARG;
		EXPECT_FOR(c, 0, fixture_call(&fixture));
		EXPECT_FOR(c, 0,
			   memcmp(fixture.arg.bytes + c->size, &zero, sizeof(zero) - c->size));
		fixture_end(&fixture);
	}
}

TEST_F(arguments, task_commands_need_a_setup)
{
	struct fixture fixture;

	for_each_command(c) {
		if (!c->for_tasks)
			continue;
		fixture_begin(&fixture, c->number);
		EXPECT_FOR(c, -ENXIO, call_once(c->number, &fixture.arg));
		EXPECT_FOR(c, 0, fixture_call(&fixture));
		fixture_end(&fixture);
	}
}

/* Longer than any string field. */
static const char *overlong_text(void)
{
	static char text[HETSCHED_PATH_LEN + 1];

	memset(text, 'x', HETSCHED_PATH_LEN);
	return text;
}

TEST_F(arguments, setup_checks_each_field)
{
	struct fixture f;

	fixture_begin(&f, HETSCHED_SETUP);
	EXPECT_EQ(-EINVAL, call_with(&f, setup.affinity[HETSCHED_KIND_CUSTOM], 0));
	EXPECT_EQ(-EINVAL, call_with(&f, setup.affinity[0], HETSCHED_MAX_AFFINITY + 1));
	for (int kind = HETSCHED_KIND_CUSTOM + 1; kind < HETSCHED_KIND_SLOTS; kind++) {
		EXPECT_EQ(-EOPNOTSUPP, call_with(&f, setup.affinity[kind], 1));
	}
	EXPECT_EQ(-EINVAL, call_with_text(&f, setup.name, overlong_text()));
	EXPECT_EQ(0, count_of(HETSCHED_LIST_TASKS));

	EXPECT_EQ(0, call_with(&f, setup.affinity[0], HETSCHED_MAX_AFFINITY));
	EXPECT_EQ(0, call_with_text(&f, setup.name, ""));
	EXPECT_EQ(0, call_with_text(&f, setup.name, "\033[2J\n\"\xff"));
}

TEST_F(arguments, hints_are_clamped_and_never_refused)
{
	struct fixture f;

	fixture_begin(&f, HETSCHED_HINT);
	EXPECT_EQ(0, call_with(&f, hint.rate, 0));
	EXPECT_EQ(0, call_with(&f, hint.unit, 0));
	f.arg.hint.rate = UINT64_MAX;
	f.arg.hint.left_ns = UINT64_MAX;
	f.arg.hint.switch_ns = UINT64_MAX;
	f.arg.hint.move_ns = UINT64_MAX;
	EXPECT_EQ(0, fixture_call(&f));

	/* No switch cost keeps the unit for longer than its longest slice. */
	ASSERT_EQ(0, remove_unit(f.units[1]));
	f.arg.unit = listed_unit(f.units[0]);
	f.arg.unit.max_slice_ns = 20 * MS;
	ASSERT_EQ(0, call_once(HETSCHED_UNIT_SET, &f.arg));
	new_waiter();
	EXPECT_TRUE(eventually(host_attention(f.task.fd)));
}

TEST_F(arguments, waits_check_the_sequence_number)
{
	static const unsigned int with_seq[] = {
		HETSCHED_CHECKPOINT, HETSCHED_MOVE, HETSCHED_RELEASE
	};
	struct fixture f;

	for (size_t i = 0; i < ARRAY_SIZE(with_seq); i++) {
		fixture_begin(&f, with_seq[i]);
		EXPECT_EQ(-ESTALE, call_with(&f, wait.seq, f.task.grant.seq + 1));
		EXPECT_EQ(-ESTALE, call_with(&f, wait.seq, f.task.grant.seq + (1ULL << 32)));
		EXPECT_EQ(HETSCHED_STATE_RUNNING, listed_task(f.task.id).state);
		fixture_end(&f);
	}
	fixture_begin(&f, HETSCHED_ACQUIRE);
	EXPECT_EQ(-EINVAL, call_with(&f, wait.seq, 1));
}

TEST_F(arguments, unit_settings_check_each_field)
{
	static const unsigned int both[] = { HETSCHED_UNIT_ADD, HETSCHED_UNIT_SET };
	struct fixture f;

	for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
		fixture_begin(&f, both[i]);
		EXPECT_EQ(-EINVAL, call_with(&f, unit.kinds, 0));
		EXPECT_EQ(-EOPNOTSUPP, call_with(&f, unit.kinds, 3 << HETSCHED_KIND_CUSTOM));
		EXPECT_EQ(-EINVAL, call_with(&f, unit.slots, get_info().max_slots + 1));
		EXPECT_EQ(-EOPNOTSUPP, call_with(&f, unit.overrun, HETSCHED_OVERRUN_KILL + 1));
		EXPECT_EQ(-EOPNOTSUPP, call_with(&f, unit.outsiders, HETSCHED_OUTSIDERS_KILL + 1));
		EXPECT_EQ(-EOPNOTSUPP, call_with(&f, unit.pad2, 1));
		EXPECT_EQ(-EINVAL, call_with(&f, unit.gid, ALICE));
		EXPECT_EQ(-EINVAL, call_with(&f, unit.slice_ns, 100 * US - 1));
		EXPECT_EQ(-EINVAL, call_with(&f, unit.slice_ns, HOUR + 1));
		EXPECT_EQ(-EINVAL, call_with(&f, unit.max_slice_ns, f.arg.unit.slice_ns - 1));
		EXPECT_EQ(-EINVAL, call_with(&f, unit.max_slice_ns, HOUR + 1));
		EXPECT_EQ(-EINVAL, call_with(&f, unit.hold_limit_ns, MS - 1));
		EXPECT_EQ(-EINVAL, call_with(&f, unit.hold_limit_ns, HOUR + 1));
		EXPECT_EQ(-EINVAL, call_with_text(&f, unit.name, ""));
		EXPECT_EQ(-EINVAL, call_with_text(&f, unit.name, "-a"));
		EXPECT_EQ(-EINVAL, call_with_text(&f, unit.name, ".a"));
		EXPECT_EQ(-EINVAL, call_with_text(&f, unit.name, "a/b"));
		EXPECT_EQ(-EINVAL, call_with_text(&f, unit.name, "a b"));
		EXPECT_EQ(-EINVAL, call_with_text(&f, unit.name, "caf\xe9"));
		EXPECT_EQ(-EINVAL, call_with_text(&f, unit.name, overlong_text()));
		EXPECT_EQ(-EINVAL, call_with_text(&f, unit.identity, "a\nb"));
		EXPECT_EQ(-EINVAL, call_with_text(&f, unit.identity, "caf\xe9"));
		EXPECT_EQ(-EINVAL, call_with_text(&f, unit.identity, overlong_text()));
		EXPECT_EQ(0, fixture_call(&f));
		fixture_end(&f);
	}

	fixture_begin(&f, HETSCHED_UNIT_ADD);
	EXPECT_EQ(-EINVAL, call_with(&f, unit.id, f.units[0]));
	fixture_end(&f);

	fixture_begin(&f, HETSCHED_UNIT_SET);
	EXPECT_EQ(-ENODEV, call_with(&f, unit.id, NO_SUCH_ID));
	EXPECT_EQ(-EINVAL, call_with(&f, unit.kinds, 1 << HETSCHED_KIND_CPU));
	EXPECT_EQ(-EINVAL, call_with_text(&f, unit.name, "renamed"));
	EXPECT_EQ(-EINVAL, call_with_text(&f, unit.identity, "another"));
	EXPECT_EQ(0, call_with(&f, unit.slots, get_info().max_slots));
	EXPECT_EQ(0, call_with(&f, unit.slice_ns, 100 * US));
	EXPECT_EQ(0, call_with(&f, unit.max_slice_ns, f.arg.unit.slice_ns));
	EXPECT_EQ(0, call_with(&f, unit.max_slice_ns, HOUR));
	EXPECT_EQ(0, call_with(&f, unit.hold_limit_ns, MS));
}

TEST_F(arguments, targets_check_each_field)
{
	struct fixture f;

	fixture_begin(&f, HETSCHED_UNIT_REMOVE);
	EXPECT_EQ(-EINVAL, call_with(&f, target.task, f.task.id));
	EXPECT_EQ(-ENODEV, call_with(&f, target.unit, NO_SUCH_ID));
	fixture_end(&f);

	fixture_begin(&f, HETSCHED_REVOKE);
	EXPECT_EQ(-EINVAL, call_with(&f, target.unit, f.units[0]));
	EXPECT_EQ(-ESRCH, call_with(&f, target.task, f.task.id + (1ULL << 32)));
	fixture_end(&f);

	fixture_begin(&f, HETSCHED_MIGRATE);
	EXPECT_EQ(-ESRCH, call_with(&f, target.task, f.task.id + (1ULL << 32)));
	EXPECT_EQ(-ENODEV, call_with(&f, target.unit, NO_SUCH_ID));
}

TEST_F(arguments, weights_check_each_field)
{
	struct fixture f;

	fixture_begin(&f, HETSCHED_WEIGHT_SET);
	EXPECT_EQ(-EOPNOTSUPP, call_with(&f, weight.type, HETSCHED_GROUP_CGROUP + 1));
	EXPECT_EQ(-EINVAL, call_with(&f, weight.weight, HETSCHED_MAX_WEIGHT + 1));
	EXPECT_EQ(-EINVAL, call_with(&f, weight.uid, (__u32)-1));
	EXPECT_EQ(-EINVAL, call_with_text(&f, weight.path, "/a"));

	f.arg.weight = SIZED(hetsched_weight, .type = HETSCHED_GROUP_CGROUP, .weight = 1,
			     .path = "/a/b");
	EXPECT_EQ(-EINVAL, call_with(&f, weight.uid, ALICE));
	EXPECT_EQ(-EINVAL, call_with_text(&f, weight.path, ""));
	EXPECT_EQ(-EINVAL, call_with_text(&f, weight.path, "a/b"));
	EXPECT_EQ(0, count_of(HETSCHED_LIST_WEIGHTS));
	EXPECT_EQ(0, call_with(&f, weight.weight, HETSCHED_MAX_WEIGHT));

	memset(f.arg.weight.path + 1, 'x', HETSCHED_PATH_LEN - 1);
	EXPECT_EQ(-EINVAL, fixture_call(&f));
	EXPECT_EQ(0, call_with(&f, weight.path[HETSCHED_PATH_LEN - 1], 0));
}

TEST_F(arguments, lists_check_each_field)
{
	struct fixture f;

	fixture_begin(&f, HETSCHED_LIST);
	EXPECT_EQ(-EOPNOTSUPP, call_with(&f, list.what, HETSCHED_LIST_TOTALS + 1));
	EXPECT_EQ(-EINVAL, call_with(&f, list.count, 0));
	EXPECT_EQ(-EINVAL, call_with(&f, list.record_size, 0));
	EXPECT_EQ(-EINVAL, call_with(&f, list.record_size, 12));
	EXPECT_EQ(-EINVAL, call_with(&f, list.record_size, HETSCHED_MAX_ARG + 8));
	EXPECT_EQ(0, f.records[0].size);
	EXPECT_EQ(0, call_with(&f, list.cursor, UINT64_MAX));
	EXPECT_EQ(0, call_with(&f, list.count, UINT32_MAX));
}
