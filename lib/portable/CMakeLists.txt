# SPDX-License-Identifier: MIT
hetsched_program(hetsched-clc
  SOURCES compiler/builtins.cpp compiler/calls.cpp compiler/emit.cpp compiler/guards.cpp
    compiler/main.cpp compiler/names.cpp compiler/opencl.cpp compiler/operators.cpp
    compiler/options.cpp compiler/overflow.cpp compiler/read_declarations.cpp
    compiler/read_expressions.cpp compiler/read_objects.cpp compiler/read_statements.cpp
    compiler/regions.cpp compiler/source.cpp compiler/stack.cpp compiler/types.cpp
    compiler/unit.cpp compiler/write_expressions.cpp compiler/write_statements.cpp
  LINKS base CLI11::CLI11 fmt::fmt libclang)
set_target_properties(hetsched-clc PROPERTIES EXPORT_NAME clc)
# Debian's libclang is a link into a folder that the dynamic linker searches. Others need a path.
file(REAL_PATH ${libclang_LIBRARY} libclang_file)
cmake_path(GET libclang_file PARENT_PATH libclang_folder)
if(NOT libclang_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
  set_property(TARGET hetsched-clc APPEND PROPERTY INSTALL_RPATH ${libclang_folder})
endif()
# It takes milliseconds however it is built, and everything with a kernel waits for it.
target_compile_options(hetsched-clc PRIVATE -O0)

# All of the library but the user-level threads.
hetsched_library(portable
  SOURCES cpu/executor.cpp cpu/pages.cpp device.cpp direct.cpp fault_handler.cpp history.cpp
    host_view.cpp inputs.cpp job.cpp launch.cpp page_trap.cpp resume.cpp sequence.cpp sources.cpp
    split.cpp state.cpp work_queue.cpp worker_group.cpp
  LINKS base)
set(embedded prelude/opencl.cl prelude/cuda.cu ../../include/hetsched/portable/vectors.hpp
  ../../include/hetsched/portable/maths.hpp)
list(TRANSFORM embedded PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set_source_files_properties(sources.cpp PROPERTIES OBJECT_DEPENDS "${embedded}"
  COMPILE_OPTIONS -Wa,-I${PROJECT_SOURCE_DIR})

hetsched_public_library(hetsched-portable portable SOURCES $<TARGET_OBJECTS:portable> LINKS portable)
target_link_libraries(hetsched-portable PUBLIC hetsched)
hetsched_export_symbols(hetsched-portable exports.map)
if(HETSCHED_USER_THREADS)
  find_library(BOOST_CONTEXT_ARCHIVE libboost_context.a REQUIRED)
  hetsched_fill_target(hetsched-portable PRIVATE
    SOURCES cpu/user_threads.cpp LINKS ${BOOST_CONTEXT_ARCHIVE})
else()
  target_sources(hetsched-portable PRIVATE cpu/no_user_threads.cpp)
endif()

if(BUILD_TESTING)
  hetsched_test_double(portable-no-threads portable-no-threads/libhetsched-portable.so.1
    SOURCES $<TARGET_OBJECTS:portable> cpu/no_user_threads.cpp
    LINKS portable hetsched)
  hetsched_export_symbols(portable-no-threads exports.map)
endif()
