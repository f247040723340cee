// SPDX-License-Identifier: MIT
// The path to a real board: the loader, the record of its image, and registers through mmap().
#include "examples/factor_fpga.hpp"
#include "examples/md5_fpga.hpp"
#include "fpga/bridge.hpp"
#include "fpga/fixture.hpp"
#include "fpga/images.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

namespace hetsched::test {
namespace {

using support::Process;

struct Uio : FpgaHost {
    Uio() {
        config.write(board_section(dir));
        host.must({"unit", "add", "test-board", "--kind", "fpga"});
    }

    void use_loader(const std::string &body, const std::string &settings = "") const {
        write_script(dir, "other", body);
        config.write(board_section(dir, "other") + settings);
    }

    [[nodiscard]] std::string read(const char *name) const {
        return support::read_file(dir.file(name));
    }

    Process board = start_board(dir);
};

TEST_F(Uio, BothCoresWorkThroughTheMappedWindow) {
    run_one_step(md5_image, [](fpga::Device &device) {
        EXPECT_FALSE(device.is_simulated());
        const examples::md5::Space space({.hash = examples::md5_of("dog"), .length = 3});
        EXPECT_EQ(examples::md5::OnFpga(device, space).scan(0, space.rows), 3);
    });
    for (const std::uint64_t prime : {10007, 100003}) {
        run_one_step(factor_image, [&](fpga::Device &device) {
            EXPECT_EQ(examples::wheel::scan_on_fpga(device, prime * 4294967291, 1, 1000),
                      prime / 210 - 1);
        });
    }
    EXPECT_EQ(read("loads"), "md5.bit\nfactor.bit\n");
}

TEST_F(Uio, AnImageThatWasLoadedByHandIsNoticed) {
    run_one_step(md5_image);
    ASSERT_EQ(support::run({dir.file("load"), dir.file("factor.bit")}).status, 0);
    EXPECT_EQ(run_one_step(md5_image), 1);
}

TEST_F(Uio, ANewVersionOfTheImageIsLoaded) {
    run_one_step(md5_image);
    support::write_file(dir.file("new"), "md5");
    ASSERT_EQ(rename(dir.file("new").c_str(), dir.file("md5.bit").c_str()), 0);
    EXPECT_EQ(run_one_step(md5_image), 1);
}

TEST_F(Uio, WithoutASignatureOnlyAProtectedRecordIsBelieved) {
    EXPECT_EQ(run_one_step({.name = "md5"}), 1);
    EXPECT_EQ(run_one_step({.name = "md5"}), 1);
    chmod(dir.file("record").c_str(), 0660);
    EXPECT_EQ(run_one_step({.name = "md5"}), 0);
}

TEST_F(Uio, TheDeviceMayAppearWithTheImage) {
    use_loader("./load \"$1\"; mv hidden uio");
    ASSERT_EQ(support::run({dir.file("load"), dir.file("factor.bit")}).status, 0);
    for (int round = 0; round < 2; ++round) {
        ASSERT_EQ(rename(dir.file("uio").c_str(), dir.file("hidden").c_str()), 0);
        EXPECT_EQ(run_one_step(md5_image), 1);
    }
}

TEST_F(Uio, TheLoaderGetsItsArgumentsAndNothingElseOfOurs) {
    use_loader("echo \"$@\" \"[$HETSCHED_HOST]\" >seen; echo noise\n"
               "[ -e /dev/fd/42 ] || ./load \"$1\"");
    const auto result = Process::fork([] {
                            dup2(STDIN_FILENO, 42);
                            return static_cast<int>(run_one_step(md5_image));
                        }).finish();
    EXPECT_EQ(result.status, 1) << result.err;
    EXPECT_EQ(result.out, "");
    EXPECT_EQ(read("seen"), dir.file("md5.bit") + " md5 []\n");
}

TEST_F(Uio, AFailedLoadIsReportedAndLeavesNoClaim) {
    run_one_step(md5_image);
    use_loader("echo CRC error >&2; exit 3");
    EXPECT_TRUE(
        fails([] { run_one_step(factor_image); }, Errc::device, "status 3, saying: CRC error"));
    config.write(board_section(dir));
    EXPECT_EQ(run_one_step(md5_image), 1);
}

TEST_F(Uio, ALoaderThatHangsIsEnded) {
    use_loader("sleep 1000", "timeout = 100ms");
    EXPECT_TRUE(fails([] { run_one_step(md5_image); }, Errc::device, "did not end within 100 ms"));
    config.write(board_section(dir));
    EXPECT_EQ(run_one_step(md5_image), 1);
}

TEST_F(Uio, ALoaderThatLoadsNothingIsFoundOut) {
    use_loader("true");
    EXPECT_TRUE(fails([] { run_one_step(md5_image); }, Errc::device, "lacks the signature"));
}

TEST_F(Uio, TheNextTaskWaitsForAKilledTasksLoader) {
    use_loader("echo yes >began; while [ -e began ]; do sleep 0.01; done; ./load \"$1\"");
    const Process killed = Process::fork([] { return static_cast<int>(run_one_step(md5_image)); });
    ASSERT_TRUE(support::eventually([&] { return !read("began").empty(); }));
    killed.signal(SIGKILL);

    config.write(board_section(dir) + "timeout = 50ms");
    EXPECT_TRUE(fails([] { run_one_step(factor_image); }, Errc::device, "still loading"));
    config.write(board_section(dir));
    unlink(dir.file("began").c_str());
    EXPECT_EQ(run_one_step(factor_image), 1);
    EXPECT_EQ(read("loads"), "md5.bit\nfactor.bit\n");
}

TEST_F(Uio, WhatIsMissingIsNamedBeforeTheTaskQueues) {
    EXPECT_TRUE(fails([] { run_one_step({.name = "sha1"}); }, Errc::no_unit, dir.file("sha1.bit")));
    config.write(board_section(dir, "absent"));
    EXPECT_TRUE(fails([] { run_one_step(md5_image); }, Errc::no_unit, "cannot run the loader"));
    config.write("what");
    EXPECT_TRUE(fails([] { run_one_step(md5_image); }, Errc::no_unit, config.path + ":1: "));
}

TEST_F(Uio, AUserWhoCannotOpenTheDeviceDoesNotRunTheLoader) {
    chmod(dir.file("uio").c_str(), 0400);
    const auto refused = [] {
        return fails([] { run_one_step(md5_image); }, Errc::no_unit, "join the group") ? 0 : 1;
    };
    support::Options other_user;
    other_user.uid = geteuid() == 0 ? std::optional<uid_t>(4321) : std::nullopt;
    EXPECT_EQ(Process::fork(refused, other_user).finish().status, 0);
    EXPECT_EQ(read("loads"), "");
}

TEST_F(Uio, TheWindowIsNeverLargerThanTheDevice) {
    config.write(board_section(dir) + "size = 0x40");
    run_one_step(md5_image, [](fpga::Device &device) { EXPECT_EQ(device.window_size(), 0x40); });
    config.write(board_section(dir) + "size = 0x2000");
    EXPECT_TRUE(fails([] { run_one_step(md5_image); }, Errc::device, "it has 4096 bytes"));
}

} // namespace
} // namespace hetsched::test
