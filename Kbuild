# SPDX-License-Identifier: GPL-2.0

obj-m += hetsched.o

hetsched-y := $(addprefix kernel/sched/, admin.o allow.o attach.o balance.o bucket.o budget.o \
	charge.o claim.o contend.o defer.o dispatch.o evict.o exchange.o fair.o footprint.o \
	gap.o grant.o group.o index.o job.o list.o memory.o outsider.o overlap.o party.o \
	pattern.o pick.o place.o preempt.o quota.o reclaim.o remainder.o request.o room.o rule.o \
	setup.o sharer.o slack.o slice.o state.o tally.o task.o throttle.o tick.o total.o turn.o \
	user.o wait.o watch.o)
hetsched-y += $(addprefix drivers/hetsched/, abi.o file.o host.o identity.o ioctl.o threads.o \
	watch.o)

ccflags-y := -I$(src)/include/uapi -I$(src)/kernel -I$(src)/drivers
