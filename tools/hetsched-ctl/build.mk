# SPDX-License-Identifier: MIT

CTL := $(BUILD)/bin/hetsched-ctl
$(eval $(call program,$(CTL),$(wildcard tools/hetsched-ctl/*.cpp),$(INTERNAL) -lfmt))
PROGRAMS += $(CTL)

# The demonstration and the tests use parts of it, as "hetsched-ctl/NAME.hpp".
INCLUDES += -Itools

# Optimising CLI11 fully would double its compile time, for code that runs once.
$(call objects,tools/hetsched-ctl/main.cpp): CXXFLAGS += -Og -fno-inline
