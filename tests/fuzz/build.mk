# SPDX-License-Identifier: MIT
# `make fuzz` runs libFuzzer on the class's request handling. To replay a failure, give the file
# that it names to $(FUZZER).

FUZZ_SECONDS ?= 20
FUZZ_SEED ?= 1
FUZZ_CC ?= clang
FUZZ_DIR := $(BUILD)/fuzz
FUZZER := $(FUZZ_DIR)/requests
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_OBJECTS := $(patsubst %,$(BUILD)/obj/fuzz/%.o,$(CLASS_SOURCES) $(wildcard tests/fuzz/*.c))

$(BUILD)/obj/fuzz/%.c.o: %.c
	@mkdir -p $(@D)
	$(call say,CC,$<) $(FUZZ_CC) -std=gnu11 -D_GNU_SOURCE $(INCLUDES) $(WARNINGS) $(FUZZ_FLAGS) \
		-MMD -MP -c -o $@ $<

$(FUZZER): $(FUZZ_OBJECTS)
	@mkdir -p $(@D)
	$(call say,LD,$@) $(FUZZ_CC) $(FUZZ_FLAGS) -o $@ $^

.PHONY: fuzz
fuzz:
	@tools/setup clang libbsd-dev libclang-rt-dev
	@$(MAKE) $(FUZZER)
	@if $(FUZZER) -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -max_len=1024 -len_control=20 \
		-timeout=10 -artifact_prefix=$(FUZZ_DIR)/ 2>$(FUZZ_DIR)/log; then \
		echo "fuzz: passed; $$(sed -n 's/^Done //p' $(FUZZ_DIR)/log), seed $(FUZZ_SEED)"; \
	else \
		tail -n 60 $(FUZZ_DIR)/log >&2; \
		echo "fuzz: failed; the whole log is $(FUZZ_DIR)/log" >&2; exit 1; \
	fi
