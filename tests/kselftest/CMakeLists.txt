# SPDX-License-Identifier: MIT
# The ABI's tests: against serve, and against the module from 64-bit and 32-bit callers.
set(linux_source /usr/src/linux-source-6.12.tar.xz)
if(NOT EXISTS ${linux_source})
  hetsched_skipped_test(abi-serve "the kselftest harness is in ${linux_source}, which is not here")
  return()
endif()

set(copy [[cp "$("$0" --source 6.12)/tools/testing/selftests/$1" .]])
foreach(header kselftest.h kselftest_harness.h)
  add_custom_command(OUTPUT ${header}
    COMMAND sh -c ${copy} ${PROJECT_SOURCE_DIR}/tests/vm/kernel ${header}
    VERBATIM)
endforeach()
add_custom_target(kselftest-harness DEPENDS kselftest.h kselftest_harness.h)
include_directories(SYSTEM ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(module.c serve.c PROPERTIES COMPILE_OPTIONS -O0)

set(common calls.c fixture.c lists.c process.c)
hetsched_test(abi-serve SECONDS 20 THREADS
  SOURCES ${common} host_serve.cpp serve.c
  LINKS client serve
  NEEDS kselftest-harness)

# Every test forks twice, which a static program does much faster under emulation.
if(NOT HETSCHED_SANITIZE)
  foreach(name abi-module abi-module-32)
    hetsched_test_program(${name}
      SOURCES ${common} host_module.c module.c
      LINKS abi -static
      NEEDS kselftest-harness)
  endforeach()
  # Debian keeps asm/, which suits both word sizes, in the 64-bit folder.
  target_compile_options(abi-module-32 PRIVATE -m32 -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
  target_link_options(abi-module-32 PRIVATE -m32)
endif()
