# SPDX-License-Identifier: MIT

include tests/support/sources.mk

$(eval $(call program,$(BUILD)/tests/config,tests/install/config_test.cpp $(CTL_TEST_COMMON),$(CTL_TEST_LIBS)))
$(BUILD)/tests/config: | $(CTL)
TEST_PROGRAMS += $(BUILD)/tests/config
SINGLE_THREADED += $(BUILD)/tests/config

TEST_PACKAGES += cmake git man-db pkgconf

$(BUILD)/tests/install: tests/install/run | installed-files
	@mkdir -p $(@D) && cp $< $@

TEST_PROGRAMS += $(if $(SANITIZE),,$(BUILD)/tests/install)
