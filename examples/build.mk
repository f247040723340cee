# SPDX-License-Identifier: MIT
# The examples use the public API alone. The demo and the benchmarks link EXAMPLE_JOB_SOURCES too.

MD5_SOURCES := examples/md5.cpp examples/md5_space.cpp examples/md5_scan.cpp \
	examples/md5_fpga.cpp
FACTOR_SOURCES := examples/factor.cpp examples/factor_scan.cpp
HEAT_SOURCES := examples/heat.cpp examples/heat_sweep.cpp examples/heat.cl
EXAMPLE_JOB_SOURCES := $(MD5_SOURCES) $(FACTOR_SOURCES)

$(eval $(call program,$(BUILD)/bin/hetsched-md5,examples/md5_main.cpp examples/command.cpp \
	$(MD5_SOURCES),$(LIBHETSCHED)))
$(eval $(call program,$(BUILD)/bin/hetsched-factor,examples/factor_main.cpp examples/command.cpp \
	$(FACTOR_SOURCES),$(LIBHETSCHED)))
$(eval $(call program,$(BUILD)/bin/hetsched-heat,examples/heat_main.cpp examples/heat_picture.cpp \
	examples/command.cpp $(HEAT_SOURCES),$(PORTABLE_LIBS)))
$(eval $(call kernels,examples/heat.cl,examples/heat_sweep.cpp))
$(BUILD)/bin/hetsched-md5 $(BUILD)/bin/hetsched-factor: | $(FPGA_MODELS)
$(eval $(call program,$(BUILD)/bin/hetsched-recurrence,examples/recurrence.cpp \
	examples/recurrence.cl,$(PORTABLE_LIBS)))
$(eval $(call kernels,examples/recurrence.cl,examples/recurrence.cpp))

BUILD_PACKAGES += libstb-dev
PROGRAMS += $(addprefix $(BUILD)/bin/hetsched-,md5 factor recurrence heat)
