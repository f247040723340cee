// SPDX-License-Identifier: MIT
// Where a container's programs may find libraries.
#pragma once

#include "hetsched-ctl/cdi/hook/container.hpp"

namespace hetsched::ctl::hook {

/// The folders that exist, each once: those that the dynamic linker searches, those that NVIDIA's
/// hooks and entry points may add later, and those of the container's mounts.
std::vector<std::string> library_folders(const Container &container);

} // namespace hetsched::ctl::hook
