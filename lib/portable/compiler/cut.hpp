// SPDX-License-Identifier: MIT
// Cuts a kernel at its barriers, so that the CPU can run each stretch as a loop over work-items.
#pragma once

#include "text.hpp"

#include <optional>

namespace hetsched::clc {

/// The C++ struct `name`, as hs_regions() in <hetsched/portable/cpu.hpp> wants it; or nothing, if
/// the kernel needs a stack for each work-item. `text` has the kernel's form for the CPU.
std::optional<std::string> cut_at_barriers(const Syntax &syntax, const Function &kernel, Text text,
                                           const std::string &name);

} // namespace hetsched::clc
