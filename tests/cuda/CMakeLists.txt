# SPDX-License-Identifier: MIT
# cuda-double builds all that a user of support/cuda_double.hpp needs at run time.
add_custom_target(cuda-double)

hetsched_gtest(cuda-backend THREADS
  SOURCES backend_test.cpp double_test.cpp
  LINKS hetsched support-cuda
  NEEDS cuda-double hetsched-ctl)

hetsched_gtest(cuda-examples SECONDS 20
  SOURCES examples_test.cpp heat_test.cpp
  LINKS example-heat example-jobs support-cuda
  NEEDS cuda-double hetsched-ctl hetsched-factor hetsched-heat hetsched-md5)

hetsched_gtest(cuda-shim THREADS
  SOURCES shim_folder_test.cpp shim_test.cpp
  LINKS hetsched support-cuda
  NEEDS cuda-double hetsched-ctl hetsched-factor interceptors)

hetsched_library(card-model SOURCES double/card/model.cpp double/card/shared_memory.cpp
  double/card/shared_model.cpp)

# card-programs does the same for a user of support/simulated_card.hpp.
add_custom_target(card-programs)
add_dependencies(card-programs hetsched-ctl interceptors)

if(NOT cuda_include)
  hetsched_skipped_test(cuda-card "there is no CUDA toolkit here")
  hetsched_skipped_test(cuda-counting "there is no CUDA toolkit here")
  hetsched_skipped_test(cuda-memory "there is no CUDA toolkit here")
  hetsched_skipped_test(cuda-entry-points "there is no CUDA toolkit here")
  hetsched_skipped_test(cuda-parker "there is no CUDA toolkit here")
  hetsched_skipped_test(cuda-park-helper "there is no CUDA toolkit here")
  hetsched_skipped_test(cuda-sharing "there is no CUDA toolkit here")
  return()
endif()

hetsched_test_program(cuda-compile SOURCES compile.cpp LINKS runtime)

find_library(BOOST_CONTEXT_LIBRARY boost_context REQUIRED)
hetsched_test_double(double-driver cuda-double/libcuda.so.1
  SOURCES double/checkpoint.cpp
    double/contexts.cpp double/driver.cpp double/graphs.cpp double/grid.cpp double/launch.cpp
    double/lookup.cpp double/memory.cpp double/simulated.cpp double/streams.cpp double/green.cpp
    double/graph_memory.cpp double/pools.cpp double/shaped_memory.cpp double/shared_handles.cpp
    double/rare_calls.cpp double/virtual_memory.cpp
  LINKS card-model cuda-headers ${BOOST_CONTEXT_LIBRARY})
hetsched_test_double(double-nvrtc cuda-double/libnvrtc.so.13
  SOURCES double/nvrtc.cpp LINKS cuda-headers support)
hetsched_test_double(double-nvml cuda-double/libnvidia-ml.so.1
  SOURCES double/nvml.cpp LINKS card-model nvml-headers)
target_link_options(double-nvml PRIVATE LINKER:-z,nodelete)

foreach(target double-driver double-nvrtc double-nvml)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
endforeach()
# The driver is optimised: on a simulated card, a call must take less than it is said to cost.
target_compile_options(double-nvrtc PRIVATE -O0)
target_compile_options(double-nvml PRIVATE -O0)
# Sanitizers lose their way on fibers, and see nothing of the kernels anyway.
set_source_files_properties(double/grid.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

hetsched_test_program(cuda-tenant SOURCES tenant.cpp LINKS cuda-headers double-driver)
hetsched_test_program(cuda-memory-job SOURCES memory_job.cpp LINKS cuda-headers devices-identify double-driver)
add_dependencies(card-programs cuda-memory-job cuda-tenant double-nvml)

hetsched_gtest(cuda-card SECONDS 3
  SOURCES card_model_test.cpp card_test.cpp
  LINKS cuda-headers double-driver support-card
  NEEDS card-programs)
set_property(TARGET test-cuda-card APPEND PROPERTY INSTALL_RPATH $ORIGIN/cuda-double)

hetsched_test_double(nccl-stand-in nccl-stand-in/libnccl.so.2
  SOURCES nccl_stand_in.cpp LINKS cuda-headers double-driver)
hetsched_test_double(cupti-stand-in cupti-stand-in/libcupti.so.13
  SOURCES cupti_stand_in.cpp)
hetsched_gtest(cuda-counting SECONDS 10 THREADS
  SOURCES counting_hooks_test.cpp counting_test.cpp
  LINKS cuda-headers double-driver intercept-setup support-card
  NEEDS card-programs cupti-stand-in nccl-stand-in)
set_property(TARGET test-cuda-counting APPEND PROPERTY INSTALL_RPATH $ORIGIN/cuda-double)

hetsched_gtest(cuda-memory SECONDS 40
  SOURCES checkpoint_model_test.cpp enabled_test.cpp parking_faults_test.cpp
    parking_obstacles_test.cpp parking_random_test.cpp parking_test.cpp
    ${PROJECT_SOURCE_DIR}/lib/intercept/cuda/counting/late_start.cpp
    ${PROJECT_SOURCE_DIR}/lib/intercept/cuda/undisturbed.cpp
  LINKS park-client support-card
  NEEDS card-programs)

hetsched_test_program(cuda-entry-job SOURCES entry_job.cpp LINKS cuda-headers double-driver)
target_compile_options(cuda-entry-job PRIVATE -O0)
hetsched_gtest(cuda-parker SECONDS 20 THREADS
  SOURCES parker_test.cpp
  LINKS support-card
  NEEDS card-programs cuda-entry-job)

configure_file(entry-points entry-points @ONLY)
hetsched_script_test(cuda-entry-points ${CMAKE_CURRENT_BINARY_DIR}/entry-points UNSANITIZED)

hetsched_gtest(cuda-park-helper SECONDS 10
  SOURCES park/doctor_test.cpp park/helper_start_test.cpp park/helper_test.cpp
    park/host_memory_test.cpp park/probe_test.cpp
  LINKS park-helper support-card
  NEEDS ctl-doctor double-driver double-nvml hetsched-ctl hetsched-park)

hetsched_gtest(cuda-sharing SECONDS 15 SOURCES sharing_test.cpp LINKS support-card NEEDS card-programs)
# The simulated card runs in real time, and sanitized tenants cannot keep up beside other tests.
if(HETSCHED_SANITIZE AND TEST cuda-sharing)
  set_tests_properties(cuda-sharing PROPERTIES RUN_SERIAL ON)
endif()

foreach(header abi.hpp prelude.cuh)
  configure_file(double/${header} ${PROJECT_BINARY_DIR}/tests/cuda-double/${header} COPYONLY)
endforeach()

add_dependencies(cuda-double cuda-compile double-driver double-nvrtc double-nvml)
add_dependencies(test-cuda-shim cuda-launcher)
