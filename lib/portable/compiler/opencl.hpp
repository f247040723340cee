// SPDX-License-Identifier: MIT
// The source for OpenCL drivers: the user's own text, with a few edits.
#pragma once

#include "source.hpp"
#include "tree.hpp"

namespace hetsched::clc {

/// Each function gets a first parameter, `hs_item`, that says which piece of the launch is running,
/// and integer arithmetic follows overflow.hpp.
std::string for_opencl(const Source &source, const Tree &tree);

} // namespace hetsched::clc
