// SPDX-License-Identifier: MIT
// What hetsched-clc writes.
#pragma once

#include "source.hpp"
#include "tree.hpp"

namespace hetsched::clc {

struct Names {
    std::string file;  ///< the user's
    std::string space; ///< the C++ namespace for its kernels
};

/// Declares a portable::Kernel for each kernel.
std::string emit_header(const Tree &tree, const Names &names);

/// Defines them: the CPU's code, and the sources for OpenCL and CUDA as strings.
std::string emit_code(const Source &source, const Tree &tree, const Names &names,
                      std::string_view preprocessed);

} // namespace hetsched::clc
