# SPDX-License-Identifier: MIT

include tests/support/sources.mk

PLAN_TEST := $(BUILD)/tests/plan
$(eval $(call program,$(PLAN_TEST),$(wildcard tests/plan/*.cpp) $(SUPPORT_SOURCES),$(LIBPLAN) \
	$(PLAN_READER_LIBS) $(BATCH_LIBS) $(INTERNAL) -lfmt -lgtest -lgtest_main))
$(PLAN_TEST): | $(BUILD)/bin/hetsched-ctl

$(call objects,tests/plan/samples.cpp): TEST_OPTIMISE :=

TEST_PROGRAMS += $(PLAN_TEST)
SINGLE_THREADED += $(PLAN_TEST)

# The readers are instrumented, and start from the fixtures. To replay a failure, give the file that
# it names to $(PLAN_FUZZER).
PLAN_FUZZ_SECONDS ?= 10
PLAN_FUZZ_DIR := $(FUZZ_DIR)/plan
PLAN_FUZZER := $(PLAN_FUZZ_DIR)/readers
PLAN_FUZZ_OBJECTS := $(BUILD)/obj/fuzz/plan-read.o $(BUILD)/obj/fuzz/plan-target.o

$(BUILD)/obj/fuzz/plan-read.o: $(BUILD)/obj/lib/plan/read.cpp
$(BUILD)/obj/fuzz/plan-target.o: tests/plan/fuzz/readers.cpp
$(PLAN_FUZZ_OBJECTS):
	@mkdir -p $(@D)
	$(call say,CXX,$@) $(FUZZ_CC) -std=c++20 $(INCLUDES) $(FUZZ_FLAGS) -g1 -D_GLIBCXX_ASSERTIONS \
		-fno-sanitize-coverage=trace-cmp \
		-MMD -MP -c -o $@ $(firstword $(filter %.cpp,$^))

$(PLAN_FUZZER): $(PLAN_FUZZ_OBJECTS) $(LIBPLAN)
	@mkdir -p $(@D)
	$(call say,LD,$@) $(FUZZ_CC) --driver-mode=g++ $(FUZZ_FLAGS) -o $@ $^ $(PLAN_READER_LIBS) -lfmt

.PHONY: fuzz-readers
fuzz: fuzz-readers
fuzz-readers:
	@tools/setup clang libclang-rt-dev $(BUILD_PACKAGES)
	@$(MAKE) $(PLAN_FUZZER)
	@rm -rf $(PLAN_FUZZ_DIR)/corpus && mkdir $(PLAN_FUZZ_DIR)/corpus
	@if $(PLAN_FUZZER) -seed=$(FUZZ_SEED) -max_total_time=$(PLAN_FUZZ_SECONDS) -max_len=2048 -timeout=30 \
		-entropic=0 -detect_leaks=0 \
		-artifact_prefix=$(PLAN_FUZZ_DIR)/ $(PLAN_FUZZ_DIR)/corpus tests/plan/data \
		2>$(PLAN_FUZZ_DIR)/log; then \
		echo "fuzz-readers: passed; $$(sed -n 's/^Done //p' $(PLAN_FUZZ_DIR)/log), seed $(FUZZ_SEED)"; \
	else \
		tail -n 60 $(PLAN_FUZZ_DIR)/log >&2; \
		echo "fuzz-readers: failed; the whole log is $(PLAN_FUZZ_DIR)/log" >&2; exit 1; \
	fi
