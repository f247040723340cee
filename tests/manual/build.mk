# SPDX-License-Identifier: MIT
# What the manual tells a user to do.

include tests/support/sources.mk

$(eval $(call program,$(BUILD)/tests/by-hand-program,tests/manual/program.c,$(LIBHETSCHED)))

$(BUILD)/tests/by-hand: tests/manual/by-hand | $(BUILD)/tests/by-hand-program
	@cp $< $@

GUEST_TESTS += $(BUILD)/tests/by-hand

MANUAL_BLOCKS := $(BUILD)/obj/tests/manual/blocks
MANUAL_CODE := tests/manual/code.c tests/manual/code_test.cpp
MANUAL_USERS := $(call objects,$(MANUAL_CODE)) $(MANUAL_CODE:%=$(BUILD)/obj/%.tidy)

$(MANUAL_BLOCKS)/stamp: tests/manual/extract README.md $(wildcard docs/*.md)
	@$< $(@D) && touch $@

# A block is written for its page: it need not have our braces, and may reuse a name.
$(MANUAL_USERS): $(MANUAL_BLOCKS)/stamp
$(MANUAL_USERS): private INCLUDES += -iquote $(MANUAL_BLOCKS)
$(call objects,$(MANUAL_CODE)): private WARNINGS += -Wno-shadow

$(eval $(call kernels,tests/manual/solver.cl,tests/manual/code_test.cpp))
$(eval $(call program,$(BUILD)/tests/manual-code,$(MANUAL_CODE) tests/manual/solver.cl \
	tests/cuda/rig.cpp $(SUPPORT_SOURCES),$(LIBGRAPH) $(PORTABLE_LIBS) -lgtest_main -lgtest))
$(BUILD)/tests/manual-code: | cuda-rig $(CTL)

$(BUILD)/tests/manual-pages: tests/manual/pages | $(CTL) $(addprefix $(BUILD)/bin/hetsched-,md5 factor)
	@mkdir -p $(@D) && cp $< $@

TEST_PACKAGES += jq
TEST_PROGRAMS += $(if $(SANITIZE),,$(addprefix $(BUILD)/tests/manual-,code pages))
