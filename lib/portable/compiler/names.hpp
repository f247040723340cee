// SPDX-License-Identifier: MIT
// How the user's names, places and types are written in C++.
#pragma once

#include "tree.hpp"

namespace hetsched::clc {

/// Of a type in the generated C++. A variable may have more.
constexpr std::size_t most_alignment = 16;

enum class Target { cpu, cuda };

/// For the generated header. A name that C++ reserves gains an underscore.
std::string kernel_name(const Function &kernel);

/// On the CPU these are the user's own names where possible, for debuggers.
std::string variable_name(const Variable &variable, Target target);
std::string field_name(const Type &record, std::size_t index, Target target);

/// A #line directive on a line of its own.
std::string line_directive(const Place &place);

/// The bytes of padding before a field, or for an index past the last, at the end. They are
/// explicit, since C++'s vectors are aligned to at most 16 bytes.
std::size_t padding_before(const Type &record, std::size_t index);

/// Defines every struct and union, and asserts that each has the layout that clang gave it.
std::string define_records(const Tree &tree, Target target);

} // namespace hetsched::clc
