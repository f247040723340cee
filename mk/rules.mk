# SPDX-License-Identifier: MIT
# Compiler flags and the rules for objects and programs.
#
#   $(call objects,SOURCES)                       their object files
#   $(eval $(call program,PATH,SOURCES,LIBS))     links PATH; LIBS are files or -l flags
#   PROGRAMS += PATH                              built by `make`
#   TEST_PROGRAMS += PATH                         built by `make test`
#
# SANITIZE=address,undefined or SANITIZE=thread, with another BUILD, instruments everything.

CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g1
WARNINGS := -Wall -Wextra -Werror -Wshadow
INCLUDES := -Iinclude -Iinclude/uapi -Ilib -Ikernel -Ilib/serve/env
INSTRUMENT := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMMON_FLAGS = $(INCLUDES) $(WARNINGS) $(INSTRUMENT) -D_GNU_SOURCE -pthread -fPIC -fvisibility=hidden
ALL_CFLAGS = -std=gnu11 -fno-strict-aliasing $(COMMON_FLAGS) $(CPPFLAGS) $(CFLAGS)
ALL_CXXFLAGS = -std=c++20 $(COMMON_FLAGS) -fvisibility-inlines-hidden $(CPPFLAGS) $(CXXFLAGS)
ALL_LDFLAGS = $(INSTRUMENT) -pthread $(LDFLAGS)

# V=1 shows whole commands.
say = $(if $(V),,@printf '  %-4s %s\n' '$1' '$2';)

objects = $(patsubst %,$(BUILD)/obj/%.o,$1)

$(BUILD)/obj/%.c.o: %.c
	@mkdir -p $(@D)
	$(call say,CC,$<) $(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.cpp.o: %.cpp
	@mkdir -p $(@D)
	$(call say,CXX,$<) $(CXX) $(ALL_CXXFLAGS) -MMD -MP -c -o $@ $<

define program
$1: $(call objects,$2) $(filter-out -%,$3)
	@mkdir -p $$(@D)
	$$(call say,LD,$$@) $$(CXX) $$(ALL_LDFLAGS) -Wl,-rpath,'$$$$ORIGIN/../lib' -o $$@ \
		$(call objects,$2) $3
endef
