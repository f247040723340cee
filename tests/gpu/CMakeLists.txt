# SPDX-License-Identifier: MIT
# `make gpu-check` runs on a card, and `make test` runs the same against the driver's double.
if(NOT cuda_include)
  add_custom_target(gpu-kit
    COMMAND echo "gpu-check: cuda.h was not found; install the CUDA toolkit, or set CUDA_HOME"
    COMMAND false VERBATIM)
  hetsched_skipped_test(gpu-check-double "there is no CUDA toolkit here")
  return()
endif()

find_library(cuda_stub cuda HINTS ${cuda_include}/.. PATH_SUFFIXES lib64/stubs
  lib/${CMAKE_LIBRARY_ARCHITECTURE}/stubs NO_CACHE REQUIRED)

hetsched_test_program(cuda-launcher SOURCES launcher.cpp launcher_entries.cpp launcher_streams.cpp
  LINKS runtime ${cuda_stub})
hetsched_test_program(gpu-timing SOURCES timing.cpp LINKS cuda-headers hetsched support ${cuda_stub})
target_compile_options(cuda-launcher PRIVATE -O0)
target_compile_options(gpu-timing PRIVATE -O0)

add_custom_target(gpu-programs)
add_dependencies(gpu-programs programs batch-gpu cuda-launcher gpu-timing portable-gpu)

find_program(toolkit_nvcc nvcc HINTS ${cuda_include}/../bin NO_DEFAULT_PATH NO_CACHE)
if(toolkit_nvcc)
  foreach(name parameters runtime)
    set(program ${PROJECT_BINARY_DIR}/tests/cuda-${name})
    add_custom_command(OUTPUT ${program}
      COMMAND ${toolkit_nvcc} -std=c++17 -arch=all-major --default-stream per-thread
        -o ${program} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu
      DEPENDS ${name}.cu)
    add_custom_target(cuda-${name}-program DEPENDS ${program})
    add_dependencies(gpu-programs cuda-${name}-program)
  endforeach()
  # Nothing uses this file. It shows that the driver will be able to compile the source.
  add_custom_command(OUTPUT spin.cubin
    COMMAND ${toolkit_nvcc} -cubin -o spin.cubin ${CMAKE_CURRENT_SOURCE_DIR}/sharing/spin.ptx
    DEPENDS sharing/spin.ptx)
  add_custom_target(spin-kernel DEPENDS spin.cubin)
  add_dependencies(gpu-programs spin-kernel)
endif()

# The script `run` describes a check's environment and its exit statuses.
set(checks gpu-examples gpu-driver-programs gpu-runtime-program gpu-frameworks gpu-timing batch-gpu
  portable-gpu gpu-memory-driver gpu-memory-pytorch gpu-memory-jax gpu-python gpu-sharing)
if(toolkit_nvcc)
  list(PREPEND checks cuda-parameters)
endif()
list(TRANSFORM checks PREPEND tests/)
list(JOIN checks " " words)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/tests/gpu-checks CONTENT "${words}\n")
foreach(script common.sh driver-programs examples runtime-program)
  hetsched_test_file(gpu-${script} ${script})
endforeach()
hetsched_test_file(gpu-check run)

hetsched_test_file(gpu-frameworks frameworks/check)
foreach(file compare.py programs.py)
  configure_file(frameworks/${file} ${PROJECT_BINARY_DIR}/tests/gpu-frameworks.d/${file} COPYONLY)
endforeach()

foreach(api driver jax pytorch)
  hetsched_test_file(gpu-memory-${api} memory/check)
endforeach()
foreach(file check_memory.py job.py machine.py nvml.py)
  configure_file(memory/${file} ${PROJECT_BINARY_DIR}/tests/gpu-memory.d/${file} COPYONLY)
endforeach()
hetsched_test_program(make-card-memory SOURCES memory/make_card_memory.cpp LINKS card-model)

hetsched_test_file(gpu-python python/check)
if(NOT python_problem)
  add_dependencies(gpu-programs python-package)
  set(libraries python-core)
  set(archives)
  while(libraries)
    list(POP_FRONT libraries library)
    if(TARGET ${library})
      get_property(links TARGET ${library} PROPERTY LINK_LIBRARIES)
      list(APPEND libraries ${links})
      get_target_property(type ${library} TYPE)
      if(type STREQUAL STATIC_LIBRARY AND NOT library MATCHES ^nanobind)
        list(APPEND archives $<TARGET_FILE:${library}>)
      endif()
    endif()
  endwhile()
  list(REMOVE_DUPLICATES archives)
  list(JOIN archives "\n" archives)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/tests/gpu-python-archives CONTENT "${archives}\n")
endif()

hetsched_test_file(gpu-sharing sharing/check)
foreach(file contest.py device.py main.py scenes.py simulated_device.py spin.ptx tenant.py
    torch_device.py)
  configure_file(sharing/${file} ${PROJECT_BINARY_DIR}/tests/gpu-sharing.d/${file} COPYONLY)
endforeach()
hetsched_gtest(gpu-sharing-simulated UNSANITIZED SECONDS 40
  SOURCES sharing_test.cpp LINKS support-card NEEDS card-programs)

add_custom_target(gpu-kit
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pack ${PROJECT_BINARY_DIR} ${PROJECT_BINARY_DIR}/gpu-kit)
add_dependencies(gpu-kit gpu-programs)

# The tests in tests/cuda take the same code through the sanitizers.
hetsched_script_test(gpu-check-double on-double UNSANITIZED
  NEEDS cuda-double gpu-programs make-card-memory)
