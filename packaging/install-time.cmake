# SPDX-License-Identifier: MIT
# The steps of `cmake --install` that depend on the prefix. LIBDIR and VERSION are set before this.
cmake_policy(VERSION 3.25)

string(REGEX REPLACE "/+$" "" PREFIX "${CMAKE_INSTALL_PREFIX}")
cmake_path(ABSOLUTE_PATH PREFIX BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
if(CMAKE_INSTALL_PREFIX MATCHES "^/*$")
  set(PREFIX "")
endif()
cmake_path(ABSOLUTE_PATH LIBDIR BASE_DIRECTORY "${PREFIX}/")

# These go into unit files, .pc files and makefiles, each with quoting rules of its own.
foreach(name PREFIX LIBDIR)
  if(NOT "${${name}}" MATCHES "^[A-Za-z0-9/_.+=~-]*$")
    message(FATAL_ERROR "${name} cannot be '${${name}}'; use only letters, digits and /_.+=~-")
  endif()
endforeach()

macro(fill_in template destination)
  set(path "${destination}")
  cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${PREFIX}/")
  message(STATUS "Installing: $ENV{DESTDIR}${path}")
  configure_file("${template}" "$ENV{DESTDIR}${path}" @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${path}")
endmacro()

# Programs look for the private files in ../lib/hetsched, and the library looks beside itself.
macro(link_private_folder)
  file(RELATIVE_PATH path "${LIBDIR}" "${PREFIX}/lib/hetsched")
  if(NOT path STREQUAL "hetsched")
    file(MAKE_DIRECTORY "$ENV{DESTDIR}${LIBDIR}")
    file(CREATE_LINK "${path}" "$ENV{DESTDIR}${LIBDIR}/hetsched" SYMBOLIC)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${LIBDIR}/hetsched")
  endif()
endmacro()

# The programs read /etc/hetsched whatever the prefix, but a private installation must not write
# there. An administrator's file is never replaced.
macro(offer_configuration sample)
  if(PREFIX MATCHES "^/usr(/local)?$" AND NOT EXISTS "$ENV{DESTDIR}/etc/hetsched/hetsched.conf")
    file(INSTALL "${sample}" DESTINATION /etc/hetsched)
  endif()
endmacro()
