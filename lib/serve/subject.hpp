// SPDX-License-Identifier: MIT
// The process that a task stands for: the one that connected, or an outsider.
#pragma once

#include "serve/process.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace hetsched::serve {

struct Subject {
    std::shared_ptr<Process> process;
    uid_t charged;
    std::vector<gid_t> groups; ///< sorted
};

/// The groups that the other end had when it connected, sorted.
std::vector<gid_t> groups_of_peer(int socket, gid_t primary);

/// The process that has `pid` in the caller's namespace. Nothing if there is none, if it is only a
/// thread or has exited, or if /proc hides it from the host.
std::optional<Subject> find_subject(const Process &caller, pid_t pid);

} // namespace hetsched::serve
