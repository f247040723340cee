# SPDX-License-Identifier: GPL-2.0

obj-m += hetsched.o

hetsched-y := $(addprefix kernel/sched/, admin.o balance.o dispatch.o evict.o fair.o \
	group.o index.o list.o memory.o place.o preempt.o request.o rule.o slice.o state.o \
	task.o wait.o watch.o)
hetsched-y += $(addprefix drivers/hetsched/, abi.o file.o host.o identity.o ioctl.o watch.o)

ccflags-y := -I$(src)/include/uapi -I$(src)/kernel -I$(src)/drivers
