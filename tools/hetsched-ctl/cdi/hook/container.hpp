// SPDX-License-Identifier: MIT
// The container that the runtime is making, whose files are not to be trusted.
#pragma once

#include "base/fd.hpp"

#include <sys/stat.h>

#include <iosfwd>
#include <map>
#include <string>
#include <vector>

namespace hetsched::ctl::hook {

/// A file or folder that has been found but not opened, so it may be of any kind.
class File {
  public:
    File() = default;
    /// Takes a descriptor, usually one with O_PATH. It is empty if that is negative.
    explicit File(int fd);

    /// Only for the machine's own paths.
    static File on_host(const std::string &path);

    explicit operator bool() const { return static_cast<bool>(fd_); }
    [[nodiscard]] int fd() const { return fd_.get(); }
    [[nodiscard]] const struct stat &status() const { return status_; }
    [[nodiscard]] bool is_regular() const { return S_ISREG(status_.st_mode); }
    [[nodiscard]] bool is_folder() const { return S_ISDIR(status_.st_mode); }
    [[nodiscard]] bool is(const File &other) const;

    /// A path that leads to this very file, whatever has happened to its name.
    [[nodiscard]] std::string handle() const;
    /// Where it lies, with no link in the way, as the hook sees it.
    [[nodiscard]] std::string real_path() const;
    /// As in /proc/self/mountinfo.
    [[nodiscard]] std::string mount_id() const;

    /// Up to `size` bytes from `offset`. Empty unless it is a regular file.
    [[nodiscard]] std::string read(std::uint64_t offset, std::uint64_t size) const;
    /// The names in a folder that match the shell's pattern, sorted. There is a limit.
    [[nodiscard]] std::vector<std::string> list(const char *pattern) const;

  private:
    Fd fd_;
    struct stat status_ {};
};

class Container {
  public:
    /// Reads the state that the OCI runtime gives a hook. Throws std::exception.
    explicit Container(std::istream &state);

    /// Every link and ".." on the way is resolved within the container's root. Nothing is found in
    /// /proc or /sys.
    [[nodiscard]] File find(const std::string &path) const;
    /// It may exist already. Empty if it cannot be made, is a link, or would change a volume.
    [[nodiscard]] File make_folder(const std::string &parent, const std::string &name) const;
    /// The file's path inside the container.
    [[nodiscard]] std::string path_of(const File &file) const;

    /// Of its first process; empty if not set.
    [[nodiscard]] std::string variable(const std::string &name) const;
    [[nodiscard]] const std::string &working_folder() const { return working_folder_; }
    [[nodiscard]] const std::vector<std::string> &mount_points() const { return mount_points_; }
    /// For SELinux; empty if there is none.
    [[nodiscard]] const std::string &mount_label() const { return mount_label_; }

    /// Whether it is among the container's own files, and not in a volume.
    [[nodiscard]] bool owns(const File &file) const { return file.mount_id() == root_.mount_id(); }

  private:
    File root_;
    std::map<std::string, std::string> environment_;
    std::string working_folder_ = "/";
    std::vector<std::string> mount_points_;
    std::string mount_label_;
};

inline std::string join(const std::string &folder, const std::string &name) {
    return folder + '/' + name;
}

/// The pieces of `text` between any of the separators, without empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators);

/// Throws std::system_error, with errno, unless a system call has succeeded.
void require(bool succeeded, const std::string &action);

} // namespace hetsched::ctl::hook
