# SPDX-License-Identifier: MIT
hetsched_library(serve
  SOURCES client.cpp listener.cpp namespaces.cpp pages.cpp process.cpp server.cpp
  LINKS base policy)
