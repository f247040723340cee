// SPDX-License-Identifier: MIT
// The path to a real board: the loader, the record of its image, and registers through mmap().
#include "devices/fpga_file.hpp"
#include "examples/factor_fpga.hpp"
#include "examples/md5_fpga.hpp"
#include "fpga/bridge.hpp"
#include "fpga/fixture.hpp"
#include "fpga/images.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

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

/// Each user's task runs in a process of its own.
struct UioUsers : Uio {
    static constexpr uid_t victim = 4321;
    static constexpr uid_t snooper = 4322;
    static constexpr std::uint32_t number = 0x20;

    void SetUp() override {
        if (geteuid() != 0) {
            GTEST_SKIP() << "needs root, to be other users";
        }
        support::write_file(dir.file("loads"), "");
        for (const char *file : {"uio", "loads"}) {
            chmod(dir.file(file).c_str(), 0666);
        }
    }

    static void leave_secret(fpga::Device &device) {
        examples::wheel::scan_on_fpga(device, 10007ULL * 4294967291, 1, 1000);
    }

    static bool sees_secret(fpga::Device &device) {
        return device.read(number) != 0 || device.read(examples::ScanCore::passed) != 0;
    }

    static int as(uid_t uid, const std::function<int()> &body) {
        const support::Result result = Process::fork(body, {.uid = uid}).finish();
        EXPECT_EQ(result.err, "");
        return result.status;
    }

    static int one_turn_of_victim() {
        return as(victim,
                  [] { return static_cast<int>(run_one_step(factor_image, leave_secret)); });
    }

    static int snoop() {
        bool seen = true;
        run_one_step(factor_image, [&](fpga::Device &device) { seen = sees_secret(device); });
        return seen ? 1 : 0;
    }
};

TEST_F(UioUsers, TheNextUserReadsNothingAndTheSameUserLoadsNothing) {
    EXPECT_EQ(one_turn_of_victim(), 1);
    EXPECT_EQ(one_turn_of_victim(), 0);
    EXPECT_EQ(as(victim, snoop), 1) << "the test board shows what is left";
    EXPECT_EQ(as(snooper, [] { return snoop() + snoop() + snoop(); }), 0);
    EXPECT_EQ(read("loads"), "factor.bit\nfactor.bit\n");
}

TEST_F(UioUsers, AKilledTaskLeavesNothingEither) {
    EXPECT_EQ(as(snooper, snoop), 0);
    const auto die = [](fpga::Device &device) {
        leave_secret(device);
        raise(SIGKILL);
    };
    EXPECT_EQ(as(victim, [&] { return static_cast<int>(run_one_step(factor_image, die)); }),
              128 + SIGKILL);
    EXPECT_EQ(as(snooper, snoop), 0);
}

TEST_F(UioUsers, PuttingTheFilesBackHidesNoOtherUser) {
    one_turn_of_victim();
    const Process forger = Process::fork(
        [&] {
            snoop();
            const std::string record = read("record");
            raise(SIGSTOP);
            for (const auto &entry : std::filesystem::directory_iterator(dir.path())) {
                if (entry.path().filename().string().starts_with("record.")) {
                    unlink(entry.path().c_str());
                }
            }
            const detail::File file(dir.file("record"), O_WRONLY | O_TRUNC);
            return write(file.fd.get(), record.data(), record.size()) > 0 ? snoop() : 2;
        },
        {.uid = snooper});
    ASSERT_TRUE(support::eventually([&] { return forger.stopped(); }));
    one_turn_of_victim();
    forger.signal(SIGCONT);
    EXPECT_EQ(forger.finish().status, 0) << forger.err();
}

TEST_F(Uio, TheExamplesLeaveNothingForAProgramThatMapsTheRegisters) {
    for (const support::Words &job :
         std::vector<support::Words>{{support::program("hetsched-factor"), "42979737681037"},
                                     {support::program("hetsched-md5"),
                                      "06d80eb0c50b49a509b49f2424e8c805", "--length", "3"}}) {
        support::Words words = job;
        words.insert(words.end(), {"--on", "fpga"});
        const support::Result result = support::run(words);
        ASSERT_EQ(result.status, 0) << result.err;
        // The run's number is in START and DONE.
        const std::string window = read("uio");
        EXPECT_EQ(window.find_first_not_of('\0', examples::ScanCore::passed), window.npos);
    }
}

TEST_F(Uio, TheWindowIsNeverLargerThanTheDevice) {
    config.write(board_section(dir) + "size = 0x40");
    run_one_step(md5_image, [](fpga::Device &device) { EXPECT_EQ(device.window_size(), 0x40); });
    config.write(board_section(dir) + "size = 0x2000");
    EXPECT_TRUE(fails([] { run_one_step(md5_image); }, Errc::device, "it has 4096 bytes"));
}

} // namespace
} // namespace hetsched::test
