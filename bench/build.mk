# SPDX-License-Identifier: MIT
# make bench [ONLY=PREFIX] [ON="serve kernel unpatched counted"]
# A subfolder's build.mk adds to BENCH_SOURCES, BENCH_LIBS, BENCH_NEEDS and BENCH_PACKAGES.

include tests/support/sources.mk

BENCH := $(BUILD)/bench/hetsched-bench
$(eval $(call program,$(BENCH),$(wildcard bench/*.cpp) tests/unit/sim.cpp $(CLASS_SOURCES) \
	$(EXAMPLE_JOB_SOURCES) $(BENCH_SOURCES) $(SUPPORT_SOURCES),$(BENCH_LIBS) $(LIBHETSCHED) -lfmt))
$(BENCH): | $(BUILD)/bin/hetsched-ctl $(BENCH_NEEDS)

.PHONY: bench
bench:
	@tools/setup $(BUILD_PACKAGES) $(RUN_PACKAGES) $(BENCH_PACKAGES)
	@$(MAKE) $(BENCH)
	@bench/run $(BUILD) '$(ONLY)' $(ON)
