// SPDX-License-Identifier: MIT
// What the interceptors need of the program and the machine that they find themselves in.
#include "opener.hpp"

namespace hetsched::test {
namespace {

namespace fs = std::filesystem;

class InjectedLibrary : public testing::TestWithParam<const char *> {
  protected:
    /// The lines of a shell pipeline that reads what readelf prints.
    static std::string readelf(const std::string &option, const std::string &pipeline) {
        const Result result =
            support::run({"readelf", "-W", option,
                          built(std::string("lib/hetsched/libhetsched-") + GetParam() + ".so")});
        EXPECT_EQ(result.status, 0) << result.err;
        const support::TempDir dir;
        support::write_file(dir.file("in"), result.out);
        return support::run({"sh", "-c", "exec <\"$0\"; " + pipeline, dir.file("in")}).out;
    }
};

TEST_P(InjectedLibrary, NeedsNothingNewerThanGlibc228) {
    EXPECT_EQ(
        readelf("--dyn-syms", R"(grep ' UND .*@' | grep -vE '@GLIBC_2\.(1?[0-9]|2[0-8])[. ]')"), "")
        << "define these in lib/intercept/glibc/compat.c";
    EXPECT_EQ(
        readelf(
            "--dynamic",
            R"(grep NEEDED | grep -vE '\[(ld|lib(c|dl|m|pthread|rt)\.so|libhetsched-(gate|cuda-driver)\.so)')"),
        "");
}

TEST_P(InjectedLibrary, ExportsOnlyItsEntryPoints) {
    const std::map<std::string, std::string> entry_points{
        {"gate", "_ZNK?8hetsched9intercept|hetsched_client_v1$"},
        {"opencl", "cl(GetLayerInfo|InitLayer|DeinitLayer|GetExtensionFunctionAddress$)"},
        {"cuda", "cu[A-Z]"}};
    const std::string defined = R"(awk '$5 ~ /GLOBAL|WEAK|UNIQUE/ && !/ UND / { print $NF }')";
    EXPECT_NE(readelf("--dyn-syms", defined), "");
    EXPECT_EQ(
        readelf("--dyn-syms", defined + " | grep -vE '^(" + entry_points.at(GetParam()) + ")'"),
        "");
}

INSTANTIATE_TEST_SUITE_P(, InjectedLibrary, testing::Values("gate", "opencl", "cuda"),
                         [](const auto &one) { return one.param; });

class Runtime : public WithOpener {
  protected:
    Runtime() { support::write_file(vendors + "pocl.icd", tiny_opencl + '\n'); }

    /// Starts a shell under `run` that uses CUDA before and after `upgrade`.
    void expect_scheduled_after(const std::string &upgrade) {
        const std::string script =
            R"("$0" cuda libcuda.so.1 && cd "$1" && )" + upgrade + R"( && "$0" cuda libcuda.so.1)";
        fs::create_directory(host.dir().file("old"));
        fs::create_directory(host.dir().file("new"));
        fs::copy(tiny_cuda, host.dir().file("old/libcuda.so.550"));
        fs::create_symlink("libcuda.so.550", host.dir().file("old/libcuda.so.1"));
        options.env["LD_LIBRARY_PATH"] = host.dir().file("old") + ':' + host.dir().file("new");
        expect_scheduled({"sh", "-c", script, opener, host.dir().path()}, "10\n10\n", 20);
    }
};

TEST_F(Runtime, BothWorkAfterAnOldLibstdcxx) {
    const std::string old = foreign("conda/lib/libstdc++.so.6");
    if (old.empty()) {
        GTEST_SKIP() << not_installed;
    }
    expect_scheduled({opener, "load", old, "cuda", "libcuda.so.1", "run", "libOpenCL.so.1"},
                     "10\n10\n", 20);
}

TEST_F(Runtime, BothWorkOnGlibc228) {
    const std::string linker = foreign("conda/*/sysroot/lib64/ld-2.28.so");
    if (linker.empty()) {
        GTEST_SKIP() << not_installed;
    }
    const std::string script =
        R"(exec "$0" --inhibit-cache --library-path "${0%/*}:$LD_LIBRARY_PATH" "$@")";
    for (const char *pattern : {conda_loader, nvidia_loader}) {
        const std::string loader = foreign(pattern);
        if (loader.empty()) {
            GTEST_SKIP() << not_installed;
        }
        expect_scheduled(
            {"sh", "-c", script, linker, opener, "cuda", "libcuda.so.1", "run", loader}, "10\n10\n",
            20);
    }
    const Process idle = Process::spawn(
        under_run({"sh", "-c", script, linker, opener, "cuda", "libcuda.so.1", "sleep", "600000"}),
        options);
    ASSERT_TRUE(idle.prints("10")) << idle.err();
    EXPECT_TRUE(host.reaches(idle.pid(), "")) << "the gate's timed wait did not end";
    EXPECT_NE(support::read_file("/proc/" + std::to_string(idle.pid()) + "/maps").find("libc-2.28"),
              std::string::npos);
}

TEST_F(Runtime, TheParkHelperStartsOnGlibc228) {
    const std::string linker = foreign("conda/*/sysroot/lib64/ld-2.28.so");
    if (linker.empty()) {
        GTEST_SKIP() << not_installed;
    }
    const Result result =
        support::run({linker, "--inhibit-cache", "--library-path", fs::path(linker).parent_path(),
                      built("lib/hetsched/hetsched-park")},
                     {.env = {{"LD_BIND_NOW", "1"}}});
    EXPECT_EQ(result.status, 2) << result.err;
    EXPECT_NE(result.err.find("use `hetsched-ctl park PID`"), std::string::npos) << result.err;
}

TEST_F(Runtime, TheShimMayBeClosedAndOpenedAgain) {
    expect_scheduled({opener, "cuda", "libcuda.so.1", "sleep", "150", "cuda", "libcuda.so"},
                     "10\n10\n", 20);
}

TEST_F(Runtime, TheProgramsUnwinderPassesThroughOurFrames) {
    expect_scheduled({opener, "quit", "libcuda.so.1", "cuda", "libcuda.so.1"}, "quit\n10\n", 10);
}

TEST_F(Runtime, TheShimFollowsADriverUpgrade) {
    expect_scheduled_after(
        "mv old/libcuda.so.550 old/libcuda.so.570 && ln -sf libcuda.so.570 old/libcuda.so.1");
}

TEST_F(Runtime, TheShimFollowsADriverToAnotherFolder) {
    expect_scheduled_after(
        R"(mv old/* new && until "$0" load libcuda.so.1 2>/dev/null; do sleep 0.1; done)");
}

} // namespace
} // namespace hetsched::test
