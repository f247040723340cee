# SPDX-License-Identifier: MIT
find_package(TBB REQUIRED)
find_package(OpenCL REQUIRED)
find_package(OpenMP QUIET COMPONENTS CXX)

hetsched_library(bench-loops SOURCES portable/loops.cpp)
if(OpenMP_FOUND AND NOT CMAKE_CROSSCOMPILING)
  target_link_libraries(bench-loops PRIVATE OpenMP::OpenMP_CXX)
  target_compile_options(bench-loops PRIVATE -O3 -march=native)
  # A compiler cache may have it from another kind of CPU.
  set_target_properties(bench-loops PROPERTIES CXX_COMPILER_LAUNCHER "")
else()
  target_compile_options(bench-loops PRIVATE -Wno-unknown-pragmas)
endif()

hetsched_test_program(opencl-load SOURCES intercept/load.cpp LINKS support OpenCL::OpenCL)
hetsched_test_program(opencl-burst SOURCES machine/opencl_burst.cpp LINKS support OpenCL::OpenCL)

hetsched_test_program(hetsched-bench
  SOURCES cpu.cpp fixture.cpp fpga/images.cpp graph/batch.cpp graph/dispatch.cpp hogs.cpp
    intercept/unmodified.cpp jobs.cpp latency.cpp main.cpp memory/memory.cpp placement.cpp
    plan/plan.cpp portable/portable.cpp scale.cpp shares.cpp sharing/contest.cpp sharing/mixes.cpp
    sharing/pocl.cpp sharing/scenes.cpp sharing/tasks.cpp worker_group.cpp
  LINKS client example-jobs gate hetsched-graph plan-batch support-card support-fpga support-plan
    support-policy support-portable TBB::tbb unit-events
  NEEDS card-programs fpga-images hetsched-ctl interceptors opencl-burst opencl-load)
target_sources(hetsched-bench PRIVATE machine/outsiders.cpp machine/programs.cpp machine/service.cpp)
target_sources(hetsched-bench PRIVATE machine/usage.cpp)
target_link_libraries(hetsched-bench PRIVATE ctl-usage-store)
add_dependencies(hetsched-bench ctl-usage)
hetsched_share_headers(hetsched-bench)
# These three define or import names that the other files use too.
set_source_files_properties(graph/batch.cpp graph/dispatch.cpp plan/plan.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(hetsched-bench PRIVATE portable/native.cpp)
target_link_libraries(hetsched-bench PRIVATE bench-loops)
hetsched_kernels(hetsched-bench portable/cg.cl portable/switches.cl)
add_subdirectory(python)

set_target_properties(hetsched-bench opencl-burst opencl-load PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

if(cuda_include)
  hetsched_test_program(cuda-burst SOURCES machine/cuda_burst.cpp LINKS cuda-headers double-driver)
  target_include_directories(cuda-burst PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  set_target_properties(cuda-burst PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(hetsched-bench cuda-burst)
endif()

# No test runs the benchmarks or the demonstration, but both must build.
if(NOT HETSCHED_SANITIZE)
  add_dependencies(test-programs hetsched-bench hetsched-demo programs)
endif()
