# SPDX-License-Identifier: MIT
# Include this in a Makefile, and NAME.cl gives NAME.cl.hpp to include and NAME.cl.o to link:
#
#   include path/to/hetsched/lib/portable/hetsched-portable.mk
#   CXXFLAGS += -std=c++20 $(HETSCHED_CPPFLAGS)
#   app.o: kernels.cl.hpp
#   app: app.o kernels.cl.o
#   	$(CXX) -o $@ $^ $(HETSCHED_LIBS)
#
# CLFLAGS has hetsched-clc's options, such as -I and -D.

HETSCHED_SOURCE := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../..)
HETSCHED_BUILD ?= $(HETSCHED_SOURCE)/build
HETSCHED_CLC ?= $(HETSCHED_BUILD)/bin/hetsched-clc
HETSCHED_CPPFLAGS ?= -I$(HETSCHED_SOURCE)/include
HETSCHED_LIBS ?= -L$(HETSCHED_BUILD)/lib -Wl,-rpath,$(HETSCHED_BUILD)/lib -lhetsched-portable -lhetsched
HETSCHED_KERNEL_FLAGS ?= $(shell grep -v '^\#' $(HETSCHED_SOURCE)/lib/portable/kernel-flags)

%.cl.cpp %.cl.hpp: %.cl $(wildcard $(HETSCHED_CLC))
	$(HETSCHED_CLC) --cxx '$(CXX)' $(CLFLAGS) $<

%.cl.o: %.cl.cpp
	$(CXX) $(CPPFLAGS) $(HETSCHED_CPPFLAGS) $(CXXFLAGS) $(HETSCHED_KERNEL_FLAGS) -c -o $@ $<

# Without this, make's built-in rules would link NAME.cl.o into NAME.cl.
%.cl:

.PRECIOUS: %.cl.cpp %.cl.hpp

# The files that the kernels include must not change the default goal.
HETSCHED_GOAL := $(.DEFAULT_GOAL)
-include $(shell find . -name '*.cl.d')
.DEFAULT_GOAL := $(HETSCHED_GOAL)
