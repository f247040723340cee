# SPDX-License-Identifier: MIT
# What `hetsched-ctl run` puts into a program.

# The parts that `run` itself uses too.
hetsched_library(intercept-setup
  SOURCES proc_files.cpp range_claims.cpp run_stats.cpp user_cache.cpp cuda/shim_setup.cpp LINKS base)

hetsched_library(gate
  SOURCES admission.cpp device_lease.cpp gate.cpp gate_thread.cpp in_flight_launches.cpp
    job.cpp kernel_times.cpp launching_threads.cpp polling.cpp unscheduled_peers.cpp usage_meter.cpp
    memory/allocation.cpp memory/card_claims.cpp
    memory/footprint.cpp memory/footprint_client.cpp memory/interrupts.cpp
    memory/memory.cpp memory/memory_thread.cpp memory/messages.cpp memory/parking.cpp
    memory/reporter.cpp memory/request_handler.cpp memory/restore_guard.cpp memory/restorer.cpp
    memory/sources.cpp memory/waker.cpp
  LINKS client devices-identify intercept-setup)

# A program may bring an older C++ runtime, as conda's do, or run on an older glibc. So these
# libraries have their own runtime, and are linked as if against glibc 2.28. A sanitizer must see
# the calls to both, so its builds do neither.
set(old_glibc ${CMAKE_CURRENT_BINARY_DIR}/glibc)
add_custom_command(OUTPUT ${old_glibc}/libc.so
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/glibc/make-stubs ${CMAKE_C_COMPILER} ${CMAKE_READELF} ${old_glibc}
  DEPENDS glibc/make-stubs VERBATIM)
add_library(glibc-compat OBJECT EXCLUDE_FROM_ALL glibc/compat.c ${old_glibc}/libc.so)
target_compile_options(glibc-compat PRIVATE -fno-lto -fexceptions)
target_link_options(glibc-compat INTERFACE -L${old_glibc} -static-libstdc++ -static-libgcc
  LINKER:--undefined=__cxa_pure_virtual)
set_property(TARGET glibc-compat PROPERTY INTERFACE_LINK_DEPENDS ${old_glibc}/libc.so)

# None is ever unloaded, because threads and drivers' callbacks live in it.
function(injected_library name exports)
  add_library(${name} SHARED)
  hetsched_fill_target(${name} PRIVATE ${ARGN})
  hetsched_export_symbols(${name} ${exports})
  hetsched_private_file(${name} .)
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  if(NOT HETSCHED_SANITIZE)
    target_link_libraries(${name} PRIVATE glibc-compat)
  endif()
endfunction()

injected_library(hetsched-gate exports.map SOURCES $<TARGET_OBJECTS:gate> LINKS gate)

injected_library(hetsched-opencl opencl/exports.map
  SOURCES opencl/commands.cpp opencl/devices.cpp opencl/event_work.cpp opencl/extensions.cpp
    opencl/device_order.cpp opencl/dispatch.cpp opencl/icd.cpp
    opencl/held.cpp opencl/launch.cpp opencl/layer.cpp opencl/queue_lane.cpp
    opencl/abandoned.cpp opencl/allocate.cpp opencl/global_memory.cpp opencl/mem_objects.cpp
    opencl/objects.cpp opencl/residency.cpp opencl/svm.cpp opencl/transfers.cpp
  LINKS hetsched-gate client devices-identify intercept-setup)

# The shim needs no toolkit. It is linked against an empty library with the driver's alias, and
# shim_setup.cpp makes that name lead to the real driver.
file(CONFIGURE OUTPUT empty.c CONTENT "")
add_library(hetsched-cuda-driver SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(hetsched-cuda-driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

enable_language(ASM)
injected_library(hetsched-cuda cuda/exports.map
  SOURCES cuda/capture.cpp cuda/context.cpp cuda/driver.cpp cuda/launch.cpp cuda/lifetime.cpp
    cuda/current_context.cpp cuda/entry.cpp cuda/exit_watch.cpp cuda/parker.cpp cuda/symbols.c
    cuda/teardown.cpp cuda/tools.cpp cuda/undisturbed.cpp cuda/trampolines.cpp cuda/trampolines.S
    cuda/lookup.cpp cuda/stream_lane.cpp cuda/thread_state.cpp cuda/unwrapped.cpp
    cuda/counting/arrays.cpp cuda/counting/card_memory.cpp cuda/counting/graphs.cpp
    cuda/counting/holdings.cpp cuda/counting/hooks.cpp cuda/counting/late_start.cpp
    cuda/counting/linear.cpp
    cuda/counting/modules.cpp cuda/counting/nvml_card.cpp cuda/counting/pools.cpp
    cuda/counting/reserve.cpp cuda/counting/room.cpp cuda/counting/sharing.cpp
    cuda/counting/virtual_memory.cpp
  LINKS hetsched-gate client devices-identify intercept-setup park-client
    -Wl,--push-state,--no-as-needed hetsched-cuda-driver -Wl,--pop-state)
set_target_properties(hetsched-cuda PROPERTIES NO_SONAME ON INSTALL_RPATH "$ORIGIN;$ORIGIN/moved")
target_link_options(hetsched-cuda PRIVATE LINKER:-soname,libcuda.so.1 LINKER:-Bsymbolic-functions
  LINKER:-z,separate-code)
# They run before libc and the sanitizers are ready.
set_source_files_properties(cuda/loader_cache.c cuda/machine.c cuda/symbols.c PROPERTIES
  COMPILE_OPTIONS "-fno-builtin;-fno-lto;-fno-sanitize=all;-fno-stack-protector;-fplt")
add_dependencies(hetsched-cuda hetsched-park)

# What `hetsched-ctl enable` installs: the shim and the layer again, each one file with the gate
# inside. cuda/machine.c and tools/hetsched-ctl/enable/loader.hpp have the reasons.
hetsched_library(loader-cache SOURCES cuda/loader_cache.c)
if(CMAKE_LIBRARY_ARCHITECTURE)
  target_compile_definitions(loader-cache PRIVATE HETSCHED_MULTIARCH="${CMAKE_LIBRARY_ARCHITECTURE}")
endif()

function(empty_library name soname)
  add_library(${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  set_target_properties(${name} PROPERTIES NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_options(${name} PRIVATE "SHELL:-Xlinker -soname -Xlinker '${soname}'")
endfunction()
empty_library(hetsched-machine-driver libcuda.so-hetsched)
empty_library(hetsched-machine-entry "libcuda.so-hetsched ")
hetsched_private_file(hetsched-machine-entry .)

injected_library(hetsched-machine-cuda cuda/machine.map
  SOURCES cuda/machine.c $<TARGET_OBJECTS:hetsched-cuda> $<TARGET_OBJECTS:gate>
  LINKS gate loader-cache park-client
    -Wl,--push-state,--no-as-needed hetsched-machine-driver -Wl,--pop-state)
set(loader /var/lib/hetsched-loader)
set_target_properties(hetsched-machine-cuda PROPERTIES NO_SONAME ON
  INSTALL_RPATH "${loader}/driver;${loader}/spare;$ORIGIN;${loader}/lib;$ORIGIN/../driver;$ORIGIN/../spare")
target_link_options(hetsched-machine-cuda PRIVATE LINKER:-soname,libcuda.so.1 LINKER:-z,now
  LINKER:--dynamic-list,${CMAKE_CURRENT_SOURCE_DIR}/cuda/machine.list LINKER:-z,separate-code)

injected_library(hetsched-machine-opencl opencl/machine.map
  SOURCES $<TARGET_OBJECTS:hetsched-opencl> $<TARGET_OBJECTS:gate> LINKS gate)

add_custom_target(machine-libraries)
add_dependencies(machine-libraries hetsched-machine-cuda hetsched-machine-entry hetsched-machine-opencl
  hetsched-park)

# The helper that makes the driver's checkpoint calls, and a process's side of it.
hetsched_library(park-client
  SOURCES park/helper_client.cpp park/helper_process.cpp park/probe.cpp park/process_id.cpp
    park/verdict.cpp
  LINKS client devices-identify intercept-setup)
hetsched_library(park-helper
  SOURCES park/helper/cards.cpp park/helper/checkpointer.cpp park/helper/claim.cpp
    park/helper/host_memory.cpp park/helper/prober.cpp park/helper/server.cpp
    park/helper/throwaway.cpp
  LINKS park-client)
add_executable(hetsched-park)
hetsched_fill_target(hetsched-park PRIVATE SOURCES park/helper/main.cpp LINKS park-helper)
hetsched_private_file(hetsched-park .)
if(NOT HETSCHED_SANITIZE)
  target_sources(hetsched-park PRIVATE glibc/start.c)
  target_link_libraries(hetsched-park PRIVATE glibc-compat)
  target_link_options(hetsched-park PRIVATE LINKER:--wrap=__libc_start_main)
endif()

add_custom_target(interceptors)
add_dependencies(interceptors hetsched-opencl hetsched-cuda hetsched-park)
