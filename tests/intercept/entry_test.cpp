// SPDX-License-Identifier: MIT
// The shim wraps every function of the driver's, and a program cannot tell.
#include "intercept/cuda/trampolines.hpp"
#include "opener.hpp"

#include <link.h>

namespace hetsched::test {
namespace {

class Entry : public WithOpener {
  protected:
    void expect_with_and_without_shim(Words arguments, const std::string &out) const {
        arguments.insert(arguments.begin(), subject);
        EXPECT_EQ(support::run(arguments, options).out, out);
        expect_scheduled(arguments, out, 0);
    }

    const std::string subject = built("tests/entry-subject");
    const std::string signatures =
        "floats 20.5\nstack 24831785 24831785\nfuture 385.5\nnested 24831786\nolder 0 0\n";
    /// A trampoline and a hook that the driver has, the same that it gets in an upgrade, and a
    /// function that the shim does not know.
    const Words symbols{"symbols",       "cuInit",        "cuLaunch", "cuEventElapsedTime_v2",
                        "cuGraphLaunch", "cuTinyLaunches"};
    const std::string before_upgrade = "111 111 000 000 111 weak 0\n";
    const std::string after_upgrade = "111 111 111 111 111 weak 1\n";
};

TEST_F(Entry, WrapsWhatItListsAndWhatIsLookedUp) {
    if (HETSCHED_HAS_TRAMPOLINES == 0) {
        GTEST_SKIP() << "there are no trampolines for this architecture";
    }
    expect_scheduled({subject, "where"}, "libcuda.so.1\nlibcuda.so.1\nlibhetsched-cuda-driver.so\n",
                     0);
}

TEST_F(Entry, PassesEverySignatureOn) {
    expect_with_and_without_shim({"signatures"}, signatures);
}

TEST_F(Entry, LetsExceptionsAndEndingThreadsThrough) {
    expect_with_and_without_shim({"unwind"}, "caught 7 2 3 4\nunwound\n");
}

TEST_F(Entry, GivesOnePointerForEachFunctionEvenOnceThePoolIsFull) {
    expect_with_and_without_shim({"pool"}, "3000 1\n" + signatures);
}

TEST_F(Entry, LacksWhatTheDriverLacks) {
    expect_with_and_without_shim(symbols, before_upgrade);
}

TEST_F(Entry, LacksWhatTheDriverLacksIfThatWasLoadedUnderAnotherName) {
    const std::string script = R"(LD_PRELOAD="${LD_LIBRARY_PATH%%:*}/libcuda.so:$0" exec "$@")";
    expect_scheduled({"sh", "-c", script, tiny_cuda, subject, "symbols", "cuInit", "cuGraphLaunch"},
                     "111 000 weak 1\n", 0); // too late for references that are bound at once
}

/// gVisor's is linked at a negative address, and its dynamic section is read-only.
TEST_F(Entry, LoadsBesideALibraryLikeThePrelinkedVdso) {
    std::string image = support::read_file(built("tests/tiny/libtiny-vdso.so"));
    const auto *header = reinterpret_cast<const ElfW(Ehdr) *>(image.data());
    for (auto &segment :
         std::span(reinterpret_cast<ElfW(Phdr) *>(&image[header->e_phoff]), header->e_phnum)) {
        segment.p_flags = segment.p_type == PT_DYNAMIC ? PF_R : segment.p_flags;
    }
    support::write_file(host.dir().file("vdso.so"), image);
    Words command{"env", "LD_PRELOAD=" + host.dir().file("vdso.so"), subject, "signatures"};
    expect_scheduled(command, signatures, 0);
}

TEST_F(Entry, GainsWhatTheDriverGainsInAnUpgrade) {
    const std::string driver = host.dir().file("libcuda.so.1");
    std::filesystem::create_symlink(tiny_cuda, driver);
    std::filesystem::copy(built("tests/tiny-next/libtiny-behind.so"), host.dir().path());
    options.env["LD_LIBRARY_PATH"] = host.dir().path();
    Words command{"sh",
                  "-c",
                  R"(next=$1; shift; "$@" && ln -sf "$next" "$0" && "$@")",
                  driver,
                  built("tests/tiny-next/libcuda.so.1"),
                  subject};
    command.insert(command.end(), symbols.begin(), symbols.end());
    expect_scheduled(command, before_upgrade + after_upgrade, 0);
}

TEST_F(Entry, SchedulesWhatTheDriverLeavesToALibraryThatItNeeds) {
    const std::string script =
        R"(ln -sf "$1" "${LD_LIBRARY_PATH%%:*}/libhetsched-cuda-driver.so" && "$0" cuda libcuda.so.1)";
    options.env["LD_LIBRARY_PATH"] = built("tests/tiny") + ':' + built("tests/tiny-next");
    expect_scheduled({"sh", "-c", script, opener, built("tests/tiny-next/libcuda.so.1")}, "10\n",
                     10);
}

} // namespace
} // namespace hetsched::test
