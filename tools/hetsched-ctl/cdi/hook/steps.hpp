// SPDX-License-Identifier: MIT
// What the hook does to a container. Each step throws std::exception if it cannot go on.
#pragma once

#include "hetsched-ctl/cdi/hook/own_folder.hpp"

namespace hetsched::ctl::hook {

struct Setup {
    const Container &container;
    const OwnFolder &own;
    /// The machine's lib/hetsched.
    std::string library_folder;
    /// From library_folders().
    std::vector<std::string> folders;
    /// What the shim needs beside it, among the files of the own folder.
    std::vector<std::string> dependencies{};
    /// Lines for the user: what is scheduled, and why the rest is not.
    std::string report{};
};

/// Copies the gate and what goes with it. Throws if the container's C library could not load them.
void add_interceptors(Setup &setup);

/// Mounts a copy of the shim over each CUDA driver.
void cover_cuda_drivers(Setup &setup);

/// Lists the layer among the OpenCL drivers.
void list_opencl_layer(Setup &setup);

} // namespace hetsched::ctl::hook
