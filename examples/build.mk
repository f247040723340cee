# SPDX-License-Identifier: MIT
# The examples use the public API alone. The demo and the benchmarks link EXAMPLE_JOB_SOURCES too.

MD5_SOURCES := examples/md5.cpp examples/md5_space.cpp examples/md5_scan.cpp
FACTOR_SOURCES := examples/factor.cpp examples/factor_scan.cpp
EXAMPLE_JOB_SOURCES := $(MD5_SOURCES) $(FACTOR_SOURCES)

$(eval $(call program,$(BUILD)/bin/hetsched-md5,examples/md5_main.cpp examples/command.cpp \
	$(MD5_SOURCES),$(LIBHETSCHED)))
$(eval $(call program,$(BUILD)/bin/hetsched-factor,examples/factor_main.cpp examples/command.cpp \
	$(FACTOR_SOURCES),$(LIBHETSCHED)))
$(eval $(call program,$(BUILD)/bin/hetsched-recurrence,examples/recurrence.cpp,$(LIBHETSCHED)))

PROGRAMS += $(addprefix $(BUILD)/bin/hetsched-,md5 factor recurrence)
