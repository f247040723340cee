# SPDX-License-Identifier: MIT
# libhetsched-graph.so has hetsched::Graph, and the planners that it needs.

include lib/plan/batch/build.mk

LIBGRAPH := $(BUILD)/lib/libhetsched-graph.so
GRAPH_SOURCES := $(wildcard lib/graph/*.cpp) lib/plan/ready.cpp

$(LIBGRAPH).1: $(call objects,$(GRAPH_SOURCES)) $(BUILD)/obj/libplan.a $(LIBHETSCHED)
	$(call say,LD,$@) $(CXX) $(ALL_LDFLAGS) -shared -Wl,-soname,$(@F),-rpath,'$$ORIGIN' \
		-Wl,--version-script,lib/hetsched/exports.map,--as-needed -o $@ $^ -lfmt

$(LIBGRAPH): $(LIBGRAPH).1
	@ln -sf $(<F) $@

$(eval $(call program,$(BUILD)/bin/hetsched-collatz,examples/collatz.cpp,$(LIBGRAPH) $(LIBHETSCHED)))
PROGRAMS += $(LIBGRAPH) $(BUILD)/bin/hetsched-collatz

# The batch planners as tasks. libhetsched comes after $(BATCH_DEVICE_LIBS) in a link.
BATCH_DEVICE := $(BUILD)/obj/libbatch-device.a
BATCH_DEVICE_LIBS := $(BATCH_DEVICE) $(BATCH_LIBS)

$(BATCH_DEVICE): $(call objects,$(wildcard lib/graph/batch/*.cpp))
	@rm -f $@
	$(call say,AR,$@) $(AR) rcs $@ $^
