# SPDX-License-Identifier: MIT
# hetsched_add_kernels(TARGET NAME.cl... [OPTIONS OPTION...]) lets TARGET include NAME.cl.hpp. OPTIONS
# are hetsched-clc's. It needs the targets hetsched::clc and hetsched::portable.
cmake_policy(VERSION 3.20...3.25)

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
      COMMAND hetsched::clc --cxx "${CMAKE_CXX_COMPILER}" ${given_OPTIONS} -o "${prefix}" "${source}"
      DEPENDS "${source}" hetsched::clc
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
