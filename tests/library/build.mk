# SPDX-License-Identifier: MIT

include tests/support/sources.mk

LIBRARY_TEST_LIBS := -lgmock -lgtest_main -lgtest
LIBRARY_TEST_PROGRAMS := $(addprefix $(BUILD)/bin/hetsched-,ctl md5 factor recurrence)

$(eval $(call program,$(BUILD)/tests/library-tasks,$(addprefix tests/library/,task_test.cpp \
	moving_test.cpp opencl_test.cpp walk.cpp) $(SUPPORT_SOURCES),$(LIBHETSCHED) $(LIBRARY_TEST_LIBS)))
$(eval $(call program,$(BUILD)/tests/library-scan,tests/library/scan_test.cpp \
	tests/library/meter_test.cpp $(SUPPORT_SOURCES),$(INTERNAL) $(LIBRARY_TEST_LIBS)))
$(eval $(call program,$(BUILD)/tests/examples,tests/library/examples_test.cpp \
	$(SUPPORT_SOURCES),$(LIBRARY_TEST_LIBS)))
$(eval $(call program,$(BUILD)/tests/examples-migrate,tests/library/examples_migrate_test.cpp \
	$(SUPPORT_SOURCES),$(LIBRARY_TEST_LIBS)))

# Stand-ins for vendors' libraries, under the names that libhetsched opens.
$(BUILD)/tests/doubles/libcuda.so.1: $(call objects,tests/library/cuda_double.cpp)
$(BUILD)/tests/doubles/libOpenCL.so.1: $(call objects,tests/library/opencl_double.cpp)
$(BUILD)/tests/doubles/%.so.1:
	@mkdir -p $(@D)
	$(call say,LD,$@) $(CXX) $(ALL_LDFLAGS) -shared -Wl,-soname,$(@F) -o $@ $^

$(BUILD)/tests/library-scan: | $(addprefix $(BUILD)/tests/doubles/,libcuda.so.1 libOpenCL.so.1)
$(BUILD)/tests/library-tasks: | $(BUILD)/bin/hetsched-ctl
$(BUILD)/tests/examples $(BUILD)/tests/examples-migrate: | $(LIBRARY_TEST_PROGRAMS)

TEST_PROGRAMS += $(addprefix $(BUILD)/tests/,library-tasks library-scan examples examples-migrate)
GUEST_TESTS += $(BUILD)/tests/examples-migrate
