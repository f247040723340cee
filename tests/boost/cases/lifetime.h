/* SPDX-License-Identifier: GPL-2.0 */
/* Fork and exit. */

static void fork_other(struct actor *self)
{
	fork_actor(self->other);
}

/* The parent forks while it is boosted. */
SCENE(a_child_does_not_inherit_the_boost)
{
	struct actor *holder, *child = alloc_actor();

	new_hog("a");
	new_hog("a");
	holder = new_holding_sleeper("a");
	holder->other = child;
	run(holder, fork_other);
	set_policy(child, SCHED_OTHER, 2 * SLICE);
	run(child, note_spins);
	EXPECT_TRUE(not_boosted(child));
	EXPECT_TRUE(boosted(holder));
}

static void exit_now(struct actor *self __attribute__((unused)))
{
	_exit(0);
}

/* A task that was freed while on the list would crash the next pick, or alert KASAN. */
SCENE(a_holder_may_exit_while_it_is_boosted)
{
	new_hog("a");
	new_hog("a");
	for (int round = 0; round < ROUNDS; round++) {
		struct actor *holder = new_holding_sleeper("a");
		int status;

		post(holder, exit_now);
		if (round % 2)
			kill(holder->pid, SIGKILL);
		ASSERT_EQ(holder->pid, waitpid(holder->pid, &status, 0));
	}
	ASSERT_TRUE(eventually(no_tasks_left()));
	EXPECT_TRUE(boosted(new_holding_sleeper("a")));
}
