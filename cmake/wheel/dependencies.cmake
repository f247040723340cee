# SPDX-License-Identifier: MIT
# The wheel's libraries, under the names that cmake/dependencies.cmake gives them. Where there is
# apt, those that are not installed are unpacked into the build folder, which needs no privilege.

set(library_packages)
set(library_targets)
set(library_headers)
macro(need target header package)
  list(APPEND library_targets ${target})
  list(APPEND library_headers ${header})
  list(APPEND library_packages ${package})
endmacro()
need(bsd-headers bsd/sys/tree.h libbsd-dev)
need(cereal::cereal cereal/cereal.hpp libcereal-dev)
need(fmt::fmt fmt/core.h libfmt-dev)
need(highway-headers hwy/highway.h libhwy-dev)
need(nlohmann_json::nlohmann_json nlohmann/json.hpp nlohmann-json3-dev)
need(opencl-headers CL/cl.h opencl-c-headers)
need(PkgConfig::cgraph graphviz/cgraph.h libgraphviz-dev)
need(PkgConfig::utf8proc utf8proc.h libutf8proc-dev)
need(pugixml::pugixml pugixml.hpp libpugixml-dev)
need(xxhash-headers xxhash.h libxxhash-dev)

# The shared libraries that a package's links lead to. Their names vary with the release.
set(libfmt-dev_also "^libfmt[0-9]+$")
set(libgraphviz-dev_also "^libcgraph[0-9]+(t64)?$" "^libcdt[0-9]+(t64)?$")
set(libpugixml-dev_also "^libpugixml[0-9]+(v5)?$")
set(libutf8proc-dev_also "^libutf8proc[0-9]+$")

set(missing)
foreach(header package IN ZIP_LISTS library_headers library_packages)
  unset(folder)
  find_path(folder ${header} NO_CACHE)
  if(NOT folder)
    list(APPEND missing ${package})
  endif()
endforeach()

# Debian and Ubuntu install Python without its headers.
ask_python(python_headers "import sysconfig; print(sysconfig.get_config_var('INCLUDEPY'))")
set(unpacked ${PROJECT_BINARY_DIR}/obj/unpacked)
if(python_headers MATCHES "^/usr/include/(python.*)" AND NOT EXISTS ${python_headers}/Python.h)
  list(APPEND missing lib${CMAKE_MATCH_1}-dev)
  set(Python_INCLUDE_DIR ${unpacked}${python_headers})
  include_directories(SYSTEM ${unpacked}/usr/include)
endif()

if(missing)
  set(wanted)
  foreach(package IN LISTS missing)
    list(APPEND wanted ${package} ${${package}_also})
  endforeach()
  set(failed TRUE)
  find_program(apt apt-get NO_CACHE)
  if(apt)
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/unpack-debs ${unpacked} own ${wanted}
      RESULT_VARIABLE failed)
  endif()
  if(failed)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "Some libraries are missing, and apt could not download them. Install these "
      "Debian packages, or your system's equivalents, or put their prefix in CMAKE_PREFIX_PATH:\n"
      "  ${missing}\n")
  endif()
  list(APPEND CMAKE_PREFIX_PATH ${unpacked}/usr)
endif()

foreach(target header IN ZIP_LISTS library_targets library_headers)
  unset(folder)
  find_path(folder ${header} NO_CACHE REQUIRED)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${folder})
  if(target STREQUAL PkgConfig::cgraph)
    target_include_directories(${target} INTERFACE ${folder}/graphviz)
  endif()
endforeach()
target_compile_definitions(fmt::fmt INTERFACE FMT_SHARED)

# Has TARGET link the libraries NAME...: statically if they can be part of a shared library, and
# otherwise as copies in the package.
set(bundled ${PROJECT_BINARY_DIR}/python/hetsched/lib)
function(link_into_wheel target)
  set(shared)
  foreach(name IN LISTS ARGN)
    unset(file)
    find_library(file lib${name}.a NO_CACHE)
    set(failed TRUE)
    if(file)
      execute_process(COMMAND ${CMAKE_CXX_COMPILER} -shared -o ${PROJECT_BINARY_DIR}/trial.so
          -Wl,--whole-archive ${file} -Wl,--no-whole-archive,--exclude-libs,ALL
        RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    endif()
    if(failed)
      unset(file)
      find_library(file ${name} NO_CACHE REQUIRED)
      list(APPEND shared ${file})
    else()
      target_link_libraries(${target} INTERFACE ${file})
    endif()
  endforeach()
  execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/bundle.py
      ${CMAKE_READELF} ${bundled} ${shared}
    OUTPUT_VARIABLE copies OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  target_link_libraries(${target} INTERFACE ${copies})
endfunction()
link_into_wheel(fmt::fmt fmt)
link_into_wheel(PkgConfig::cgraph cgraph cdt)
link_into_wheel(PkgConfig::utf8proc utf8proc)
link_into_wheel(pugixml::pugixml pugixml)
