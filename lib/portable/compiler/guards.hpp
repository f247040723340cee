// SPDX-License-Identifier: MIT
// Two idioms keep a compiler from vectorising across work-items: a test such as `if (i < n)`, and
// a loop up to `n`, which might not run at all. Most work-items are far from either case.
#pragma once

#include "text.hpp"

namespace hetsched::clc {

/// Makes such tests constant for the work-items that have `hs_item.plain` set. Returns the
/// arguments for hs_loops() that say which those are, or nothing if the kernel has no such test.
std::string fold_guards(const Syntax &syntax, const Function &kernel, Text &text);

} // namespace hetsched::clc
