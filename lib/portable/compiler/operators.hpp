// SPDX-License-Identifier: MIT
// OpenCL C's literals, conversions and operators in C++, given the texts of their operands.
#pragma once

#include "tree.hpp"

namespace hetsched::clc {

std::string cpp_literal(const Expression &e, bool in_constant);
std::string cpp_lane(const std::string &vector, const Type &type, unsigned lane);
std::string cpp_cast(const std::string &text, const Type &from, const Type &to);
std::string cpp_unary(const Expression &e, const std::string &operand);
std::string cpp_binary(const Expression &e, const std::string &left, const std::string &right);

/// The value that a compound assignment stores.
std::string cpp_update(const Expression &e, const std::string &old, const std::string &right);

} // namespace hetsched::clc
