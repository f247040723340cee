# SPDX-License-Identifier: MIT
# Each folder's build.mk adds its own targets; mk/rules.mk says what they can use.

BUILD ?= build

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all programs clean

include mk/packages.mk mk/rules.mk lib/build.mk
include $(sort $(wildcard lib/*/build.mk fpga/build.mk))
include tools/hetsched-ctl/build.mk examples/build.mk demo/build.mk
include $(sort $(wildcard bench/*/build.mk)) bench/build.mk
include $(sort $(wildcard tests/*/build.mk))
include mk/module.mk mk/install.mk mk/deb.mk mk/test.mk mk/lint.mk

all:
	@tools/setup $(BUILD_PACKAGES)
	@$(MAKE) programs

programs: $(PROGRAMS) $(LIBHETSCHED)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
