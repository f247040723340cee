# SPDX-License-Identifier: GPL-2.0

obj-m += hetsched.o

hetsched-y := $(addprefix kernel/sched/, admin.o allow.o attach.o backlog.o balance.o bucket.o \
	budget.o charge.o claim.o contend.o defer.o dispatch.o evict.o exchange.o fair.o fault.o \
	footprint.o gap.o grant.o group.o index.o job.o list.o memory.o outsider.o overlap.o \
	party.o pattern.o pick.o place.o preempt.o quota.o reclaim.o remainder.o request.o room.o \
	rule.o setup.o sharer.o slack.o slice.o state.o tally.o task.o throttle.o tick.o total.o \
	turn.o user.o wait.o watch.o)
hetsched-y += $(addprefix drivers/hetsched/, abi.o file.o host.o identity.o ioctl.o threads.o \
	watch.o)

ccflags-y := -I$(src)/include/uapi -I$(src)/kernel -I$(src)/drivers -I$(obj)/drivers
ccflags-y += $(if $(filter -std=gnu89,$(KBUILD_CFLAGS)),-std=gnu11)

# drivers/hetsched/probes.c explains features.h.
hs-features := drivers/hetsched/features.h
hs-probe = $(CC) $(c_flags) -Wno-error -Werror=implicit-function-declaration \
	-Werror=incompatible-pointer-types -fsyntax-only $<

quiet_cmd_hs_features = PROBE   $@
      cmd_hs_features = \
	for name in $$(sed -n 's/^$(pound)ifdef HS_PROBE_\([A-Z0-9_]*\).*/\1/p' $<); do \
		if $(hs-probe) -DHS_PROBE_$$name 2>/dev/null; then \
			echo "$(pound)define HS_HAVE_$$name"; \
		fi; \
	done >$@; \
	$(hs-probe)

$(obj)/$(hs-features): $(src)/drivers/hetsched/probes.c FORCE
	$(call if_changed_dep,hs_features)

targets += $(hs-features)
$(addprefix $(obj)/,$(hetsched-y)): $(obj)/$(hs-features)
$(addprefix $(obj)/,$(filter kernel/%,$(hetsched-y))): \
	private ccflags-y += -include $(src)/drivers/hetsched/backports.h
