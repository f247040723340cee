// SPDX-License-Identifier: MIT
// Who may use a state file, and who may replace it.
#pragma once

#include <string>

namespace hetsched::detail {

/// Gives a new file the owner, group, mode, ACL and extended attributes of the one that it will
/// replace. Throws Errc::state if that would change who may use it.
void copy_permissions(int from, int to);

/// Throws Errc::state if a flag or a mount forbids a rename to this name, even for root.
void check_replaceable(int folder, const std::string &name);

} // namespace hetsched::detail
