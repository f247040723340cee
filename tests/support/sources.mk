# SPDX-License-Identifier: MIT
# Any build.mk may include this. Sources name the headers as "support/NAME.hpp".

ifndef SUPPORT_SOURCES
SUPPORT_SOURCES := $(wildcard tests/support/*.cpp)
INCLUDES += -Itests
endif
