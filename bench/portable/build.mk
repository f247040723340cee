# SPDX-License-Identifier: MIT

BENCH_SOURCES += bench/portable/portable.cpp bench/portable/switches.cl \
	$(addprefix tests/portable/,problems.cpp kernels.cl)
BENCH_LIBS += $(LIBPORTABLE)

$(eval $(call kernels,bench/portable/switches.cl,bench/portable/portable.cpp))
