# SPDX-License-Identifier: MIT
# The kinds of test. Tests lie in tests/ of the build folder, and run from the checkout.
#
#   SOURCES, LINKS     as for any target
#   NEEDS TARGET...    what it runs or loads
#   SECONDS N          about how long it takes, so that CTest starts the longest first
#   THREADS            it runs threads that share memory, so ThreadSanitizer runs it too
#   UNSANITIZED        no sanitizer runs it

find_package(GTest REQUIRED)

# Everything that CTest runs in this configuration.
add_custom_target(test-programs)

# A program that tests run.
function(hetsched_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" NEEDS)
  add_executable(${name} EXCLUDE_FROM_ALL)
  hetsched_fill_target(${name} PRIVATE ${given_UNPARSED_ARGUMENTS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  if(given_NEEDS)
    add_dependencies(${name} ${given_NEEDS})
  endif()
endfunction()

# A stand-in for a vendor's library, at PATH in tests/.
function(hetsched_test_double name path)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME file)
  add_library(${name} SHARED EXCLUDE_FROM_ALL)
  hetsched_fill_target(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${file} PREFIX "" SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${folder})
endfunction()

# Copies FILE to tests/NAME, from where a script finds the programs. NEEDS as above.
function(hetsched_test_file name file)
  cmake_parse_arguments(PARSE_ARGV 2 given "THREADS;UNSANITIZED" SECONDS NEEDS)
  configure_file(${file} ${PROJECT_BINARY_DIR}/tests/${name} COPYONLY)
  add_custom_target(test-${name})
  if(given_NEEDS)
    add_dependencies(test-${name} ${given_NEEDS})
  endif()
endfunction()

# Has CTest run tests/NAME, which the target test-NAME builds.
function(hetsched_register_test name)
  cmake_parse_arguments(PARSE_ARGV 1 given "THREADS;UNSANITIZED" SECONDS "")
  if((HETSCHED_SANITIZE AND given_UNSANITIZED) OR
     (HETSCHED_SANITIZE STREQUAL thread AND NOT given_THREADS))
    return()
  endif()
  add_dependencies(test-programs test-${name})
  add_test(NAME ${name} COMMAND ${PROJECT_BINARY_DIR}/tests/${name}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # PoCL's compiler gives a thread a signal stack of its own, which ASan would try to unmap. GCC 12's
  # runtime misreads a loaded library's thread-local block that lies 16 bytes into a page.
  set_tests_properties(${name} PROPERTIES LABELS here TIMEOUT 900 COST "0${given_SECONDS}"
    ENVIRONMENT_MODIFICATION ASAN_OPTIONS=path_list_prepend:use_sigaltstack=0:intercept_tls_get_addr=0)
endfunction()

# A compiled test that prints GoogleTest's lines or TAP. Its target is test-NAME.
function(hetsched_test name)
  cmake_parse_arguments(PARSE_ARGV 1 given "THREADS;UNSANITIZED" SECONDS "")
  hetsched_test_program(test-${name} ${given_UNPARSED_ARGUMENTS})
  set_target_properties(test-${name} PROPERTIES OUTPUT_NAME ${name})
  hetsched_register_test(${name} ${ARGN})
endfunction()

# Gives TARGET GoogleTest and nlohmann/json precompiled. Optimising would double the time of its build.
function(hetsched_use_gtest_headers target)
  target_compile_options(${target} PRIVATE -O0 -fPIC)
  target_precompile_headers(${target} REUSE_FROM precompiled-headers)
endfunction()

# hetsched_test() with GoogleTest and tests/support.
function(hetsched_gtest name)
  hetsched_test(${name} ${ARGN})
  target_link_libraries(test-${name} PRIVATE support-gtest)
  hetsched_use_gtest_headers(test-${name})
endfunction()

# A script that prints TAP.
function(hetsched_script_test name file)
  hetsched_test_file(${name} ${file} ${ARGN})
  hetsched_register_test(${name} ${ARGN})
endfunction()

# Stands for a test that cannot be built here, so that it is counted.
function(hetsched_skipped_test name reason)
  add_test(NAME ${name} COMMAND echo "ok 1 ${name} # SKIP ${reason}")
  set_tests_properties(${name} PROPERTIES LABELS here)
endfunction()
