# SPDX-License-Identifier: MIT
# NVIDIA's headers. Its libraries are opened at run time.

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
