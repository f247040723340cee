/* SPDX-License-Identifier: GPL-2.0 */
/* HETSCHED_OUTSIDER_ADD, HETSCHED_CHARGE and a unit's policy for outsiders. */

SUITE(outsiders)

/* A process of @uid's that does nothing. As root, it is in the group STAFF too. */
static void fork_idler(struct child *child, uid_t uid)
{
	if (fork_child(child)) {
		if (uid != geteuid())
			require(!setgroups(1, &(gid_t){ STAFF }) && !setresgid(uid, uid, uid) &&
				!setresuid(uid, uid, uid));
		send_value(child, 0);
		receive_value(child);
	}
	receive_value(child);
}

/* Returns the excess, or a negative errno. */
static __s64 charge(struct task *outsider, __u64 device_ns, __u32 busy)
{
	struct hetsched_charge arg = SIZED(hetsched_charge, .device_ns = device_ns, .busy = busy);

	return host_call(outsider->fd, HETSCHED_CHARGE, &arg) ?: (__s64)arg.excess_ns;
}

static int add_outsider(int fd, pid_t pid, __u32 unit)
{
	return host_call(fd, HETSCHED_OUTSIDER_ADD,
			 &SIZED(hetsched_process, .pid = pid, .unit = unit));
}

TEST_F(outsiders, an_older_program_leaves_the_units_policy_alone)
{
	struct hetsched_unit unit = unit_named("one");

	EXPECT_NE(0, get_info().features & HETSCHED_FEATURE_OUTSIDERS);
	unit.outsiders = HETSCHED_OUTSIDERS_KILL;
	unit = listed_unit(add_this_unit(unit));
	EXPECT_EQ(HETSCHED_OUTSIDERS_KILL, unit.outsiders);

	unit.outsiders = HETSCHED_OUTSIDERS_REPORT;
	unit.size = offsetof(struct hetsched_unit, outsiders);
	ASSERT_EQ(0, call_once(HETSCHED_UNIT_SET, &unit));
	EXPECT_EQ(HETSCHED_OUTSIDERS_KILL, listed_unit(unit.id).outsiders);
	unit.size = sizeof(unit);
	ASSERT_EQ(0, call_once(HETSCHED_UNIT_SET, &unit));
	EXPECT_EQ(HETSCHED_OUTSIDERS_REPORT, listed_unit(unit.id).outsiders);
}

static void *report_tid(void *tid)
{
	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	pause();
	return NULL;
}

TEST_F(outsiders, only_a_live_process_can_be_added)
{
	struct hetsched_setup setup = any_custom();
	__u32 unit = add_unit("one");
	pid_t tid = 0;
	int fd = open_file();
	struct child child;
	pthread_t thread;
	siginfo_t status;

	fork_idler(&child, geteuid());
	EXPECT_EQ(-EINVAL, add_outsider(fd, 0, unit));
	EXPECT_EQ(-EINVAL, add_outsider(fd, -1, unit));
	EXPECT_EQ(-ESRCH, add_outsider(fd, NO_SUCH_ID, unit));
	EXPECT_EQ(-ENODEV, add_outsider(fd, child.pid, NO_SUCH_ID));
	ASSERT_EQ(0, pthread_create(&thread, NULL, report_tid, &tid));
	ASSERT_TRUE(eventually(__atomic_load_n(&tid, __ATOMIC_ACQUIRE)));
	EXPECT_EQ(-ESRCH, add_outsider(fd, tid, unit));
	kill(child.pid, SIGKILL);
	ASSERT_EQ(0, waitid(P_PID, child.pid, &status, WEXITED | WNOWAIT));
	EXPECT_EQ(-ESRCH, add_outsider(fd, child.pid, unit));

	/* The file still stands for its opener. */
	ASSERT_EQ(0, host_call(fd, HETSCHED_SETUP, &setup));
	EXPECT_EQ(getpid(), listed_task(setup.id).pid);
	EXPECT_EQ(0, count_of(HETSCHED_LIST_OUTSIDERS));
}

TEST_F(outsiders, are_not_tasks)
{
	struct hetsched_setup setup = any_custom();
	__u32 unit = add_unit("one");
	struct task outsider = new_outsider(getppid(), unit);
	struct task task = new_holder();

	EXPECT_EQ(-EBUSY, add_outsider(outsider.fd, getpid(), unit));
	EXPECT_EQ(-EBUSY, add_outsider(task.fd, getppid(), unit));
	EXPECT_EQ(-EBUSY, host_call(outsider.fd, HETSCHED_SETUP, &setup));
	EXPECT_EQ(-ENXIO, acquire(&outsider));
	EXPECT_EQ(-ENXIO, charge(&task, MS, 0));
	EXPECT_EQ(-ESRCH, revoke_task(outsider.id));
	EXPECT_EQ(1, count_of(HETSCHED_LIST_TASKS));
	EXPECT_EQ(getppid(), listed_outsider(outsider.id).pid);

	ASSERT_EQ(0, set_switch(HETSCHED_SWITCH_OFF));
	EXPECT_EQ(-ESHUTDOWN, charge(&outsider, MS, 0));
	ASSERT_EQ(0, set_switch(0));
	EXPECT_EQ(0, charge(&outsider, MS, 0));
	ASSERT_EQ(0, remove_unit(unit));
	EXPECT_EQ(-EIDRM, charge(&outsider, MS, 0));
	EXPECT_EQ(MS, listed_outsider(outsider.id).runtime_ns);
	host_close(outsider.fd);
	EXPECT_TRUE(eventually(!count_of(HETSCHED_LIST_OUTSIDERS)));
}

TEST_F(outsiders, are_charged_to_the_processs_user_even_after_its_exit)
{
	struct hetsched_charge arg = SIZED(hetsched_charge, .flags = HETSCHED_OUTSIDER_MPS,
					   .device_ns = SECOND, .bytes = 1234, .busy = 5000);
	struct hetsched_rule rule = SIZED(hetsched_rule, .type = HETSCHED_GROUP_GID, .id = STAFF,
					  .value = 300);
	__u64 before = listed_total("charged", ALICE, NULL).outside_ns;
	struct hetsched_outsider listed;
	struct hetsched_group group;
	struct task outsider;
	struct child child;
	__u32 unit;

	SKIP_UNLESS_ROOT();
	unit = add_unit("charged");
	ASSERT_EQ(0, call_once(HETSCHED_RULE_SET, &rule));
	fork_idler(&child, ALICE);
	outsider = new_outsider(child.pid, unit);
	ASSERT_EQ(0, host_call(outsider.fd, HETSCHED_CHARGE, &arg));

	listed = listed_outsider(outsider.id);
	EXPECT_EQ(child.pid, listed.pid);
	EXPECT_EQ(ALICE, listed.uid);
	EXPECT_EQ(unit, listed.unit);
	EXPECT_EQ(HETSCHED_OUTSIDER_MPS, listed.flags);
	EXPECT_EQ(HETSCHED_LOAD_SCALE, listed.busy);
	EXPECT_EQ(1234, listed.bytes);
	EXPECT_STREQ("bypass", listed.name);

	kill_child(&child);
	EXPECT_EQ(0, charge(&outsider, SECOND, 0));
	group = listed_group(listed_outsider(outsider.id).group);
	EXPECT_EQ(ALICE, group.uid);
	EXPECT_EQ(2 * SECOND, group.runtime_ns);
	EXPECT_EQ(STAFF, listed_group(group.parent).uid);
	EXPECT_EQ(2 * SECOND, listed_usage(unit).busy_ns);
	EXPECT_EQ(before + 2 * SECOND, listed_total("charged", ALICE, NULL).outside_ns);
}

TEST_F(outsiders, have_an_excess_only_beside_a_busy_task_which_never_waits_for_them)
{
	struct task outsider, holder;
	struct child child;

	SKIP_UNLESS_ROOT();
	fork_idler(&child, ALICE);
	outsider = new_outsider(child.pid, add_unit("one"));
	for (int i = 0; i < 10; i++) {
		EXPECT_EQ(0, charge(&outsider, SECOND, HETSCHED_LOAD_SCALE));
	}
	holder = new_holder();
	EXPECT_TRUE(eventually(charge(&outsider, 10 * MS, 800) > 0));
	EXPECT_FALSE(host_attention(holder.fd));
	ASSERT_EQ(0, release(&holder));
	EXPECT_TRUE(eventually(!charge(&outsider, 10 * MS, 800)));
	kill_child(&child);
}

TEST_F(outsiders, pids_are_those_of_the_callers_namespace)
{
	struct child parent, init, idler;
	struct task hidden, inner;
	int status;
	__u32 unit;

	SKIP_UNLESS_ROOT();
	unit = add_unit("one");
	hidden = new_outsider(getppid(), unit);
	if (fork_child(&parent)) {
		if (unshare(CLONE_NEWPID))
			_exit(KSFT_SKIP);
		if (!fork_child(&init))
			_exit(reap(&init));
		fork_idler(&idler, ALICE);
		inner = new_outsider(idler.pid, unit);
		require(listed_outsider(inner.id).pid == idler.pid);
		require(listed_outsider(inner.id).uid == ALICE);
		require(listed_outsider(hidden.id).unit == unit);
		require(!listed_outsider(hidden.id).pid && !listed_outsider(hidden.id).name[0]);
		_exit(0);
	}
	status = reap(&parent);
	if (status == KSFT_SKIP)
		SKIP(return, "cannot make a pid namespace here");
	EXPECT_EQ(0, status);
}
