# SPDX-License-Identifier: MIT

include tests/support/sources.mk

DEMO := $(BUILD)/demo/hetsched-demo
DEMO_SOURCES := $(wildcard demo/*.cpp) $(SUPPORT_SOURCES) \
	$(addprefix tools/hetsched-ctl/,format.cpp host.cpp snapshot.cpp status_text.cpp table.cpp)
$(eval $(call program,$(DEMO),$(DEMO_SOURCES),$(INTERNAL) -lfmt))
$(DEMO): | $(addprefix $(BUILD)/bin/hetsched-,ctl md5 factor) $(INTERCEPTORS)

.PHONY: demo demo-vm demo-programs

demo-programs:
	@tools/setup $(BUILD_PACKAGES) $(RUN_PACKAGES) clpeak
	@$(MAKE) $(DEMO)

demo: demo-programs
	@$(DEMO)

demo-vm: demo-programs
	@tests/vm/run -- $(DEMO) --module
