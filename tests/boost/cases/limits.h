/* SPDX-License-Identifier: GPL-2.0 */
/* A boost changes when a thread runs, not how much. */

static void work_briefly(struct actor *self __attribute__((unused)))
{
	burn(SLICE / 5);
}

/* A hog's job: has @other ask for the whole CPU, in pieces that each earn a new boost. */
static void wake_for_ever(struct actor *self)
{
	for (;;) {
		post(self->other, work_briefly);
		while (sem_trywait(&self->other->done))
			;
	}
}

/* The holder's CPU time, in percent of what @hog gets meanwhile. */
static __u64 greedy_share(struct actor *holder, struct actor *hog)
{
	__u64 holder_start = cpu_ns(holder), hog_start = cpu_ns(hog);

	keep_lag();
	hog->other = holder;
	post(hog, wake_for_ever);
	while (cpu_ns(holder) - holder_start + cpu_ns(hog) - hog_start < 100 * SLICE)
		sleep_ns(10 * SLICE);
	return 100 * (cpu_ns(holder) - holder_start) / (cpu_ns(hog) - hog_start + 1);
}

SCENE(a_holder_gets_no_more_than_its_share)
{
	struct actor *hog = new_hog("a");

	EXPECT_GE(125, greedy_share(new_holding_sleeper("a"), hog));
}

SCENE(its_group_gets_no_more_than_its_share)
{
	struct actor *hog = new_hog("a");

	set_group("b", "cpu.weight", "50");
	EXPECT_GE(70, greedy_share(new_holding_sleeper("b/inner"), hog));
}

SCENE(a_throttled_group_stays_throttled)
{
	struct actor *hog = new_hog("a"), *holder = new_holding_sleeper("b/inner");

	/* By weight, the holder could have nearly all. Its quota is a ninth of the hog's time. */
	set_group("b", "cpu.weight", "10000");
	set_group("b", "cpu.max", "10000 100000");
	EXPECT_GE(30, greedy_share(holder, hog));
	EXPECT_LT(0, read_group("b", "cpu.stat", "nr_throttled"));
	set_group("b", "cpu.max", "max");
}

static void work_and_requeue(struct actor *self)
{
	work_briefly(self);
	requeue(self);
}

/*
 * A hog's job: wakes @other again and again, until it is no longer first. The
 * results are how much more CPU time than the hog it got, without and with its
 * last piece of work, which has any length if the guest was stalled.
 */
static void wake_until_refused(struct actor *self)
{
	struct actor *holder = self->other;
	__s64 start = cpu_ns(holder) - cpu_ns(self), before, after = 0;
	int left = 50;

	do {
		before = after;
		wake_other(self);
		after = cpu_ns(holder) - cpu_ns(self) - start;
	} while (self->result[0] && --left && !sem_trywait(&holder->done));

	self->result[0] = before > 0 ? before : 0;
	self->result[1] = after > 0 ? after : 0;
}

/* The medians of a job's two results, and the least of the first. */
struct bounds {
	__u64 low, high, least;
};

/* Runs the hog's @job, which wakes @holder for @holder_job, and takes the results of @reporter. */
static struct bounds measure(struct actor *hog, job_fn job, struct actor *holder,
			     job_fn holder_job, const struct actor *reporter)
{
	__u64 low[ROUNDS], high[ROUNDS];
	struct bounds bounds;

	hog->other = holder;
	hog->other_job = holder_job;
	holder->other = hog;
	for (int round = 0; round < ROUNDS; round++) {
		forget_lag(holder);
		/* Any debt is repaid meanwhile. */
		sleep_ns(6 * SLICE);
		run(hog, job);
		finish(holder);
		low[round] = reporter->result[0];
		high[round] = reporter->result[1];
	}
	bounds.low = median(low, ROUNDS);
	bounds.high = median(high, ROUNDS);
	bounds.least = low[0];
	printf("# %.2f to %.2f slices\n", (double)bounds.low / SLICE, (double)bounds.high / SLICE);
	fflush(stdout);
	return bounds;
}

/*
 * Beside one hog, a thread that is a slice ahead of its share has had two more
 * than the hog. Under classic CFS, one of the two is a sleeper's credit.
 */
SCENE(a_holder_may_get_one_slice_ahead)
{
	struct actor *hog = new_hog("a"), *holder = new_holding_sleeper("a");
	struct bounds lead;

	set_policy(holder, SCHED_OTHER, 5 * SLICE);
	lead = measure(hog, wake_until_refused, holder, work_briefly, hog);
	EXPECT_GE(5 * SLICE / 2, lead.low);
	EXPECT_LE(SLICE, lead.high);
}

/* Alone in its group, the thread itself is never ahead. */
SCENE(its_group_may_get_one_slice_ahead)
{
	struct actor *hog = new_hog("a"), *holder = new_holding_sleeper("b/inner");
	struct bounds lead = measure(hog, wake_until_refused, holder, work_briefly, hog);

	EXPECT_GE(5 * SLICE / 2, lead.low);
	EXPECT_LE(SLICE, lead.high);
}

/* A requeue clamps the lag, and the more tightly the shorter the slice is. */
SCENE(requeueing_does_not_shed_the_debt)
{
	struct actor *hog = new_hog("a"), *holder = new_holding_sleeper("a");

	SKIP_UNLESS_EEVDF();
	keep_lag();
	set_policy(holder, SCHED_OTHER, 200 * US);
	EXPECT_GE(4 * SLICE, measure(hog, wake_until_refused, holder, work_and_requeue, hog).low);
}

/* The results are the CPU time that it had used before and after the hog first ran. */
static void spin_until_preempted(struct actor *self)
{
	__u64 spins = hog_spins(), start = cpu_ns(self), used = 0;

	do {
		self->result[0] = used;
		used = cpu_ns(self) - start;
	} while (hog_spins() == spins);
	self->result[1] = cpu_ns(self) - start;
}

SCENE(a_boost_lasts_a_base_slice_however_long_the_own_slice)
{
	struct actor *hog = new_hog("a"), *holder = new_holding_sleeper("a");
	struct bounds length;

	SKIP_UNLESS_EEVDF();
	/* A shorter slice beside the holder's would end its turn early. */
	set_policy(hog, SCHED_OTHER, 4 * SLICE);
	set_policy(holder, SCHED_OTHER, 5 * SLICE);
	length = measure(hog, wake_other, holder, spin_until_preempted, holder);
	EXPECT_GE(3 * SLICE / 2, length.low);
	EXPECT_LE(3 * SLICE / 4, length.high);
}

/*
 * Gets ahead, so that the yield costs nothing more, and yields. The results are
 * the CPU time that the hog got meanwhile.
 */
static void work_and_yield(struct actor *self)
{
	__u64 start = cpu_ns(self->other);

	burn(SLICE / 2);
	sched_yield();
	self->result[0] = cpu_ns(self->other) - start;
	self->result[1] = self->result[0];
}

SCENE(a_yield_ends_the_boost)
{
	struct actor *hog = new_hog("a"), *holder = new_holding_sleeper("a");

	EXPECT_LT(0, measure(hog, wake_other, holder, work_and_yield, holder).least);
}

/* When this job ends, the test wakes, and so the scheduler picks again. */
static void wake_and_requeue(struct actor *self)
{
	wake_other(self);
	requeue(self->other);
}

SCENE(a_requeue_does_not_undo_a_yield)
{
	struct actor *hog = new_hog("a"), *holder = new_holding_sleeper("a");

	SKIP_UNLESS_EEVDF();
	keep_lag();
	EXPECT_LE(SLICE / 4, measure(hog, wake_and_requeue, holder, work_and_yield, holder).high);
}
