# SPDX-License-Identifier: MIT
# What pip builds: the Python package alone, with all but the C and C++ runtimes inside it.

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(FATAL_ERROR "hetsched runs only on Linux")
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

# Sets VARIABLE to what a line of Python prints.
function(ask_python variable code)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "${code}" OUTPUT_VARIABLE printed
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${variable} "${printed}" PARENT_SCOPE)
endfunction()

include(cmake/wheel/dependencies.cmake)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# NVIDIA's wheels are among the build's requirements. Without them, a toolkit has to do.
ask_python(nvidia_folders "import nvidia; print(*nvidia.__path__, sep=';')")
find_path(cuda_wheel include/cuda.h PATHS ${nvidia_folders} PATH_SUFFIXES cu13 NO_DEFAULT_PATH NO_CACHE)
find_path(nvml_wheel nvml.h PATHS ${nvidia_folders} PATH_SUFFIXES cu13/include NO_DEFAULT_PATH NO_CACHE)
if(cuda_wheel)
  set(CUDA_HOME ${cuda_wheel})
endif()
if(nvml_wheel)
  set(NVML_INCLUDE_DIR ${nvml_wheel})
endif()
include(cmake/nvidia.cmake)

foreach(folder include kernel/sched lib/base lib/serve lib/client lib/devices lib/intercept
    lib/runtime lib/plan lib/graph lib/control python)
  add_subdirectory(${folder} obj/${folder} EXCLUDE_FROM_ALL)
endforeach()

# A Python may bring an older C++ runtime than the compiler's, as conda's do.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ has_static_runtime)
if(has_static_runtime)
  target_link_options(python-core PRIVATE -static-libstdc++)
endif()
# Unlike a RUNPATH, an RPATH also serves the bundled libraries' own needs.
target_link_options(python-core PRIVATE LINKER:--disable-new-dtags)
set_target_properties(python-core PROPERTIES INSTALL_RPATH $ORIGIN/lib)

install(TARGETS python-core DESTINATION hetsched COMPONENT python)
install(FILES ${PROJECT_BINARY_DIR}/python/hetsched/_core.pyi DESTINATION hetsched COMPONENT python)
install(DIRECTORY ${bundled} DESTINATION hetsched COMPONENT python)

ask_python(nanobind_notice "import importlib.metadata as m
print(next(file.locate() for file in m.files('nanobind') if file.name == 'LICENSE'))")
set(notices ${SKBUILD_METADATA_DIR}/licenses/third-party)
function(install_notice name)
  foreach(file IN LISTS ARGN)
    if(EXISTS ${file})
      file(REAL_PATH ${file} file)
      install(FILES ${file} DESTINATION ${notices} RENAME ${name} COMPONENT python)
      return()
    endif()
  endforeach()
endfunction()
install_notice(nanobind ${nanobind_notice})
install_notice(Apache-2.0 /usr/share/common-licenses/Apache-2.0) # Debian's notices refer to it
foreach(package IN LISTS library_packages)
  string(REGEX REPLACE "^lib|-dev$" "" name ${package})
  file(GLOB elsewhere /usr/share/licenses/${name}*/* /usr/share/licenses/lib${name}*/*)
  install_notice(${name} ${unpacked}/usr/share/doc/${package}/copyright
    /usr/share/doc/${package}/copyright ${elsewhere})
endforeach()
# This one has its notice at the top of each header.
if(EXISTS ${NB_DIR}/ext/robin_map)
  file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
  string(FIND "${header}" "#ifndef" end)
  string(SUBSTRING "${header}" 0 ${end} header)
  file(WRITE ${PROJECT_BINARY_DIR}/robin-map "${header}")
  install_notice(robin-map ${PROJECT_BINARY_DIR}/robin-map)
endif()
