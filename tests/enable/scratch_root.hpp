// SPDX-License-Identifier: MIT
// A root folder with glibc, a CUDA driver and one program, and without hetsched.
#pragma once

#include "support/host.hpp"

#include <gtest/gtest.h>

#include <filesystem>

namespace hetsched::test {

using namespace support;
namespace fs = std::filesystem;

#define EXPECT_HAS(text, part) EXPECT_NE((text).find(part), std::string::npos) << (text)
#define EXPECT_LACKS(text, part) EXPECT_EQ((text).find(part), std::string::npos) << (text)

inline Words operator+(Words a, const Words &b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
}

/// A file in the build folder.
std::string built(const std::string &path);

/// Each path's type, mode, owner, and contents or target.
using Listing = std::map<std::string, std::string>;

/// The paths that differ, one a line.
std::string differences(const Listing &one, const Listing &other);

class ScratchRoot : public testing::Test {
  protected:
    static constexpr const char *own = "/var/lib/hetsched-loader";

    ScratchRoot();

    [[nodiscard]] std::string at(const std::string &path) const { return root + path; }
    /// Makes its folders too.
    void put(const std::string &path, const std::string &contents) const;
    void put_link(const std::string &path, const std::string &target) const;
    [[nodiscard]] std::string get(const std::string &path) const { return read_file(at(path)); }
    [[nodiscard]] Listing listing() const;

    /// As NVIDIA's installer lays it out, but with no ldconfig.
    void install_driver(const std::string &folder, const std::string &version) const;
    void remove_driver(const std::string &folder) const;
    /// Returns what it prints.
    std::string ldconfig(const Words &options = {}) const;

    /// `hetsched-ctl COMMAND --root ROOT`.
    [[nodiscard]] Result ctl(const Words &command, const Options &options = {}) const;
    /// The same, expecting success and no warning. Returns its output.
    std::string must(const std::string &command) const;

    const TempDir dir;
    const std::string root = dir.file("root");
    /// The dynamic linker's first default folder.
    std::string system;
};

/// For tests that run programs in the root.
class EnteredRoot : public ScratchRoot {
  protected:
    void SetUp() override;

    /// What enable-probe prints for a launch, without the newline.
    [[nodiscard]] std::string probe(const std::string &library = "libcuda.so.1") const;

    const Words enter{"chroot", root};
};

} // namespace hetsched::test
