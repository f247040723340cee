// SPDX-License-Identifier: MIT
// The shim and the layer in programs that nobody has asked to schedule.
#include "opener.hpp"

#include "base/fd.hpp"
#include "base/wire.hpp"
#include "support/enabled.hpp"

#include <gmock/gmock.h>

#include <poll.h>
#include <sys/statvfs.h>

namespace hetsched::test {
namespace {

class Enabled : public WithOpener {
  protected:
    Enabled() {
        support::write_file(vendors + "pocl.icd", tiny_opencl + '\n');
        enabled = support::as_if_enabled(options);
    }

    void expect_to_work_in_silence(Words command = {}) const {
        command.insert(command.end(), both.begin(), both.end());
        const Result result = support::run(command, enabled);
        EXPECT_EQ(result.status, 0);
        EXPECT_EQ(result.out, "10\n10\n");
        EXPECT_EQ(result.err, "");
    }

    [[nodiscard]] std::string warnings_under_run() const {
        return support::run(under_run(both), enabled).err;
    }

    const Words both{opener, "cuda", "libcuda.so.1", "run", "libOpenCL.so.1"};
    Options enabled;
};

TEST_F(Enabled, ProgramsAreScheduledOnceWithOrWithoutRun) {
    expect_to_work_in_silence();
    EXPECT_NE(grants(host, "card"), 0U);
    EXPECT_NE(grants(host, "tiny"), 0U);

    options = enabled;
    Words lasting = both;
    lasting.insert(lasting.end(), {"sleep", "300"}); // for the bypass detector
    expect_scheduled(lasting, "10\n10\n", 20);
}

TEST_F(Enabled, OnlyRunWarnsOfAMissingHost) {
    enabled.env["HETSCHED_HOST"] = host.dir().file("absent");
    expect_to_work_in_silence();
    EXPECT_THAT(warnings_under_run(), testing::HasSubstr("no host answers"));
}

TEST_F(Enabled, OnlyRunWarnsThatSchedulingIsOff) {
    host.must({"off"});
    expect_to_work_in_silence();
    EXPECT_THAT(warnings_under_run(), testing::HasSubstr("Running unscheduled"));
}

TEST_F(Enabled, OnlyRunWarnsOfAMissingUnit) {
    host.must({"unit", "remove", "card"});
    host.must({"unit", "remove", "tiny"});
    expect_to_work_in_silence();
    EXPECT_THAT(warnings_under_run(), testing::HasSubstr("has no unit"));
}

TEST_F(Enabled, AProgramNeedsNoHomeAndNoProc) {
    enabled.env["HOME"] = enabled.env["XDG_CACHE_HOME"] = std::nullopt;
    expect_to_work_in_silence();
    const Words hide_proc{"unshare", "--mount", "sh", "-c", R"(mount -t tmpfs none /proc && "$@")",
                          "sh"};
    if (support::run(hide_proc).status != 0) {
        GTEST_SKIP() << "this user cannot make namespaces";
    }
    const std::uint64_t before = grants(host, "card");
    expect_to_work_in_silence(hide_proc);
    EXPECT_GT(grants(host, "card"), before);
}

TEST_F(Enabled, ASandboxMayRefuseSocketsAndThreads) {
    for (const std::string calls : {"sockets", "threads"}) {
        Words command{opener, "refuse", calls};
        command.insert(command.end(), both.begin() + 1, both.end());
        const Result result = support::run(command, enabled);
        EXPECT_EQ(result.out + result.err, "10\n10\n") << calls;
    }
    EXPECT_EQ(grants(host, "card"), 0U);
}

TEST_F(Enabled, ListingDevicesStartsNoThreadAndMakesNoConnection) {
    const std::string path = host.dir().file("listener");
    const Fd listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    const sockaddr_un address = wire::address(path).value();
    ASSERT_EQ(bind(listener.get(), reinterpret_cast<const sockaddr *>(&address), sizeof address),
              0);
    ASSERT_EQ(listen(listener.get(), 8), 0);
    enabled.env["HETSCHED_HOST"] = path;

    const Words command{opener, "init", "libcuda.so.1", "list", "libOpenCL.so.1", "count", "task"};
    EXPECT_EQ(support::run(command, enabled).out, support::run(command, options).out);
    pollfd connection{listener.get(), POLLIN, 0};
    EXPECT_EQ(poll(&connection, 1, 0), 0);
}

TEST_F(Enabled, AskingForADevicesSizeLeavesNoThreadAndNoConnection) {
    const Words command{opener, "size", "libOpenCL.so.1", "count", "task", "count", "fd"};
    const std::string plain = support::run(command, options).out;
    EXPECT_THAT(plain, testing::StartsWith("0\n1\n"));
    EXPECT_EQ(support::run(command, enabled).out, plain);
}

TEST_F(Enabled, APrivilegedProgramIgnoresOurVariablesAndStartsNoHelper) {
    struct statvfs mount {};
    statvfs(host.dir().path().c_str(), &mount);
    if (geteuid() != 0 || (mount.f_flag & ST_NOSUID) != 0) {
        GTEST_SKIP() << "this needs root, and a temporary folder that honours setgid";
    }
    const std::string copy = host.dir().file("job-printer");
    std::filesystem::copy(built("tests/job-printer"), copy);
    const Options forged{.env = {{"SLURM_JOB_ID", "7"}, {"HETSCHED_RUN_JOB", "7"}}};
    EXPECT_EQ(support::run({copy}, forged).out, "7\n");
    EXPECT_EQ(support::run({copy, "--helper"}).out, "0\n");
    ASSERT_EQ(chown(copy.c_str(), 0, 61000), 0);
    ASSERT_EQ(chmod(copy.c_str(), 02755), 0);
    EXPECT_THAT(support::run({copy}, forged).out, testing::MatchesRegex("[0-9]{19,}\n"));
    EXPECT_EQ(support::run({copy, "--helper"}).out, std::to_string(-EPERM) + '\n');
}

} // namespace
} // namespace hetsched::test
