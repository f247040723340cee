// SPDX-License-Identifier: MIT
// The warning of work that the gate does not see.
#include "opener.hpp"

namespace hetsched::test {
namespace {

using testing::IsSubstring;

class Bypass : public WithOpener, public testing::WithParamInterface<bool> {
  protected:
    /// Runs a script, in which $0 is the opener. Returns what `run` warned of.
    std::string warnings(const std::string &script) {
        const Result result = support::run(
            under_run({"sh", "-c", script, opener}, GetParam() ? Words{"--stats"} : Words{}),
            options, 2min);
        EXPECT_EQ(result.status, 0) << result.err;
        return GetParam() ? Stats(result.err).before : result.err;
    }
};

TEST_P(Bypass, AShortLivedChildThatDropsTheLayerIsReportedOnce) {
    const std::string err = warnings(
        R"(sleep 0.5; for i in 1 2; do env -u OPENCL_LAYERS "$0" run libOpenCL.so.1; done)");
    EXPECT_PRED_FORMAT2(IsSubstring, "not scheduled: OPENCL_LAYERS was taken out", err);
    EXPECT_EQ(std::ranges::count(err, '\n'), 1) << err;
}

TEST_P(Bypass, ALayerThatIsLoadedButUnusedIsNoExcuse) {
    const std::string err =
        warnings(R"(OPENCL_LAYERS= "$0" load "$OPENCL_LAYERS" run libOpenCL.so.1 sleep 200)");
    EXPECT_PRED_FORMAT2(IsSubstring, "no OpenCL loader has taken the layer", err);
}

TEST_P(Bypass, ACudaDriverThatIsOpenedByItsPathIsReported) {
    if (std::filesystem::exists("/dev/nvidia-uvm")) {
        GTEST_SKIP() << "beside a real driver, only a real context counts as work";
    }
    EXPECT_PRED_FORMAT2(IsSubstring, "did not find CUDA through LD_LIBRARY_PATH",
                        warnings("\"$0\" load " + tiny_cuda + " cuda " + tiny_cuda + " sleep 300"));
}

TEST_P(Bypass, TheShimThatEnableInstallsIsNoBypass) {
    const std::string shim = host.dir().file("libcuda.so-hetsched");
    std::filesystem::copy(tiny_opencl, shim);
    EXPECT_EQ(warnings("\"$0\" load " + shim + " load " + tiny_cuda + " cuda " + tiny_cuda +
                       " sleep 300"),
              "");
}

TEST_P(Bypass, LoadingDriversAndListingDevicesIsNotWork) {
    const std::string hip = host.dir().file("libamdhip64.so.6");
    std::filesystem::copy(tiny_opencl, hip);
    EXPECT_EQ(warnings("\"$0\" load " + tiny_cuda + " load " + hip + " sleep 200;" +
                       R"(env -u OPENCL_LAYERS "$0" list libOpenCL.so.1 sleep 200)"),
              "");
}

// As when OpenCV looks for OpenCL in a PyTorch job. Two files stand in for NVIDIA's.
TEST_P(Bypass, ACudaContextIsNotTheWorkOfAnOpenClDriverThatIsStarting) {
    const std::string context = host.dir().file("dev/nvidia-uvm");
    const std::string driver = host.dir().file("libnvidia-opencl.so.1");
    std::filesystem::create_directory(host.dir().file("dev"));
    std::filesystem::copy(tiny_opencl, context);
    std::filesystem::copy(tiny_opencl, driver);
    const std::string start = "\"$0\" load " + context + " load " + driver + " sleep 300";
    EXPECT_EQ(warnings(start + " list libOpenCL.so.1 sleep 100"), "");
    EXPECT_PRED_FORMAT2(IsSubstring, "uses libnvidia-opencl.so.1",
                        warnings("env -u OPENCL_LAYERS " + start));

    if (!GetParam()) {
        const Process never_attached = Process::spawn(
            under_run({opener, "load", context, "load", driver, "sleep", "600000"}), options);
        EXPECT_TRUE(eventually([&] {
            return never_attached.err().find("no OpenCL loader has taken") != std::string::npos;
        }));
    }
}

INSTANTIATE_TEST_SUITE_P(, Bypass, testing::Bool(),
                         [](const auto &one) { return one.param ? "stats" : "plain"; });

} // namespace
} // namespace hetsched::test
