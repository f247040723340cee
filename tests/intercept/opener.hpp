// SPDX-License-Identifier: MIT
// What the tests that run opener.c share.
#pragma once

#include "fixture.hpp"

#include <gtest/gtest.h>

#include <glob.h>

#include <filesystem>

namespace hetsched::test {

/// The first file that matches a pattern in the build folder's tests/; empty if there is none.
inline std::string foreign(const std::string &pattern) {
    glob_t found{};
    glob(built("tests/" + pattern).c_str(), 0, nullptr, &found);
    std::string path = found.gl_pathc != 0 ? found.gl_pathv[0] : "";
    globfree(&found);
    return path;
}

inline constexpr const char *nvidia_loader = "nvidia-opencl/lib/*/*/nvidia/*/lib/libOpenCL.so.1";
inline constexpr const char *conda_loader = "conda/lib/libOpenCL.so.1";
inline constexpr const char *not_installed =
    "it could not be installed; build the targets foreign-libraries and pip-pyopencl to see why";

/// A host with units for PoCL, tiny_opencl.c and tiny_cuda.c. Of OpenCL drivers, only PoCL is
/// installed.
class WithOpener : public testing::Test {
  protected:
    WithOpener() {
        std::filesystem::create_directory(vendors);
        std::filesystem::copy("/etc/OpenCL/vendors/pocl.icd", vendors);
        host.must({"unit", "add", "pocl", "--kind", "opencl", "--identity",
                   "opencl:Portable-Computing-Language:0", "--slice", "1ms", "--hold-limit", "1h"});
        host.must({"unit", "add", "tiny", "--kind", "opencl", "--identity", "opencl:Tiny:0"});
        host.must({"unit", "add", "card", "--kind", "cuda"});
    }

    /// Expects that output, that many launches through the gate, and no warning.
    void expect_scheduled(const Words &command, const std::string &out, unsigned launches) const {
        const Result result = support::run(under_run(command, {"--stats"}), options, 2min);
        ASSERT_EQ(result.status, 0) << result.err;
        EXPECT_EQ(result.out, out);
        const Stats stats(result.err);
        EXPECT_EQ(stats.before.find("hetsched"), std::string::npos) << stats.before;
        EXPECT_EQ(stats.launches, launches);
        EXPECT_EQ(stats.unscheduled, 0U);
    }

    Host host;
    const std::string opener = built("tests/opener");
    const std::string tiny_opencl = built("tests/tiny/libtiny-opencl.so");
    const std::string tiny_cuda = built("tests/tiny/libcuda.so.1");
    const std::string vendors = host.dir().file("vendors/"); // NVIDIA's loader needs the slash
    Options options{.env = {{"OCL_ICD_VENDORS", vendors},
                            {"LD_LIBRARY_PATH", built("tests/tiny")},
                            {"XDG_CACHE_HOME", host.dir().path()},
                            {"POCL_CACHE_DIR", built("tests/tiny/pocl-cache")},
                            {"POCL_DEVICES", "pthread"}}};
};

} // namespace hetsched::test
