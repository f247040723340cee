# SPDX-License-Identifier: MIT
# Include this in a CMakeLists.txt, and a target can include NAME.cl.hpp for each NAME.cl:
#
#   include(path/to/hetsched/lib/portable/hetsched-portable.cmake)
#   add_executable(app app.cpp)
#   hetsched_add_kernels(app kernels.cl [OPTIONS -DTILE=16])
#
# OPTIONS are hetsched-clc's. HETSCHED_BUILD is the folder in which hetsched was built.
include_guard(GLOBAL)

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

add_executable(hetsched::clc IMPORTED GLOBAL)
set_target_properties(hetsched::clc PROPERTIES IMPORTED_LOCATION "${HETSCHED_CLC}")

include("${CMAKE_CURRENT_LIST_DIR}/hetsched-kernels.cmake")
