# SPDX-License-Identifier: MIT
# make install, make uninstall, and the man pages. docs/installing.md describes the variables.

VERSION := $(shell sed -n '1s/.*(\(.*\)).*/\1/p' packaging/debian/changelog)
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
SYSTEMD_DIR ?= $(PREFIX)/lib/systemd/system
UDEV_DIR ?= $(PREFIX)/lib/udev/rules.d

BUILD_PACKAGES += scdoc

# A page's @HELP@ stands for what its program's --help says, so the two cannot disagree.
MAN_PAGES := $(patsubst %.scd,$(BUILD)/%,$(wildcard man/*.scd))
$(filter %.1,$(MAN_PAGES)): $(BUILD)/man/%.1: $(BUILD)/bin/%
$(MAN_PAGES): $(BUILD)/man/%: man/%.scd man/render
	@mkdir -p $(@D)
	$(call say,MAN,$@) man/render $< $(filter $(BUILD)/bin/%,$^) >$@

programs: $(if $(SANITIZE),,$(if $(shell command -v scdoc),$(MAN_PAGES)))

# A program is installed if it has a page; the others are examples to read.
INSTALLED = $(sort $(MAN_PAGES) $(patsubst man/%.1.scd,$(BUILD)/bin/%,$(wildcard man/*.1.scd)) \
	$(filter $(BUILD)/lib/%,$(PROGRAMS) $(GATE) $(LIBHETSCHED)))

# The programs read /etc/hetsched whatever the prefix, but a private one must not write there.
INSTALLER = BUILD='$(BUILD)' VERSION='$(VERSION)' DESTDIR='$(DESTDIR)' \
	PREFIX='$(PREFIX:%/=%)' LIBDIR='$(LIBDIR)' SYSTEMD_DIR='$(SYSTEMD_DIR)' UDEV_DIR='$(UDEV_DIR)' \
	SYSCONFDIR='$(if $(filter /usr /usr/local,$(PREFIX:%/=%)),/etc)' packaging/install

.PHONY: install uninstall installed-files install-built

installed-files: $(INSTALLED)

install:
	@tools/setup $(BUILD_PACKAGES)
	@$(MAKE) install-built

install-built: $(INSTALLED)
	@$(INSTALLER) install $(INSTALLED)

uninstall:
	@$(INSTALLER) uninstall $(INSTALLED)
