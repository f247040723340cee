# SPDX-License-Identifier: MIT

BENCH_SOURCES += $(wildcard bench/graph/*.cpp)
BENCH_LIBS += $(LIBGRAPH) $(BATCH_LIBS) -ltbb
BENCH_PACKAGES += libtbb-dev
