// SPDX-License-Identifier: MIT
// The watcher's socket, with made-up answers.
#include "usage/fixture.hpp"

#include "hetsched-ctl/usage/query_server.hpp"
#include "support/descriptors.hpp"

#include <sys/socket.h>

#include <future>

namespace hetsched::ctl::test {
namespace {

TEST(UsageSocket, KeepsOneUnreadAnswerForAUser) {
    const TempDir dir;
    int answers = 0;
    const auto answer = [&](const Request &, std::uint32_t) {
        ++answers;
        return Answer{.warning = std::string(1 << 23, 'x')};
    };
    QueryServer server(dir.path(), answer, {});
    server.listen();
    std::array<Fd, 2> clients;
    for (Fd &client : clients) {
        client = connect_to_watcher(StateFolder(dir.path()), 30s);
        const Request request;
        ASSERT_EQ(send(client.get(), &request, sizeof(request), 0), sizeof(request));
    }
    for (const int expected : {1, 1, 2}) {
        if (expected == 2) {
            clients[0] = Fd();
        }
        server.serve_until({});
        EXPECT_EQ(answers, expected);
    }
}

TEST(UsageSocket, AWatcherThatStopsMeanwhileIsNoError) {
    const TempDir dir;
    std::optional<QueryServer> server(std::in_place, dir.path(), nullptr, std::stop_token());
    server->listen();
    auto asking = std::async(std::launch::async,
                             [&] { return ask_watcher(StateFolder(dir.path()), {}, 30s); });
    std::this_thread::sleep_for(100ms);
    server.reset();
    EXPECT_FALSE(asking.get().has_value());
}

TEST(UsageSocket, ALongAnswerArrivesWhole) {
    const TempDir dir;
    const std::string text = std::string(1 << 22, 'x') + "end";
    QueryServer server(dir.path(),
                       [&](const Request &, std::uint32_t) { return Answer{.warning = text}; }, {});
    server.listen();
    auto asking = std::async(std::launch::async,
                             [&] { return ask_watcher(StateFolder(dir.path()), {}, 30s); });
    while (asking.wait_for(0s) != std::future_status::ready) {
        server.serve_until(QueryServer::Clock::now() + 10ms);
    }
    EXPECT_TRUE(asking.get().value().warning == text);
}

TEST(UsageSocket, ADescriptorWhoseCloseBlocksDelaysNobody) {
    const TempDir dir;
    QueryServer server(dir.path(), [](const Request &, std::uint32_t) { return Answer{}; }, {});
    server.listen();
    for (const bool hangs_up : {false, true}) {
        support::LingeringSocket lingering;
        if (!lingering) {
            GTEST_SKIP() << "there is no loopback interface";
        }
        Fd client = connect_to_watcher(StateFolder(dir.path()), 30s);
        const Request request;
        lingering.send(client.get(), std::as_bytes(std::span(&request, 1)));
        if (hangs_up) {
            client = {};
        }
        const auto start = QueryServer::Clock::now();
        server.serve_until(start + 10ms);
        EXPECT_LT(QueryServer::Clock::now() - start, 30s);
    }
}

} // namespace
} // namespace hetsched::ctl::test
