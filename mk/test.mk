# SPDX-License-Identifier: MIT
# `make test` is what CI runs. `make test-all` adds the other guests, and is for changes to a patch
# or to the compat header.

TEST_KERNELS := debug-6.12 stock-6.12 stock-6.1
ALL_KERNELS := $(TEST_KERNELS) patched-6.12 patched-6.1

# Starting a program takes a second in the debug guest, so it leaves out the tests that do little
# else. Compiling for PoCL under emulation is slow too, and one stock guest is enough for it.
USER_SPACE_TESTS := $(addprefix $(BUILD)/tests/,ctl examples-migrate by-hand)
LEFT_OUT_debug-6.12 := $(USER_SPACE_TESTS) $(BUILD)/tests/abi-module-32
LEFT_OUT_stock-6.1 := $(USER_SPACE_TESTS)

.PHONY: test test-all test-here test-guests test-sanitized test-programs test-setup test-kernels

test-programs: $(if $(SANITIZE),,programs $(GUEST_TESTS) $(DEMO) $(BENCH))

test-setup:
	@tools/setup $(BUILD_PACKAGES) $(RUN_PACKAGES) $(TEST_PACKAGES) $(BENCH_PACKAGES)
	@$(MAKE) test-programs

# Every build comes before any test. The tests then run side by side, the longest first.
test-kernels: test-setup
	@for kernel in $(TEST_KERNELS); do tests/vm/kernel $$kernel >/dev/null || exit; done

test-here: test-setup
	@tests/run $(BUILD) $(SANITIZE:%=--label %) $(TEST_PROGRAMS)

test-in-%: test-setup
	@tests/run $(BUILD) --guest $* $(filter-out $(LEFT_OUT_$*),$(GUEST_TESTS))

test-guests: test-kernels
	@$(MAKE) -k $(TEST_KERNELS:%=test-in-%)

test: test-kernels
	@$(MAKE) -k $(TEST_KERNELS:%=test-in-%) test-here fuzz
	@echo 'make test: all passed'

test-sanitized:
	@$(MAKE) test-here BUILD=$(BUILD)/asan SANITIZE=address,undefined CXXFLAGS='-O0 -g1'
	@$(MAKE) test-here BUILD=$(BUILD)/tsan SANITIZE=thread CXXFLAGS='-O0 -g1'

# Optimising a test doubles the time of its build. One that computes empties TEST_OPTIMISE.
TEST_OPTIMISE := -O0
$(BUILD)/obj/tests/%.o: ALL_CXXFLAGS += $(TEST_OPTIMISE)
$(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/support/%.o: TEST_OPTIMISE :=

# TSan has nothing to find in a program with one thread, and would take minutes over some.
SINGLE_THREADED += $(BUILD)/tests/examples $(BUILD)/tests/class
ifeq ($(SANITIZE),thread)
TEST_PROGRAMS := $(filter-out $(SINGLE_THREADED),$(TEST_PROGRAMS))
endif

# Under a sanitizer, only code that computes is worth optimising.
ifneq ($(SANITIZE),)
$(BUILD)/obj/examples/%_scan.cpp.o $(call objects,$(addprefix tests/unit/,sim.cpp job.cpp storm.cpp \
	invariants.cpp)): ALL_CXXFLAGS += -O1
endif

test-programs: $(TEST_PROGRAMS)

test-all:
	@$(MAKE) test TEST_KERNELS='$(ALL_KERNELS)'
	tests/vm/selftest --kernel debug-6.12
	tests/vm/check-patches --build-off
