// SPDX-License-Identifier: MIT
#include "serve/connections.hpp"

#include "serve/privilege.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

namespace hetsched::serve {
namespace {

/// Connections that a user may have beyond the limit of tasks, for `status` and the like.
constexpr std::size_t spare_connections = 64;
/// What admitting a client or answering a request opens for a moment.
constexpr std::size_t working_descriptors = 6;
/// An administrator's command takes less than this, so an older connection can make way.
constexpr std::uint64_t reserved_for_ns = 1'000'000'000;
constexpr std::size_t ended_batch = 256;

void refuse(Socket &socket, int error) {
    wire::Reply refusal{wire::Type::reply, error};
    std::array parts{iovec{&refusal, sizeof refusal}};
    socket.send(parts);
}

} // namespace

void Connections::plan_descriptors() {
    std::error_code ignored;
    const std::filesystem::directory_iterator descriptors("/proc/self/fd", ignored);
    open_at_start_ = std::distance(begin(descriptors), end(descriptors));
    follow_limit();
    check_headroom();
}

/// The limit can be changed from outside, with prlimit.
void Connections::follow_limit() {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    const std::size_t limit = files.rlim_cur;
    reserve_size_ = std::clamp<std::size_t>(limit / 128, 2, 32);
    const std::size_t kept = open_at_start_ + 2 * working_descriptors + 2 * reserve_size_;
    host_.descriptors.resize(limit - std::min(limit, kept));
    host_.in_flight.resize(limit);

    // A user who is alone can reach the limit of tasks with a process for each.
    const std::size_t processes = host_.descriptors.most_for_one() / 2;
    const std::size_t tasks = std::clamp<std::size_t>(
        processes - std::min(spare_connections, processes / 8), 1, HS_MAX_TASKS);
    hs_limit_tasks(&host_.sched, tasks);
    most_for_user_ = 2 * (tasks + spare_connections);
}

/// The quota cannot prevent a shortage if the limit has been lowered, or the rest of the process
/// has opened more. Some descriptors are held back for that, so that an administrator still gets in
/// and others are still told. Returns false if they had to be given up.
bool Connections::check_headroom() {
    while (spare_.size() < 2 * working_descriptors) {
        if (!spare_.emplace_back(fcntl(host_.liveness.fd(), F_DUPFD_CLOEXEC, 0))) {
            spare_.clear();
            return false;
        }
    }
    spare_.resize(working_descriptors);
    return true;
}

int Connections::accept(int listener) {
    follow_limit();
    const bool has_headroom = check_headroom();
    Fd socket(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
        return -errno;
    }
    admit(std::move(socket), has_headroom);
    return 0;
}

/// Nothing if the client has gone.
std::optional<Peer> Connections::identify(const Socket &socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (socket.hung_up() || getsockopt(socket.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        return std::nullopt;
    }
    drop_if_exited(peer.pid);
    auto process = std::make_shared<Process>(socket.fd(), peer.pid, peer.uid);
    if (process->exited()) {
        return std::nullopt;
    }
    const bool certain = process->is_peer();
    if (const auto known = processes_.find(peer.pid); known != processes_.end()) {
        process = known->second.process;
    }
    const uid_t charged = charged_uid(*process, peer.uid);
    return Peer{peer, charged, std::move(process), certain};
}

/// Returns 0, or why the user can have no further connection.
int Connections::charge(Connection &connection, const Peer &peer, Charge &for_process) {
    // Processes outside our pid namespace cannot be told apart, so each connection has its own.
    const bool is_outside = peer.credentials.pid == 0;
    const auto known = processes_.find(peer.credentials.pid);
    const bool is_new = !is_outside && (known == processes_.end() || !known->second.charge);
    const std::size_t used = host_.descriptors.used_by(peer.charged);

    Charge for_socket =
        used < most_for_user_ ? host_.descriptors.take(peer.charged, is_outside ? 2 : 1) : Charge();
    if (for_socket && (!is_new || (for_process = host_.descriptors.take(peer.charged, 1)))) {
        connection.charge = std::move(for_socket);
        return 0;
    }
    return used != 0 ? -EDQUOT : -ENFILE;
}

bool Connections::make_room_in_reserve() {
    if (reserved_.size() < reserve_size_) {
        return true;
    }
    if (host_.now - reserved_.front().since < reserved_for_ns) {
        return false;
    }
    drop(reserved_.front().fd);
    return true;
}

void Connections::admit(Fd socket, bool has_headroom) {
    auto connection = std::make_unique<Connection>(std::move(socket));
    const int fd = connection->socket.fd();
    std::optional<Peer> peer = identify(connection->socket);
    if (!peer) {
        return;
    }

    Charge for_process;
    const int refusal = has_headroom ? charge(*connection, *peer, for_process) : -ENFILE;
    peer->task_refusal = refusal;
    if (refusal != 0 &&
        !(is_administrator(*peer->process, peer->credentials.uid) && make_room_in_reserve())) {
        refuse(connection->socket, refusal);
    } else if (!add(connection, std::move(*peer), std::move(for_process))) {
        refuse(connection->socket, -ENOMEM);
    } else if (refusal != 0) {
        reserved_.push_back({fd, host_.now});
    }
}

void Connections::adopt(Fd socket) {
    auto connection = std::make_unique<Connection>(std::move(socket));
    if (std::optional<Peer> peer = identify(connection->socket);
        peer && !add(connection, std::move(*peer))) {
        refuse(connection->socket, -ENOMEM);
    }
}

/// Takes `connection` over, unless it fails.
bool Connections::add(std::unique_ptr<Connection> &connection, Peer peer, Charge for_process) {
    const int fd = connection->socket.fd();
    if (!poller_.watch(fd, Poller::Source::client, fd)) {
        return false;
    }
    if (const pid_t pid = peer.credentials.pid) {
        ClientProcess &owner = processes_[pid];
        if (owner.sockets.empty()) {
            owner.process = peer.process;
            poller_.watch(peer.process->pidfd(), Poller::Source::process, pid);
        }
        if (for_process) {
            owner.charge = std::move(for_process);
        }
        owner.sockets.insert(fd);
    }
    connection->client.emplace(host_, connection->socket, std::move(peer));
    open_[fd] = std::move(connection);
    return true;
}

std::uint64_t Connections::serve(int fd, unsigned events) {
    const auto found = open_.find(fd);
    if (found == open_.end()) {
        return HS_NEVER;
    }
    Connection &connection = *found->second;
    // Requests still queued by a client that has hung up are dropped: nobody awaits the answers.
    if (((events & EPOLLHUP) != 0 && connection.socket.hung_up()) ||
        !connection.client->receive()) {
        drop(fd);
        return HS_NEVER;
    }
    if (connection.client->is_outsider()) {
        connection.charge.reset();
        std::erase_if(reserved_, [&](const Reserved &one) { return one.fd == fd; });
    }
    return connection.client->deadline();
}

void Connections::drop_if_exited(pid_t pid) {
    const auto found = processes_.find(pid);
    if (found != processes_.end() && found->second.process->exited()) {
        for (const int fd : std::unordered_set<int>(found->second.sockets)) {
            drop(fd);
        }
    }
}

std::uint64_t Connections::check_deadlines() {
    std::uint64_t next = HS_NEVER;
    for (auto &[fd, connection] : open_) {
        connection->client->check_deadline();
        next = std::min(next, connection->client->deadline());
    }
    return next;
}

void Connections::drop(int fd) {
    std::unique_ptr<Connection> connection = std::move(open_.extract(fd).mapped());
    const Process &process = connection->client->process();
    poller_.unwatch(fd);
    std::erase_if(reserved_, [&](const Reserved &one) { return one.fd == fd; });
    if (const auto owner = processes_.find(process.pid()); owner != processes_.end()) {
        owner->second.sockets.erase(fd);
        if (owner->second.sockets.empty()) {
            poller_.unwatch(process.pidfd());
            processes_.erase(owner);
        }
    }
    connection->client.reset();
    if (connection->socket.has_descriptors_in_flight()) {
        ended_.push_back(std::move(connection));
    }
}

void Connections::close_ended() {
    for (std::size_t left = std::min(ended_.size(), ended_batch); left > 0; --left) {
        if (ended_.front()->socket.has_descriptors_in_flight()) {
            ended_.push_back(std::move(ended_.front()));
        }
        ended_.pop_front();
    }
}

} // namespace hetsched::serve
