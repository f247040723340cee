// SPDX-License-Identifier: GPL-2.0
/*
 * Compile-time checks of the ABI. Each line records where a struct ended in a
 * release, so that a field added anywhere but after that fails the build. Add
 * lines; never change one.
 */
#include <linux/build_bug.h>
#include <linux/hetsched.h>
#include <linux/stddef.h>

#define HS_ASSERT_END(type, member, end) \
	static_assert(offsetofend(struct hetsched_##type, member) == (end))

HS_ASSERT_END(page, pad, 8);
HS_ASSERT_END(info, pad, 48);
HS_ASSERT_END(setup, units, 344);
HS_ASSERT_END(hint, move_ns, 48);
HS_ASSERT_END(wait, pad, 48);
HS_ASSERT_END(leave, seq, 16);
HS_ASSERT_END(unit, identity, 224);
HS_ASSERT_END(target, pad, 24);
HS_ASSERT_END(weight, path, 280);
HS_ASSERT_END(switch, flags, 8);
HS_ASSERT_END(list, records, 40);
HS_ASSERT_END(usage, revocations, 112);
HS_ASSERT_END(task, migrations, 136);
HS_ASSERT_END(group, recent_ns, 64);
HS_ASSERT_END(account, revocations, 64);
HS_ASSERT_END(event, name, 96);
HS_ASSERT_END(rule, path, 320);
HS_ASSERT_END(page, sharing, 12);
HS_ASSERT_END(setup, job, 352);
HS_ASSERT_END(report, pad, 32);
HS_ASSERT_END(unit, memory_wait_ns, 240);
HS_ASSERT_END(memory, reclaimable, 96);
HS_ASSERT_END(footprint, parks, 120);
HS_ASSERT_END(unit, pad2, 248);
HS_ASSERT_END(process, name, 56);
HS_ASSERT_END(charge, excess_ns, 40);
HS_ASSERT_END(outsider, runtime_ns, 88);
HS_ASSERT_END(total, path, 360);
HS_ASSERT_END(info, fault, 176);
HS_ASSERT_END(hint, threads, 80);
