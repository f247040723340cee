// SPDX-License-Identifier: MIT
// Divides a kernel at its barriers into regions, so that the CPU can run each region as a loop over
// work-items.
#pragma once

#include "text.hpp"

#include <optional>

namespace hetsched::clc {

/// The source of the C++ struct `name` that hs_regions() in <hetsched/portable/cpu.hpp> takes; or
/// nothing, if the kernel needs a stack for each work-item. `text` has the kernel's form for the
/// CPU.
std::optional<std::string> build_regions(const Syntax &syntax, const Function &kernel, Text text,
                                         const std::string &name);

} // namespace hetsched::clc
