# SPDX-License-Identifier: MIT

include tests/support/sources.mk

$(eval $(call program,$(BUILD)/tests/graph-planners,$(addprefix tests/graph/,batch_test.cpp \
	ready_test.cpp follower_test.cpp) lib/graph/follower.cpp lib/graph/review.cpp lib/plan/ready.cpp, \
	$(BATCH_LIBS) $(LIBPLAN) -lfmt -lgtest_main -lgtest))
$(eval $(call program,$(BUILD)/tests/graph-run,tests/graph/graph_test.cpp tests/library/walk.cpp \
	$(SUPPORT_SOURCES),$(LIBGRAPH) $(LIBHETSCHED) -lgmock -lgtest_main -lgtest))
$(eval $(call program,$(BUILD)/tests/graph-devices,tests/graph/device_test.cpp tests/cuda/rig.cpp \
	tests/library/walk.cpp $(SUPPORT_SOURCES), \
	$(BATCH_DEVICE_LIBS) $(LIBHETSCHED) -lgmock -lgtest_main -lgtest))
$(eval $(call program,$(BUILD)/tests/batch-gpu,tests/graph/gpu_check.cpp, \
	$(BATCH_DEVICE_LIBS) $(LIBHETSCHED)))

$(BUILD)/tests/graph-run: | $(BUILD)/bin/hetsched-ctl $(BUILD)/bin/hetsched-collatz
$(BUILD)/tests/graph-devices: | $(BUILD)/bin/hetsched-ctl cuda-rig
$(call objects,tests/graph/gpu_check.cpp): TEST_OPTIMISE :=

TEST_PROGRAMS += $(addprefix $(BUILD)/tests/graph-,planners run devices)
SINGLE_THREADED += $(BUILD)/tests/graph-devices
GPU_CHECKS += $(BUILD)/tests/batch-gpu
