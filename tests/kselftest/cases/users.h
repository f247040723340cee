/* SPDX-License-Identifier: GPL-2.0 */
/* Privileges, restricted units and namespaces. */

SUITE(users)

#define STAFF		61100
#define SUBORDINATE	700000

static bool can_unshare(int flags)
{
	struct child child;

	if (fork_child(&child)) {
		switch_user(ALICE);
		_exit(!!unshare(CLONE_NEWUSER | flags));
	}
	return !reap(&child);
}

#define SKIP_UNLESS_NAMESPACES(flags)						\
	do {									\
		SKIP_UNLESS_ROOT();						\
		if (!can_unshare(flags))					\
			SKIP(return, "cannot make a user namespace here");	\
	} while (0)

/* Returns true in a child, which is root in a namespace of @owner's. Ids 0 to 9 are mapped. */
static bool fork_into_namespace(struct child *child, uid_t owner, uid_t first_id)
{
	char path[64];

	if (fork_child(child)) {
		switch_user(owner);
		require(!unshare(CLONE_NEWUSER));
		send_value(child, 0);
		receive_value(child);
		switch_user(0);
		return true;
	}
	receive_value(child);
	snprintf(path, sizeof(path), "/proc/%d/uid_map", child->pid);
	require(!write_text(path, "0 %u 10", first_id));
	snprintf(path, sizeof(path), "/proc/%d/gid_map", child->pid);
	require(!write_text(path, "0 %u 10", first_id));
	send_value(child, 0);
	return false;
}

/* Has the child try each administrator's command, on a fixture set up by the parent. */
static void expect_no_privilege(struct __test_metadata *_metadata, struct child *child)
{
	struct fixture f;

	for_each_command(c) {
		char *before;

		if (!c->for_admins)
			continue;
		fixture_begin(&f, c->number);
		before = describe_host();
		send_value(child, c->number);
		require(write(child->channel, &f.arg, c->size) == (ssize_t)c->size);
		EXPECT_FOR(c, -EPERM, receive_value(child));
		EXPECT_FOR(c, true, host_unchanged(before));
		free(before);
		fixture_end(&f);
	}
	kill_child(child);
}

static _Noreturn void make_calls_for_parent(struct child *parent)
{
	union argument arg;

	get_info();
	count_of(HETSCHED_LIST_TASKS);
	for (;;) {
		unsigned int command = receive_value(parent);

		require(read(parent->channel, &arg, sizeof(arg)) > 0);
		send_value(parent, call_once(command, &arg));
	}
}

TEST_F(users, a_plain_user_may_look_but_not_administer)
{
	struct child child;

	SKIP_UNLESS_ROOT();
	if (fork_child(&child)) {
		switch_user(ALICE);
		make_calls_for_parent(&child);
	}
	expect_no_privilege(_metadata, &child);
}

TEST_F(users, root_of_a_user_namespace_may_not_administer)
{
	struct child child;

	SKIP_UNLESS_NAMESPACES(0);
	if (fork_into_namespace(&child, ALICE, ALICE))
		make_calls_for_parent(&child);
	expect_no_privilege(_metadata, &child);
}

static int try_task_as(uid_t uid, gid_t gid, gid_t extra)
{
	struct child child;
	struct task task;

	if (fork_child(&child)) {
		require(!setgroups(1, &extra) && !setgid(gid) && !setuid(uid));
		_exit(-try_task(&task, any_custom()));
	}
	return -reap(&child);
}

TEST_F(users, a_restricted_unit_is_for_its_group_and_root)
{
	struct hetsched_unit unit = unit_named("staff");

	SKIP_UNLESS_ROOT();
	unit.flags = HETSCHED_UNIT_RESTRICTED;
	unit.gid = STAFF;
	unit.slots = 8;
	add_this_unit(unit);
	EXPECT_EQ(-EACCES, try_task_as(ALICE, ALICE, BOB));
	EXPECT_EQ(0, try_task_as(ALICE, STAFF, BOB));
	EXPECT_EQ(0, try_task_as(ALICE, ALICE, STAFF));
	EXPECT_EQ(0, try_task_as(0, 0, 0));

	add_unit("open");
	EXPECT_EQ(0, try_task_as(ALICE, ALICE, BOB));
}

/* The user who is charged for a task of subordinate id 5, in a namespace of @owner's. */
static uid_t user_charged(uid_t owner, bool nested)
{
	struct child child;
	uid_t uid;

	if (fork_into_namespace(&child, owner, SUBORDINATE)) {
		switch_user(5);
		require(!nested || !unshare(CLONE_NEWUSER));
		send_value(&child, new_holder().id);
		_exit(receive_value(&child));
	}
	uid = listed_task(receive_value(&child)).uid;
	kill_child(&child);
	return uid;
}

TEST_F(users, subordinate_ids_count_as_their_owner_unless_that_is_root)
{
	SKIP_UNLESS_NAMESPACES(0);
	add_unit("one");
	EXPECT_EQ(ALICE, user_charged(ALICE, false));
	EXPECT_EQ(ALICE, user_charged(ALICE, true));
	EXPECT_EQ(SUBORDINATE + 5, user_charged(0, false));
}

TEST_F(users, listed_ids_are_those_of_the_callers_namespaces)
{
	struct child outer, inner;
	struct task outside;
	__u64 id;

	SKIP_UNLESS_NAMESPACES(CLONE_NEWPID);
	add_unit("one");
	outside = new_holder();
	if (fork_into_namespace(&outer, ALICE, ALICE)) {
		require(!unshare(CLONE_NEWPID));
		if (fork_child(&inner)) {
			id = new_waiter().id;
			EXPECT_EQ(1, listed_task(id).pid);
			EXPECT_EQ(0, listed_task(id).uid);
			EXPECT_EQ(0, listed_task(outside.id).pid);
			EXPECT_EQ(read_number("/proc/sys/kernel/overflowuid", ""),
				  listed_task(outside.id).uid);
			send_value(&inner, id);
			_exit(receive_value(&outer));
		}
		send_value(&outer, receive_value(&inner));
		send_value(&outer, inner.pid);
		_exit(reap(&inner));
	}
	id = receive_value(&outer);
	EXPECT_EQ(receive_value(&outer), listed_task(id).pid);
	EXPECT_EQ(ALICE, listed_task(id).uid);
	send_value(&outer, 0);
	EXPECT_EQ(0, reap(&outer));
}
