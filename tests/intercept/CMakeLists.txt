# SPDX-License-Identifier: MIT
find_package(OpenCL REQUIRED)

hetsched_library(intercept-fixture SOURCES fixture.cpp LINKS runtime support-gtest)
target_compile_options(intercept-fixture PRIVATE -O0)

hetsched_test_program(subject SOURCES subject.cpp LINKS support OpenCL::OpenCL)
target_compile_options(subject PRIVATE -O0)

hetsched_gtest(intercept SECONDS 30 THREADS
  SOURCES gate_test.cpp layer_test.cpp run_test.cpp
  LINKS gate intercept-fixture
  NEEDS hetsched hetsched-ctl interceptors subject)

# Real programs cannot load a layer that was built with a sanitizer.
hetsched_test_file(sum.py sum.py)
hetsched_gtest(real-programs UNSANITIZED
  SOURCES programs_test.cpp
  LINKS intercept-fixture
  NEEDS hetsched-ctl interceptors)
