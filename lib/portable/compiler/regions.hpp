// SPDX-License-Identifier: MIT
// Divides a kernel at its barriers into regions, so that the CPU can run each region as a loop over
// work-items.
#pragma once

#include "tree.hpp"

namespace hetsched::clc {

/// The source of the C++ struct `name` that hs_regions() in <hetsched/portable/cpu.hpp> takes; or
/// nothing, if the kernel needs a stack for each work-item.
std::optional<std::string> build_regions(const Function &kernel, const std::string &name);

} // namespace hetsched::clc
