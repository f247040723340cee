# SPDX-License-Identifier: MIT
hetsched_library(client
  SOURCES c_api.cpp connection.cpp connection_cache.cpp connection_kernel.cpp connection_socket.cpp
    grant_handle.cpp holder_slice.cpp ready_fd.cpp shared_symbol.cpp short_slice.cpp
    slice_advisor.cpp stall.cpp task_client.cpp task_lock.cpp task_polling.cpp task_setup.cpp
    unit_lock.cpp
  LINKS base policy)
# Link-time optimisation does not see a symbol that is defined in assembly.
set_source_files_properties(shared_symbol.cpp PROPERTIES COMPILE_OPTIONS -fno-lto
  SKIP_PRECOMPILE_HEADERS ON)
