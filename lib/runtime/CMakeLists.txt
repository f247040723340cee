# SPDX-License-Identifier: MIT
hetsched_library(runtime
  SOURCES acquire.cpp embedded.cpp units.cpp
    cpu/backend.cpp
    cuda/visible.cpp
    fpga/accelerator_session.cpp fpga/backend.cpp fpga/device.cpp fpga/load_command.cpp
    fpga/record.cpp fpga/simulator.cpp fpga/uio.cpp fpga/user_marks.cpp fpga/window_session.cpp
    opencl/build.cpp opencl/cache.cpp opencl/device.cpp opencl/session.cpp opencl/status.cpp
    state/bytes.cpp state/file.cpp state/format.cpp state/identity.cpp state/lock.cpp
    state/permissions.cpp state/stream.cpp
    task/exclusions.cpp task/handles.cpp task/hint_builder.cpp task/placement.cpp
    task/rate_meter.cpp task/run.cpp task/snapshot_store.cpp task/stop_signals.cpp task/unit_set.cpp
  LINKS client devices serve xxhash-headers)
if(cuda_include)
  target_sources(runtime PRIVATE
    cuda/card.cpp cuda/compiler.cpp cuda/device.cpp cuda/session.cpp cuda/staging.cpp)
else()
  target_sources(runtime PRIVATE cuda/absent.cpp)
endif()

# libhetsched is never unloaded, because the embedded host's thread and the fork handlers live in it.
hetsched_public_library(hetsched hetsched
  SOURCES announce.cpp $<TARGET_OBJECTS:runtime> $<TARGET_OBJECTS:client>
  LINKS runtime)
hetsched_export_symbols(hetsched exports.map)
target_link_options(hetsched PRIVATE LINKER:-z,nodelete)
target_include_directories(hetsched INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hetsched INTERFACE cxx_std_20)
