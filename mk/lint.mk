# SPDX-License-Identifier: MIT

.PHONY: lint lint-all lint-format lint-shell lint-kernel-style lint-sparse lint-patches format

FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard))
KERNEL_STYLE = $(filter kernel/sched/% drivers/% include/uapi/% tests/kselftest/% tests/fuzz/% \
	tests/vm/%,$(filter %.c %.h,$(FILES)))
KERNEL_TESTS = $(filter tests/kselftest/% tests/fuzz/%,$(KERNEL_STYLE))
OUR_STYLE = $(filter-out $(KERNEL_STYLE),$(filter %.c %.h %.cpp %.hpp,$(FILES)))
SCRIPTS = $(sort $(filter %.sh,$(FILES)) $(shell grep -lE '^\#!.*sh$$' $(FILES)))
CHECKPATCH = "$$(tests/vm/kernel --source 6.12)/scripts/checkpatch.pl" --no-tree --terse \
	--no-summary --show-types -f

lint:
	@tools/setup $(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES)
	@$(MAKE) lint-all
	@echo 'lint: clean'

lint-all: lint-format lint-shell lint-kernel-style lint-sparse lint-patches

format:
	@clang-format -i $(OUR_STYLE)

lint-format:
	$(call say,LINT,clang-format) clang-format --dry-run -Werror $(OUR_STYLE)

lint-shell:
	$(call say,LINT,shellcheck) shellcheck -x $(SCRIPTS)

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

TIDY_FLAGS = $(if $(filter %.c,$<),-std=gnu11,-std=c++20) $(INCLUDES) -D_GNU_SOURCE

$(BUILD)/obj/%.tidy: % .clang-tidy
	@mkdir -p $(@D)
	$(call say,TIDY,$<) clang-tidy --quiet $< -- $(TIDY_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $< && touch $@
