// SPDX-License-Identifier: MIT
// What follows from the graph of calls.
#pragma once

#include "tree.hpp"

namespace hetsched::clc {

/// Sets each function's summary, in linear time. Throws CompileError for recursion, and for a call
/// to a kernel or to a function with no body.
void follow_calls(Tree &tree);

} // namespace hetsched::clc
