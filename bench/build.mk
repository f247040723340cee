# SPDX-License-Identifier: MIT
# make bench [ONLY=PREFIX] [ON="serve kernel unpatched"]

include tests/support/sources.mk

BENCH := $(BUILD)/bench/hetsched-bench
$(eval $(call program,$(BENCH),$(wildcard bench/*.cpp) tests/unit/sim.cpp $(CLASS_SOURCES) \
	$(EXAMPLE_JOB_SOURCES) $(SUPPORT_SOURCES),$(LIBHETSCHED) -lfmt))
$(BENCH): | $(BUILD)/bin/hetsched-ctl

.PHONY: bench
bench:
	@tools/setup $(BUILD_PACKAGES) $(RUN_PACKAGES)
	@$(MAKE) $(BENCH)
	@bench/run $(BUILD) '$(ONLY)' $(ON)
