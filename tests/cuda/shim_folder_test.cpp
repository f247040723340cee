// SPDX-License-Identifier: MIT
// The folder of links through which a program finds the CUDA shim.
#include "shim_fixture.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

namespace hetsched::test {
namespace {

TEST(WithoutADriver, RunLeavesTheLibraryPathAlone) {
    const Host host;
    write_file(host.dir().file("libcuda.so.1"), ""); // found first, and will not load
    const auto result = host.ctl({"run", "--", "printenv", "LD_LIBRARY_PATH"},
                                 {.env = {{"LD_LIBRARY_PATH", host.dir().path()}}});
    EXPECT_EQ(result.out + result.err, host.dir().path() + '\n');
}

TEST_F(Shim, WorksFromAnyPrefixAndWithinItself) {
    const auto prefix = host.dir().file("some where");
    ASSERT_EQ(run({"mkdir", "-p", prefix + "/bin", prefix + "/lib"}).status, 0);
    ASSERT_EQ(run({"cp", ctl, prefix + "/bin"}).status, 0);
    ASSERT_EQ(run({"cp", "-R", program("../lib/hetsched"), prefix + "/lib"}).status, 0);
    under_shim = under_shim + Words{prefix + "/bin/hetsched-ctl", "run", "--", "env"};
    expect_scheduled({"errors"}, "1 launch");
}

TEST_F(Shim, KeepsItsLinksOnlyWhereNobodyElseCanWrite) {
    const auto open = host.dir().file("open");
    ASSERT_EQ(mkdir(open.c_str(), 0700) | chmod(open.c_str(), 0777), 0);
    options.env["XDG_CACHE_HOME"] = open;
    options.env["HOME"] = options.env["XDG_RUNTIME_DIR"] = std::nullopt;
    const auto result = run(under_shim + launcher + Words{"errors"}, options);
    EXPECT_EQ(result.status, 0);
    EXPECT_HAS(result.err, "XDG_CACHE_HOME");
    EXPECT_EQ(rmdir(open.c_str()), 0);
}

TEST_F(Shim, FollowsNoLinkToItsFolderAndSharesItWithNoGroup) {
    namespace fs = std::filesystem;
    const auto ours = host.dir().file("hetsched");
    const auto elsewhere = host.dir().file("elsewhere");
    options.env["HOME"] = options.env["XDG_RUNTIME_DIR"] = std::nullopt;
    fs::create_directory(elsewhere);
    fs::create_symlink(elsewhere, ours);
    EXPECT_HAS(host.ctl({"run", "true"}, options).err, "XDG_CACHE_HOME");
    EXPECT_TRUE(fs::is_empty(elsewhere));

    fs::remove(ours);
    fs::create_directory(ours);
    fs::permissions(ours, fs::perms::group_write, fs::perm_options::add);
    EXPECT_HAS(host.ctl({"run", "true"}, options).err, "XDG_CACHE_HOME");
    EXPECT_TRUE(fs::is_empty(ours));
}

TEST_F(Shim, KeepsOutOfAnotherUsersHomeAndOfAProjectsCache) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "giving folders away needs root";
    }
    const auto home = host.dir().file("home"); // as under `sudo -E`
    const auto project = host.dir().file("project");
    ASSERT_EQ(mkdir(home.c_str(), 0755) | mkdir(project.c_str(), 0755), 0);
    ASSERT_EQ(chown(home.c_str(), 61001, 61001) | chown(project.c_str(), 0, 61050), 0);
    ASSERT_EQ(chmod(project.c_str(), 0775), 0);
    options.env["XDG_CACHE_HOME"] = project;
    options.env["HOME"] = home;
    options.env["XDG_RUNTIME_DIR"] = host.dir().path();
    expect_scheduled({"errors"}, "1 launch");
    EXPECT_TRUE(std::filesystem::is_empty(home));
    EXPECT_TRUE(std::filesystem::is_empty(project));
}

} // namespace
} // namespace hetsched::test
