# SPDX-License-Identifier: MIT
# make module [KDIR=...] writes $(BUILD)/hetsched.ko. It never loads it.

KDIR ?= /lib/modules/$(shell uname -r)/build
MODULE_OUT ?= $(BUILD)
MODULE_TREE = $(abspath $(MODULE_OUT))/kbuild

# Kbuild writes beside the sources, so it gets a tree of links to them. The stamp makes sure that
# no object built for another kernel is reused.
.PHONY: module
module:
	@test -f '$(KDIR)/Makefile' || { \
		echo 'make module: no kernel build tree at $(KDIR).' >&2; \
		echo "Install your kernel's headers (Debian: linux-headers-amd64), or set KDIR." >&2; \
		echo 'For a test guest: KDIR=$$(tests/vm/kernel patched-6.12)' >&2; \
		exit 1; }
	@stamp='$(abspath $(KDIR)) $(CURDIR)'; \
	[ "$$(cat '$(MODULE_TREE)/stamp' 2>/dev/null)" = "$$stamp" ] || rm -rf '$(MODULE_TREE)'; \
	mkdir -p '$(MODULE_TREE)' && echo "$$stamp" > '$(MODULE_TREE)/stamp'
	@for file in Kbuild include/uapi/linux/*.h kernel/sched/*.[ch] drivers/hetsched/*.[ch]; do \
		[ -L '$(MODULE_TREE)'/$$file ] && continue; \
		mkdir -p '$(MODULE_TREE)'/$$(dirname $$file); \
		ln -s '$(CURDIR)'/$$file '$(MODULE_TREE)'/$$file; \
	done
	$(call say,MAKE,$(MODULE_OUT)/hetsched.ko) $(MAKE) -s -C '$(KDIR)' M='$(MODULE_TREE)' modules
	@cmp -s '$(MODULE_TREE)/hetsched.ko' '$(MODULE_OUT)/hetsched.ko' || \
		cp '$(MODULE_TREE)/hetsched.ko' '$(MODULE_OUT)/hetsched.ko'
