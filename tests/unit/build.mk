# SPDX-License-Identifier: MIT
# The class on a made-up clock. `make soak` runs the property tests for 100 million events.

include tests/support/sources.mk

SIM_SOURCES := tests/unit/sim.cpp tests/unit/job.cpp $(CLASS_SOURCES)
CLASS_TESTS := $(BUILD)/tests/class
$(eval $(call program,$(CLASS_TESTS),$(sort $(wildcard tests/unit/*.cpp) $(SIM_SOURCES)), \
	-lgtest_main -lgtest))
$(call objects,$(wildcard tests/unit/*_test.cpp)): TEST_OPTIMISE := -O0
TEST_PROGRAMS += $(CLASS_TESTS)

.PHONY: soak
soak:
	@tools/setup $(BUILD_PACKAGES) libgtest-dev
	@$(MAKE) $(CLASS_TESTS)
	PROPERTY_EVENTS=100000000 $(CLASS_TESTS) --gtest_filter='Property.*'
