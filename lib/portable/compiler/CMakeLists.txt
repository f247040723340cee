# SPDX-License-Identifier: MIT
hetsched_program(hetsched-clc
  SOURCES atomics.cpp builtins.cpp calls.cpp emit.cpp forms.cpp guards.cpp leading.cpp liveness.cpp
    lower_expressions.cpp lower_statements.cpp main.cpp names.cpp opencl.cpp operators.cpp
    options.cpp overflow.cpp preprocess.cpp printing.cpp read_calls.cpp read_declarations.cpp
    read_expressions.cpp read_objects.cpp read_statements.cpp read_strings.cpp regions.cpp
    source.cpp stack.cpp storage.cpp types.cpp unit.cpp write_expressions.cpp write_statements.cpp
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
