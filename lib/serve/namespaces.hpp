// SPDX-License-Identifier: MIT
// Ids across user and pid namespaces.
#pragma once

#include "serve/process.hpp"

#include <map>

namespace hetsched::serve {

/// Who pays for a process that runs as `uid`: the owner of its outermost user namespace, unless
/// that is root. A host that may not inspect the process charges `uid`.
uid_t charged_uid(const Process &process, uid_t uid);

bool in_our_user_namespace(const Process &process);
bool in_our_mount_namespace(const Process &process);

/// Where a process's pid namespace lies, seen from the host's.
struct PidNamespace {
    enum class Place { ours, inside, outside } place;
    ino_t inode; ///< zero if the host may not inspect the process
};
PidNamespace pid_namespace_of(const Process &process);

/// Translates the host's pids, uids and gids into the namespaces that one process is in now.
class NamespaceView {
  public:
    explicit NamespaceView(const Process &viewer);

    /// Zero if the viewer cannot see the process, or the host cannot tell.
    [[nodiscard]] pid_t pid(const Process &process) const;
    [[nodiscard]] uid_t uid(uid_t ours) const { return translate(uid_map_, ours); }
    [[nodiscard]] gid_t gid(gid_t ours) const { return translate(gid_map_, ours); }

  private:
    [[nodiscard]] pid_t look_up(const Process &process) const;
    [[nodiscard]] std::uint32_t translate(const std::string &map, std::uint32_t ours) const;

    pid_t viewer_;
    PidNamespace pid_namespace_;
    std::size_t pid_depth_;
    bool same_users_;
    std::string uid_map_;
    std::string gid_map_;
    mutable std::map<pid_t, pid_t> pids_; ///< a cache, since one process may have many tasks
};

} // namespace hetsched::serve
