# SPDX-License-Identifier: MIT
hetsched_gtest(portable-builtins SECONDS 20
  SOURCES atomics_test.cpp conversions_test.cpp integers_test.cpp memory_test.cpp reals_test.cpp
  LINKS support-cuda hetsched-portable
  NEEDS cuda-double hetsched-ctl)
hetsched_kernels(test-portable-builtins atomics.cl conversions.cl integers.cl memory.cl reals.cl)
