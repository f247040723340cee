# SPDX-License-Identifier: MIT

include tests/support/sources.mk

TEST_PACKAGES += ocl-icd-opencl-dev oclgrind

INTERCEPT_COMMON := tests/intercept/rig.cpp $(SUPPORT_SOURCES)

$(eval $(call program,$(BUILD)/tests/subject,tests/intercept/subject.cpp,-lOpenCL))
$(eval $(call program,$(BUILD)/tests/intercept,$(addprefix tests/intercept/,gate_test.cpp \
	layer_test.cpp run_test.cpp) $(GATE_SOURCES) $(INTERCEPT_COMMON),$(INTERNAL) -lgtest_main -lgtest))
$(BUILD)/tests/intercept: | $(CTL) $(INTERCEPTORS) $(LIBHETSCHED) $(BUILD)/tests/subject

TEST_PROGRAMS += $(BUILD)/tests/intercept

# Real programs. They cannot load a layer that was built with a sanitizer.
TEST_PACKAGES += clblast-tests clpeak ffmpeg python3-pyopencl
REAL_PROGRAMS := $(BUILD)/tests/real-programs

$(eval $(call program,$(REAL_PROGRAMS),tests/intercept/programs_test.cpp $(INTERCEPT_COMMON), \
	$(INTERNAL) -lgtest_main -lgtest))
$(REAL_PROGRAMS): | $(CTL) $(INTERCEPTORS) $(BUILD)/tests/sum.py
$(BUILD)/tests/sum.py: tests/intercept/sum.py
	@install -D -m 644 $< $@

TEST_PROGRAMS += $(if $(SANITIZE),,$(REAL_PROGRAMS))

# Adds what is too slow for `make test`: hashcat, and the patched kernel.
.PHONY: test-unmodified
test-unmodified:
	@tools/setup $(BUILD_PACKAGES) $(RUN_PACKAGES) $(TEST_PACKAGES) hashcat
	@$(MAKE) $(REAL_PROGRAMS)
	THOROUGH=1 $(REAL_PROGRAMS)
	tests/vm/run --timeout 30m -- env HETSCHED_HOST=kernel $(REAL_PROGRAMS) --gtest_filter='*FFmpeg'
