# SPDX-License-Identifier: MIT

# A library that a subcommand needs adds itself to CTL_LIBS.
CTL := $(BUILD)/bin/hetsched-ctl
$(eval $(call program,$(CTL),$(wildcard tools/hetsched-ctl/*.cpp),$(CTL_LIBS) $(INTERNAL) -lfmt \
	-lncurses -ltinfo))
BUILD_PACKAGES += libncurses-dev
PROGRAMS += $(CTL)

# The demonstration and the tests use parts of it, as "hetsched-ctl/NAME.hpp".
INCLUDES += -Itools

# Optimising CLI11 fully would double its compile time, for code that runs once.
$(call objects,tools/hetsched-ctl/main.cpp): CXXFLAGS += -Og -fno-inline
