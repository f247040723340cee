// SPDX-License-Identifier: MIT
// Who may administer a serve that has no privilege itself.
#include "faults/fixture.hpp"

#include "serve/server.hpp"

#include <linux/capability.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

namespace hetsched::faults {
namespace {

void drop_sys_admin() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    syscall(SYS_capget, &header, sets.data());
    sets[0].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
    syscall(SYS_capset, &header, sets.data());
}

/// The parameter is the user who starts serve, without CAP_SYS_ADMIN.
class UnprivilegedServe : public testing::TestWithParam<uid_t> {
  protected:
    void SetUp() override {
        if (geteuid() != 0 || Process::fork([] { return unshare(CLONE_NEWPID); }).wait() != 0) {
            GTEST_SKIP() << "it takes root with CAP_SYS_ADMIN to make namespaces";
        }
        chmod(folder.path().c_str(), 01777);
        server = Process::fork(
            [&] {
                drop_sys_admin();
                serve::Server own;
                own.listen(path);
                own.run();
                return 0;
            },
            {.uid = GetParam()});
        ASSERT_TRUE(eventually([&] { return access(path.c_str(), F_OK) == 0; }));
    }

    /// The errno of an administrator's command from new `namespaces`, without CAP_SYS_ADMIN.
    [[nodiscard]] int administer_as(uid_t uid, int namespaces = 0) const {
        const auto body = [&] {
            if (int status = 0; fork() != 0) {
                wait(&status);
                return WEXITSTATUS(status);
            }
            drop_sys_admin();
            return administer();
        };
        return Process::fork(body, {.uid = uid, .prepare = [=] { unshare(namespaces); }})
            .finish()
            .status;
    }

    [[nodiscard]] int administer() const {
        auto on = detail::sized<hetsched_switch>();
        return -detail::connect_socket(path).connection->call(HETSCHED_SWITCH, &on);
    }

    support::TempDir folder;
    std::string path = folder.path() + "/socket";
    std::optional<Process> server;
};

TEST_P(UnprivilegedServe, ObeysItsUserOnlyFromItsOwnNamespaces) {
    EXPECT_EQ(administer_as(GetParam()), 0);
    EXPECT_EQ(administer_as(GetParam(), CLONE_NEWPID), EPERM);
    EXPECT_EQ(administer_as(0, CLONE_NEWPID), EPERM);
    EXPECT_EQ(administer_as(bob), EPERM);
    EXPECT_EQ(administer(), 0);
}

INSTANTIATE_TEST_SUITE_P(Of, UnprivilegedServe, testing::Values(0, alice));

} // namespace
} // namespace hetsched::faults
