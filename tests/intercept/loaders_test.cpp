// SPDX-License-Identifier: MIT
// The OpenCL layer under each real ICD loader that can be installed.
#include "opener.hpp"

namespace hetsched::test {
namespace {

struct LoaderCase {
    const char *name;
    const char *pattern; ///< null for the system's
};

class Loader : public WithOpener, public testing::WithParamInterface<LoaderCase> {
  protected:
    void SetUp() override {
        if (loader.empty()) {
            GTEST_SKIP() << not_installed;
        }
    }

    /// For programs that are linked with -lOpenCL.
    void put_in_library_path() {
        if (loader != system_loader) {
            std::filesystem::create_symlink(loader, host.dir().file(system_loader));
            options.env["LD_LIBRARY_PATH"] = host.dir().path();
        }
    }

    const std::string system_loader = "libOpenCL.so.1";
    const std::string loader =
        GetParam().pattern != nullptr ? foreign(GetParam().pattern) : system_loader;
};

TEST_P(Loader, MayBeClosedAndOpenedAgain) {
    expect_scheduled(
        {opener, "run", loader, "sleep", "50", "run", loader, "run", loader, "sleep", "150"},
        "10\n10\n10\n", 30);
    EXPECT_GT(grants(host, "pocl"), 0U);
}

TEST_P(Loader, KeepsOutOfOthersTurns) {
    const std::string ticks = host.dir().file("ticks");
    support::write_file(ticks, std::string(4096, '\0'));
    options.env["TICKS"] = ticks;
    options.env["ROUNDS"] = "20000";
    put_in_library_path();
    for (const auto &[feature, launches] :
         {std::pair{"user_events", 322U}, {"command_buffer", 30U}}) {
        const Words subject{built("tests/subject"), feature};
        const std::string direct = support::run(subject, options, 2min).out;
        const Process other = yielding_holder("pocl", ticks);
        expect_scheduled(subject, direct, launches);
        EXPECT_EQ(other.out(), "holding\n");
    }
}

TEST_P(Loader, ListsTheSamePlatformsAndSchedulesEach) {
    support::write_file(vendors + "tiny.icd", tiny_opencl + '\n');
    const std::string direct = support::run({opener, "list", loader}, options).out;
    EXPECT_EQ(std::ranges::count(direct, '\n'), 2) << direct;
    expect_scheduled({opener, "list", loader, "run", loader, "last", loader}, direct + "10\n10\n",
                     20);
    EXPECT_GT(grants(host, "pocl"), 0U);
    EXPECT_GT(grants(host, "tiny"), 0U);
}

TEST_P(Loader, ListsTheChosenPlatformFirstAndOnce) {
    support::write_file(vendors + "tiny.icd", tiny_opencl + '\n');
    const std::string pocl = "Portable Computing Language\n";
    for (const auto &[unit, list] :
         {std::pair{"pocl", pocl + "Tiny\n"}, {"tiny", "Tiny\n" + pocl}}) {
        const Result result = support::run(
            under_run({opener, "run", loader, "list", loader}, {"--on", unit}), options, 2min);
        EXPECT_EQ(result.out, "10\n" + list) << result.err;
        EXPECT_GT(grants(host, unit), 0U);
    }
}

// Some packages install a driver under two names.
TEST_P(Loader, ListsAChosenPlatformThatIsInstalledTwiceNoMoreOften) {
    for (const char *name : {"tiny.icd", "tiny-again.icd"}) {
        support::write_file(vendors + name, tiny_opencl + '\n');
    }
    std::filesystem::copy(vendors + "pocl.icd", vendors + "pocl-again.icd");
    const Words list{opener, "list", loader};
    const std::string direct = support::run(list, options).out;
    for (const char *unit : {"pocl", "tiny"}) {
        const std::string out = support::run(under_run(list, {"--on", unit}), options, 2min).out;
        EXPECT_TRUE(std::ranges::is_permutation(out, direct)) << out;
        EXPECT_EQ(out.starts_with("Tiny"), unit == std::string("tiny")) << out;
    }
}

// LLVM aborts if a library that registers options with it is loaded for a second time.
TEST_P(Loader, StartsADriverThatHasNoPlatformOnlyOnce) {
    const std::string driver = host.dir().file("libnothing.so");
    std::filesystem::copy(tiny_cuda, driver);
    support::write_file(vendors + "nothing.icd", driver + '\n');
    const std::string log =
        support::run(under_run({"env", "LD_DEBUG=libs", opener, "list", loader}), options).err;
    const std::string start = "calling init: " + driver;
    EXPECT_NE(log.find(start), std::string::npos);
    EXPECT_EQ(log.find(start), log.rfind(start));
}

TEST_P(Loader, CountsEachLaunchOnceBesideAnotherLoader) {
    for (const char *pattern : {nvidia_loader, conda_loader}) {
        const std::string other = foreign(pattern);
        if (other.empty()) {
            GTEST_SKIP() << not_installed;
        }
        expect_scheduled({opener, "run", loader, "run", other, "run", loader}, "10\n10\n10\n", 30);
    }
}

INSTANTIATE_TEST_SUITE_P(
    , Loader,
    testing::Values(LoaderCase{"system", nullptr}, LoaderCase{"nvidia", nvidia_loader},
                    LoaderCase{"ocl_icd_2_2_14", "bullseye/usr/lib/*/libOpenCL.so.1"},
                    LoaderCase{"ocl_icd_2_3_4", conda_loader},
                    LoaderCase{"ocl_icd_2_3_5", "pip-pyopencl/lib/*/*/pyopencl/.libs/libOpenCL*"}),
    [](const auto &one) { return one.param.name; });

// The tiny driver says that it has OpenCL 1.2, as NVIDIA's long did, and yet has this function.
TEST_F(WithOpener, AFunctionNewerThanItsDriverWorksBesideALoaderWithoutLayers) {
    const std::string nvidia = foreign(nvidia_loader);
    if (nvidia.empty()) {
        GTEST_SKIP() << not_installed;
    }
    support::write_file(vendors + "pocl.icd", tiny_opencl + '\n');
    expect_scheduled({opener, "run", nvidia, "queue", "libOpenCL.so.1"}, "10\nmade\n", 10);
}

TEST_F(WithOpener, ADriverThatAScriptAppendsIsScheduled) {
    const std::string nvidia = foreign(nvidia_loader);
    if (nvidia.empty()) {
        GTEST_SKIP() << not_installed;
    }
    const std::string script = R"(OCL_ICD_FILENAMES=$OCL_ICD_FILENAMES:$0 exec "$@")";
    expect_scheduled({"sh", "-c", script, tiny_opencl, opener, "run", nvidia, "run", nvidia},
                     "10\n10\n", 20);
    EXPECT_GT(grants(host, "tiny"), 0U);
    EXPECT_EQ(grants(host, "pocl"), 0U);
}

// Khronos's loader has layers, and cuts the variable up too. NVIDIA's, from the same source, stands
// in for it once an unused symbol has been renamed.
TEST_F(WithOpener, ALoaderWithLayersLeavesTheUsersOwnDriversToTheNext) {
    const std::string nvidia = foreign(nvidia_loader);
    if (nvidia.empty()) {
        GTEST_SKIP() << not_installed;
    }
    const std::string name = "OPENCL_LAYERS";
    std::string bytes = support::read_file(nvidia);
    bytes.replace(bytes.find("_ITM_registerTMCloneTable"), name.size(), name);
    const std::string loader = host.dir().file("loader.so");
    support::write_file(loader, bytes);
    options.env["OCL_ICD_FILENAMES"] = tiny_opencl;
    const Words list{opener, "list", loader, "list", nvidia};
    EXPECT_EQ(support::run(under_run(list), options).out, support::run(list, options).out);
}

// Only the second loader reads OCL_ICD_FILENAMES, and it cuts that variable up.
TEST_F(WithOpener, TheUsersOwnDriversAreScheduledInASecondLoader) {
    const std::string nvidia = foreign(nvidia_loader);
    if (nvidia.empty()) {
        GTEST_SKIP() << not_installed;
    }
    options.env["OCL_ICD_FILENAMES"] = tiny_opencl;
    expect_scheduled({opener, "run", "libOpenCL.so.1", "run", nvidia, "run", nvidia},
                     "10\n10\n10\n", 30);
    EXPECT_GT(grants(host, "pocl"), 0U);
    EXPECT_GT(grants(host, "tiny"), 0U);
}

} // namespace
} // namespace hetsched::test
