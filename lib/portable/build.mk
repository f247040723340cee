# SPDX-License-Identifier: MIT
# libhetsched-portable.so and hetsched-clc. `make USER_THREADS=0` leaves user-level threads out.
#
# A program lists FILE.cl among its sources and links $(PORTABLE_LIBS), and says who includes the
# header:
#
#   $(eval $(call kernels,FILE.cl,SOURCES))

USER_THREADS ?= 1
ifeq ($(filter 0 1,$(USER_THREADS)),)
$(error USER_THREADS is '$(USER_THREADS)'; set it to 1 or 0)
endif

CLC := $(BUILD)/bin/hetsched-clc
LIBPORTABLE := $(BUILD)/lib/libhetsched-portable.so
PORTABLE_LIBS := $(LIBPORTABLE) $(LIBHETSCHED)
PORTABLE_SOURCES := $(filter-out %ring.cpp,$(wildcard lib/portable/*.cpp lib/portable/cpu/*.cpp))
RING_SOURCE := lib/portable/cpu/$(if $(filter 0,$(USER_THREADS)),no_)ring.cpp
RING_LIBS := $(if $(filter 1,$(USER_THREADS)),-l:libboost_context.a)
BUILD_PACKAGES += $(if $(RING_LIBS),libboost-context-dev)
PROGRAMS += $(CLC) $(LIBPORTABLE)

# It takes milliseconds however it is built, and everything with a kernel waits for it.
$(eval $(call program,$(CLC),$(wildcard lib/portable/compiler/*.cpp),-lfmt))
$(BUILD)/obj/lib/portable/compiler/%.o: ALL_CXXFLAGS += -O0

$(call objects,lib/portable/sources.cpp): $(wildcard lib/portable/prelude/*) \
	$(addprefix include/hetsched/portable/,vectors.hpp maths.hpp)

# The stamp has the library linked again when the option changes.
$(BUILD)/obj/lib/portable/user-threads-%:
	@mkdir -p $(@D) && rm -f $(@D)/user-threads-* && touch $@

link-portable = $(CXX) $(ALL_LDFLAGS) -shared -Wl,-soname,$(@F),-rpath,'$$ORIGIN' \
	-Wl,--version-script,lib/portable/exports.map -o $@ $(filter %.o,$^) $(LIBHETSCHED)

$(LIBPORTABLE).1: $(call objects,$(PORTABLE_SOURCES) $(RING_SOURCE)) lib/portable/exports.map \
		$(BUILD)/obj/lib/portable/user-threads-$(USER_THREADS) $(LIBHETSCHED)
	$(call say,LD,$@) $(link-portable) $(RING_LIBS)

$(LIBPORTABLE): $(LIBPORTABLE).1
	@ln -sf $(<F) $@

KERNEL_FLAGS := $(shell grep -v '^\#' lib/portable/kernel-flags)

$(BUILD)/obj/%.cl.cpp $(BUILD)/obj/%.cl.hpp: %.cl $(CLC)
	@mkdir -p $(@D)
	$(call say,CLC,$<) $(CLC) --cxx '$(CXX)' -o $(BUILD)/obj/$< $<

# Instrumented loops are not vectorised anyway, and their frames are larger.
$(BUILD)/obj/%.cl.o: $(BUILD)/obj/%.cl.cpp lib/portable/kernel-flags
	$(call say,CXX,$*.cl) $(CXX) $(ALL_CXXFLAGS) $(KERNEL_FLAGS) $(if $(SANITIZE),-O1 -Wno-frame-larger-than) \
		-MMD -MP -MF $@.d -c -o $@ $<

.PRECIOUS: $(BUILD)/obj/%.cl.cpp $(BUILD)/obj/%.cl.hpp

define kernels
$(call objects,$2) $(2:%=$(BUILD)/obj/%.tidy): $(BUILD)/obj/$1.hpp
$(call objects,$2) $(2:%=$(BUILD)/obj/%.tidy): private INCLUDES += -iquote $(BUILD)/obj/$(dir $1)
endef
