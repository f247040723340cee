# SPDX-License-Identifier: MIT
hetsched_library(base
  SOURCES abi.cpp fork.cpp
  LINKS public-headers)
