// SPDX-License-Identifier: MIT
// Who may administer a serve that has no privilege itself, and what it shows them.
#include "faults/fixture.hpp"

#include "serve/server.hpp"

#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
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
            {.uid = GetParam(), .prepare = [&] { prepare_server(); }});
        ASSERT_TRUE(eventually([&] { return access(path.c_str(), F_OK) == 0; }));
    }

    virtual void prepare_server() const {}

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
    EXPECT_EQ(administer_as(0, CLONE_NEWNS), EPERM);
    EXPECT_EQ(administer_as(alice, CLONE_NEWNS), GetParam() == alice ? 0 : EPERM);
    EXPECT_EQ(administer_as(bob), EPERM);
    EXPECT_EQ(administer(), 0);
}

INSTANTIATE_TEST_SUITE_P(Of, UnprivilegedServe, testing::Values(0, alice));

/// Its /proc hides other users' processes, as is usual on a cluster.
class ServeUnderHidepid : public UnprivilegedServe {
    void prepare_server() const override {
        if (unshare(CLONE_NEWNS) != 0 ||
            mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
            mount("proc", "/proc", "proc", 0, "hidepid=2") != 0) {
            _exit(1);
        }
    }
};

TEST_P(ServeUnderHidepid, HidesNoTaskFromItsOwnPidNamespace) {
    const auto connection = detail::connect_socket(path).connection;
    auto setup = detail::sized<hetsched_setup>();
    setup.affinity[HETSCHED_KIND_CUSTOM] = 1;
    detail::set_text(setup.name, "visible");
    ASSERT_EQ(connection->call(HETSCHED_SETUP, &setup), 0);

    const auto print_name = [&] {
        hetsched_task task{};
        auto list = detail::sized<hetsched_list>();
        list.what = HETSCHED_LIST_TASKS;
        list.count = 1;
        list.record_size = sizeof task;
        list.records = reinterpret_cast<std::uintptr_t>(&task);
        const int error = detail::connect_socket(path).connection->call(HETSCHED_LIST, &list);
        dprintf(STDOUT_FILENO, "%s", task.name);
        return -error;
    };
    EXPECT_EQ(Process::fork(print_name, {.uid = bob}).finish().out, "visible");
}

INSTANTIATE_TEST_SUITE_P(Of, ServeUnderHidepid, testing::Values(alice));

} // namespace
} // namespace hetsched::faults
