# SPDX-License-Identifier: MIT
# `cuda-rig` is all that a user of rig.hpp needs at run time.

include tests/support/sources.mk

TEST_PACKAGES += libboost-context-dev

CUDA_RIG := tests/cuda/rig.cpp
CUDA_DOUBLE := $(BUILD)/tests/cuda-double
CUDA_TEST_SOURCES := $(wildcard tests/cuda/*.cpp tests/cuda/*/*.cpp tests/gpu/*.cpp)

.PHONY: cuda-rig
cuda-rig:

$(call objects,$(CUDA_TEST_SOURCES)): $(CUDA_STAMP)

$(eval $(call program,$(BUILD)/tests/cuda-backend,tests/cuda/backend_test.cpp \
	tests/cuda/double_test.cpp $(CUDA_RIG) $(SUPPORT_SOURCES),$(LIBHETSCHED) -lgtest_main -lgtest))
$(BUILD)/tests/cuda-backend: | cuda-rig $(BUILD)/bin/hetsched-ctl

$(eval $(call program,$(BUILD)/tests/cuda-examples,tests/cuda/examples_test.cpp \
	tests/cuda/heat_test.cpp examples/factor_scan.cpp examples/heat_sweep.cpp examples/md5_scan.cpp \
	examples/md5_space.cpp examples/heat.cl $(CUDA_RIG) $(SUPPORT_SOURCES),$(PORTABLE_LIBS) \
	-lgmock -lgtest_main -lgtest))
$(BUILD)/tests/cuda-examples: | cuda-rig $(addprefix $(BUILD)/bin/hetsched-,ctl md5 factor heat)

$(eval $(call program,$(BUILD)/tests/cuda-shim,tests/cuda/shim_test.cpp $(CUDA_RIG) \
	$(SUPPORT_SOURCES),$(LIBHETSCHED) -lgtest_main -lgtest))
$(BUILD)/tests/cuda-shim: | cuda-rig $(INTERCEPTORS) $(addprefix $(BUILD)/bin/hetsched-,ctl factor)

TEST_PROGRAMS += $(addprefix $(BUILD)/tests/cuda-,backend examples shim)
SINGLE_THREADED += $(BUILD)/tests/cuda-examples

ifneq ($(CUDA_INCLUDE),)
cuda-rig: $(BUILD)/tests/cuda-compile \
	$(addprefix $(CUDA_DOUBLE)/,libcuda.so.1 libnvrtc.so.13 prelude.cuh abi.hpp)

$(BUILD)/tests/cuda-shim: | $(BUILD)/tests/cuda-launcher $(CUDA_DOUBLE)/libnvidia-ml.so.1

$(eval $(call program,$(BUILD)/tests/cuda-compile,tests/cuda/compile.cpp,$(INTERNAL)))

$(CUDA_DOUBLE)/libcuda.so.1: LDLIBS := -lboost_context
$(CUDA_DOUBLE)/libcuda.so.1: $(call objects,$(patsubst %,tests/cuda/double/%.cpp,contexts driver \
	grid launch lookup memory streams))
$(CUDA_DOUBLE)/libnvrtc.so.13: $(call objects,tests/cuda/double/nvrtc.cpp tests/support/files.cpp \
	tests/support/process.cpp)
$(CUDA_DOUBLE)/libnvidia-ml.so.1: $(call objects,tests/cuda/double/nvml.cpp)
$(addprefix $(CUDA_DOUBLE)/,libcuda.so.1 libnvrtc.so.13 libnvidia-ml.so.1):
	@mkdir -p $(@D)
	$(call say,LD,$@) $(CXX) $(ALL_LDFLAGS) -shared -Wl,-soname,$(@F),-Bsymbolic-functions -o $@ $^ $(LDLIBS)

$(CUDA_DOUBLE)/prelude.cuh $(CUDA_DOUBLE)/abi.hpp: $(CUDA_DOUBLE)/%: tests/cuda/double/%
	@mkdir -p $(@D) && cp $< $@

# Sanitizers lose their way on fibers, and see nothing of the kernels anyway.
$(call objects,tests/cuda/double/grid.cpp): TEST_OPTIMISE := -fno-sanitize=all
else
# clang-tidy has nothing to read without the headers.
$(patsubst %,$(BUILD)/obj/%.tidy,$(wildcard tests/cuda/double/*.cpp)):
	@true
endif
