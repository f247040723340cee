// SPDX-License-Identifier: MIT
// The user's own folders, for what outlives a program.
#pragma once

#include <string>
#include <vector>

namespace hetsched::intercept {

/// Where our folder may be, the best place first. The paths are absolute, and need not exist.
std::vector<std::string> cache_folders();

/// Makes one of cache_folders(), or finds it made. False unless only the user can change it.
bool make_cache_folder(const std::string &path);

/// The same for a folder inside that one.
bool make_private_folder(const std::string &path);

} // namespace hetsched::intercept
