// SPDX-License-Identifier: MIT
// The watcher's socket, at which users ask for their records.
#pragma once

#include "hetsched-ctl/usage/protocol.hpp"
#include "serve/socket.hpp"

#include <sys/stat.h>

#include <functional>
#include <list>
#include <stop_token>

namespace hetsched::ctl::usage {

/// It never waits for a client, and users take turns.
class QueryServer {
  public:
    using Clock = std::chrono::steady_clock;
    /// `uid` is from the connection's credentials.
    using Handler = std::function<Answer(const Request &request, std::uint32_t uid)>;

    QueryServer(std::string folder, Handler handler, const std::stop_token &stop);
    QueryServer(const QueryServer &) = delete;
    QueryServer &operator=(const QueryServer &) = delete;
    ~QueryServer();

    /// Makes the socket, unless it is there and this watcher or another listens at it. Throws.
    void listen();

    /// Returns at `deadline` or on a stop.
    void serve_until(Clock::time_point deadline);

  private:
    struct Client {
        enum State : std::uint8_t { asking, waiting, reading, done };

        Client(Fd accepted, std::uint32_t user);

        serve::Socket socket;
        std::uint32_t uid;
        Clock::time_point deadline; ///< while it is asking or reading
        State state = asking;
        Request request;
        std::string answer;
        std::size_t sent = 0;
    };

    [[nodiscard]] bool owns_socket() const;
    [[nodiscard]] bool is_due(const Client &client) const;
    void poll_clients(Clock::time_point deadline);
    void accept_clients();
    void make_room_for(std::uint32_t uid);
    static void receive_request(Client &client);
    static void send_answer(Client &client);
    void answer_one();

    std::string folder_;
    Handler handler_;
    std::stop_token stop_;
    Fd stopped_; ///< an eventfd
    std::stop_callback<std::function<void()>> on_stop_;
    Fd listener_;
    struct stat socket_status_ {};
    std::list<Client> clients_; ///< in the order in which they are answered
};

} // namespace hetsched::ctl::usage
