// SPDX-License-Identifier: MIT
// Has ldconfig work out the loader's cache, without installing it.
#pragma once

#include "hetsched-ctl/enable/root.hpp"

namespace hetsched::ctl {

/// What the cache should hold now. `ldconfig FOLDER` puts a folder in it, perhaps the driver's,
/// that no configuration names. Such folders stay, and come first as they did, but after the
/// shim's.
std::string build_cache(const Root &root);

/// Removes what an interrupted build_cache() has left.
void remove_scratch_cache(const Root &root);

} // namespace hetsched::ctl
