# SPDX-License-Identifier: MIT
# Compiler flags and the rules for objects and programs.
#
#   $(call objects,SOURCES)                       their object files
#   $(eval $(call program,PATH,SOURCES,LIBS))     links PATH; LIBS are files or -l flags
#   PROGRAMS += PATH                              built by `make`
#   TEST_PROGRAMS += PATH                         built by `make test`
#
# SANITIZE=address,undefined or SANITIZE=thread, with another BUILD, instruments everything.

# Set when the CUDA toolkit's headers are there; they then define HETSCHED_CUDA too.
CUDA_HOME ?= $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc)))
CUDA_INCLUDE := $(patsubst %/cuda.h,%,$(firstword $(wildcard \
	$(addsuffix /include/cuda.h,$(CUDA_HOME) $(if $(filter file,$(origin CUDA_HOME)),/usr/local/cuda /usr)))))

CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g1
WARNINGS := -Wall -Wextra -Werror -Wshadow
INCLUDES := -Iinclude -Iinclude/uapi -Ilib -Ikernel -Ilib/serve/env
INCLUDES += $(if $(CUDA_INCLUDE),-DHETSCHED_CUDA $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_INCLUDE))))
INSTRUMENT := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMMON_FLAGS = $(INCLUDES) $(WARNINGS) $(INSTRUMENT) -D_GNU_SOURCE -pthread -fPIC -fvisibility=hidden
ALL_CFLAGS = -std=gnu11 -fno-strict-aliasing $(COMMON_FLAGS) $(CPPFLAGS) $(CFLAGS)
ALL_CXXFLAGS = -std=c++20 $(COMMON_FLAGS) -fvisibility-inlines-hidden $(CPPFLAGS) $(CXXFLAGS)
ALL_LDFLAGS = $(INSTRUMENT) -pthread $(LDFLAGS)

# ccache is used if it is there, and shares its objects between checkouts. CCACHE= turns it off.
CCACHE ?= $(if $(shell command -v ccache),CCACHE_NOHASHDIR=1 ccache)

# V=1 shows whole commands.
say = $(if $(V),,@printf '  %-4s %s\n' '$1' '$2';)

objects = $(patsubst %,$(BUILD)/obj/%.o,$1)

$(BUILD)/obj/%.c.o: %.c
	@mkdir -p $(@D)
	$(call say,CC,$<) $(CCACHE) $(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.cpp.o: %.cpp
	@mkdir -p $(@D)
	$(call say,CXX,$<) $(CCACHE) $(CXX) $(ALL_CXXFLAGS) -MMD -MP -c -o $@ $<

IN_EVERY_PROGRAM := $(if $(filter thread,$(SANITIZE)),tests/support/first_signal.c)

define program
$1: $(call objects,$2 $(IN_EVERY_PROGRAM)) $(filter-out -%,$3)
	@mkdir -p $$(@D)
	$$(call say,LD,$$@) $$(CXX) $$(ALL_LDFLAGS) -Wl,-rpath,'$$$$ORIGIN/../lib' -o $$@ \
		$(call objects,$2 $(IN_EVERY_PROGRAM)) $3
endef
