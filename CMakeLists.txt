# SPDX-License-Identifier: MIT
cmake_minimum_required(VERSION 3.25...3.31)
project(hetsched VERSION 1.1.0 LANGUAGES C CXX)

option(BUILD_TESTING "Build the tests and the benchmarks" OFF)
option(HETSCHED_USER_THREADS "Give portable kernels user-level threads (Boost.Context)" ON)
set(HETSCHED_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")

set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Any other must be one that the dynamic linker searches")
# Otherwise GNUInstallDirs takes "lib" for its own default, and replaces it when the prefix changes.
unset(_GNUInstallDirs_LAST_CMAKE_INSTALL_PREFIX CACHE)
include(GNUInstallDirs)

include(cmake/compiler.cmake)
include(cmake/targets.cmake)
if(HETSCHED_WHEEL) # set by pyproject.toml
  include(cmake/wheel/wheel.cmake)
  return()
endif()
include(cmake/dependencies.cmake)
include(cmake/nvidia.cmake)

# The first step of an installation checks its prefix, which `cmake --install --prefix` can change.
install(CODE "
  set(LIBDIR \"${CMAKE_INSTALL_LIBDIR}\")
  set(VERSION ${PROJECT_VERSION})
  include(\"${PROJECT_SOURCE_DIR}/packaging/install-time.cmake\")" ALL_COMPONENTS)

# The layers, lowest first. Each may link only targets of those before it.
set(folders
  include
  kernel/sched
  lib/base
  lib/serve
  lib/client
  lib/devices
  lib/intercept
  lib/runtime
  lib/plan lib/graph lib/portable fpga
  lib/control
  tools/hetsched-ctl examples
  man packaging)
if(BUILD_TESTING)
  enable_testing()
  include(cmake/testing.cmake)
  include(cmake/python.cmake)
  if(NOT python_problem)
    list(APPEND folders python)
  endif()
endif()
list(APPEND folders tests/support demo)
if(BUILD_TESTING)
  list(APPEND folders tests bench)
endif()

# CMake's own files go under obj/, which leaves bin/, lib/ and tests/ to what is built.
foreach(folder IN LISTS folders)
  add_subdirectory(${folder} obj/${folder})
endforeach()

if(BUILD_TESTING)
  include(cmake/lint.cmake)
endif()
