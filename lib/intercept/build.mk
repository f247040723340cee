# SPDX-License-Identifier: MIT
# What `hetsched-ctl run` puts into a program. Each library takes from INTERNAL only what it uses,
# and is never unloaded, because threads and drivers' callbacks live in it.

GATE := $(BUILD)/lib/hetsched/libhetsched-gate.so
LAYER := $(BUILD)/lib/hetsched/libhetsched-opencl.so
GATE_SOURCES := $(wildcard lib/intercept/*.cpp)

$(GATE): $(call objects,$(GATE_SOURCES))
$(LAYER): $(call objects,$(wildcard lib/intercept/opencl/*.cpp)) $(GATE)
$(GATE) $(LAYER): $(INTERNAL) lib/intercept/exports.map
	@mkdir -p $(@D)
	$(call say,LD,$@) $(CXX) $(ALL_LDFLAGS) -shared -Wl,-soname,$(@F),-z,nodelete,-rpath,'$$ORIGIN' \
		-Wl,--version-script,$(filter %.map,$^) $(if $(SANITIZE),,-Xlinker --no-undefined) -o $@ \
		$(filter %.o %.so,$^) $(INTERNAL)

INTERCEPTORS := $(LAYER)
PROGRAMS += $(LAYER)
CTL_LIBS += $(call objects,lib/intercept/ledger.cpp)

-include lib/intercept/cuda/build.mk
