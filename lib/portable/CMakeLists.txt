# SPDX-License-Identifier: MIT
add_subdirectory(compiler)

# All of the library but the user-level threads.
hetsched_library(portable
  SOURCES advance.cpp cpu/executor.cpp cpu/pages.cpp device.cpp direct.cpp fault_handler.cpp
    history.cpp host_view.cpp inputs.cpp job.cpp launch.cpp page_trap.cpp resume.cpp run.cpp
    sequence.cpp sources.cpp split.cpp state.cpp work_queue.cpp worker_group.cpp
  LINKS base)
file(GLOB embedded CONFIGURE_DEPENDS prelude/*
  ${PROJECT_SOURCE_DIR}/include/hetsched/portable/vectors.hpp
  ${PROJECT_SOURCE_DIR}/include/hetsched/portable/builtins/*.hpp)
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
