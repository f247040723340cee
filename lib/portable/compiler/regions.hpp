// SPDX-License-Identifier: MIT
// Divides a kernel at its barriers into regions, so that the CPU can run each region as a loop over
// work-items.
#pragma once

#include "tree.hpp"

namespace hetsched::clc {

/// The source of the C++ struct `name` that hs_regions() in <hetsched/portable/cpu.hpp> takes.
/// `kernel` is an `inlined` copy.
std::string build_regions(const Function &kernel, const std::string &name);

} // namespace hetsched::clc
