// SPDX-License-Identifier: MIT
/* What HETSCHED_LIST shows. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

#define BATCH 64

#define for_each_record(record, what)						\
	for (typeof(*record) *all = list_all(what, sizeof(*record), &count),	\
	     *start __attribute__((unused)) = record = all;			\
	     record < all + count || (free(all), false); record++)

void *list_all(__u32 what, size_t record_size, size_t *count)
{
	struct hetsched_list list = SIZED(hetsched_list, .what = what, .record_size = record_size);
	int fd = open_file();
	char *records = NULL;

	*count = 0;
	do {
		records = reallocarray(records, *count + BATCH, record_size);
		require(records);
		list.records = (uintptr_t)(records + *count * record_size);
		list.count = BATCH;
		require(!host_call(fd, HETSCHED_LIST, &list));
		*count += list.count;
	} while (list.cursor);
	host_close(fd);
	return records;
}

size_t count_of(__u32 what)
{
	size_t count;

	free(list_all(what, 8, &count));
	return count;
}

bool no_tasks_left(void)
{
	return !count_of(HETSCHED_LIST_TASKS) && !count_of(HETSCHED_LIST_FOOTPRINTS) &&
	       !count_of(HETSCHED_LIST_OUTSIDERS);
}

#define DEFINE_LOOKUP(type, what, key_type, key)			\
struct hetsched_##type listed_##type(key_type wanted)			\
{									\
	struct hetsched_##type *record, found = {};			\
	size_t count;							\
									\
	for_each_record(record, what)					\
		if (record->key == wanted)				\
			found = *record;				\
	return found;							\
}

DEFINE_LOOKUP(unit, HETSCHED_LIST_UNITS, __u32, id)
DEFINE_LOOKUP(usage, HETSCHED_LIST_USAGE, __u32, unit)
DEFINE_LOOKUP(task, HETSCHED_LIST_TASKS, __u64, id)
DEFINE_LOOKUP(group, HETSCHED_LIST_GROUPS, __u64, id)
DEFINE_LOOKUP(footprint, HETSCHED_LIST_FOOTPRINTS, __u64, id)
DEFINE_LOOKUP(outsider, HETSCHED_LIST_OUTSIDERS, __u64, id)

struct hetsched_total listed_total(const char *unit, uid_t uid, const char *path)
{
	struct hetsched_total *record, found = {};
	size_t count;

	for_each_record(record, HETSCHED_LIST_TOTALS)
		if (record->uid == uid && !strcmp(record->unit, unit) &&
		    (!path || !strcmp(record->path, path)))
			found = *record;
	return found;
}

char *describe_host(void)
{
	struct hetsched_footprint *footprint;
	struct hetsched_outsider *outsider;
	struct hetsched_usage *usage;
	struct hetsched_rule *rule;
	struct hetsched_unit *unit;
	struct hetsched_task *task;
	size_t count, length;
	char *text;
	FILE *out = open_memstream(&text, &length);

	require(out);
	fprintf(out, "#   state %u\n", get_info().state);
	for_each_record(unit, HETSCHED_LIST_UNITS)
		fprintf(out, "#   unit %u %s: flags %u, slots %u, overrun %u, slice %llu\n",
			unit->id, unit->name, unit->flags, unit->slots, unit->overrun,
			unit->slice_ns);
	for_each_record(usage, HETSCHED_LIST_USAGE)
		fprintf(out, "#   unit %u: running %u, waiting %u, memory %llu, grants %llu\n",
			usage->unit, usage->running, usage->waiting, usage->memory, usage->grants);
	for_each_record(task, HETSCHED_LIST_TASKS)
		fprintf(out, "#   task %llu %s: unit %u, state %u, switches %llu\n",
			task->id, task->name, task->unit, task->state, task->switches);
	for_each_record(footprint, HETSCHED_LIST_FOOTPRINTS)
		fprintf(out, "#   footprint %llu: unit %u, flags %u, bytes %llu\n", footprint->id,
			footprint->unit, footprint->flags, footprint->bytes);
	for_each_record(outsider, HETSCHED_LIST_OUTSIDERS)
		fprintf(out, "#   outsider %llu: unit %u, bytes %llu, runtime %llu\n", outsider->id,
			outsider->unit, outsider->bytes, outsider->runtime_ns);
	for_each_record(rule, HETSCHED_LIST_RULES)
		fprintf(out, "#   rule %u %u %s, unit %s: setting %u is %llu\n", rule->type,
			rule->id, rule->path, rule->unit, rule->setting, rule->value);
	fclose(out);
	return text;
}

bool host_unchanged(const char *before)
{
	char *after = describe_host();
	bool same = !strcmp(before, after);

	if (!same)
		fprintf(stderr, "# before:\n%s# after:\n%s", before, after);
	free(after);
	return same;
}

void reset_host(void)
{
	struct hetsched_rule *rule;
	struct hetsched_unit *unit;
	int fd = open_file();
	size_t count;

	require(!set_switch(0));
	for_each_record(unit, HETSCHED_LIST_UNITS)
		require(!remove_unit(unit->id));
	for_each_record(rule, HETSCHED_LIST_RULES) {
		rule->value = 0;
		require(!host_call(fd, HETSCHED_RULE_SET, rule));
	}
	host_close(fd);
}
