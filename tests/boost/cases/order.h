/* SPDX-License-Identifier: GPL-2.0 */
/* Who runs first, and who does not. */

static void release_unit(struct actor *self)
{
	require(!release(&self->task));
}

SCENE(a_holder_runs_first_until_it_releases)
{
	struct actor *holder;

	new_hog("a");
	new_hog("a");
	holder = new_holding_sleeper("a");
	EXPECT_TRUE(boosted(holder));

	run(holder, release_unit);
	EXPECT_TRUE(not_boosted(holder));
}

SCENE(a_holder_runs_first_from_inside_busy_groups)
{
	new_hog("a");
	/* Under classic CFS, taking turns with it would keep b/d at its limit half of the time. */
	if (has_eevdf())
		new_hog("b/c");
	new_hog("b/d");
	EXPECT_TRUE(boosted(new_holding_sleeper("b/d")));
}

SCENE(the_feature_switches_the_boost_off)
{
	struct actor *holder;

	new_hog("a");
	new_hog("a");
	holder = new_holding_sleeper("a");
	set_feature("NO_ACCEL_BOOST");
	EXPECT_TRUE(not_boosted(holder));
	set_feature("ACCEL_BOOST");
	EXPECT_TRUE(boosted(holder));
}

SCENE(batch_and_idle_threads_are_not_boosted)
{
	struct actor *holder;

	new_hog("a");
	new_hog("a");
	holder = new_holding_sleeper("a");
	set_policy(holder, SCHED_BATCH, 2 * SLICE);
	EXPECT_TRUE(not_boosted(holder));
	set_policy(holder, SCHED_IDLE, 0);
	EXPECT_TRUE(not_boosted(holder));
}

SCENE(an_idle_group_is_not_favoured)
{
	struct actor *holder;

	new_hog("a");
	new_hog("b");
	holder = new_holding_sleeper("idle/inner");
	set_group("idle", "cpu.idle", "1");
	EXPECT_TRUE(not_boosted(holder));
}

SCENE(a_real_time_task_is_not_preempted)
{
	struct actor *holder = new_holding_sleeper("a");
	unsigned int before = holder->started;

	post(holder, note_spins);
	burn(SLICE);
	EXPECT_EQ(before, holder->started);
	finish(holder);
}

static void note_time(struct actor *self)
{
	note_spins(self);
	self->result[1] = now_ns();
}

/* There are more of them than one pick looks at. */
SCENE(holders_run_in_the_order_in_which_they_woke)
{
	struct actor *holders[12];
	size_t count = ARRAY_SIZE(holders);
	__u64 in_order[ROUNDS] = {};

	new_hog("a");
	new_hog("a");
	/* Without a boost, the shortest slice would go first. */
	for (size_t i = 0; i < count; i++) {
		holders[i] = new_holding_sleeper("a");
		set_policy(holders[i], SCHED_OTHER, 3 * SLICE - i * MS);
	}

	for (int round = 0; round < ROUNDS; round++) {
		__u64 spins = hog_spins();

		for (size_t i = 0; i < count; i++)
			post(holders[i], note_time);
		for (size_t i = count; i--;)
			finish(holders[i]);
		for (size_t i = 0; i < count; i++)
			in_order[round] += holders[i]->result[0] == spins &&
					   (!i || holders[i - 1]->result[1] < holders[i]->result[1]);
	}
	EXPECT_EQ(count, median(in_order, ROUNDS));
}

/* Migration dequeues and enqueues a task in the same way. */
SCENE(a_boost_survives_a_requeue)
{
	struct actor *holder;
	__u64 first[ROUNDS];

	SKIP_UNLESS_EEVDF();
	new_hog("a");
	new_hog("a");
	holder = new_holding_sleeper("a");
	for (int round = 0; round < ROUNDS; round++) {
		__u64 spins = hog_spins();

		post(holder, note_spins);
		requeue(holder);
		finish(holder);
		first[round] = holder->result[0] == spins;
	}
	EXPECT_TRUE(median(first, ROUNDS));
}
