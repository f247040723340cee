# SPDX-License-Identifier: MIT
hetsched_library(serve
  SOURCES client.cpp connections.cpp listener.cpp namespaces.cpp pages.cpp privilege.cpp process.cpp
    quota.cpp server.cpp socket.cpp subject.cpp
  LINKS base policy)
