# SPDX-License-Identifier: MIT
# The accelerator's tests are a program of their own, which must not start OpenCL before it forks.

include tests/support/sources.mk

FPGA_TEST_COMMON := tests/fpga/job.cpp $(SUPPORT_SOURCES)
FPGA_TEST_LIBS := $(INTERNAL) -lgtest_main -lgtest

$(eval $(call program,$(BUILD)/tests/fpga,$(addprefix tests/fpga/,bridge.cpp config_test.cpp \
	cores_test.cpp examples_test.cpp turns_test.cpp uio_test.cpp) examples/md5_fpga.cpp \
	examples/md5_space.cpp $(FPGA_TEST_COMMON),$(FPGA_TEST_LIBS)))
$(eval $(call program,$(BUILD)/tests/fpga-accelerator,tests/fpga/accelerator_test.cpp \
	$(FPGA_TEST_COMMON),$(FPGA_TEST_LIBS)))

$(BUILD)/tests/doubles/accelerator-layer.so: $(call objects,tests/fpga/accelerator_layer.cpp)
	@mkdir -p $(@D)
	$(call say,LD,$@) $(CXX) $(ALL_LDFLAGS) -shared -o $@ $^

$(BUILD)/tests/fpga: | $(addprefix $(BUILD)/bin/hetsched-,ctl md5 factor) $(FPGA_MODELS)
$(BUILD)/tests/fpga-accelerator: | $(CTL) $(BUILD)/tests/doubles/accelerator-layer.so

TEST_PROGRAMS += $(BUILD)/tests/fpga $(BUILD)/tests/fpga-accelerator
# The one test with threads has them share no memory: each run has a session and a core of its own.
SINGLE_THREADED += $(BUILD)/tests/fpga $(BUILD)/tests/fpga-accelerator
