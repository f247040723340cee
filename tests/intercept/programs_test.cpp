// SPDX-License-Identifier: MIT
// Programs that we did not write, on PoCL: the same output as without us, and their time charged.
#include "fixture.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

namespace hetsched::test {
namespace {

/// A first run compiles the program's kernels.
constexpr auto compile_time = 30min;

/// What sum.py prints.
const std::string expected_sum = std::to_string(51LL * 500 * 999 * 1000 / 2) + '\n';

class Programs : public testing::Test {
  protected:
    /// Runs the command directly and under `run`, and returns the output. `normalise` removes from
    /// it what differs between any two runs.
    std::string compare(const Words &command, void (*normalise)(std::string &) = nullptr) {
        support::run({support::program("hetsched-ctl"), "unit", "scan"}, options, compile_time);
        Result direct = support::run(command, options, compile_time);
        EXPECT_EQ(direct.status, 0) << direct.err;
        EXPECT_EQ(busy_ns(host, "opencl0"), 0U);

        Result ours = support::run(under_run(command, {"--stats"}), options, compile_time);
        EXPECT_EQ(ours.status, 0) << ours.err;
        if (normalise != nullptr) {
            normalise(direct.out);
            normalise(ours.out);
        }
        EXPECT_EQ(ours.out, direct.out);

        const Stats stats(ours.err);
        EXPECT_EQ(stats.before.find("hetsched"), std::string::npos) << stats.before;
        EXPECT_GT(stats.launches, 0U);
        EXPECT_EQ(stats.unscheduled, 0U);
        EXPECT_GT(grants(host, "opencl0"), 0U);
        EXPECT_TRUE(stats.held > 0 || too_short_to_sample);
        EXPECT_GE(static_cast<double>(busy_ns(host, "opencl0")) / 1e9, 0.9 * stats.held);
        std::fputs(ours.err.c_str() + stats.before.size(), stdout);
        return ours.out;
    }

    const Host host;
    bool too_short_to_sample = false;
    Options options{.env = {{"OCL_ICD_VENDORS", "pocl.icd"}}};
};

TEST_F(Programs, Hashcat) {
    const std::string hash = support::run({"sh", "-c", "printf fair | md5sum"}).out.substr(0, 32);
    options.env["XDG_DATA_HOME"] = host.dir().path();
    EXPECT_EQ(compare({"hashcat", "-m0", "-a3", "-O", "-n8", "-u8", "-T1", "--quiet", "--force",
                       "--potfile-disable", "--restore-disable", "--logfile-disable",
                       "--self-test-disable", "--hwmon-disable", hash, "?l?l?l?l"}),
              hash + ":fair\n");
}

TEST_F(Programs, Clpeak) {
    const std::string out = compare({"clpeak", "--kernel-latency"}, [](std::string &text) {
        std::erase_if(text, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
    });
    EXPECT_NE(out.find("Kernel launch latency :  us"), std::string::npos) << out;
}

TEST_F(Programs, ClBlast) {
    too_short_to_sample = true;
    const std::string out = compare({"clblast_test_xcopy", "-q"});
    EXPECT_NE(out.find("36 passed / 0 skipped / 0 failed"), std::string::npos) << out;
}

TEST_F(Programs, FFmpeg) {
    const std::string out = compare(
        {"ffmpeg", "-v", "error", "-init_hw_device", "opencl=cl:0.0", "-filter_hw_device", "cl",
         "-f", "lavfi", "-i", "testsrc=s=640x480:d=0.4", "-vf",
         "format=rgba,hwupload,avgblur_opencl=2,hwdownload,format=rgba", "-f", "framemd5", "-"});
    EXPECT_GE(std::ranges::count(out, '\n'), 10) << out;
}

TEST_F(Programs, PyOpenCl) {
    EXPECT_EQ(compare({"/usr/bin/python3", built("tests/sum.py")}), expected_sum);
}

// Its arrays are of 2 MB, and it makes 51 of them without waiting for the device.
TEST_F(Programs, PyOpenClUnderAMemoryLimit) {
    support::run({support::program("hetsched-ctl"), "unit", "scan"}, options, compile_time);
    const auto run_with = [&](const char *limit) {
        return support::run(
            under_run({"/usr/bin/python3", built("tests/sum.py")}, {"--memory", limit}), options,
            compile_time);
    };
    const Result enough = run_with("7M");
    EXPECT_EQ(enough.out, expected_sum) << enough.err;
    const Result refused = run_with("5M");
    EXPECT_NE(refused.err.find("MEM_OBJECT_ALLOCATION_FAILURE"), std::string::npos) << refused.err;
}

// It sizes its buffers by what the device reports.
TEST_F(Programs, ClpeakUnderAMemoryLimit) {
    support::run({support::program("hetsched-ctl"), "unit", "scan"}, options, compile_time);
    const Result result = support::run(
        under_run({"clpeak", "--transfer-bandwidth"}, {"--memory", "16M"}), options, compile_time);
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_NE(result.out.find("memcpy to mapped ptr"), std::string::npos) << result.out;
}

/// The wheel has a newer loader than the system's, which starts and stops layers differently.
class PipPyOpenCl : public Programs {
  protected:
    void SetUp() override {
        if (!std::filesystem::exists(built("tests/pip-pyopencl/installed"))) {
            GTEST_SKIP()
                << "pip could not install PyOpenCL; build the target pip-pyopencl to see why";
        }
    }

    const std::string python = built("tests/pip-pyopencl/bin/python");
};

TEST_F(PipPyOpenCl, FindsADriverThatIsNamedByItsPath) {
    options.env["OCL_ICD_VENDORS"] = "/etc/OpenCL/vendors/pocl.icd";
    EXPECT_EQ(compare({python, built("tests/sum.py")}), expected_sum);
}

TEST_F(PipPyOpenCl, IsScheduled) {
    EXPECT_EQ(compare({python, built("tests/sum.py")}), expected_sum);
}

} // namespace
} // namespace hetsched::test
