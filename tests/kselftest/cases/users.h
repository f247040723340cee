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

static bool has_sys_admin(void)
{
	struct child child;

	if (fork_child(&child))
		_exit(!!unshare(CLONE_NEWPID));
	return !reap(&child);
}

#define SKIP_UNLESS_SYS_ADMIN()							\
	do {									\
		if (!has_sys_admin())						\
			SKIP(return, "it takes CAP_SYS_ADMIN to make a container");	\
	} while (0)

/* Returns true in a child, which is root in a new pid namespace, without CAP_SYS_ADMIN. */
static bool fork_into_container(struct child *child)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	struct child init;

	if (!fork_child(child))
		return false;
	require(!unshare(CLONE_NEWPID));
	if (!fork_child(&init))
		_exit(reap(&init));
	require(!syscall(SYS_capget, &header, sets));
	sets[0].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	require(!syscall(SYS_capset, &header, sets));
	return true;
}

TEST_F(users, root_of_a_container_may_not_administer)
{
	struct child child;

	SKIP_UNLESS_SYS_ADMIN();
	if (fork_into_container(&child))
		make_calls_for_parent(&child);
	expect_no_privilege(_metadata, &child);
}

static struct task new_named_holder(const char *name)
{
	struct hetsched_setup setup = any_custom();
	struct task task;

	copy_text(setup.name, sizeof(setup.name), name);
	setup.memory = 1;
	require(!try_task(&task, setup));
	return task;
}

/* The first event of the task, as read through @fd. */
static struct hetsched_event first_event(int fd, __u64 task)
{
	struct hetsched_event events[64];
	struct hetsched_list list = SIZED(hetsched_list, .what = HETSCHED_LIST_EVENTS,
					  .record_size = sizeof(*events),
					  .records = (uintptr_t)events);

	for (;;) {
		list.count = ARRAY_SIZE(events);
		require(!host_call(fd, HETSCHED_LIST, &list));
		for (__u32 i = 0; i < list.count; i++)
			if (events[i].task == task)
				return events[i];
		require(list.cursor);
	}
}

static __u64 run_to_its_end(const char *name)
{
	struct task task = new_named_holder(name);

	host_close(task.fd);
	require(eventually(!listed_task(task.id).id));
	return task.id;
}

TEST_F(users, a_container_sees_no_details_of_tasks_outside_it)
{
	__u32 nobody = read_number("/proc/sys/kernel/overflowuid", "");
	__u64 ended, neighbours, inside;
	struct child child;
	struct task outside;
	__u32 unit;
	int fd;

	SKIP_UNLESS_SYS_ADMIN();
	unit = add_unit("one");
	/* This namespace's number is likely to be reused by the next. */
	if (fork_into_container(&child)) {
		send_value(&child, run_to_its_end("neighbour"));
		_exit(0);
	}
	neighbours = receive_value(&child);
	ASSERT_EQ(0, reap(&child));
	ended = run_to_its_end("ended");
	outside = new_named_holder("outside");
	ASSERT_EQ(0, revoke_task(outside.id));

	if (fork_into_container(&child)) {
		struct hetsched_task bare = SIZED(hetsched_task, .id = outside.id, .unit = unit,
						  .state = HETSCHED_STATE_REVOKED, .uid = nobody);
		struct hetsched_task listed = listed_task(outside.id);
		const __u64 hidden[] = { outside.id, ended, neighbours };

		fd = open_file();
		require(!memcmp(&bare, &listed, sizeof(bare)));
		require(!listed_usage(unit).last_name[0]);
		for (size_t i = 0; i < ARRAY_SIZE(hidden); i++) {
			struct hetsched_event event = first_event(fd, hidden[i]);

			require(!event.name[0] && !event.pid && event.uid == nobody);
		}
		require(!strcmp("own", first_event(fd, run_to_its_end("own")).name));
		inside = new_named_holder("inside").id;
		require(!strcmp("inside", listed_task(inside).name));
		send_value(&child, inside);
		_exit(receive_value(&child));
	}
	inside = receive_value(&child);
	EXPECT_STREQ("inside", listed_task(inside).name);
	EXPECT_STREQ("outside", listed_usage(unit).last_name);
	EXPECT_STREQ("neighbour", first_event(outside.fd, neighbours).name);
	send_value(&child, 0);
	EXPECT_EQ(0, reap(&child));
}

static int migrate_as(uid_t uid, __u64 task, __u32 unit)
{
	struct child child;

	if (fork_child(&child)) {
		switch_user(uid);
		_exit(-migrate(task, unit));
	}
	return -reap(&child);
}

TEST_F(users, a_user_may_migrate_their_own_task_to_a_unit_that_is_open_to_them)
{
	struct hetsched_unit staff = unit_named("staff"), draining = unit_named("draining");
	struct hetsched_setup setup = any_custom();
	struct child child;
	struct task task;
	__u32 second;
	__u64 id;

	SKIP_UNLESS_ROOT();
	add_unit("first");
	if (fork_child(&child)) {
		switch_user(ALICE);
		setup.flags = HETSCHED_SETUP_OFFERS;
		require(!try_task(&task, setup));
		send_value(&child, task.id);
		receive_value(&child);
		require(!checkpoint(&task, 0) && !move(&task, 0));
		send_value(&child, task.grant.unit);
		_exit(0);
	}
	id = receive_value(&child);
	staff.flags = HETSCHED_UNIT_RESTRICTED;
	staff.gid = STAFF;
	draining.flags = HETSCHED_UNIT_DRAINING;
	second = add_unit("second");

	EXPECT_EQ(-EPERM, migrate_as(BOB, id, second));
	EXPECT_EQ(-EXDEV, migrate_as(ALICE, id, add_this_unit(staff)));
	EXPECT_EQ(-EXDEV, migrate_as(ALICE, id, add_this_unit(draining)));
	ASSERT_EQ(0, migrate_as(ALICE, id, second));
	send_value(&child, 0);
	EXPECT_EQ(second, receive_value(&child));
	EXPECT_EQ(0, reap(&child));
}
