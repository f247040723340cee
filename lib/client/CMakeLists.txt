# SPDX-License-Identifier: MIT
hetsched_library(client
  SOURCES c_api.cpp connection.cpp connection_cache.cpp connection_kernel.cpp connection_socket.cpp
    task_client.cpp unit_lock.cpp
  LINKS base policy)
