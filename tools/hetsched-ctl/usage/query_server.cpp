// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/query_server.hpp"

#include "control/errors.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

namespace hetsched::ctl::usage {
namespace {

/// The watcher's other duties need descriptors too.
constexpr std::size_t most_clients = 128;
constexpr std::size_t most_clients_of_user = 32;

/// For sending the request, and again for reading the answer.
constexpr std::chrono::seconds client_time(10);

} // namespace

QueryServer::Client::Client(Fd accepted, std::uint32_t user)
    : socket(std::move(accepted)), uid(user), deadline(Clock::now() + client_time) {}

QueryServer::QueryServer(std::string folder, Handler handler, const std::stop_token &stop)
    : folder_(std::move(folder)), handler_(std::move(handler)), stop_(stop),
      stopped_(eventfd(0, EFD_CLOEXEC)),
      on_stop_(stop, [this] { eventfd_write(stopped_.get(), 1); }) {}

QueryServer::~QueryServer() {
    if (owns_socket()) {
        unlink(fmt::format("{}/{}", folder_, socket_name).c_str());
    }
}

bool QueryServer::owns_socket() const {
    struct stat status {};
    return listener_ && stat(fmt::format("{}/{}", folder_, socket_name).c_str(), &status) == 0 &&
           status.st_dev == socket_status_.st_dev && status.st_ino == socket_status_.st_ino;
}

void QueryServer::listen() {
    if (owns_socket()) {
        return;
    }
    listener_ = Fd();
    const StateFolder folder = StateFolder::make(folder_);
    // If two watchers get past this together, the one whose socket is replaced notices next time.
    if (connect_to_watcher(folder, std::chrono::milliseconds(1)) || errno == EAGAIN) {
        return;
    }
    const sockaddr_un address = socket_address(folder);
    unlink(address.sun_path);
    Fd listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!listener || !serve::set_socket_options(listener.get()) ||
        bind(listener.get(), reinterpret_cast<const sockaddr *>(&address), sizeof(address)) != 0 ||
        fchmodat(AT_FDCWD, address.sun_path, 0666, AT_SYMLINK_NOFOLLOW) != 0 ||
        stat(address.sun_path, &socket_status_) != 0 || ::listen(listener.get(), SOMAXCONN) != 0) {
        const int error = errno;
        fail("cannot listen at {}: {}", folder.quoted(socket_name), std::strerror(error));
    }
    listener_ = std::move(listener);
}

void QueryServer::serve_until(Clock::time_point deadline) {
    do {
        poll_clients(deadline);
        answer_one();
        clients_.remove_if([](const Client &client) { return client.state == Client::done; });
    } while (!stop_.stop_requested() && Clock::now() < deadline);
}

/// A user gets no further answer while one is unread, since each takes memory.
bool QueryServer::is_due(const Client &client) const {
    return client.state == Client::waiting &&
           std::ranges::none_of(clients_, [&](const Client &other) {
               return other.uid == client.uid && other.state == Client::reading;
           });
}

void QueryServer::poll_clients(Clock::time_point deadline) {
    std::vector<pollfd> events{{stopped_.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
    for (const Client &client : clients_) {
        pollfd &event = events.emplace_back(pollfd{client.socket.fd(), 0, 0});
        if (client.state != Client::waiting) {
            event.events = client.state == Client::reading ? POLLOUT : POLLIN;
            deadline = std::min(deadline, client.deadline);
        } else if (is_due(client)) {
            deadline = Clock::now();
        }
    }
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    poll(events.data(), events.size(), std::max(0, static_cast<int>(left.count())));

    auto event = events.begin() + 2;
    for (Client &client : clients_) {
        const short happened = (event++)->revents;
        if ((happened & (POLLHUP | POLLERR)) != 0) {
            client.state = Client::done;
        } else if (client.state == Client::asking && happened != 0) {
            receive_request(client);
        } else if (client.state == Client::reading && happened != 0) {
            send_answer(client);
        }
        // A client is not to blame for the time that the watcher was busy.
        if (client.state != Client::waiting && happened == 0 && Clock::now() >= client.deadline) {
            client.state = Client::done;
        }
    }
    if (events[1].revents != 0) {
        accept_clients();
    }
}

void QueryServer::accept_clients() {
    for (std::size_t i = 0; i < most_clients_of_user; ++i) {
        Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (!socket) {
            if (errno != EAGAIN && errno != ECONNABORTED) {
                listener_ = Fd(); // it would stay readable; listen() makes another
            }
            return;
        }
        ucred peer{};
        socklen_t size = sizeof(peer);
        if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
            make_room_for(peer.uid);
            receive_request(clients_.emplace_back(std::move(socket), peer.uid));
        }
    }
}

/// Drops a connection of whoever has too many, or the most: a silent one, if they have one.
void QueryServer::make_room_for(std::uint32_t uid) {
    clients_.remove_if([](const Client &client) { return client.state == Client::done; });
    std::map<std::uint32_t, std::size_t> counts;
    for (const Client &client : clients_) {
        ++counts[client.uid];
    }
    if (counts[uid] < most_clients_of_user) {
        if (clients_.size() < most_clients) {
            return;
        }
        uid = std::ranges::max_element(counts, {}, [](auto count) { return count.second; })->first;
    }
    clients_.erase(std::ranges::min_element(clients_, {}, [&](const Client &client) {
        return std::pair(client.uid != uid, client.state != Client::asking);
    }));
}

void QueryServer::receive_request(Client &client) {
    iovec request{&client.request, sizeof(Request)};
    ucred sender{};
    if (const ssize_t size = client.socket.receive({&request, 1}, sender); size != -EAGAIN) {
        client.state = size == sizeof(Request) ? Client::waiting : Client::done;
    }
}

void QueryServer::send_answer(Client &client) {
    while (client.sent < client.answer.size()) {
        iovec piece{&client.answer[client.sent],
                    std::min(client.answer.size() - client.sent, longest_message)};
        if (!client.socket.send({&piece, 1})) {
            client.state = errno == EAGAIN ? Client::reading : Client::done;
            return;
        }
        client.sent += piece.iov_len;
    }
    client.state = Client::done;
}

void QueryServer::answer_one() {
    const auto next = std::ranges::find_if(clients_, std::bind_front(&QueryServer::is_due, this));
    if (next == clients_.end() || stop_.stop_requested()) {
        return;
    }
    Client &client = *next;
    try {
        if (client.request.version != Request::this_version) {
            fail("the watcher is of another release; restart hetsched.service");
        }
        client.answer = encode(handler_(client.request, client.uid));
    } catch (const std::exception &error) {
        client.answer = encode({.error = error.what()});
    }
    client.deadline = Clock::now() + client_time;
    send_answer(client);
    // This user's other requests go behind everyone else's.
    clients_.sort([uid = client.uid](const Client &a, const Client &b) {
        return a.uid != uid && b.uid == uid;
    });
}

} // namespace hetsched::ctl::usage
