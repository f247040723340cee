# SPDX-License-Identifier: MIT
# libFuzzer on the policy's request handling, the workload readers and the state file's reader.
# Clang instruments the code under test; the rest of each fuzzer is this build's own.
add_custom_target(fuzzers)
set(HETSCHED_FUZZ_CC clang CACHE STRING "The compiler that builds the fuzzers")

# fuzzer(NAME LIKE TARGET SOURCES FILE... DEPENDS FILE... OPTIONS FLAG...): TARGET has the same code
# without instrumentation. It gives the include path, and is rebuilt when a header changes.
function(fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" LIKE "SOURCES;OPTIONS;DEPENDS")
  set(program ${PROJECT_BINARY_DIR}/fuzz/${name})
  add_custom_command(OUTPUT ${program}
    COMMAND ${HETSCHED_FUZZ_CC} -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
      -D_GNU_SOURCE "-I$<JOIN:$<TARGET_PROPERTY:${given_LIKE},INCLUDE_DIRECTORIES>,;-I>"
      -o ${program} ${given_SOURCES} ${given_OPTIONS}
    DEPENDS ${given_SOURCES} ${given_LIKE} ${given_DEPENDS}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(fuzz-${name} DEPENDS ${program})
  add_dependencies(fuzzers fuzz-${name})
  add_test(NAME fuzz-${name} CONFIGURATIONS full
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${program}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(fuzz-${name} PROPERTIES LABELS "fuzz;fuzz-${name}" TIMEOUT 0)
endfunction()

function(sources_of target result)
  get_target_property(sources ${target} SOURCES)
  get_target_property(folder ${target} SOURCE_DIR)
  list(TRANSFORM sources PREPEND ${folder}/)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Writes NAME.cpp, which includes the files, and sets the variable NAME to its path.
function(join_sources name)
  list(TRANSFORM ARGN REPLACE "(.+)" "#include \"\\1\"\n")
  string(JOIN "" text ${ARGN})
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "${text}")
  set(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp PARENT_SCOPE)
endfunction()

file(GLOB own CONFIGURE_DEPENDS *.c)
file(GLOB own_headers CONFIGURE_DEPENDS *.h)
sources_of(policy policy_sources)
fuzzer(requests LIKE policy
  SOURCES ${own} ${policy_sources}
  DEPENDS ${own_headers}
  OPTIONS -std=gnu11 -Wall -Wextra -Wshadow $<$<BOOL:${CMAKE_COMPILE_WARNING_AS_ERROR}>:-Werror>)

sources_of(plan-read reader_sources)
set(entry ${PROJECT_SOURCE_DIR}/tests/plan/fuzz/readers.cpp)
join_sources(readers ${reader_sources} ${entry})
fuzzer(readers LIKE plan-read
  SOURCES ${readers}
  DEPENDS ${entry} plan base-utf8
  OPTIONS --driver-mode=g++ -std=c++20 -D_GLIBCXX_ASSERTIONS -fno-sanitize-coverage=trace-cmp
    $<TARGET_FILE:plan> $<TARGET_FILE:base-utf8> $<TARGET_FILE:fmt::fmt> $<TARGET_FILE:pugixml::shared>
    ${cgraph_LINK_LIBRARIES} ${utf8proc_LINK_LIBRARIES})

set(entry ${PROJECT_SOURCE_DIR}/tests/state/fuzz.cpp)
set(folder ${PROJECT_SOURCE_DIR}/lib/runtime/state)
join_sources(state ${folder}/bytes.cpp ${folder}/format.cpp ${folder}/stream.cpp ${entry})
fuzzer(state LIKE runtime
  SOURCES ${state}
  DEPENDS ${entry}
  OPTIONS --driver-mode=g++ -std=c++20)
