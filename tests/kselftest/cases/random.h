/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Threads that share a few files make random calls, mostly plausible ones, and
 * close and map the files under each other. SEED and CALLS vary the run.
 */

SUITE(random_calls)

#define RANDOM_THREADS	4
#define RANDOM_FILES	11
#define RANDOM_FOOTPRINTS 3	/* of those files */
#define RANDOM_OUTSIDERS 2	/* likewise */

struct worker {
	pthread_t thread;
	unsigned short seed[3];
	long calls;
	long successes[NR_COMMANDS];
	int unexpected_errno;
};

/* Ids returned by earlier calls. The threads race on them on purpose. */
static int random_files[RANDOM_FILES];
static _Atomic __u64 random_tasks[RANDOM_FILES], random_seqs[RANDOM_FILES];
static _Atomic __u32 random_units[3];

static __u32 below(struct worker *worker, __u32 bound)
{
	return nrand48(worker->seed) % bound;
}

static bool is_documented(int error)
{
	static const int errors[] = {
		E2BIG, EOPNOTSUPP, EINVAL, EFAULT, EACCES, ENODEV, EFBIG, EIDRM, ESRCH, EEXIST,
		ENOSPC, ENXIO, EBUSY, EDEADLK, ESTALE, ENOMSG, EXDEV, EAGAIN, ETIMEDOUT,
		ECANCELED, ESHUTDOWN,
	};

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (errors[i] == error)
			return true;
	return false;
}

static void generate(struct worker *w, const struct command *c, int file, int unit,
		     union argument *arg)
{
	static const int values[] = { 500, 400000, 400000, 70 };	/* for each setting */
	static char sink[HETSCHED_MAX_LIST];
	__u32 flags = below(w, 16) & c->flags;
	__u64 task = random_tasks[file];

	switch (c->number) {
	case HETSCHED_LIST:
		arg->list = list_into(sink, below(w, HETSCHED_LIST_TOTALS + 1),
				      8 << below(w, 6), 1 + below(w, 8));
		break;
	case HETSCHED_SETUP:
		if (file >= RANDOM_FILES - RANDOM_OUTSIDERS)
			break;
		if (file < RANDOM_FOOTPRINTS) {
			arg->setup = footprint_on(random_units[unit]);
			arg->setup.job = below(w, 2);
			arg->setup.memory = arg->setup.job * 90;
			flags = arg->setup.flags;
			break;
		}
		if (below(w, 2)) {
			arg->setup = overlapping(random_units[unit], 1 + below(w, 2));
			flags = arg->setup.flags;
			break;
		}
		flags &= ~(HETSCHED_SETUP_OVERLAP | HETSCHED_SETUP_FOOTPRINT);
		arg->setup = any_custom();
		arg->setup.memory = below(w, 80);
		arg->setup.units[0] = below(w, 6) ? 0 : random_units[unit];
		break;
	case HETSCHED_HINT:
		arg->hint = SIZED(hetsched_hint, .unit = random_units[unit],
				  .rate = 1ULL << below(w, 64), .left_ns = 1ULL << below(w, 64),
				  .switch_ns = 1ULL << below(w, 24), .move_ns = below(w, MS));
		break;
	case HETSCHED_REPORT:
		arg->report = SIZED(hetsched_report, .device_ns = 1ULL << below(w, 64),
				    .busy = below(w, 2000), .demand = below(w, 2000));
		break;
	case HETSCHED_MEMORY:
		arg->memory = SIZED(hetsched_memory, .bytes = below(w, 60), .want = below(w, 60),
				    .free = below(w, 60), .idle_ns = below(w, 2) * HOUR);
		flags = below(w, 2) ? below(w, 32) : 0;
		break;
	case HETSCHED_OUTSIDER_ADD:
		arg->process.pid = file < RANDOM_FILES - RANDOM_OUTSIDERS ? NO_SUCH_ID : getppid();
		arg->process.unit = random_units[unit];
		break;
	case HETSCHED_CHARGE:
		arg->charge = SIZED(hetsched_charge, .device_ns = 1ULL << below(w, 64),
				    .bytes = 1ULL << below(w, 64), .busy = below(w, 2000));
		break;
	case HETSCHED_CHECKPOINT:
	case HETSCHED_MOVE:
		arg->wait.seq = random_seqs[file];
		break;
	case HETSCHED_UNIT_ADD:
	case HETSCHED_UNIT_SET:
		arg->unit = unit_named((char []){ 'a' + unit, 0 });
		arg->unit.id = c->number == HETSCHED_UNIT_SET ? random_units[unit] : 0;
		arg->unit.slots = 1 + below(w, 2);
		arg->unit.overrun = below(w, HETSCHED_OVERRUN_KILL);
		arg->unit.memory = below(w, 2) * 100;
		arg->unit.slice_ns = 100 * US << below(w, 5);
		arg->unit.hold_limit_ns = MS << below(w, 5);
		break;
	case HETSCHED_UNIT_REMOVE:
		arg->target.unit = below(w, 4) ? NO_SUCH_ID : random_units[unit];
		break;
	case HETSCHED_WEIGHT_SET:
		arg->weight.weight = below(w, 3) * 500;
		break;
	case HETSCHED_RULE_SET:
		arg->rule.type = below(w, 2) * HETSCHED_GROUP_GID;
		arg->rule.setting = below(w, HETSCHED_SETTING_MEMORY_LIMIT + 1);
		arg->rule.value = below(w, 3) * values[arg->rule.setting];
		arg->rule.unit[0] = below(w, 2) * ('a' + unit);
		break;
	case HETSCHED_MIGRATE:
		arg->target = SIZED(hetsched_target, .task = task, .unit = random_units[unit]);
		break;
	case HETSCHED_REVOKE:
	case HETSCHED_PARK:
		arg->target.task = task;
		break;
	case HETSCHED_SWITCH:
		flags = !below(w, 16);
		break;
	}
	arg->size = c->size;
	arg->flags = flags;
}

static bool waits(const struct command *c)
{
	return c->number >= HETSCHED_ACQUIRE && c->number <= HETSCHED_MOVE;
}

static void make_random_call(struct worker *w, int file)
{
	const struct command *c = &commands[below(w, 3) ? below(w, NR_COMMANDS) :
					    _IOC_NR(HETSCHED_ACQUIRE) + below(w, 3)];
	int unit = below(w, ARRAY_SIZE(random_units)), ret;
	union argument arg = {};
	__u64 records;

	generate(w, c, file, unit, &arg);
	records = arg.list.records;
	if (!below(w, 8))
		arg.bytes[below(w, c->size < 64 ? c->size : 64)] ^= 1 << below(w, 8);

	/* Whatever was garbled, the test must not hang, be killed or be overwritten. */
	if (waits(c))
		arg.wait.deadline_ns = now_ns() + below(w, 2 * MS);
	else if (c->number == HETSCHED_LIST)
		arg.list.records = records;
	else if (c->number == HETSCHED_UNIT_ADD || c->number == HETSCHED_UNIT_SET)
		arg.unit.overrun *= arg.unit.overrun != HETSCHED_OVERRUN_KILL;

	ret = host_call(random_files[file], c->number, &arg);
	if (ret) {
		/* EBADFD: the file was closed while this call was on its way. */
		if (!is_documented(-ret) && ret != -EBADFD)
			w->unexpected_errno = -ret;
		return;
	}
	w->successes[c - commands]++;
	if (waits(c))
		random_seqs[file] = arg.wait.seq;
	else if (c->number == HETSCHED_SETUP)
		random_tasks[file] = arg.setup.id;
	else if (c->number == HETSCHED_UNIT_ADD)
		random_units[unit] = arg.unit.id;
}

static void *run_worker(void *worker)
{
	struct worker *w = worker;

	for (long i = 0; i < w->calls; i++) {
		int file = below(w, RANDOM_FILES), fd;
		void *page;

		switch (below(w, 100)) {
		case 0:
			fd = open_file();
			dup2(fd, random_files[file]);
			close(fd);
			break;
		case 1:
			page = map_page(random_files[file], PROT_READ, MAP_SHARED);
			if (page != MAP_FAILED)
				munmap(page, getpagesize());
			break;
		case 2:
			readable(random_files[file], MS);
			break;
		default:
			make_random_call(w, file);
		}
	}
	return NULL;
}

static long setting(const char *name, long otherwise)
{
	return getenv(name) ? atol(getenv(name)) : otherwise;
}

TEST_F_TIMEOUT(random_calls, leave_the_host_sound, 3600)
{
	struct worker workers[RANDOM_THREADS] = {};
	long seed = setting("SEED", sizeof(long));
	struct hetsched_usage *usage;
	size_t count;

	TH_LOG("SEED=%ld", seed);
	for (int i = 0; i < RANDOM_FILES; i++)
		random_files[i] = open_file();
	for (int i = 0; i < RANDOM_THREADS; i++) {
		workers[i] = (struct worker){ .seed = { i, seed, seed >> 16 },
					      .calls = setting("CALLS", 15000) / RANDOM_THREADS };
		ASSERT_EQ(0, pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]));
	}
	for (int i = 0; i < RANDOM_THREADS; i++) {
		ASSERT_EQ(0, pthread_join(workers[i].thread, NULL));
		EXPECT_EQ(0, workers[i].unexpected_errno);
	}
	for_each_command(c) {
		long successes = 0;

		for (int i = 0; i < RANDOM_THREADS; i++)
			successes += workers[i].successes[c - commands];
		/* A move needs three calls in a row to go right, which is up to the scheduler. */
		EXPECT_FOR(c, true, successes || c->number == HETSCHED_MOVE);
	}

	for (int i = 0; i < RANDOM_FILES; i++)
		close(random_files[i]);
	EXPECT_TRUE(eventually(no_tasks_left()));
	usage = list_all(HETSCHED_LIST_USAGE, sizeof(*usage), &count);
	for (size_t i = 0; i < count; i++) {
		EXPECT_EQ(0, usage[i].running + usage[i].waiting + usage[i].memory);
	}
	free(usage);
	reset_host();
	add_unit("one");
	EXPECT_NE(0, new_holder().grant.seq);
}
