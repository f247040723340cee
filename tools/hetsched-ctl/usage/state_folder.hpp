// SPDX-License-Identifier: MIT
// The folder that has the usage database and the watcher's socket.
#pragma once

#include "base/fd.hpp"

#include <string>
#include <string_view>

namespace hetsched::ctl::usage {

inline constexpr std::string_view database_name = "usage.db";
inline constexpr std::string_view socket_name = "usage.sock";

/// An open state folder.
class StateFolder {
  public:
    /// Throws std::system_error.
    explicit StateFolder(std::string path);

    /// Makes the folder first, if it is missing.
    static StateFolder make(const std::string &path);

    /// A path for system calls, which lasts as long as this object. It is short however long the
    /// folder's is: a socket's path is limited to 107 bytes, and SQLite's to 512.
    [[nodiscard]] std::string file(std::string_view name) const;

    /// The file's real path, quoted for a message.
    [[nodiscard]] std::string quoted(std::string_view name) const;

  private:
    std::string path_;
    Fd fd_;
};

} // namespace hetsched::ctl::usage
