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

# CUDA is optional. With CUDA_HOME, no other toolkit is considered.
set(CUDA_HOME "$ENV{CUDA_HOME}" CACHE PATH "The CUDA toolkit; by default, the one that has nvcc")
if(CUDA_HOME)
  find_path(cuda_include cuda.h PATHS ${CUDA_HOME}/include NO_DEFAULT_PATH NO_CACHE)
else()
  find_program(HETSCHED_NVCC nvcc)
  if(HETSCHED_NVCC)
    file(REAL_PATH ${HETSCHED_NVCC} nvcc)
    cmake_path(SET beside_nvcc NORMALIZE ${nvcc}/../../include)
  endif()
  find_path(cuda_include cuda.h HINTS ${beside_nvcc} /usr/local/cuda/include NO_CACHE)
endif()
add_library(cuda-headers INTERFACE IMPORTED)
if(cuda_include)
  target_include_directories(cuda-headers INTERFACE ${cuda_include})
  target_compile_definitions(cuda-headers INTERFACE HETSCHED_CUDA)
else()
  message(NOTICE "CUDA back end left out: cuda.h was not found; install the toolkit, or set CUDA_HOME")
endif()

# The build keeps its own copy of nvml.h, so that the cache can be deleted, and so that code which
# must not need a toolkit does not see the rest of one.
set(NVML_INCLUDE_DIR "$ENV{NVML_INCLUDE_DIR}" CACHE PATH "The folder that has nvml.h")
set(nvml_copy ${PROJECT_BINARY_DIR}/obj/nvml)
if(NVML_INCLUDE_DIR OR NOT EXISTS ${nvml_copy}/nvml.h)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env CUDA_HOME=${CUDA_HOME}
      NVML_INCLUDE_DIR=${NVML_INCLUDE_DIR} ${PROJECT_SOURCE_DIR}/scripts/find-nvml-header
    OUTPUT_VARIABLE nvml_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_VARIABLE nvml_problem)
  if(NOT nvml_folder)
    message(FATAL_ERROR "${nvml_problem}")
  endif()
  file(MAKE_DIRECTORY ${nvml_copy})
  file(COPY_FILE ${nvml_folder}/nvml.h ${nvml_copy}/nvml.h ONLY_IF_DIFFERENT)
endif()
add_library(nvml-headers INTERFACE IMPORTED)
target_include_directories(nvml-headers INTERFACE ${nvml_copy})
