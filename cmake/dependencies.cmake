# SPDX-License-Identifier: MIT
# What the product is built from. The tests find their own libraries.

find_package(PkgConfig REQUIRED)
find_package(cereal REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(cgraph REQUIRED IMPORTED_TARGET libcgraph)
pkg_check_modules(ncurses REQUIRED IMPORTED_TARGET ncurses)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3>=3.24)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# Of these, only the headers are used.
function(find_headers target header)
  find_path(${target}_INCLUDE_DIR ${header} REQUIRED)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${${target}_INCLUDE_DIR})
endfunction()
find_headers(bsd-headers bsd/sys/tree.h)
find_headers(highway-headers hwy/highway.h)
find_headers(opencl-headers CL/cl.h)
find_headers(stb-headers stb/stb_image_write.h)
find_headers(xxhash-headers xxhash.h)

# libclang 17 or later, which shows each operator's kind. Distributions keep each version in a folder
# of its own; CMAKE_PREFIX_PATH chooses one.
function(has_operator_kinds result folder)
  file(STRINGS ${folder}/clang-c/Index.h found REGEX "clang_getCursorBinaryOperatorKind")
  if(NOT found)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
file(GLOB llvm_folders /usr/lib/llvm-*/include /usr/lib64/llvm*/include /usr/lib/llvm/*/include)
list(SORT llvm_folders COMPARE NATURAL ORDER DESCENDING)
find_path(libclang_INCLUDE_DIR clang-c/Index.h PATHS ${llvm_folders} VALIDATOR has_operator_kinds)
if(NOT libclang_INCLUDE_DIR)
  message(FATAL_ERROR "libclang 17 or later was not found; install its development package, such "
    "as libclang-22-dev, or put its prefix in CMAKE_PREFIX_PATH")
endif()
find_library(libclang_LIBRARY clang HINTS ${libclang_INCLUDE_DIR}/../lib64
  ${libclang_INCLUDE_DIR}/../lib NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH REQUIRED)
add_library(libclang INTERFACE IMPORTED)
target_include_directories(libclang INTERFACE ${libclang_INCLUDE_DIR})
target_link_libraries(libclang INTERFACE ${libclang_LIBRARY})
