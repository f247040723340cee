# SPDX-License-Identifier: MIT
# ctl runs on both hosts. ctl-standalone would only repeat itself in a guest, slowly.

include tests/support/sources.mk

CTL_TESTS := $(BUILD)/tests/ctl $(BUILD)/tests/ctl-standalone
CTL_TEST_COMMON := tests/ctl/fixture.cpp $(SUPPORT_SOURCES)
CTL_TEST_LIBS := $(INTERNAL) -lfmt -lgtest -lgtest_main
CTL_TEST_PARTS := $(addprefix tools/hetsched-ctl/,cgroup.cpp format.cpp parse.cpp snapshot.cpp)

$(eval $(call program,$(BUILD)/tests/ctl,tests/ctl/commands.cpp tests/ctl/status.cpp \
	tests/ctl/watching.cpp $(CTL_TEST_COMMON),$(CTL_TEST_LIBS)))
$(eval $(call program,$(BUILD)/tests/ctl-standalone,tests/ctl/standalone.cpp tests/ctl/values.cpp \
	tests/ctl/top.cpp $(CTL_TEST_COMMON) $(CTL_TEST_PARTS),$(CTL_TEST_LIBS)))
$(CTL_TESTS): | $(BUILD)/bin/hetsched-ctl

TEST_PACKAGES += prometheus tmux
TEST_PROGRAMS += $(CTL_TESTS)
GUEST_TESTS += $(BUILD)/tests/ctl
