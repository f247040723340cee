// SPDX-License-Identifier: MIT
// Clients of serve that break its protocol, and what they leave behind.
#include "faults/fixture.hpp"

#include "base/wire.hpp"

#include <poll.h>

#include <deque>
#include <filesystem>

namespace hetsched::faults {
namespace {

/// A connection without the library.
class RawClient {
  public:
    explicit RawClient(const std::string &path)
        : fd_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
        const sockaddr_un address = wire::address(path).value_or(sockaddr_un{});
        if (connect(fd_, reinterpret_cast<const sockaddr *>(&address), sizeof(address)) != 0) {
            throw std::system_error(errno, std::generic_category(), "connect");
        }
    }
    RawClient(const RawClient &) = delete;
    RawClient &operator=(const RawClient &) = delete;
    ~RawClient() { close(fd_); }

    /// False if the host has hung up, or has stopped reading. `passed` goes along as a descriptor.
    bool send(std::string message, int passed = -1) const {
        iovec data{message.data(), message.size()};
        alignas(cmsghdr) char control[CMSG_SPACE(sizeof(passed))]{};
        msghdr header{};
        header.msg_iov = &data;
        header.msg_iovlen = 1;
        if (passed >= 0) {
            header.msg_control = control;
            header.msg_controllen = sizeof(control);
            *CMSG_FIRSTHDR(&header) = {CMSG_LEN(sizeof(passed)), SOL_SOCKET, SCM_RIGHTS};
            std::memcpy(CMSG_DATA(CMSG_FIRSTHDR(&header)), &passed, sizeof(passed));
        }
        return sendmsg(fd_, &header, MSG_NOSIGNAL) >= 0;
    }

    /// The host's answer; -ECONNRESET if it hangs up, and -ETIME if it does neither.
    [[nodiscard]] int result() const {
        pollfd readable{fd_, POLLIN, 0};
        if (poll(&readable, 1, static_cast<int>(support::default_timeout / 1ms)) != 1) {
            return -ETIME;
        }
        wire::Reply reply{};
        return recv(fd_, &reply, sizeof(reply), 0) == sizeof(reply) ? reply.result : -ECONNRESET;
    }

    [[nodiscard]] int ask(const std::string &message) const {
        return send(message) ? result() : -ECONNRESET;
    }

  private:
    int fd_;
};

template <typename T> std::string bytes(const T &value) {
    return {reinterpret_cast<const char *>(&value), sizeof(value)};
}

std::string request(std::uint32_t command, const std::string &argument = "") {
    return bytes(wire::Request{command, 1, 0}) + argument;
}

std::string setup_request() {
    auto setup = detail::sized<hetsched_setup>();
    setup.affinity[HETSCHED_KIND_CUSTOM] = 1;
    return request(HETSCHED_SETUP, bytes(setup));
}

std::string acquire_request() {
    return request(HETSCHED_ACQUIRE, bytes(detail::sized<hetsched_wait>()));
}

/// Whatever the test's clients do, a job beside them must go on undisturbed.
class Serve : public OnHost {
  protected:
    void SetUp() override {
        if (host.is_kernel()) {
            GTEST_SKIP() << "the module has no sockets";
        }
        spec.unit = host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit);
        spec.bursts = true;
        bystander.emplace(spec);
        ASSERT_TRUE(bystander->advances());
    }

    void TearDown() override {
        if (bystander) {
            EXPECT_TRUE(bystander->advances());
            EXPECT_EQ(bystander->finish(), correct_result);
            EXPECT_EQ(bystander->warnings(), 0) << bystander->process().err();
        }
        OnHost::TearDown();
    }

    [[nodiscard]] std::string proc(const char *file) const {
        return "/proc/" + std::to_string(host.serve().pid()) + '/' + file;
    }

    /// The host's descriptors, and its mappings of tasks' pages.
    [[nodiscard]] long resources() const {
        const std::filesystem::directory_iterator descriptors(proc("fd"));
        long count = std::distance(begin(descriptors), end(descriptors));
        std::istringstream maps(support::read_file(proc("maps")));
        for (std::string line; std::getline(maps, line);) {
            count += contains(line, "memfd:") ? 1 : 0;
        }
        return count;
    }

    JobSpec spec;
    std::optional<Job> bystander;
};

TEST_F(Serve, AClientThatNeverReadsDelaysNobody) {
    auto list = detail::sized<hetsched_list>();
    list.record_size = HETSCHED_MAX_ARG;
    list.count = 16;
    const RawClient never_reads(host.address());
    for (int burst = 0; burst < 10; ++burst) {
        for (int sent = 0; sent < 1000 && never_reads.send(request(HETSCHED_LIST, bytes(list)));
             ++sent) {
        }
        ASSERT_TRUE(bystander->advances());
    }
}

TEST_F(Serve, PartOfARequestIsRefusedAndDelaysNobody) {
    const RawClient silent(host.address());
    const std::string whole = setup_request();
    for (const std::size_t length : {std::size_t{1}, sizeof(wire::Request) - 1,
                                     sizeof(wire::Request), whole.size() / 2, whole.size() - 1}) {
        const RawClient client(host.address());
        EXPECT_PRED1([](int got) { return got == -EINVAL || got == -ECONNRESET; },
                     client.ask(whole.substr(0, length)))
            << length << " bytes";
        EXPECT_TRUE(bystander->advances());
    }
    EXPECT_EQ(host.tasks().size(), 1);
    EXPECT_EQ(silent.ask(whole), 0);
}

TEST_F(Serve, AnOversizedMessageIsRefused) {
    auto info = detail::sized<hetsched_info>();
    info.size = 16 * HETSCHED_MAX_ARG;
    std::string argument = bytes(info);
    argument.resize(info.size);
    EXPECT_EQ(RawClient(host.address()).ask(request(HETSCHED_INFO, argument)), -E2BIG);
}

TEST_F(Serve, ARequestDuringAWaitHarmsOnlyItsSender) {
    ASSERT_TRUE(bystander->hang());
    {
        const RawClient client(host.address());
        ASSERT_EQ(client.ask(setup_request()), 0);
        ASSERT_TRUE(client.send(acquire_request()));
        client.send(acquire_request());
        client.send(setup_request());
        client.send(request(wire::cancel));
        EXPECT_NE(client.result(), -ETIME);
    }
    bystander->unhang();
}

TEST_F(Serve, AChildCannotSpeakForItsParentsTask) {
    const RawClient parent(host.address());
    ASSERT_EQ(parent.ask(setup_request()), 0);
    ASSERT_EQ(parent.ask(acquire_request()), 0);
    const std::string release = request(HETSCHED_RELEASE, bytes(detail::sized<hetsched_leave>()));
    EXPECT_EQ(Process::fork([&] { return -parent.ask(release); }).wait(), EBADFD);
    EXPECT_EQ(host.task_of(getpid()).state, HETSCHED_STATE_RUNNING);
    EXPECT_EQ(parent.ask(release), 0);
}

TEST_F(Serve, ClientsLeaveNoDescriptorMappingOrTask) {
    // The watcher keeps a connection. The host accepts it before it answers a later one.
    ASSERT_TRUE(eventually([&] {
        return support::run({"sh", "-c", "ls -l /proc/$(pgrep -P $0)/fd | grep -q socket:",
                             std::to_string(host.serve().pid())})
                   .status == 0;
    }));
    host.must({"unit", "list"});
    const long before = resources();
    for (int round = 0; round < 5; ++round) {
        std::deque<Job> jobs;
        for (int count = 0; count < 4; ++count) {
            ASSERT_TRUE(jobs.emplace_back(spec).advances());
        }
        EXPECT_GT(resources(), before);
        EXPECT_EQ(jobs.front().finish(), correct_result);

        const RawClient client(host.address());
        client.send(setup_request(), STDERR_FILENO);
        client.send(request(wire::map), STDERR_FILENO);
        client.send(acquire_request());
    }
    EXPECT_TRUE(eventually([&] { return host.tasks().size() == 1; }));
    EXPECT_TRUE(eventually([&] { return resources() <= before; })) << resources() - before;
}

} // namespace
} // namespace hetsched::faults
