# SPDX-License-Identifier: MIT
# A program that calls the batch planners links $(BATCH_LIBS). Of Highway they use only the headers.
ifndef BATCH_LIBS

BUILD_PACKAGES += libhwy-dev
BATCH_LIBS := $(BUILD)/obj/libbatch.a

$(BATCH_LIBS): $(call objects,$(wildcard lib/plan/batch/*.cpp))
	@rm -f $@
	$(call say,AR,$@) $(AR) rcs $@ $^

# The direct method is the benchmarks' baseline, and gets the compiler's best too.
$(BUILD)/obj/lib/plan/batch/%.o: ALL_CXXFLAGS += $(if $(SANITIZE),,-O3)

endif
