# SPDX-License-Identifier: MIT
hetsched_gtest(portable SECONDS 20 THREADS
  SOURCES graph_test.cpp job_test.cpp leading_test.cpp loops_test.cpp
    mistakes_test.cpp promises_test.cpp results_test.cpp resume_test.cpp
    rules_test.cpp
  LINKS support-cuda support-portable hetsched-graph hetsched-portable
  NEEDS cuda-double hetsched-ctl portable-no-threads)
hetsched_kernels(test-portable edges.cl leading.cl probes.cl rules.cl solver.cl)

hetsched_gtest(portable-partition SECONDS 1 SOURCES partition_test.cpp LINKS portable hetsched)

hetsched_script_test(portable-building building SECONDS 20 NEEDS hetsched-clc hetsched-portable)

hetsched_test_program(portable-gpu SOURCES gpu_check.cpp LINKS support-portable)

find_package(OpenCL REQUIRED)
hetsched_test_program(differential-runner SOURCES differential/runner.cpp
  LINKS hetsched-portable OpenCL::OpenCL NEEDS hetsched-clc)
target_compile_options(differential-runner PRIVATE -O0)
hetsched_script_test(portable-differential differential/quick SECONDS 25 UNSANITIZED
  NEEDS cuda-double differential-runner)

add_subdirectory(builtins)
add_subdirectory(language)
