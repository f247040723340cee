// SPDX-License-Identifier: MIT
// State files that other runs, and other users, can reach too.
#include "base/fd.hpp"
#include "state/fixture.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <filesystem>

namespace hetsched::test {
namespace {

struct TwoRuns : WithStateFile {
    void expect_in_use(const std::string &spelling) {
        auto second = std::async(std::launch::async, [&] {
            SampleState state;
            task.run(state, until(0).state_file(spelling));
        });
        EXPECT_THAT([&] { second.get(); }, fails(Errc::state_file, "in use by another run"));
    }

    /// Calls the function in the middle of a run.
    void at_round(std::uint64_t round, Options options, const std::function<void()> &call) {
        SampleState state;
        task.run(state, options.stop_when(
                            [&](Progress at) { return at.done == round && (call(), true); }));
    }
};

TEST_F(TwoRuns, CannotShareAFileThatDoesNotExistYet) {
    const support::TempDir links;
    std::filesystem::create_directory_symlink(folder.path(), links.file("folder"));
    std::filesystem::create_symlink("folder/./walk.state", links.file("link"));
    at_round(1, until(0), [&] {
        expect_in_use(links.file("link"));
        EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
        std::async(std::launch::async, [&] {
            SampleState state;
            task.run(state, until(0).state_file(folder.file("neighbour")));
        }).get();
    });
    EXPECT_EQ(run_until(2), 1);
}

TEST_F(TwoRuns, CannotShareOneThroughAHardLinkAfterASave) {
    at_round(20, until(0).save_every({}), [&] {
        std::filesystem::create_hard_link(path, folder.file("link"));
        expect_in_use(path);
        expect_in_use(folder.file("link"));
    });
}

TEST_F(TwoRuns, NeitherAKilledRunNorItsChildKeepsTheFile) {
    run_until(1);
    const auto first = support::Process::fork([&] {
        at_round(2, until(0), [] {
            if (fork() == 0) {
                dprintf(STDOUT_FILENO, "forked");
            }
            pause();
        });
        return 0;
    });
    ASSERT_TRUE(first.prints("forked"));
    expect_in_use(path);
    first.signal(SIGKILL);
    ASSERT_TRUE(first.wait());
    EXPECT_EQ(run_until(3), 1);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST_F(TwoRuns, TheSecondRemovesAVersionThatTheFirstHasLeft) {
    const Fd events(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    ASSERT_GE(inotify_add_watch(events.get(), folder.path().c_str(), IN_MOVED_FROM), 0);
    run_until(1);
    std::array<char, sizeof(inotify_event) + NAME_MAX + 1> event{};
    ASSERT_GT(read(events.get(), event.data(), event.size()), 0);
    const std::string pending = folder.file(&event[sizeof(inotify_event)]);

    support::write_file(pending, "half a version");
    const Fd writer(open(pending.c_str(), O_WRONLY | O_CLOEXEC));
    ASSERT_EQ(flock(writer.get(), LOCK_EX), 0);
    EXPECT_EQ(run_until(2), 1);
    EXPECT_EQ(support::read_file(pending), "half a version") << "its writer is alive";

    flock(writer.get(), LOCK_UN);
    EXPECT_EQ(run_until(3), 2);
    EXPECT_NE(access(pending.c_str(), F_OK), 0);
}

TEST_F(TwoRuns, ASaveReplacesOnlyTheRunsOwnFile) {
    EXPECT_THAT([&] { at_round(1, until(0), [&] { support::write_file(path, "precious"); }); },
                fails(Errc::state, "another program"));
    EXPECT_EQ(support::read_file(path), "precious");
}

struct Owners : WithStateFile {
    static constexpr uid_t owner = 61001;
    static constexpr uid_t stranger = 61002;

    void SetUp() override {
        run_until(1);
        if (chown(path.c_str(), owner, stranger) != 0) {
            GTEST_SKIP() << "needs root";
        }
        chmod(path.c_str(), 0666);
    }

    /// What a child's run prints: its error, and the number of steps.
    std::string outcome(const support::Options &options) {
        const auto child = [&] {
            controls.steps = 0;
            try {
                run_until(0);
            } catch (const Error &error) {
                dprintf(STDOUT_FILENO, "error %d: %s; ", static_cast<int>(error.code()),
                        error.what());
            }
            return dprintf(STDOUT_FILENO, "%u steps", controls.steps.load()) < 0;
        };
        return support::Process::fork(child, options).finish().out;
    }

    static auto refused(const std::string &why) {
        return testing::MatchesRegex("error 7: .*" + why + ".*; 0 steps");
    }
};

TEST_F(Owners, ASaveKeepsTheOwnerTheGroupAndTheAcl) {
    constexpr auto nobody = static_cast<std::uint32_t>(ACL_UNDEFINED_ID);
    struct {
        posix_acl_xattr_header header{POSIX_ACL_XATTR_VERSION};
        std::array<posix_acl_xattr_entry, 5> entries{{{ACL_USER_OBJ, 6, nobody},
                                                      {ACL_USER, 4, 61003},
                                                      {ACL_GROUP_OBJ, 0, nobody},
                                                      {ACL_MASK, 4, nobody},
                                                      {ACL_OTHER, 0, nobody}}};
    } const acl;
    constexpr const char *access = "system.posix_acl_access";
    if (setxattr(folder.path().c_str(), "system.posix_acl_default", &acl, sizeof acl, 0) != 0) {
        GTEST_SKIP() << "the file system has no ACLs";
    }
    run_until(2);
    EXPECT_LT(getxattr(path.c_str(), access, nullptr, 0), 0) << "it has gained the folder's";

    removexattr(folder.path().c_str(), "system.posix_acl_default");
    ASSERT_EQ(setxattr(path.c_str(), access, &acl, sizeof acl, 0), 0);
    run_until(3);
    struct stat status {};
    stat(path.c_str(), &status);
    EXPECT_EQ(std::tuple(status.st_uid, status.st_gid, status.st_mode & ALLPERMS),
              std::tuple(owner, stranger, 0640U));
    EXPECT_EQ(getxattr(path.c_str(), access, nullptr, 0), sizeof acl);
}

TEST_F(Owners, AFileThatWouldChangeHandsIsRefusedAtTheStart) {
    for (const mode_t folder_mode : {01777, 0777}) {
        chmod(folder.path().c_str(), folder_mode);
        EXPECT_THAT(outcome({.uid = stranger}), refused("its owner, user 61001"));
    }
    chmod(path.c_str(), 0660);
    EXPECT_THAT(outcome({.uid = owner}), refused("its group, 61002"));
    EXPECT_EQ(outcome({.uid = owner, .groups = {stranger}}), "1 steps");
    chmod(path.c_str(), 0600);
    EXPECT_EQ(outcome({.uid = owner}), "1 steps") << "the group has no rights to lose";
}

TEST_F(Owners, AFinishedFileGivesItsResultToWhoeverCanReadIt) {
    run_until(100);
    chmod(path.c_str(), 0644);
    chmod(folder.path().c_str(), 01777);
    EXPECT_EQ(outcome({.uid = stranger}), "0 steps");
}

TEST_F(Owners, AFileThatIsMountedByItselfIsRefusedAtTheStart) {
    const auto mount_it = [&] {
        constexpr unsigned long private_tree = MS_REC | MS_PRIVATE;
        if (unshare(CLONE_NEWNS) != 0 ||
            syscall(SYS_mount, "", "/", "", private_tree, nullptr) != 0 ||
            syscall(SYS_mount, path.c_str(), path.c_str(), "", MS_BIND, nullptr) != 0) {
            _exit(0);
        }
    };
    const std::string said = outcome({.prepare = mount_it});
    if (said.empty()) {
        GTEST_SKIP() << "cannot mount";
    }
    EXPECT_THAT(said, refused("mounted"));
}

TEST_F(Owners, AnImmutableOrAppendOnlyOneIsRefusedAtTheStart) {
    for (const auto &[name, flag] :
         {std::pair(path, FS_IMMUTABLE_FL), std::pair(path, FS_APPEND_FL),
          std::pair(folder.path(), FS_APPEND_FL)}) {
        const Fd file(open(name.c_str(), O_RDONLY | O_CLOEXEC));
        int before = 0;
        ioctl(file.get(), FS_IOC_GETFLAGS, &before);
        int flags = before | flag;
        if (ioctl(file.get(), FS_IOC_SETFLAGS, &flags) != 0) {
            GTEST_SKIP() << "cannot set a file's flags";
        }
        const std::string said = outcome({});
        ioctl(file.get(), FS_IOC_SETFLAGS, &before);
        EXPECT_THAT(said, refused("immutable or append-only"));
    }
}

} // namespace
} // namespace hetsched::test
