# SPDX-License-Identifier: MIT

BENCH_SOURCES += bench/fpga/images.cpp tests/fpga/job.cpp
BENCH_NEEDS += $(FPGA_MODELS)
