// SPDX-License-Identifier: MIT
// OpenCL C's printf in terms of C's, which has no vectors, and trusts the arguments' types.
#pragma once

#include "names.hpp"

namespace hetsched::clc {

/// The text that the expression points to, if it is known when the kernel is built.
std::optional<std::string> known_string(const Expression &pointer);

/// `arguments` are the texts of the call's operands, each of which may be evaluated any number of
/// times.
std::string cpp_printf(const Expression &call, const std::vector<std::string> &arguments,
                       Target target);

} // namespace hetsched::clc
