# SPDX-License-Identifier: MIT
# $(LIBPLAN): the planners and readers, which need no host. Link it before -lfmt; a program that
# reads workloads adds $(PLAN_READER_LIBS).

BUILD_PACKAGES += libgraphviz-dev libpugixml-dev

LIBPLAN := $(BUILD)/obj/libplan.a
PLAN_READER_LIBS := -lcgraph -lcdt -lpugixml

# Each of these two folders is compiled as one file, in less than half the time.
PLAN_PARTS_read := $(filter-out %/json_tree.cpp,$(wildcard lib/plan/read/*.cpp))
PLAN_PARTS_search := $(wildcard lib/plan/search/*.cpp)
PLAN_JOINED := $(BUILD)/obj/lib/plan/read $(BUILD)/obj/lib/plan/search
PLAN_SOURCES := $(filter-out lib/plan/ready%,$(wildcard lib/plan/*.cpp)) lib/plan/read/json_tree.cpp

$(PLAN_JOINED:=.cpp): $(BUILD)/obj/lib/plan/%.cpp: lib/plan/%/.
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(sort $(PLAN_PARTS_$*:lib/%=%)) >$@

$(PLAN_JOINED:=.o): %.o: %.cpp
	$(call say,CXX,lib/plan/$(*F)/) $(CXX) $(ALL_CXXFLAGS) -MMD -MP -c -o $@ $<

$(LIBPLAN): $(call objects,$(PLAN_SOURCES)) $(PLAN_JOINED:=.o)
	$(call say,AR,$@) rm -f $@ && $(AR) rcsT $@ $^

# A plan must not depend on whether the compiler fuses a multiplication and an addition.
$(BUILD)/obj/lib/plan/%.o: ALL_CXXFLAGS += -ffp-contract=off

CTL_LIBS += $(LIBPLAN) $(PLAN_READER_LIBS) $(BATCH_DEVICE_LIBS)
