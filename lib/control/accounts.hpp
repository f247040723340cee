// SPDX-License-Identifier: MIT
// Looks up users and groups. Thread-safe.
#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace hetsched::ctl {

/// The name, or the numeric id if it has none. Each thread remembers its answers.
std::string user_name(std::uint32_t uid);
std::string group_name(std::uint32_t gid);

/// The users that the group's own entry names.
std::set<std::string> listed_members(std::uint32_t gid);

} // namespace hetsched::ctl
