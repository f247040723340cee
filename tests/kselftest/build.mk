# SPDX-License-Identifier: MIT
# The ABI's tests: against the module from 64-bit and 32-bit callers, and against serve.

KSELFTEST_SUPPORT := $(addprefix tests/kselftest/,calls.c lists.c process.c stage.c)
KSELFTEST_MODULE := $(KSELFTEST_SUPPORT) tests/kselftest/host_module.c tests/kselftest/module.c
KSELFTEST_SERVE := $(KSELFTEST_SUPPORT) tests/kselftest/host_serve.cpp tests/kselftest/serve.c
KSELFTEST_HARNESS := $(BUILD)/obj/kselftest-harness
KSELFTEST_MAINS := $(call objects,tests/kselftest/module.c tests/kselftest/serve.c)
KSELFTEST_FLAGS := -isystem $(KSELFTEST_HARNESS) -O0

$(KSELFTEST_HARNESS)/kselftest_harness.h:
	@mkdir -p $(@D)
	$(call say,GEN,$@) source=$$(tests/vm/kernel --source 6.12) && \
		cp "$$source"/tools/testing/selftests/kselftest.h \
		"$$source"/tools/testing/selftests/kselftest_harness.h $(@D)

$(KSELFTEST_MAINS): $(KSELFTEST_HARNESS)/kselftest_harness.h
$(KSELFTEST_MAINS): ALL_CFLAGS += $(KSELFTEST_FLAGS)

$(eval $(call program,$(BUILD)/tests/abi-serve,$(KSELFTEST_SERVE),$(INTERNAL)))

# Every test forks twice, which a static program does much faster under emulation.
$(BUILD)/tests/abi-module: $(call objects,$(KSELFTEST_MODULE))
	@mkdir -p $(@D)
	$(call say,LD,$@) $(CC) $(ALL_LDFLAGS) $(if $(SANITIZE),,-static) -o $@ $^

# Debian keeps asm/, which suits both word sizes, in the 64-bit folder.
$(BUILD)/tests/abi-module-32: $(KSELFTEST_MODULE) include/uapi/linux/hetsched.h \
		$(wildcard tests/kselftest/*.h tests/kselftest/cases/*.h) \
		$(KSELFTEST_HARNESS)/kselftest_harness.h
	@mkdir -p $(@D)
	$(call say,CC,$@) $(CC) -m32 -static $(filter-out $(INSTRUMENT),$(ALL_CFLAGS)) \
		$(KSELFTEST_FLAGS) -idirafter /usr/include/$$($(CC) -print-multiarch) \
		-o $@ $(KSELFTEST_MODULE)

TEST_PROGRAMS += $(BUILD)/tests/abi-serve
GUEST_TESTS += $(BUILD)/tests/abi-module $(BUILD)/tests/abi-module-32
