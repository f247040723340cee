// SPDX-License-Identifier: MIT
// Programs that run out of descriptors, or close those that they do not know of.
#include "faults/fixture.hpp"
#include "support/descriptors.hpp"

#include <fcntl.h>
#include <hetsched/hetsched.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

namespace hetsched::faults {
namespace {

class ClientFiles : public OnHost {
  protected:
    const std::string unit = host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit);
};

TEST_F(ClientFiles, WithNoneLeftAcquireFailsAndSaysWhy) {
    const auto program = [&] {
        const int last = support::use_up_descriptors();
        hetsched_grant *grant = nullptr;
        const int error = hetsched_acquire(unit.c_str(), &grant);
        std::printf("%d %s\n", error, hetsched_last_error());
        close(last);
        return hetsched_acquire(unit.c_str(), &grant);
    };
    const support::Result result = Process::fork(program).finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_TRUE(result.out.starts_with(std::to_string(-EMFILE) + ' ')) << result.out;
    EXPECT_TRUE(contains(result.out, "ulimit -n")) << result.out;
    EXPECT_EQ(result.err, "");
    EXPECT_EQ(host.usage(unit).grants, 1U);
}

TEST_F(ClientFiles, WithNoHostNoneIsNeeded) {
    const auto program = [&] {
        support::use_up_descriptors();
        hetsched_grant *grant = nullptr;
        return hetsched_acquire(unit.c_str(), &grant);
    };
    const support::Options options{.env = {{"HETSCHED_HOST", host.dir().file("missing")}}};
    const support::Result result = Process::fork(program, options).finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_TRUE(contains(result.err, "no host answers")) << result.err;
}

TEST_F(ClientFiles, AClosedStandardStreamIsNotTaken) {
    const auto program = [&] {
        close(STDOUT_FILENO);
        hetsched_grant *grant = nullptr;
        return hetsched_acquire(unit.c_str(), &grant) == 0 && fcntl(STDOUT_FILENO, F_GETFD) < 0 ? 0
                                                                                                : 1;
    };
    EXPECT_EQ(Process::fork(program).finish().status, 0);
}

/// Sockets of the program's own, which take the lowest numbers.
class OwnSockets {
  public:
    explicit OwnSockets(std::size_t pairs = 16) : pairs_(pairs) {
        for (auto &ends : pairs_) {
            socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data());
        }
    }

    /// Whether each is open, and has had nothing sent to it.
    [[nodiscard]] bool untouched() const {
        return std::ranges::all_of(pairs_, [](const auto &ends) {
            return std::ranges::all_of(ends, [](int fd) {
                char byte = 0;
                return recv(fd, &byte, 1, 0) < 0 && errno == EAGAIN;
            });
        });
    }

  private:
    std::vector<std::array<int, 2>> pairs_;
};

TEST_F(ClientFiles, AfterClosefromAHolderRejoinsAndLeavesTheProgramsFilesAlone) {
    const auto program = [&] {
        closefrom(STDERR_FILENO + 1);
        hetsched_grant *grant = nullptr;
        if (hetsched_acquire(unit.c_str(), &grant) != 0) {
            return 1;
        }
        closefrom(STDERR_FILENO + 1);
        const OwnSockets sockets;
        const pid_t child = fork();
        if (child == 0) {
            _exit(sockets.untouched() ? 0 : 1);
        }
        if (int status = 0; waitpid(child, &status, 0) != child || status != 0) {
            return 2;
        }
        const bool rejoined = eventually(
            [&] { return hetsched_checkpoint(grant) == 0 && host.usage(unit).grants == 2; });
        hetsched_release(grant);
        return !rejoined ? 3 : sockets.untouched() ? 0 : 4;
    };
    const support::Result result = Process::fork(program).finish(2 * support::default_timeout);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
}

TEST_F(ClientFiles, AfterClosefromAnEmbeddedHostStartsAgain) {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "ThreadSanitizer takes the reuse of a closed descriptor for a race";
#endif
    const auto program = [] {
        closefrom(STDERR_FILENO + 1);
        for (int round = 0; round < 3; ++round) {
            const OwnSockets sockets(round == 0 ? 0 : 16);
            hetsched_grant *grant = nullptr;
            if (hetsched_acquire("cpu", &grant) != 0 || !sockets.untouched()) {
                return 1;
            }
            hetsched_release(grant);
            closefrom(STDERR_FILENO + 1);
        }
        return 0;
    };
    const support::Options options{
        .env = {{"HETSCHED_HOST", "embedded"}, {"OCL_ICD_VENDORS", "none.icd"}}};
    const support::Result result = Process::fork(program, options).finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
}

TEST_F(ClientFiles, ANumberThatALaterConnectionTakesStaysWithIt) {
    const auto program = [&] {
        closefrom(STDERR_FILENO + 1);
        auto earlier = detail::connect_shared().connection;
        closefrom(STDERR_FILENO + 1);
        const auto later = detail::connect_shared().connection;
        auto info = detail::sized<hetsched_info>();
        const bool refused =
            earlier->fd() == later->fd() && earlier->call(HETSCHED_INFO, &info) == -ECONNRESET;
        earlier.reset();
        return refused && later->call(HETSCHED_INFO, &info) == 0 ? 0 : 1;
    };
    EXPECT_EQ(Process::fork(program).finish().status, 0);
}

} // namespace
} // namespace hetsched::faults
