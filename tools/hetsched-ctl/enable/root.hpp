// SPDX-License-Identifier: MIT
// The file tree that `enable` and `disable` change.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hetsched::ctl {

/// A folder that is treated as /. Paths are absolute within it, and no link leads out of it. Each
/// change is atomic, is on the disk before the next, and is skipped if it would change nothing.
/// Failures throw.
class Root {
  public:
    explicit Root(const std::string &folder);

    /// Empty for the machine's own root.
    [[nodiscard]] const std::string &folder() const { return folder_; }

    /// The path with no link in it, but for its last part unless `follow_last`. It need not exist.
    [[nodiscard]] std::string resolve(std::string_view path, bool follow_last = true) const;

    /// The same, as this process would open it.
    [[nodiscard]] std::string real(std::string_view path, bool follow_last = true) const {
        return folder_ + resolve(path, follow_last);
    }

    /// Whether the path leads to something.
    [[nodiscard]] bool has(std::string_view path) const;
    /// Up to `most` bytes; nothing if there is no such file.
    [[nodiscard]] std::optional<std::string> read(std::string_view path,
                                                  std::size_t most = std::string::npos) const;
    [[nodiscard]] std::optional<std::string> link_target(std::string_view path) const;
    /// The names in a folder, sorted.
    [[nodiscard]] std::vector<std::string> list(std::string_view path) const;
    /// Differs once the file has been written or replaced; empty if it is missing.
    [[nodiscard]] std::string version(std::string_view path) const;

    /// If the folder is missing: whether it may be made. Sets errno.
    [[nodiscard]] bool may_write_in(std::string_view path) const;
    /// Throws unless write() would be allowed.
    void check_writable(std::string_view path) const;

    /// Writes through links. A file keeps its mode, owner and attributes; a new one gets `mode`.
    void write(std::string_view path, std::string_view contents, mode_t mode = 0644);
    void link(std::string_view path, const std::string &target);

    /// Removes a file, a link or a whole folder.
    void remove(std::string_view path);
    void remove_if_empty(std::string_view path);
    /// Removes what an interrupted write() or link() has left beside `path`.
    void remove_unfinished(std::string_view path) const;

    /// Lines such as "changed /etc/environment".
    [[nodiscard]] const std::vector<std::string> &changes() const { return changes_; }

  private:
    void note(std::string_view verb, const std::string &resolved);
    void make_folders(std::string_view path);
    void put_in_place(const std::string &temporary, const std::string &resolved);

    std::string folder_;
    std::vector<std::string> changes_;
};

/// The folder that holds `path`, which is absolute.
std::string parent_of(std::string_view path);

} // namespace hetsched::ctl
