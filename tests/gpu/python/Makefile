# SPDX-License-Identifier: MIT
# In a kit, compiles hetsched._core for this machine's python3. The objects and the package go to OUT.
# Usage: make -C KIT/python OUT=FOLDER

config = $(shell python3 -c 'import sysconfig; print(sysconfig.get_config_var("$1"))')
VERSION := $(word 2,$(shell ../bin/hetsched-ctl --version))
CXXFLAGS := -std=c++20 -O1 -fPIC -fvisibility=hidden -fno-strict-aliasing -pthread -DFMT_SHARED \
	-DHETSCHED_VERSION='"$(VERSION)"' -DNB_DOMAIN=hetsched -Iheaders -Inanobind/include \
	-Inanobind/ext/robin_map/include -I$(call config,INCLUDEPY)
VPATH := source nanobind/src
objects := $(patsubst %.cpp,$(OUT)/%.o,nb_combined.cpp $(notdir $(wildcard source/*.cpp)))

$(OUT)/hetsched/_core$(call config,EXT_SUFFIX): $(objects)
	$(CXX) -shared -pthread -o $@ $^ -Wl,--start-group archives/*.a -Wl,--end-group lib/* \
		-Wl,--version-script,source/exports.map,-z,nodelete
$(OUT)/%.o: %.cpp
	$(CXX) $(CXXFLAGS) -c -o $@ $<
