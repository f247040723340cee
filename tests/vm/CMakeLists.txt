# SPDX-License-Identifier: MIT
# The tests that run on the module, in one boot of each guest. CTest runs them only with `-C full`.
add_custom_target(guest-programs)
if(NOT TARGET abi-module)
  return()
endif()
add_dependencies(guest-programs abi-module abi-module-32 test-by-hand test-chaos test-ctl
  test-examples-migrate test-faults test-footprints test-opencl-memory test-usage test-waits)
add_dependencies(guest-programs boost test-launching-threads test-short-slice)

# guest(KERNEL SECONDS PROGRAM[=FILTER]...)
function(guest kernel seconds)
  list(TRANSFORM ARGN PREPEND ${PROJECT_BINARY_DIR}/tests/)
  add_test(NAME guest-${kernel} CONFIGURATIONS full
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --kernel ${kernel} --timeout 30m --
      ${CMAKE_CURRENT_SOURCE_DIR}/guest/run-each ${ARGN}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(guest-${kernel} PROPERTIES LABELS ${kernel} COST ${seconds} TIMEOUT 3600)
endfunction()

set(module_tests abi-module faults chaos launching-threads=-LaunchersSlices.*
  short-slice=-HoldersSlices.* waits)
set(user_space_tests ctl examples-migrate by-hand usage=*.ReportsAreUpToDate*:*.PlainUsers*)

# All of their cases would take minutes under emulation.
set(counting_tests opencl-memory=*.AUsersLimitIsSummedOverProcesses:*.AForkedChildSharesTheLimit*)
if(TARGET test-cuda-counting)
  add_dependencies(guest-programs test-cuda-counting)
  list(APPEND counting_tests cuda-counting=*.PlainPitchedAndManagedMemory:*.MemoryEndsWithItsContext)
endif()
set(parking_tests)
if(TARGET test-cuda-memory)
  add_dependencies(guest-programs test-cuda-memory)
  string(JOIN : parking_tests cuda-memory=Parking.ByHand* Parking.AnIdle* Waiting.TheFirst*
    Waiting.TwoJobs* Limits.AUsers* *.TheHelperIsKilled *.SchedulingIsSwitchedOff RandomRun.*)
endif()

# Starting a program takes a second in the debug guest, so it leaves out the tests that do little
# else. Compiling for PoCL under emulation is slow too, and one stock guest is enough for it.
guest(debug-6.12 300 ${module_tests} boost)
guest(stock-5.10 200 ${module_tests} abi-module-32 footprints ${counting_tests} ${parking_tests})
foreach(kernel stock-6.1 stock-6.12 stock-6.18 stock-7.3)
  guest(${kernel} 200 ${module_tests} abi-module-32 ${user_space_tests})
endforeach()
foreach(kernel patched-6.1 patched-6.12 patched-7.3)
  guest(${kernel} 200 ${module_tests} abi-module-32 boost ${user_space_tests})
endforeach()

# Only a thread with brief bursts gets a short slice. On a busy machine, an emulated thread's bursts
# are brief only by a clock that counts instructions.
foreach(kernel stock-6.12 stock-6.18 stock-7.3 patched-7.3)
  add_test(NAME slices-${kernel} CONFIGURATIONS full
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --kernel ${kernel} --cpus 1 --timeout 30m --
      ${CMAKE_CURRENT_SOURCE_DIR}/guest/run-each
      ${PROJECT_BINARY_DIR}/tests/launching-threads=LaunchersSlices.*
      ${PROJECT_BINARY_DIR}/tests/short-slice=HoldersSlices.*
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(slices-${kernel} PROPERTIES
    LABELS ${kernel} COST 40 TIMEOUT 3600 ENVIRONMENT HETSCHED_VM_ACCEL=count)
endforeach()

add_test(NAME module-probes CONFIGURATIONS full COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-probes)
set_tests_properties(module-probes PROPERTIES LABELS stock-5.10 COST 20 TIMEOUT 1800)
