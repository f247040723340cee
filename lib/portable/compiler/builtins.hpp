// SPDX-License-Identifier: MIT
// The names that the portable subset has, and those that it lacks.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hetsched::clc {

/// Whether `word` is in the list, which has spaces between its entries. One that ends in * is a
/// prefix, unless it is only that.
bool among(std::string_view word, std::string_view list);

/// "char" to "double16".
const std::vector<std::string> &number_types();

/// Whether the built-in function's answer depends on the work-item or on the launch.
bool is_query(std::string_view name);

/// Whether the built-in function is a copy that a group's work-items share. In C++, its first
/// argument is the work-item.
bool is_group_copy(std::string_view name);

/// Whether the built-in function writes to memory, or orders accesses.
bool has_effects(std::string_view name);

/// "add" for atomic_add and atom_add, and so on; nothing for any other name.
std::optional<std::string_view> atomic_operation(std::string_view name);

/// What the generated C++ calls for a built-in function; nothing if the subset lacks it.
std::optional<std::string> cpp_builtin(std::string_view name);

/// What to do instead, if the subset lacks this keyword or name.
std::optional<std::string_view> remedy_for(std::string_view word);

} // namespace hetsched::clc
