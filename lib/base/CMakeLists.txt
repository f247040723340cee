# SPDX-License-Identifier: MIT
hetsched_library(base
  SOURCES abi.cpp fork.cpp spawn.cpp
  LINKS public-headers)

hetsched_library(base-error SOURCES error.cpp LINKS public-headers)
hetsched_library(base-utf8 SOURCES utf8.cpp LINKS fmt::fmt PkgConfig::utf8proc)
