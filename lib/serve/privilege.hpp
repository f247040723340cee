// SPDX-License-Identifier: MIT
// Who may administer the user-space host.
#pragma once

#include "serve/process.hpp"

namespace hetsched::serve {

/// Whether a process that acts as `uid` is an administrator now. That is root with CAP_SYS_ADMIN in
/// the host's user namespace. From the host's pid namespace it is also the ordinary user who
/// started the host; and, if the host itself lacks the capability, root in the same container.
bool is_administrator(const Process &process, uid_t uid);

} // namespace hetsched::serve
