# SPDX-License-Identifier: MIT
hetsched_test_program(enable-probe SOURCES probe.c)
hetsched_test_double(enable-interrupt enable-interrupt.so SOURCES interrupt.c)

# A scratch root has no sanitizer's runtime.
hetsched_gtest(enable UNSANITIZED SECONDS 30
  SOURCES files_test.cpp loader_test.cpp machine_test.cpp scratch_root.cpp
  LINKS ctl-enable support-cuda
  NEEDS ctl-doctor cuda-double enable-interrupt enable-probe hetsched-ctl hetsched-factor
    interceptors machine-libraries tiny-cuda tiny-opencl)

if(cuda_include)
  target_sources(test-enable PRIVATE parking_test.cpp)
  set_source_files_properties(parking_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(test-enable PRIVATE support-card)
  hetsched_test_program(enable-both SOURCES both.c)
  add_dependencies(test-enable card-programs enable-both)
endif()
