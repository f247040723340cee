# SPDX-License-Identifier: MIT
# Whatever tests HETSCHED_CUDA depends on CUDA_STAMP, and so is rebuilt when a toolkit comes or goes.

CUDA_STAMP := $(BUILD)/obj/cuda.$(if $(CUDA_INCLUDE),present,absent)

$(CUDA_STAMP):
	@mkdir -p $(@D) && rm -f $(basename $@).* && touch $@

$(call objects,$(wildcard lib/hetsched/cuda/*.cpp)): $(CUDA_STAMP)

ifeq ($(CUDA_INCLUDE),)
.PHONY: no-cuda
programs: no-cuda
no-cuda:
	@echo "  CUDA back end left out: cuda.h was not found; install the toolkit, or set CUDA_HOME"
endif
