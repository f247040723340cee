# SPDX-License-Identifier: MIT
# The examples use the public API alone. The tests and the benchmarks link the jobs too.
hetsched_library(example-jobs
  SOURCES factor.cpp factor_scan.cpp md5.cpp md5_fpga.cpp md5_scan.cpp md5_space.cpp
  LINKS public-headers PkgConfig::utf8proc)
# Under a sanitizer, only code that computes is worth optimising.
if(HETSCHED_SANITIZE)
  set_source_files_properties(factor_scan.cpp md5_scan.cpp PROPERTIES COMPILE_OPTIONS -O1)
endif()

hetsched_library(example-heat SOURCES heat.cpp heat_sweep.cpp)
hetsched_kernels(example-heat heat.cl)

hetsched_library(example-command SOURCES command.cpp LINKS hetsched CLI11::CLI11 PkgConfig::utf8proc)
# CLI11 is slow to optimise, and runs only once.
target_compile_options(example-command PRIVATE -O0)

foreach(job factor md5)
  hetsched_program(hetsched-${job} SOURCES ${job}_main.cpp LINKS example-command example-jobs hetsched)
  add_dependencies(hetsched-${job} fpga-images)
endforeach()

hetsched_program(hetsched-heat SOURCES heat_main.cpp heat_picture.cpp
  LINKS example-command example-heat stb-headers)

hetsched_program(hetsched-recurrence SOURCES recurrence.cpp)
hetsched_kernels(hetsched-recurrence recurrence.cl)

hetsched_program(hetsched-collatz SOURCES collatz.cpp LINKS hetsched-graph)
