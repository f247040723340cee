# SPDX-License-Identifier: MIT
# What the manual tells a user to do.
hetsched_test_program(by-hand-program SOURCES program.c LINKS hetsched)
hetsched_test_file(by-hand by-hand NEEDS by-hand-program hetsched-ctl hetsched-md5)

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
set(blocks ${CMAKE_CURRENT_BINARY_DIR}/blocks)
add_custom_command(OUTPUT blocks.stamp
  COMMAND tests/manual/extract ${blocks}
  COMMAND touch ${blocks}.stamp
  DEPENDS extract ${PROJECT_SOURCE_DIR}/README.md ${pages}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_property(GLOBAL APPEND PROPERTY HETSCHED_GENERATED_HEADERS ${blocks}.stamp)
set_property(GLOBAL APPEND PROPERTY HETSCHED_GENERATED_FOLDERS ${blocks})

hetsched_gtest(manual-code UNSANITIZED
  SOURCES code.c code_test.cpp
  LINKS hetsched-graph support-cuda
  NEEDS cuda-double hetsched-ctl)
hetsched_kernels(test-manual-code samples.cl)
target_include_directories(test-manual-code PRIVATE ${blocks})
# A block is written for its page, and may reuse a name.
set_source_files_properties(code.c code_test.cpp PROPERTIES
  OBJECT_DEPENDS ${blocks}.stamp COMPILE_OPTIONS -Wno-shadow)
set_source_files_properties(code.c PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

hetsched_script_test(manual-pages pages UNSANITIZED NEEDS ctl-all hetsched-factor hetsched-md5)

if(cuda_include)
  hetsched_gtest(manual-guide UNSANITIZED SOURCES guide_test.cpp LINKS support-card NEEDS card-programs)
  add_dependencies(test-manual-guide test-manual-code)
else()
  hetsched_skipped_test(manual-guide "there is no CUDA toolkit here")
endif()
