# SPDX-License-Identifier: MIT
# Include this in a CMakeLists.txt, and a target can include NAME.cl.hpp for each NAME.cl:
#
#   include(path/to/hetsched/lib/portable/hetsched-portable.cmake)
#   add_executable(app app.cpp)
#   hetsched_add_kernels(app kernels.cl [OPTIONS -DTILE=16])
#
# OPTIONS are hetsched-clc's. HETSCHED_BUILD is the folder in which hetsched was built.
include_guard(GLOBAL)
cmake_policy(VERSION 3.20)

get_filename_component(hetsched_source "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(HETSCHED_BUILD "${hetsched_source}/build" CACHE PATH "Where hetsched was built")

find_program(HETSCHED_CLC hetsched-clc HINTS "${HETSCHED_BUILD}/bin" REQUIRED)
find_library(HETSCHED_LIBRARY hetsched HINTS "${HETSCHED_BUILD}/lib" REQUIRED)
find_library(HETSCHED_PORTABLE_LIBRARY hetsched-portable HINTS "${HETSCHED_BUILD}/lib" REQUIRED)
find_path(HETSCHED_INCLUDE hetsched/portable.hpp HINTS "${hetsched_source}/include" REQUIRED)

add_library(hetsched::portable INTERFACE IMPORTED GLOBAL)
target_include_directories(hetsched::portable INTERFACE "${HETSCHED_INCLUDE}")
target_link_libraries(hetsched::portable INTERFACE "${HETSCHED_PORTABLE_LIBRARY}" "${HETSCHED_LIBRARY}")
target_compile_features(hetsched::portable INTERFACE cxx_std_20)

function(hetsched_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" OPTIONS)
  file(STRINGS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernel-flags" flags REGEX "^-")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.kernels")
  file(MAKE_DIRECTORY "${folder}")
  foreach(source IN LISTS given_UNPARSED_ARGUMENTS)
    get_filename_component(source "${source}" ABSOLUTE)
    get_filename_component(name "${source}" NAME)
    set(prefix "${folder}/${name}")
    add_custom_command(
      OUTPUT "${prefix}.cpp" "${prefix}.hpp"
      COMMAND "${HETSCHED_CLC}" --cxx "${CMAKE_CXX_COMPILER}" ${given_OPTIONS} -o "${prefix}" "${source}"
      DEPENDS "${source}" "${HETSCHED_CLC}"
      DEPFILE "${prefix}.d"
      WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
      VERBATIM)
    set_source_files_properties("${prefix}.cpp" TARGET_DIRECTORY ${target}
      PROPERTIES COMPILE_OPTIONS "${flags}")
    target_sources(${target} PRIVATE "${prefix}.cpp" "${prefix}.hpp")
  endforeach()
  target_include_directories(${target} PRIVATE "${folder}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES hetsched::portable)
endfunction()
