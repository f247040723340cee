/* SPDX-License-Identifier: GPL-2.0 */
/* The threads that a task names in a hint, as the gate does for an unmodified program. */

static void *hold_and_exit(void *actor)
{
	struct actor *self = actor;

	self->task = new_task_on(add_unit("named"));
	require(!block(&self->task, HETSCHED_ACQUIRE, 0));
	return NULL;
}

static void hold_in_other_thread(struct actor *self)
{
	pthread_t thread;

	require(!pthread_create(&thread, NULL, hold_and_exit, self));
	require(!pthread_join(thread, NULL));
}

/* Names @other, if there is one. */
static void name_other(struct actor *self)
{
	struct hetsched_hint hint = SIZED(hetsched_hint);

	hint.threads[0] = self->other ? self->other->pid : 0;
	require(!host_call(self->task.fd, HETSCHED_HINT, &hint));
}

static void end_grant(struct actor *self)
{
	require(!release(&self->task));
}

SCENE(a_named_thread_is_boosted_while_its_task_holds)
{
	struct actor *holder, *stranger;

	new_hog("a");
	new_hog("a");
	holder = new_sleeper("a");
	stranger = new_sleeper("a");
	run(holder, hold_in_other_thread);
	EXPECT_TRUE(not_boosted(holder));

	holder->other = holder;
	run(holder, name_other);
	EXPECT_TRUE(boosted(holder));

	holder->other = stranger;
	run(holder, name_other);
	EXPECT_TRUE(not_boosted(holder));
	EXPECT_TRUE(not_boosted(stranger));

	holder->other = holder;
	run(holder, name_other);
	run(holder, end_grant);
	EXPECT_TRUE(not_boosted(holder));
}
