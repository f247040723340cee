// SPDX-License-Identifier: MIT
// Runs the C++ compiler's preprocessor over the user's file, with OpenCL C's macros.
#pragma once

#include "options.hpp"

namespace hetsched::clc {

/// Also writes the file of dependencies. The text is part of a job's identity: if it changed, saved
/// states would be refused. Throws Exit.
std::string preprocess(const Options &options);

/// Does what --clang asks. Throws Exit.
void check_with_clang(const Options &options);

} // namespace hetsched::clc
