// SPDX-License-Identifier: MIT
// The container's intercept::container_folder: a file system in memory, with copies of the
// interceptors. So the container keeps one release for its life, even if hetsched is upgraded or
// removed, and it has no way to write to the machine's files.
#pragma once

#include "hetsched-ctl/cdi/hook/container.hpp"

namespace hetsched::ctl::hook {

/// Names are relative to the folder. Failures are thrown as std::exception.
class OwnFolder {
  public:
    /// Mounts it, empty, in place of `library_folder`, which the runtime has put there. Throws if
    /// it has not, since this process is then not in a container's mount namespace.
    OwnFolder(const Container &container, const File &library_folder);

    /// The path inside the container.
    static std::string path(const std::string &name);

    void add_folder(const std::string &name) const;
    void add_file(const std::string &name, std::string_view contents, mode_t mode = 0755) const;
    void add_copy(const std::string &name, const File &file) const;
    void add_link(const std::string &name, const std::string &target) const;
    /// Shows one of the container's files or folders here too. Unless it is in a volume, it is
    /// read-only here, as the runtime may yet make the container's root.
    void add_mount(const std::string &name, const File &file) const;

    /// Mounts `name` over a file or folder of the container's, in its mount namespace alone.
    void cover(const File &target, const std::string &name) const;

    /// Makes it read-only, wherever its files are mounted.
    void seal() const;

  private:
    [[nodiscard]] std::string handle(const std::string &name) const;

    const Container *container_;
    File folder_;
};

} // namespace hetsched::ctl::hook
