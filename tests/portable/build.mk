# SPDX-License-Identifier: MIT

include tests/support/sources.mk

TEST_PACKAGES += cmake

PORTABLE_PROBLEMS := $(addprefix tests/portable/,problems.cpp corners.cpp kernels.cl language.cl)

$(eval $(call kernels,tests/portable/kernels.cl,$(addprefix tests/portable/,problems.cpp mistakes_test.cpp)))
$(eval $(call kernels,tests/portable/language.cl,tests/portable/corners.cpp))
$(eval $(call kernels,tests/portable/probes.cl,$(addprefix tests/portable/,job_test.cpp mistakes_test.cpp)))

$(eval $(call program,$(BUILD)/tests/portable,$(wildcard tests/portable/*_test.cpp) \
	$(PORTABLE_PROBLEMS) tests/portable/probes.cl lib/portable/sources.cpp tests/cuda/rig.cpp \
	$(SUPPORT_SOURCES),$(PORTABLE_LIBS) -lgtest_main -lgtest))
$(eval $(call program,$(BUILD)/tests/portable-gpu,tests/portable/gpu_check.cpp \
	$(PORTABLE_PROBLEMS),$(PORTABLE_LIBS)))

# The library as `make USER_THREADS=0` builds it.
NO_THREADS := $(BUILD)/tests/portable-no-threads/libhetsched-portable.so.1
$(NO_THREADS): $(call objects,$(PORTABLE_SOURCES) lib/portable/cpu/no_ring.cpp) $(LIBHETSCHED)
	@mkdir -p $(@D)
	$(call say,LD,$@) $(link-portable)

$(BUILD)/tests/portable: | cuda-rig $(BUILD)/bin/hetsched-ctl $(NO_THREADS)

$(BUILD)/tests/portable-building: tests/portable/building | $(CLC) $(LIBPORTABLE)
	@mkdir -p $(@D) && cp $< $@

TEST_PROGRAMS += $(addprefix $(BUILD)/tests/,portable portable-building)
SINGLE_THREADED += $(BUILD)/tests/portable-building
GPU_CHECKS += $(BUILD)/tests/portable-gpu
