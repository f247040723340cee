# SPDX-License-Identifier: MIT
# libhetsched.so is for programs. Our own tools and tests link INTERNAL, the same code with its
# private symbols still in reach.

CLASS_SOURCES := $(wildcard kernel/sched/*.c lib/serve/env/*.c)
LIB_SOURCES := $(CLASS_SOURCES) $(wildcard lib/serve/*.cpp lib/hetsched/*.cpp lib/hetsched/*/*.cpp)
LIBHETSCHED := $(BUILD)/lib/libhetsched.so
INTERNAL := $(BUILD)/obj/libinternal.a

# It is never unloaded, because the embedded host's thread and the fork handlers live in it.
$(LIBHETSCHED).1: $(call objects,$(LIB_SOURCES)) lib/hetsched/exports.map
	@mkdir -p $(@D)
	$(call say,LD,$@) $(CXX) $(ALL_LDFLAGS) -shared -Wl,-soname,$(@F),-z,nodelete \
		-Wl,--version-script,$(filter %.map,$^) -o $@ $(filter %.o,$^)

$(LIBHETSCHED): $(LIBHETSCHED).1
	@ln -sf $(<F) $@

$(INTERNAL): $(call objects,$(LIB_SOURCES))
	@rm -f $@
	$(call say,AR,$@) $(AR) rcs $@ $^
