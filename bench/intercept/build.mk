# SPDX-License-Identifier: MIT

BENCH_PACKAGES += ocl-icd-opencl-dev
BENCH_SOURCES += bench/intercept/unmodified.cpp
BENCH_NEEDS += $(BUILD)/bench/opencl-load $(INTERCEPTORS)

$(eval $(call program,$(BUILD)/bench/opencl-load,bench/intercept/load.cpp,-lOpenCL))
