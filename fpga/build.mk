# SPDX-License-Identifier: MIT
# Each fpga/rtl/NAME_core.v becomes the simulated FPGA's image NAME, a library that libhetsched
# loads at run time. The images are Verilator's code, and so have neither warnings nor sanitizers.

BUILD_PACKAGES += verilator
LINT_PACKAGES += yosys

FPGA_RTL := $(wildcard fpga/rtl/*.v)
FPGA_CORES := $(patsubst fpga/rtl/%_core.v,%,$(filter %_core.v,$(FPGA_RTL)))
FPGA_OBJ := $(BUILD)/obj/fpga
VERILATOR ?= verilator
VERILATE = $(VERILATOR) --default-language 1364-2005 -y fpga/rtl fpga/rtl/$*_core.v

ifneq ($(shell command -v $(VERILATOR)),)
FPGA_MODELS := $(FPGA_CORES:%=$(BUILD)/lib/hetsched/fpga/%.so)
else
FPGA_MODELS := no-fpga-models
endif
PROGRAMS += $(FPGA_MODELS)

.PHONY: no-fpga-models
no-fpga-models:
	@echo 'make: there is no Verilator here, so the simulated FPGA will have no images.' >&2

VERILATOR_INCLUDE = $(shell $(VERILATOR) --getenv VERILATOR_ROOT)/include
MODEL_CXX = $(CXX) -std=c++17 -w -fPIC -fvisibility=hidden -pthread -Ilib -I$(VERILATOR_INCLUDE) \
	-I$(VERILATOR_INCLUDE)/vltstd

.SECONDARY: $(foreach core,$(FPGA_CORES),$(FPGA_OBJ)/$(core)/all.cc $(FPGA_OBJ)/$(core)/all.o)

# One translation unit for each image compiles fastest, and lets the clock's loop be inlined.
$(FPGA_OBJ)/%/all.cc: $(FPGA_RTL)
	@rm -rf $(@D) && mkdir -p $(@D)
	$(call say,VLT,$*) $(VERILATE) --cc --prefix Vcore --Mdir $(@D) -O3 --inline-mult 0 \
		--x-assign fast --x-initial fast --output-split 0 --no-MMD
	@(cd $(@D) && printf '#include "%s"\n' *.cpp) >$@
	@echo '#include "model.cc"' >>$@

$(FPGA_OBJ)/%/all.o: $(FPGA_OBJ)/%/all.cc fpga/sim/model.cc lib/hetsched/fpga/model_abi.hpp
	$(call say,CXX,$<) $(MODEL_CXX) -O2 -Ifpga/sim -I$(@D) -c -o $@ $<

$(FPGA_OBJ)/runtime.o:
	@mkdir -p $(@D)
	@printf '#include "%s"\n' verilated.cpp verilated_threads.cpp >$(@:.o=.cc)
	$(call say,CXX,$(@:.o=.cc)) $(MODEL_CXX) -O0 -c -o $@ $(@:.o=.cc)

$(BUILD)/lib/hetsched/fpga/%.so: $(FPGA_OBJ)/%/all.o $(FPGA_OBJ)/runtime.o fpga/sim/exports.map
	@mkdir -p $(@D)
	$(call say,LD,$@) $(CXX) -shared -pthread $(LDFLAGS) -Wl,-z,defs \
		-Wl,--version-script,$(filter %.map,$^) -o $@ $(filter %.o,$^)

.PHONY: lint-verilog
lint-all: lint-verilog
lint-verilog: $(FPGA_CORES:%=$(FPGA_OBJ)/%.linted)
	$(call say,LINT,fpga/sim) clang-format --dry-run -Werror fpga/sim/*.cc

# Yosys goes down to gates, for each module once. Optimising the gates would take most of the time.
$(FPGA_OBJ)/%.linted: $(FPGA_RTL)
	@mkdir -p $(@D)
	$(call say,LINT,$*_core.v) $(VERILATE) --lint-only -Wall
	$(call say,SYN,$*_core.v) yosys -q -e . -l $@.log -p 'read_verilog -defer $^' \
		-p 'synth -top $*_core -run :fine; check -assert; select -assert-none t:$$*latch*' \
		-p 'memory_map; techmap; stat'
	@touch $@
