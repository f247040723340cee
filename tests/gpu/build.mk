# SPDX-License-Identifier: MIT
# `make gpu-check` runs on a card, and `make test` runs the same against the double. Any build.mk may
# add a program to GPU_CHECKS; `run` says what it gets, and what it answers.

.PHONY: gpu-check gpu-kit gpu-list

GPU_KIT := $(BUILD)/gpu-kit
GPU_SCRIPTS := $(addprefix $(BUILD)/tests/gpu-,examples driver-programs runtime-program pytorch)
GPU_CHECKS += $(GPU_SCRIPTS) $(BUILD)/tests/gpu-timing
GPU_HELPERS := $(addprefix $(BUILD)/tests/,gpu-check gpu-checks gpu-common.sh cuda-launcher)

# Without the build's packages, a kit that was made elsewhere is taken as it is.
gpu-check:
	@if [ -d $(GPU_KIT) ] && ! dpkg -s $(BUILD_PACKAGES) >/dev/null 2>&1; then \
		echo "gpu-check: using $(GPU_KIT) as it is, since the build's packages are not all here"; \
	else tools/setup $(BUILD_PACKAGES) && $(MAKE) gpu-kit; fi
	@$(GPU_KIT)/tests/gpu-check

ifeq ($(CUDA_INCLUDE),)
gpu-kit:
	@echo "gpu-check: cuda.h was not found; install the CUDA toolkit, or set CUDA_HOME" >&2; exit 1
else
TOOLKIT := $(addprefix -L$(CUDA_INCLUDE)/../,lib64/stubs lib/$(shell $(CC) -dumpmachine)/stubs)
NVCC := $(if $(SANITIZE),,$(wildcard $(CUDA_INCLUDE)/../bin/nvcc))

$(eval $(call program,$(BUILD)/tests/cuda-launcher,tests/gpu/launcher.cpp \
	tests/gpu/launcher_entries.cpp,$(INTERNAL) $(TOOLKIT) -lcuda))
$(eval $(call program,$(BUILD)/tests/gpu-timing,tests/gpu/timing.cpp tests/support/files.cpp \
	tests/support/process.cpp,$(LIBHETSCHED) $(TOOLKIT) -lcuda))

ifneq ($(NVCC),)
GPU_HELPERS += $(BUILD)/tests/cuda-runtime
$(BUILD)/tests/cuda-runtime: tests/gpu/runtime.cu
	@mkdir -p $(@D)
	$(call say,NVCC,$<) $(NVCC) -std=c++17 -arch=all-major --default-stream per-thread -o $@ $<
endif

$(GPU_SCRIPTS) $(BUILD)/tests/gpu-common.sh: $(BUILD)/tests/gpu-%: tests/gpu/%
	@mkdir -p $(@D) && cp $< $@

$(BUILD)/tests/gpu-check $(BUILD)/tests/gpu-check-double: tests/gpu/run
	@mkdir -p $(@D) && cp $< $@

$(BUILD)/tests/gpu-checks: gpu-list
	@mkdir -p $(@D) && echo $(GPU_CHECKS:$(BUILD)/%=%) >$@

# The tests in tests/cuda take the same code through the sanitizers.
TEST_PROGRAMS += $(if $(SANITIZE),,$(BUILD)/tests/gpu-check-double)

# The lists are not complete until every build.mk has been read.
.SECONDEXPANSION:
$(BUILD)/tests/gpu-check-double: | cuda-rig $$(PROGRAMS) $$(GPU_CHECKS) $(GPU_HELPERS)

gpu-kit: $$(PROGRAMS) $$(GPU_CHECKS) $(GPU_HELPERS)
	$(call say,PACK,$(GPU_KIT)) tests/gpu/pack $(BUILD) $(GPU_KIT) $^
endif
