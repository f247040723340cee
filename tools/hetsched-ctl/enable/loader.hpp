// SPDX-License-Identifier: MIT
// Makes the loader's cache find the shim as libcuda.so.1. The folder for that belongs to no
// package, and is not under /usr/lib, where NVIDIA's installer removes whatever is named libcuda.
//
//   lib/     copies of the shim, the layer and hetsched-park; the shim's file has the alias's name
//   cuda/    libcuda.so.1 and libcuda.so, which lead to the shim, and only while there is a driver
//   driver/  the alias, which leads to the driver
//   spare/   the alias again, for a driver that moves to the system's own folder
//
// If cuda/ or the shim is missing, the dynamic linker goes on to its default folders. If anything
// else is missing, the shim finds the driver itself. So the steps may stop anywhere.
//
// Apptainer's --nv binds the first file of each name that `ldconfig -p` shows and that begins with
// "libcuda.so". That must include the alias, but ldconfig lists a library only by its soname. So
// driver/ also has an empty library whose soname is the alias and a space, which Apptainer trims.
#pragma once

#include "hetsched-ctl/enable/root.hpp"
#include "intercept/cuda/machine.h"

namespace hetsched::ctl {

/// The machine is enabled while this file exists.
inline constexpr const char *loader_drop_in = "/etc/ld.so.conf.d/00-00-hetsched.conf";
inline constexpr const char *loader_configuration = "/etc/ld.so.conf";

inline constexpr const char *machine_shim = HETSCHED_LOADER_FOLDER "/lib/" HETSCHED_MACHINE_ALIAS;
inline constexpr const char *machine_layer = HETSCHED_LOADER_FOLDER "/lib/libhetsched-opencl.so";
inline constexpr const char *shim_link = HETSCHED_LOADER_FOLDER "/cuda/libcuda.so.1";
inline constexpr const char *driver_link = HETSCHED_LOADER_FOLDER "/driver/" HETSCHED_MACHINE_ALIAS;
/// The empty library, which is in driver/ only while there is a driver.
inline constexpr const char *alias_entry_copy = HETSCHED_LOADER_FOLDER "/lib/empty";

inline constexpr const char *own_file_heading =
    "# Written by hetsched-ctl enable, and removed by hetsched-ctl disable. Do not edit.\n";

/// Adds our folders to the loader's configuration. `comments` go in the drop-in.
void configure_loader(Root &root, const std::string &comments);

/// Brings the links and the cache up to date. Returns the driver's path; empty if there is none.
std::string link_shim(Root &root);

/// Takes the shim out of the configuration and the cache. Our folder stays.
void unlink_shim(Root &root);

/// The first libcuda.so.1 of this architecture in the cache as it is; empty if there is none.
std::string first_cached_cuda(const Root &root);

} // namespace hetsched::ctl
