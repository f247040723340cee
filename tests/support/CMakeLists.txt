# SPDX-License-Identifier: MIT
# What the tests, the benchmarks and the demonstration share.
hetsched_library(support SOURCES descriptors.cpp files.cpp host.cpp process.cpp
  LINKS base nlohmann_json::nlohmann_json)
target_compile_options(support PRIVATE -O0)

# Every program of a ThreadSanitizer build gets this.
add_library(first-signal OBJECT EXCLUDE_FROM_ALL first_signal.c)

if(NOT BUILD_TESTING)
  return()
endif()

hetsched_library(support-policy SOURCES simulated_host.cpp LINKS serve)
hetsched_library(support-cuda SOURCES cuda_double.cpp LINKS base public-headers cuda-headers)
hetsched_library(support-card SOURCES memory_job.cpp simulated_card.cpp LINKS card-model support)
hetsched_library(support-fpga SOURCES fpga_job.cpp LINKS support)
hetsched_library(support-plan SOURCES plan_samples.cpp LINKS plan-read)
hetsched_library(support-portable SOURCES portable/corners.cpp portable/problems.cpp)
hetsched_kernels(support-portable portable/kernels.cl portable/language.cl)

file(CONFIGURE OUTPUT empty.cpp CONTENT "")
hetsched_library(precompiled-headers SOURCES ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp
  LINKS GTest::gmock nlohmann_json::nlohmann_json)
target_compile_options(precompiled-headers PRIVATE -O0)
target_precompile_headers(precompiled-headers PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_CURRENT_SOURCE_DIR}/precompiled.hpp>")

hetsched_library(support-gtest SOURCES sample_task.cpp LINKS support GTest::gtest_main GTest::gmock)
hetsched_use_gtest_headers(support-gtest)

foreach(target support-card support-cuda support-fpga support-portable)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
if(HETSCHED_SANITIZE)
  target_compile_options(support-policy PRIVATE -O1)
endif()
