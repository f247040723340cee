# SPDX-License-Identifier: MIT
# Faults among real jobs: on serve here, and on the module in the guests.

include tests/support/sources.mk

FAULTS_COMMON := tests/faults/job.cpp tests/faults/rig.cpp $(SUPPORT_SOURCES)
FAULTS_TESTS := $(wildcard tests/faults/*_test.cpp)
FAULTS_PROGRAMS := $(BUILD)/tests/faults $(BUILD)/tests/chaos

$(eval $(call program,$(BUILD)/tests/faults,$(FAULTS_TESTS) $(FAULTS_COMMON), \
	$(INTERNAL) -lgtest_main -lgtest))
$(eval $(call program,$(BUILD)/tests/chaos,tests/faults/chaos.cpp $(FAULTS_COMMON),$(INTERNAL)))
$(FAULTS_PROGRAMS): | $(BUILD)/bin/hetsched-ctl $(BUILD)/bin/hetsched-md5

$(call objects,tests/faults/job.cpp): TEST_OPTIMISE :=

TEST_PROGRAMS += $(FAULTS_PROGRAMS)
GUEST_TESTS += $(FAULTS_PROGRAMS)

CHAOS_EVENTS ?= 10000
CHAOS_SEED ?= 1

CHAOS_GUEST := tests/vm/run --kernel debug-6.12 --timeout 60m -- env HETSCHED_HOST=kernel THOROUGH=1

# The long chaos run, then what `make test` shortens: 200 module loads, 300 starts, full tables.
.PHONY: chaos
chaos:
	@tools/setup $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) $(FAULTS_PROGRAMS) $(BUILD)/tests/abi-module
	$(CHAOS_GUEST) $(BUILD)/tests/chaos --events $(CHAOS_EVENTS) --seed $(CHAOS_SEED)
	$(CHAOS_GUEST) $(BUILD)/tests/faults --gtest_filter='*ComingAndGoing*:*ACrowd*'
	$(CHAOS_GUEST) CALLS=200000 $(BUILD)/tests/abi-module -f limits -f cgroups -f random_calls
