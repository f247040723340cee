# SPDX-License-Identifier: MIT
# The everyday commands. Each installs the Debian packages that it lacks, and calls CMake or CTest.
# docs/building.md and docs/testing.md describe them, and their variables.

BUILD ?= build
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
USER_THREADS ?= 1
KDIR ?= /lib/modules/$(shell uname -r)/build
MODULE_OUT ?= $(BUILD)
TEST_KERNELS ?= stock-7.3
ALL_KERNELS := debug-6.12 stock-5.10 stock-6.1 stock-6.12 stock-6.18 stock-7.3 \
	patched-6.1 patched-6.12 patched-7.3
CHAOS_EVENTS ?= 10000
CHAOS_SEED ?= 1
KERNELS ?= 1000
SEED ?= 1
CACHE := $(or $(HETSCHED_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hetsched)

# Any libclang from 17 on will do, so one that is installed is used.
LIBCLANG ?= $(lastword 22 $(patsubst /usr/lib/llvm-%/include/clang-c,%, \
	$(wildcard /usr/lib/llvm-1[7-9]/include/clang-c /usr/lib/llvm-[2-9][0-9]/include/clang-c)))

BUILD_PACKAGES := cmake g++ libboost-context-dev libbsd-dev libcereal-dev libclang-$(LIBCLANG)-dev \
	libcli11-dev libfmt-dev libgraphviz-dev libhwy-dev libncurses-dev libpugixml-dev libsqlite3-dev \
	libstb-dev libtbb-dev libutf8proc-dev libxxhash-dev ninja-build nlohmann-json3-dev \
	opencl-c-headers pkgconf scdoc verilator
RUN_PACKAGES := ocl-icd-libopencl1 pocl-opencl-icd
# What CMake needs to configure the tests. The next lists are for building and running them.
TEST_LIBRARIES := libgmock-dev libgtest-dev ocl-icd-opencl-dev python3-dev python3-venv
FUZZ_PACKAGES := clang libclang-rt-dev
TEST_PACKAGES := $(RUN_PACKAGES) $(FUZZ_PACKAGES) clblast-tests clpeak ffmpeg git hashcat iproute2 jq \
	lib32gcc-$(or $(shell gcc -dumpversion 2>/dev/null),12)-dev libc6-dev-i386 libslurm-dev \
	linux-source-6.12 man-db munge oclgrind podman prometheus prometheus-node-exporter \
	procps python3-pyopencl runc slurm-client slurmctld slurmd \
	mpich openmpi-bin tmux util-linux xz-utils
LINT_PACKAGES := clang-22 clang-format clang-tidy-22 git libclang-rt-22-dev libslurm-dev \
	linux-source-6.1 linux-source-6.12 perl shellcheck sparse yosys

ifeq ($(filter 0 1,$(USER_THREADS)),)
$(error USER_THREADS is '$(USER_THREADS)'; set it to 1 or 0)
endif

OPTIONS = -DCMAKE_INSTALL_PREFIX='$(PREFIX:%/=%)' -DCMAKE_INSTALL_LIBDIR='$(LIBDIR:$(PREFIX)/%=%)' \
	-DHETSCHED_SYSTEMD_DIR='$(SYSTEMD_DIR)' -DHETSCHED_UDEV_DIR='$(UDEV_DIR)' \
	-DHETSCHED_USER_THREADS=$(USER_THREADS) -DHETSCHED_SANITIZE=$(SANITIZE) \
	$(if $(CUDA_HOME),-DCUDA_HOME='$(CUDA_HOME)') -DCMAKE_COMPILE_WARNING_AS_ERROR=$(if $(CI),ON,OFF)

# $(call build,TARGETS,PACKAGES,CMAKE OPTIONS)
define build
	@scripts/install-packages ccache $(BUILD_PACKAGES) $2
	@[ -e '$(BUILD)/obj/nvml/nvml.h' ] || scripts/find-nvml-header --fetch >/dev/null
	@cmake -S . -B '$(BUILD)' -G Ninja --log-level=NOTICE $(OPTIONS) $3 >/dev/null
	@cmake --build '$(BUILD)' $(if $(V),--verbose) --parallel $$(nproc) --target $1
endef
build_tests = $(call build,$1,$(TEST_LIBRARIES) $2,-DBUILD_TESTING=ON)

# $(call ctest,LABELS): runs the tests that have one of the labels, and counts their results.
ctest = @scripts/run-tests '$(BUILD)' $1
guest_kernels = @for kernel in $1; do tests/vm/kernel $$kernel >/dev/null || exit; done
ldconfig = $(if $(DESTDIR),,$(if $(filter /usr/%,$(LIBDIR)),@[ $$(id -u) != 0 ] || /sbin/ldconfig))

MAKEFLAGS += --no-builtin-rules --no-print-directory
.NOTPARALLEL:
.PHONY: all bench chaos check-deb check-kernel-deb check-wheel clean deb demo demo-programs \
	demo-vm format fuzz fuzz-kernels fuzz-readers fuzz-state gpu-check gpu-kit install \
	installed-files kernel-deb lint lint-verilog module packages soak test test-all test-guests \
	test-here test-pytorch test-sanitized test-unmodified uninstall

all:
	$(call build,programs)
clean:
	rm -rf '$(BUILD)'
packages:
	@scripts/install-packages $(PACKAGES)
module:
	@scripts/build-module '$(KDIR)' '$(MODULE_OUT)'

installed-files:
	@case '$(PREFIX)/:$(LIBDIR)' in /*:/*) ;; *) echo 'make: PREFIX and LIBDIR must be absolute paths' >&2; exit 2;; esac
	$(call build,programs)
install: installed-files
	@umask 022 && rm -f '$(BUILD)/install_manifest.txt' && cmake --install '$(BUILD)'
	$(ldconfig)
uninstall: installed-files
	@packaging/uninstall '$(BUILD)' '$(PREFIX:%/=%)'
	$(ldconfig)
deb:
	@scripts/install-packages $(BUILD_PACKAGES) build-essential debhelper dh-dkms
	@packaging/make-deb '$(BUILD)/deb' $(BUILD_PACKAGES)
kernel-deb:
	@packaging/kernel-deb '$(BUILD)/kernel-deb' '$(KERNEL_CONFIG)' '$(KERNEL_SOURCE)'

demo-programs:
	$(call build,hetsched-demo,$(RUN_PACKAGES) clpeak)
demo: demo-programs
	@$(BUILD)/demo/hetsched-demo
demo-vm: demo-programs
	@tests/vm/run -- $(BUILD)/demo/hetsched-demo --module
bench:
	$(call build_tests,hetsched-bench,$(RUN_PACKAGES))
	@bench/run $(BUILD) '$(ONLY)' $(ON)
gpu-kit:
	$(call build_tests,gpu-kit)
# Without the build's packages, a kit that was made elsewhere is taken as it is.
gpu-check:
	@if [ -d $(BUILD)/gpu-kit ] && ! dpkg -s $(BUILD_PACKAGES) >/dev/null 2>&1; then \
		echo "gpu-check: using $(BUILD)/gpu-kit as it is, since the build's packages are not all here"; \
	else $(MAKE) gpu-kit; fi
	@$(BUILD)/gpu-kit/tests/gpu-check

test:
	$(call build_tests,test-programs guest-programs fuzzers,$(TEST_PACKAGES))
	$(call guest_kernels,$(TEST_KERNELS))
	$(call ctest,here fuzz $(TEST_KERNELS))
test-here:
	$(call build_tests,test-programs,$(TEST_PACKAGES))
	$(call ctest,here)
test-guests:
	$(call build_tests,guest-programs,$(TEST_PACKAGES))
	$(call guest_kernels,$(TEST_KERNELS))
	$(call ctest,$(TEST_KERNELS))
test-in-%:
	@$(MAKE) test-guests TEST_KERNELS=$*
test-sanitized:
	@$(MAKE) test-here BUILD=$(BUILD)/asan SANITIZE=address,undefined
	@$(MAKE) test-here BUILD=$(BUILD)/tsan SANITIZE=thread
test-all:
	@$(MAKE) test TEST_KERNELS='$(ALL_KERNELS)'
	tests/vm/selftest --kernel debug-6.12
	tests/vm/check-patches --build-off
fuzz fuzz-readers fuzz-state:
	$(call build_tests,fuzzers,$(FUZZ_PACKAGES))
	$(call ctest,$@)
fuzz-kernels:
	$(call build_tests,differential-runner,$(RUN_PACKAGES) python3)
	@tests/portable/differential/fuzz.py --build '$(BUILD)' --kernels $(KERNELS) --seed $(SEED) --optimise 10
test-unmodified:
	$(call build_tests,test-real-programs,$(TEST_PACKAGES))
	$(BUILD)/tests/real-programs
	tests/vm/run --timeout 30m -- env HETSCHED_HOST=kernel $(BUILD)/tests/real-programs --gtest_filter='*FFmpeg'
test-pytorch:
	$(call build_tests,test-python,$(RUN_PACKAGES))
	@scripts/install-wheels '$(CACHE)/pytorch' 'torch==2.16.*' 'numpy>=2.2,<2.5' 'pytest==9.2.*'
	PYTHON='$(CACHE)/pytorch/bin/python' $(BUILD)/tests/python tests/python/pytorch
soak:
	$(call build_tests,test-class)
	PROPERTY_EVENTS=100000000 $(BUILD)/tests/class --gtest_filter='Property.*'
chaos:
	$(call build_tests,guest-programs,$(TEST_PACKAGES))
	@tests/faults/long-run $(BUILD) $(CHAOS_EVENTS) $(CHAOS_SEED)
check-deb: deb
	$(call build_tests,deb-guest-programs,$(RUN_PACKAGES) clpeak dbus-user-session jq \
		libpam-systemd lintian openssh-client procps systemd)
	@tests/install/deb $(BUILD) $(PARTS)
check-wheel:
	$(call build_tests,test-python,$(RUN_PACKAGES) git)
	@tests/python/check-wheel $(BUILD)
check-kernel-deb:
	@tests/install/kernel-deb $(BUILD)

lint lint-verilog:
	$(call build_tests,$@,$(LINT_PACKAGES))
	@echo '$@: clean'
format:
	@scripts/install-packages clang-format git
	@scripts/lint reformat
