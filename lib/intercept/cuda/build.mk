# SPDX-License-Identifier: MIT
# The shim needs no toolkit. It is linked against an empty library with the driver's alias, and
# arrange.cpp makes that name lead to the real one.

SHIM := $(BUILD)/lib/hetsched/libhetsched-cuda.so
SHIM_ALIAS := $(BUILD)/obj/libhetsched-cuda-driver.so
SHIM_SOURCES := $(filter-out %/arrange.cpp,$(wildcard lib/intercept/cuda/*.cpp))

$(SHIM_ALIAS):
	@mkdir -p $(@D)
	@$(CC) -shared -nostdlib -Wl,-soname,$(@F) -o $@ -xc /dev/null

$(SHIM): $(call objects,$(SHIM_SOURCES)) $(GATE) $(SHIM_ALIAS) $(INTERNAL) lib/intercept/cuda/exports.map
	$(call say,LD,$@) $(CXX) $(ALL_LDFLAGS) -shared -Wl,-soname,libcuda.so.1,-z,nodelete \
		-Wl,-rpath,'$$ORIGIN',-Bsymbolic-functions,--version-script,$(filter %.map,$^) -o $@ \
		$(filter %.o,$^) -Wl,--no-as-needed $(filter %.so,$^) $(INTERNAL)

INTERCEPTORS += $(SHIM)
PROGRAMS += $(SHIM)
CTL_LIBS += $(call objects,lib/intercept/cuda/arrange.cpp)
