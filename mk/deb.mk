# SPDX-License-Identifier: MIT
# Debian packages. Nothing here installs them, except in a guest. The checks are too slow for CI.

.PHONY: deb kernel-deb check-deb check-kernel-deb

deb:
	@tools/setup $(BUILD_PACKAGES) build-essential debhelper dh-dkms
	@packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD_PACKAGES)

kernel-deb:
	@packaging/kernel-deb $(BUILD)/kernel-deb '$(KERNEL_CONFIG)' '$(KERNEL_SOURCE)'

check-deb: deb demo-programs
	@tests/install/deb $(BUILD)

check-kernel-deb:
	@tests/install/kernel-deb $(BUILD)
