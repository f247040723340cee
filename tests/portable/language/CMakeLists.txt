# SPDX-License-Identifier: MIT
hetsched_gtest(portable-language SECONDS 10 THREADS
  SOURCES helpers_test.cpp language_test.cpp
  LINKS support-cuda support-portable hetsched-portable
  NEEDS cuda-double hetsched-ctl)
hetsched_kernels(test-portable-language helpers.cl unusual.cl)

hetsched_script_test(portable-forms forms SECONDS 5 NEEDS hetsched-clc)
