# SPDX-License-Identifier: MIT

BENCH_SOURCES += $(wildcard bench/plan/*.cpp) tests/plan/samples.cpp
BENCH_LIBS += $(LIBPLAN) $(PLAN_READER_LIBS) $(BATCH_LIBS)
