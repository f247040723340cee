# SPDX-License-Identifier: MIT

include tests/support/sources.mk

CTL_TEST := $(BUILD)/tests/ctl
CTL_TEST_SOURCES := $(wildcard tests/ctl/*.cpp) $(SUPPORT_SOURCES) \
	$(addprefix tools/hetsched-ctl/,cgroup.cpp format.cpp parse.cpp snapshot.cpp)
$(eval $(call program,$(CTL_TEST),$(CTL_TEST_SOURCES),$(INTERNAL) -lfmt -lgtest -lgtest_main))
$(CTL_TEST): | $(BUILD)/bin/hetsched-ctl
$(call objects,$(wildcard tests/ctl/*.cpp)): CXXFLAGS += -Og -fno-inline

TEST_PROGRAMS += $(CTL_TEST)
GUEST_TESTS += $(CTL_TEST)
