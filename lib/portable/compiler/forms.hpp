// SPDX-License-Identifier: MIT
// Chooses how the CPU runs each kernel.
#pragma once

#include "tree.hpp"

#include <ostream>

namespace hetsched::clc {

/// Sets each function's `plain` copy and each kernel's `inlined` one, where they need them.
void choose_forms(Tree &tree);

/// Writes a line for each kernel, as -v does.
void report_forms(const Tree &tree, std::ostream &out);

/// Writes a warning for each kernel that needs user-level threads.
void warn_of_threads(const Tree &tree, std::ostream &out);

} // namespace hetsched::clc
