# SPDX-License-Identifier: MIT
# State files, recovery from failed units, and moving work by hand.

include tests/support/sources.mk

STATE_TESTS := $(BUILD)/tests/state
$(eval $(call program,$(STATE_TESTS),$(wildcard tests/state/*_test.cpp) tests/library/walk.cpp \
	$(SUPPORT_SOURCES),$(LIBHETSCHED) -lgmock -lgtest_main -lgtest))
$(STATE_TESTS): | $(addprefix $(BUILD)/bin/hetsched-,ctl md5 factor)
TEST_PROGRAMS += $(STATE_TESTS)

STATE_FUZZER := $(BUILD)/fuzz/state
$(STATE_FUZZER): tests/state/fuzz.cpp $(wildcard $(addprefix lib/hetsched/state/,bytes.* format.* stream.*))
	@mkdir -p $(@D)
	$(call say,CXX,$@) $(FUZZ_CC)++ -std=c++20 $(INCLUDES) $(FUZZ_FLAGS) -o $@ $(filter %.cpp,$^)

.PHONY: fuzz-state
fuzz: fuzz-state
fuzz-state:
	@tools/setup clang libclang-rt-dev libxxhash-dev
	@$(MAKE) $(STATE_FUZZER)
	@$(STATE_FUZZER) -seed=$(FUZZ_SEED) -max_total_time=$$(($(FUZZ_SECONDS) / 4 + 1)) -timeout=10 \
		-seed_inputs=tests/state/version-1.state -artifact_prefix=$(STATE_FUZZER)- \
		2>$(STATE_FUZZER).log || { tail -n 60 $(STATE_FUZZER).log >&2; exit 1; }
	@echo "fuzz-state: passed; $$(sed -n 's/^Done //p' $(STATE_FUZZER).log), seed $(FUZZ_SEED)"
