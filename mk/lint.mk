# SPDX-License-Identifier: MIT

.PHONY: lint lint-all lint-format lint-shell lint-python lint-kernel-style lint-sparse lint-patches
.PHONY: format

FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard))
KERNEL_STYLE = $(filter kernel/sched/% drivers/% include/uapi/% tests/kselftest/% tests/fuzz/% \
	tests/vm/%,$(filter %.c %.h,$(FILES)))
KERNEL_TESTS = $(filter tests/kselftest/% tests/fuzz/%,$(KERNEL_STYLE))
OUR_STYLE = $(filter-out $(KERNEL_STYLE),$(filter %.c %.h %.cpp %.hpp,$(FILES)))
SCRIPTS = $(sort $(filter %.sh,$(FILES)) $(shell grep -lE '^\#!.*sh$$' $(FILES)))
CHECKPATCH = "$$(tests/vm/kernel --source 6.12)/scripts/checkpatch.pl" --no-tree --terse \
	--no-summary --show-types -f

lint:
	@tools/setup $(BUILD_PACKAGES) $(TEST_PACKAGES) $(BENCH_PACKAGES) $(LINT_PACKAGES)
	@$(MAKE) lint-all
	@echo 'lint: clean'

lint-all: lint-format lint-shell lint-python lint-kernel-style lint-sparse lint-patches

format:
	@clang-format -i $(OUR_STYLE)

lint-format:
	$(call say,LINT,clang-format) clang-format --dry-run -Werror $(OUR_STYLE)

lint-shell:
	$(call say,LINT,shellcheck) shellcheck -x $(SCRIPTS)

# Debian 12 has no ruff.
RUFF := $(BUILD)/ruff/bin/ruff
$(RUFF):
	$(call say,PIP,ruff) python3 -m venv $(BUILD)/ruff && $(BUILD)/ruff/bin/pip -q install 'ruff==0.8.*'

lint-python: $(RUFF)
	$(call say,LINT,ruff) $(RUFF) check -q --no-cache $(filter %.py,$(FILES))

# The compat header exists to test the version, and checkpatch misreads "(void) __acquires()". The
# tests are user space, on the harness's macros.
lint-kernel-style:
	$(call say,LINT,checkpatch) $(CHECKPATCH) --ignore LINUX_VERSION_CODE,CONSTANT_COMPARISON \
		--ignore FUNCTION_ARGUMENTS $(filter-out $(KERNEL_TESTS),$(KERNEL_STYLE))
	@$(CHECKPATCH) --ignore MACRO_WITH_FLOW_CONTROL,PREFER_DEFINED_ATTRIBUTE_MACRO,STRCPY,BRACES \
		--ignore COMPLEX_MACRO,MULTISTATEMENT_MACRO_USE_DO_WHILE $(KERNEL_TESTS)

# Debian's headers need no kernel build. Only findings in our own files count.
lint-sparse:
	@mkdir -p $(BUILD)/sparse
	$(call say,LINT,sparse) $(MAKE) module KDIR="$$(tests/vm/kernel stock-6.1)" \
		MODULE_OUT=$(BUILD)/sparse C=2 W=1 KCFLAGS=-Werror >$(BUILD)/sparse/log 2>&1 || \
		{ cat $(BUILD)/sparse/log; exit 1; }
	@! grep -E '/kbuild/.*(warning|error):' $(BUILD)/sparse/log

lint-patches:
	$(call say,LINT,patches) tests/vm/check-patches

# A file is checked again when it, or a header that it includes, has changed.
ifneq ($(filter lint-all,$(MAKECMDGOALS)),)
lint-all: $(patsubst %,$(BUILD)/obj/%.tidy,$(filter %.cpp %.c,$(OUR_STYLE)))
endif

# From version 22 on, clang-tidy passes over system headers, which halves its time. Tests get their
# heavy ones precompiled. Clang refuses that file once a system header is upgraded, hence -MD.
TIDY_VERSION := 22
TIDY_FLAGS = $(if $(filter %.c,$<),-std=gnu11,-std=c++20) $(INCLUDES) -D_GNU_SOURCE
TIDY_PCH := $(BUILD)/obj/tidy.pch

$(TIDY_PCH): tests/support/precompiled.hpp
	@mkdir -p $(@D)
	$(call say,PCH,$@) clang++-$(TIDY_VERSION) -std=c++20 -D_GNU_SOURCE \
		-fpch-instantiate-templates -MD -MP -MF $@.d -x c++-header -o $@ $<

$(BUILD)/obj/%.tidy: % .clang-tidy | $(TIDY_PCH)
	@mkdir -p $(@D)
	@$(CC) $(TIDY_FLAGS) -M -MP -MT $@ -MF $@.d $<
	$(call say,TIDY,$<) clang-tidy-$(TIDY_VERSION) --quiet $< -- $(TIDY_FLAGS) \
		$$(grep -q gtest/gtest.h $@.d && echo -include-pch $(TIDY_PCH)) >$@.log 2>&1 || \
		{ cat $@.log; exit 1; }
	@touch $@
