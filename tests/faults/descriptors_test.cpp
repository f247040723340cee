// SPDX-License-Identifier: MIT
// Clients of serve that take its descriptors, send it theirs, or give up on it.
#include "faults/fixture.hpp"

#include "base/wire.hpp"
#include "support/descriptors.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include <deque>
#include <filesystem>
#include <thread>

namespace hetsched::faults {
namespace {

class Descriptors : public OnHost {
  protected:
    using Connection = std::unique_ptr<detail::Connection>;

    Descriptors() : OnHost(TestHost::Kind::serve) {}

    void SetUp() override {
        if (geteuid() != 0) {
            GTEST_SKIP() << "only root can act as other users";
        }
        unit = host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit);
    }

    void limit_to(rlim_t count) const {
        const rlimit files{count, count};
        ASSERT_EQ(prlimit(host.serve().pid(), RLIMIT_NOFILE, &files, nullptr), 0);
    }

    [[nodiscard]] Connection connect() const {
        return detail::connect_socket(host.address()).connection;
    }

    static int set_up_task(detail::Connection &connection) {
        auto setup = detail::sized<hetsched_setup>();
        setup.affinity[HETSCHED_KIND_CUSTOM] = 1;
        return connection.call(HETSCHED_SETUP, &setup);
    }

    /// Sends a request, and does not wait for the answer.
    static bool post(int socket, wire::Request header, iovec argument = {}) {
        std::array parts{iovec{&header, sizeof header}, argument};
        msghdr message{};
        message.msg_iov = parts.data();
        message.msg_iovlen = parts.size();
        return sendmsg(socket, &message, MSG_NOSIGNAL) >= 0;
    }

    /// Runs `take` as the user until the test ends, and returns its result.
    int keep(uid_t uid, const std::function<int(std::vector<Connection> &)> &take) {
        const Process &user = users.emplace_back(Process::fork(
            [&] {
                std::vector<Connection> kept;
                dprintf(STDOUT_FILENO, "%d\n", take(kept));
                return pause();
            },
            {.uid = uid}));
        return user.prints("\n") ? std::stoi(user.out()) : -ETIME;
    }

    /// Opens connections that make no task until one is refused, and returns the error.
    int fill(uid_t uid) {
        return keep(uid, [&](std::vector<Connection> &kept) {
            auto info = detail::sized<hetsched_info>();
            int error = 0;
            while (error == 0) {
                error = kept.emplace_back(connect())->call(HETSCHED_INFO, &info);
            }
            return error;
        });
    }

    int start_task(uid_t uid) {
        return keep(uid, [&](std::vector<Connection> &kept) {
            const int error = set_up_task(*kept.emplace_back(connect()));
            return error != 0 ? error : kept.back()->map();
        });
    }

    void TearDown() override {
        users.clear();
        OnHost::TearDown();
    }

    std::string unit;
    std::deque<Process> users;
};

class ScarceDescriptors : public Descriptors {
  protected:
    void SetUp() override {
        if (TestHost::default_kind() == TestHost::Kind::kernel) {
            GTEST_SKIP() << "the module keeps no descriptors";
        }
        Descriptors::SetUp();
    }
};

TEST_F(ScarceDescriptors, UsersWhoTakeAllTheyCanLeaveSomeForTheNext) {
    limit_to(256);
    for (uid_t uid = bob; uid < bob + 12; ++uid) {
        ASSERT_EQ(fill(uid), -EDQUOT);
    }
    const Job job({.unit = unit, .options = {.uid = alice}});
    EXPECT_TRUE(host.schedules(job.pid()));
    EXPECT_EQ(job.finish(), correct_result);
    EXPECT_EQ(job.warnings(), 0);
}

TEST_F(ScarceDescriptors, ALoneUserReachesTheStatedLimitWithAProcessForEachTask) {
    limit_to(96);
    auto info = detail::sized<hetsched_info>();
    host.request(HETSCHED_INFO, &info);
    ASSERT_GT(info.max_tasks, 10U);
    for (unsigned count = 0; count < info.max_tasks; ++count) {
        ASSERT_EQ(start_task(alice), 0);
    }
    EXPECT_EQ(start_task(alice), -EDQUOT);
}

TEST_F(ScarceDescriptors, WhenNoneAreLeftUsersAreToldAndRootGetsIn) {
    limit_to(64);
    uid_t uid = alice;
    while (fill(uid) == -EDQUOT) {
        ++uid;
    }
    EXPECT_EQ(start_task(uid + 1), -ENFILE);

    // Root's own tasks and silent connections do not keep it out either.
    // The watcher's connection, if it has come in time, counts towards root's share.
    const int refusal = set_up_task(*connect());
    EXPECT_TRUE(refusal == -ENFILE || refusal == -EDQUOT) << refusal;
    const std::array silent{connect(), connect(), connect(), connect()};
    EXPECT_TRUE(eventually([&] { return host.ctl({"off"}).status == 0; }));

    users.clear();
    EXPECT_TRUE(eventually([&] { return start_task(uid + 1) == 0; }));
}

TEST_F(ScarceDescriptors, OutsidersHaveAShareOfTheirOwn) {
    limit_to(256);
    ASSERT_EQ(start_task(alice), 0);
    auto outsider = detail::sized<hetsched_process>();
    outsider.pid = users.back().pid();
    outsider.unit = host.usage(unit).unit;
    std::vector<Connection> watched;
    const auto add = [&] {
        return watched.emplace_back(connect())->call(HETSCHED_OUTSIDER_ADD, &outsider);
    };
    int error = 0;
    while (error == 0) {
        error = add();
    }
    EXPECT_EQ(error, -ENFILE);
    EXPECT_GT(watched.size(), 32U);

    // Neither the watcher's user nor the outsiders' has paid for them.
    EXPECT_EQ(set_up_task(*watched.back()), 0);
    EXPECT_EQ(start_task(0), 0);
    EXPECT_EQ(start_task(alice), 0);
    EXPECT_EQ(add(), -ENFILE);

    // More than there is room for, if a closed or failed one kept its descriptors.
    watched.clear();
    for (int i = 0; i < 100; ++i) {
        ++outsider.unit;
        ASSERT_TRUE(eventually([&] { return add() == -ENODEV; }));
        --outsider.unit;
        ASSERT_TRUE(eventually([&] { return add() == 0; }));
        watched.clear();
    }
}

TEST_F(ScarceDescriptors, ALimitThatIsLoweredBelowWhatIsOpenLocksNobodyOut) {
    limit_to(256);
    ASSERT_EQ(fill(alice), -EDQUOT);
    limit_to(64);
    EXPECT_EQ(start_task(bob), -ENFILE);
    EXPECT_EQ(host.ctl({"off"}).status, 0);
}

TEST_F(ScarceDescriptors, ThoseLeftUnreadCountAgainstTheirUserEvenAfterTheConnectionEnds) {
    limit_to(256);
    const int rounds = keep(alice, [&](std::vector<Connection> &kept) {
        int count = 0;
        for (; count < 500; ++count) {
            const int socket = kept.emplace_back(connect())->fd();
            post(socket, {wire::map, 1, 0});
            wire::Reply reply{};
            if (recv(socket, &reply, sizeof reply, MSG_PEEK) <= 0 || reply.result != 0) {
                break;
            }
            // Less than a request makes the host hang up.
            send(socket, &reply, 1, MSG_NOSIGNAL);
        }
        return count;
    });
    EXPECT_GT(rounds, 10);
    EXPECT_LT(rounds, 128);
    EXPECT_EQ(start_task(bob), 0);
}

TEST_F(Descriptors, OneWhoseCloseBlocksDoesNotStallTheHost) {
    const auto threads = [&] {
        const std::string folder = "/proc/" + std::to_string(host.serve().pid()) + "/task";
        return std::distance(std::filesystem::directory_iterator(folder), {});
    };
    const auto threads_before = threads();
    for (const bool hangs_up : {false, true}) {
        support::LingeringSocket lingering;
        if (!lingering) {
            GTEST_SKIP() << "there is no loopback interface";
        }
        host.serve().signal(SIGSTOP);
        ASSERT_TRUE(eventually([&] { return host.serve().stopped(); }));
        Connection client = connect();
        const wire::Request request{wire::map, 1, 0};
        lingering.send(client->fd(), std::as_bytes(std::span(&request, 1)));
        if (hangs_up) {
            client.reset();
        }
        const auto start = std::chrono::steady_clock::now();
        host.serve().signal(SIGCONT);
        EXPECT_EQ(start_task(alice), 0);
        EXPECT_EQ(start_task(bob), 0);
        EXPECT_LT(std::chrono::steady_clock::now() - start, 30s);
        EXPECT_TRUE(eventually([&] { return threads() == threads_before; }));
    }
}

TEST_F(ScarceDescriptors, AHostThatContinuesForgetsThoseWhoGaveUp) {
    limit_to(512);
    std::vector<Connection> admitted;
    while (set_up_task(*admitted.emplace_back(connect())) == 0) {
    }
    host.serve().signal(SIGSTOP);
    ASSERT_TRUE(eventually([&] { return host.serve().stopped(); }));
    admitted.push_back(connect());
    auto off = detail::sized<hetsched_switch>();
    off.flags = HETSCHED_SWITCH_OFF;
    for (const Connection &connection : admitted) {
        post(connection->fd(), {HETSCHED_SWITCH, 1, 0}, {&off, sizeof off});
    }
    admitted.clear();
    const Connection rejoined = connect();
    host.serve().signal(SIGCONT);

    EXPECT_EQ(set_up_task(*rejoined), 0);
    auto info = detail::sized<hetsched_info>();
    host.request(HETSCHED_INFO, &info);
    EXPECT_EQ(info.state, 0U);
}

TEST_F(ScarceDescriptors, AStallBetweenATickAndARequestIsChargedToNobody) {
    const auto start = std::chrono::steady_clock::now();
    const Connection holder = connect();
    const Connection waiter = connect();
    auto grant = detail::sized<hetsched_wait>();
    auto timed = grant;
    timed.deadline_ns = std::chrono::nanoseconds(300ms).count();
    ASSERT_EQ(set_up_task(*holder), 0);
    ASSERT_EQ(set_up_task(*waiter), 0);
    ASSERT_EQ(holder->call(HETSCHED_ACQUIRE, &grant), 0);
    post(waiter->fd(), {HETSCHED_ACQUIRE, 1, 0}, {&timed, sizeof timed});
    pollfd answer{waiter->fd(), POLLIN, 0};
    ASSERT_TRUE(eventually([&] { return host.usage(unit).waiting + poll(&answer, 1, 0) != 0; }));
    host.serve().signal(SIGSTOP);
    ASSERT_TRUE(eventually([&] { return host.serve().stopped(); }));
    if (poll(&answer, 1, 300) != 0) {
        host.serve().signal(SIGCONT);
        GTEST_SKIP() << "the machine was too slow to stop serve before the deadline";
    }

    // The tick answers the waiter, which stops serve again, with a request next in its batch.
    fcntl(waiter->fd(), F_SETOWN, host.serve().pid());
    fcntl(waiter->fd(), F_SETSIG, SIGSTOP);
    fcntl(waiter->fd(), F_SETFL, O_ASYNC);
    post(holder->fd(), {wire::cancel, 1, 0});
    host.serve().signal(SIGCONT);
    ASSERT_TRUE(eventually([&] { return host.serve().stopped(); }));
    fcntl(waiter->fd(), F_SETFL, 0);
    std::this_thread::sleep_for(1200ms);
    host.serve().signal(SIGCONT);

    const std::chrono::nanoseconds charged(host.usage(unit).busy_ns);
    EXPECT_LT(charged, std::chrono::steady_clock::now() - start - 1s);
}

} // namespace
} // namespace hetsched::faults
