# SPDX-License-Identifier: MIT
# The kinds of target. Each function takes: NAME [SOURCES FILE...] [LINKS TARGET...]

# What `make` builds: everything that is not a test, a benchmark or the demonstration.
add_custom_target(programs)

# Lets TARGET, and whatever links it, include this folder's headers as "FOLDER/NAME.hpp". The include
# path has a link to this folder alone, so a header of a layer that is not linked is not found.
function(hetsched_share_headers target)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(root ${CMAKE_CURRENT_BINARY_DIR}/headers)
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root})
endfunction()

function(hetsched_fill_target target scope)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "SOURCES;LINKS")
  target_sources(${target} PRIVATE ${given_SOURCES})
  target_link_libraries(${target} ${scope} ${given_LINKS})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE AND HETSCHED_SANITIZE STREQUAL thread)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:first-signal>)
  endif()
endfunction()

# A static library, for use inside the project.
function(hetsched_library name)
  add_library(${name} STATIC EXCLUDE_FROM_ALL)
  hetsched_fill_target(${name} PUBLIC ${ARGN})
  hetsched_share_headers(${name})
endfunction()

# A program in bin/.
function(hetsched_program name)
  add_executable(${name})
  hetsched_fill_target(${name} PRIVATE ${ARGN})
  add_dependencies(programs ${name})
endfunction()

# Exports only the symbols that the version script FILE names.
function(hetsched_export_symbols target file)
  cmake_path(ABSOLUTE_PATH file)
  target_link_options(${target} PRIVATE LINKER:--version-script,${file})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${file})
  if(NOT HETSCHED_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

# A shared library for users' programs, who know it as hetsched::ALIAS.
function(hetsched_public_library name alias)
  add_library(${name} SHARED)
  add_library(hetsched::${alias} ALIAS ${name})
  hetsched_fill_target(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES EXPORT_NAME ${alias} INSTALL_RPATH $ORIGIN
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  add_dependencies(programs ${name})
  install(TARGETS ${name} EXPORT hetsched
    LIBRARY COMPONENT libraries NAMELINK_COMPONENT development)
endfunction()

# Puts a library or a program in lib/hetsched/SUBFOLDER, where the others look for it at run time.
function(hetsched_private_file target subfolder)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hetsched/${subfolder}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hetsched/${subfolder}
    INSTALL_RPATH $ORIGIN)
  add_dependencies(programs ${target})
  install(TARGETS ${target} DESTINATION lib/hetsched/${subfolder} COMPONENT tools)
endfunction()

# Compiles each FILE.cl into TARGET, which can include FILE.cl.hpp, as can whatever links it. Unlike
# hetsched_add_kernels(), this keeps the checkout's path out of the program.
function(hetsched_kernels target)
  file(STRINGS ${PROJECT_SOURCE_DIR}/lib/portable/kernel-flags flags REGEX "^-")
  if(HETSCHED_SANITIZE)
    # Instrumented loops are not vectorised anyway, and their frames are larger.
    list(APPEND flags -O1 -Wno-frame-larger-than)
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.kernels)
  file(MAKE_DIRECTORY ${folder})
  foreach(kernel IN LISTS ARGN)
    file(RELATIVE_PATH source ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${kernel})
    cmake_path(GET kernel FILENAME name)
    add_custom_command(OUTPUT ${folder}/${name}.cpp ${folder}/${name}.hpp
      COMMAND hetsched-clc --cxx ${CMAKE_CXX_COMPILER} -o ${folder}/${name} ${source}
      DEPENDS ${kernel} hetsched-clc
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    target_sources(${target} PRIVATE ${folder}/${name}.cpp ${folder}/${name}.hpp)
    set_source_files_properties(${folder}/${name}.cpp PROPERTIES
      COMPILE_OPTIONS "${flags}" SKIP_PRECOMPILE_HEADERS ON)
    set_property(GLOBAL APPEND PROPERTY HETSCHED_GENERATED_HEADERS ${folder}/${name}.hpp)
  endforeach()
  set_property(GLOBAL APPEND PROPERTY HETSCHED_GENERATED_FOLDERS ${folder})
  target_include_directories(${target} PUBLIC ${folder})
  target_link_libraries(${target} PUBLIC hetsched-portable)
endfunction()
