# SPDX-License-Identifier: MIT
# How everything is compiled and linked.

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

# With no build type, the code is optimised and keeps its assertions. CFLAGS and CXXFLAGS come last.
if(NOT CMAKE_BUILD_TYPE)
  if(HETSCHED_SANITIZE)
    string(PREPEND CMAKE_C_FLAGS "-O1 -g ")
    string(PREPEND CMAKE_CXX_FLAGS "-O0 -g1 ")
  else()
    string(PREPEND CMAKE_C_FLAGS "-O2 -g ")
    string(PREPEND CMAKE_CXX_FLAGS "-O2 -g1 ")
  endif()
endif()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -pthread -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
  -ffunction-sections $<$<COMPILE_LANGUAGE:C>:-fno-strict-aliasing>)
add_link_options(-pthread LINKER:--as-needed,--gc-sections)

# ccache is told to share its objects between checkouts.
option(HETSCHED_CCACHE "Use ccache if it is there" ON)
find_program(CCACHE_PROGRAM ccache)
if(HETSCHED_CCACHE AND CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE_PROGRAM})
  set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

if(HETSCHED_SANITIZE)
  add_compile_options(-fsanitize=${HETSCHED_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HETSCHED_SANITIZE})
endif()

# The build folder has the shape of an installation, and either can be moved as a whole.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)

# Each target's sources are compiled as one file, so that its headers are parsed and their templates
# instantiated once. clang-tidy still reads every file alone.
option(CMAKE_UNITY_BUILD "Compile each target as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(CMAKE_UNITY_BUILD)
  # GCC takes the included sources for headers.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()
