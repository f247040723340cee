# SPDX-License-Identifier: MIT
# The Python package, in python/ of the build folder. pip installs the same files.
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(python-core NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN hetsched
  ${sources} ${PROJECT_SOURCE_DIR}/lib/runtime/announce.cpp)
target_link_libraries(python-core PRIVATE control-plan control-status graph-batch runtime)
target_compile_definitions(python-core PRIVATE HETSCHED_VERSION="${PROJECT_VERSION}")

set(package ${PROJECT_BINARY_DIR}/python/hetsched)
set_target_properties(python-core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH "" UNITY_BUILD OFF)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_compile_options(nanobind-static PRIVATE -w)

# Like libhetsched, it is never unloaded. Python's own symbols stay undefined until it is loaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
target_link_options(python-core PRIVATE LINKER:--version-script,${exports} LINKER:-z,nodelete)
set_property(TARGET python-core APPEND PROPERTY LINK_DEPENDS ${exports})

nanobind_add_stub(python-stub MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package}
  DEPENDS python-core)
add_custom_target(python-package)
add_dependencies(python-package python-stub)

# Links, so that an edit needs no build.
file(GLOB stale ${package}/*.py)
file(REMOVE ${stale} ${package}/py.typed)
file(MAKE_DIRECTORY ${package})
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/hetsched CONFIGURE_DEPENDS hetsched/*.py)
foreach(file IN LISTS files ITEMS py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/hetsched/${file} ${package}/${file} SYMBOLIC)
endforeach()
