// SPDX-License-Identifier: MIT
// Keeps two runs from using one state file at once.
#pragma once

#include "base/fork.hpp"

#include <string>

namespace hetsched::detail {

/// An open file or folder, and its locks. They belong to the descriptor, so they exclude other
/// threads as well as other processes; they end with the process, and no forked child keeps them.
///
/// A run locks both its file and the file's name. The first covers hard links, and other machines
/// that share the file system. The second covers a file that does not exist yet. Where a file
/// system has no locks, both succeed.
class LockableFile {
  public:
    LockableFile() = default;
    LockableFile(const LockableFile &) = delete;
    LockableFile &operator=(const LockableFile &) = delete;
    ~LockableFile();

    /// As openat(). Returns false with errno set.
    bool open(int folder, const char *name, int flags, unsigned mode = 0);

    [[nodiscard]] int fd() const { return fd_.get(); }

    /// Returns false if another run has the lock.
    bool try_lock();

    /// For a folder: the same for one name in it. This makes no file.
    bool try_lock_name(const std::string &name);

    /// Whether the name in that folder refers to this file.
    [[nodiscard]] bool is_at(int folder, const std::string &name) const;

  private:
    PrivateFd fd_;
};

} // namespace hetsched::detail
