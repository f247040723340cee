# SPDX-License-Identifier: MIT
# `make test` is what CI runs. `make test-all` adds the other guests, and is for changes to a patch
# or to the compat header.

TEST_KERNELS := debug-6.12 stock-6.12 stock-6.1
ALL_KERNELS := $(TEST_KERNELS) patched-6.12 patched-6.1

.PHONY: test test-all test-here test-guests test-sanitized test-programs test-setup

test-programs: programs $(TEST_PROGRAMS) $(if $(SANITIZE),,$(GUEST_TESTS) $(DEMO) $(BENCH))

test-setup:
	@tools/setup $(BUILD_PACKAGES) $(RUN_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) test-programs

# Timing suffers beside a build or another test, so these go one at a time.
test-here: test-setup
	@tests/run $(BUILD) $(SANITIZE:%=--label %) $(TEST_PROGRAMS)

test-guests: test-setup
	@tests/run $(BUILD) $(TEST_KERNELS:%=--guest %) $(GUEST_TESTS)

test:
	@$(MAKE) test-here
	@$(MAKE) fuzz
	@$(MAKE) test-guests

test-sanitized:
	@$(MAKE) test-here BUILD=$(BUILD)/asan SANITIZE=address,undefined CXXFLAGS='-O1 -g1'
	@$(MAKE) test-here BUILD=$(BUILD)/tsan SANITIZE=thread CXXFLAGS='-O1 -g1'

test-all:
	@$(MAKE) test TEST_KERNELS='$(ALL_KERNELS)'
	tests/vm/selftest --kernel debug-6.12
	tests/vm/check-patches --build-off
