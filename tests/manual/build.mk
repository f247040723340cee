# SPDX-License-Identifier: MIT
# What the README tells a user to do.

$(eval $(call program,$(BUILD)/tests/by-hand-program,tests/manual/program.c,$(LIBHETSCHED)))

$(BUILD)/tests/by-hand: tests/manual/by-hand | $(BUILD)/tests/by-hand-program
	@cp $< $@

TEST_PROGRAMS += tests/manual/readme
GUEST_TESTS += $(BUILD)/tests/by-hand
