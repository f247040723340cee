// SPDX-License-Identifier: MIT
// What follows from the graph of calls.
#pragma once

#include "tree.hpp"

namespace hetsched::clc {

/// Sets each function's summary, in linear time. Throws CompileError for recursion, for a call to a
/// function with no body, and for too much local memory.
void follow_calls(Tree &tree);

} // namespace hetsched::clc
