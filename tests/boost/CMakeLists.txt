# SPDX-License-Identifier: MIT
# The promises of docs/fair-class.md, for the guests that have the patch.
if(NOT TARGET abi-module)
  return()
endif()

set(shared calls.c host_module.c lists.c process.c)
list(TRANSFORM shared PREPEND ../kselftest/)
hetsched_test_program(boost
  SOURCES actor.c boost.c scene.c ${shared}
  LINKS abi -static
  NEEDS kselftest-harness)
target_include_directories(boost SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/../kselftest)
set_source_files_properties(boost.c PROPERTIES COMPILE_OPTIONS -O0)
