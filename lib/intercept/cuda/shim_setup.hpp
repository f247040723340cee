// SPDX-License-Identifier: MIT
// Puts the shim between a program and the CUDA driver.
//
// The shim is called libcuda.so.1, and depends on the real driver under an alias. The dynamic
// linker thus finds whatever the shim lacks in the driver, for linked calls and for dlsym() alike,
// and dlsym() is not hooked. The names are links in one folder; if that is deleted, programs get
// the real driver.
#pragma once

#include <string>

namespace hetsched::intercept::cuda {

inline constexpr const char *driver_alias = "libhetsched-cuda-driver.so";

/// The real driver's libcuda.so.1, even under the shim; empty if there is none. An upgrade keeps
/// that link and removes the file behind it, so it is not resolved. This forks, so call it while
/// the process has one thread.
std::string find_driver();

/// Makes the folder, in the user's cache, and puts it first in LD_LIBRARY_PATH. The paths are
/// absolute. Returns the folder. Throws std::runtime_error with the cause and the remedy.
std::string set_up_shim(const std::string &shim, const std::string &driver);

/// If an upgrade has moved the driver to another folder, finds it as find_driver() does, and shows
/// the shim the way. Otherwise it costs one system call.
void follow_driver(const std::string &folder);

} // namespace hetsched::intercept::cuda
