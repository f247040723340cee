// SPDX-License-Identifier: MIT
// Temporary folders, and where the built programs are.
#pragma once

#include <string>
#include <string_view>

namespace hetsched::support {

/// A new folder in which every user can make files. The destructor removes it with its contents,
/// except in a forked child.
class TempDir {
  public:
    TempDir();
    TempDir(const TempDir &) = delete;
    TempDir &operator=(const TempDir &) = delete;
    ~TempDir();

    [[nodiscard]] const std::string &path() const { return path_; }
    [[nodiscard]] std::string file(std::string_view name) const;

  private:
    std::string path_;
    int owner_;
};

/// The path of one of our programs, such as "hetsched-ctl": in ../bin from the running one.
std::string program(std::string_view name);

/// Empty if the file cannot be read.
std::string read_file(const std::string &path);

/// Replaces the contents, or throws std::system_error.
void write_file(const std::string &path, std::string_view contents);

} // namespace hetsched::support
