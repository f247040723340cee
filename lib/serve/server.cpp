// SPDX-License-Identifier: MIT
// The event loop: connections coming and going, and the clock.
#include "serve/server.hpp"

#include "serve/client.hpp"
#include "serve/listener.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <system_error>
#include <unordered_map>
#include <unordered_set>

namespace hetsched::serve {
namespace {

/// Connections that a user may have beyond the limit of tasks, for `status` and the like.
constexpr unsigned spare_connections = 64;
constexpr std::uint64_t accept_pause_ns = 100'000'000;

Fd checked(int fd, const char *what) {
    if (fd < 0) {
        throw std::system_error(errno, std::generic_category(), what);
    }
    return Fd(fd);
}

/// A task takes up to three descriptors, and no one user may have them all.
unsigned max_tasks_per_user() {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    return std::clamp<rlim_t>(files.rlim_cur / 4, 2 * rlim_t{spare_connections},
                              HS_MAX_TASKS + spare_connections) -
           spare_connections;
}

} // namespace

class Server::Loop {
  public:
    Loop() {
        watch(timer_.get(), Source::timer, 0);
        watch(wakeup_.get(), Source::wakeup, 0);
    }

    int administer(hs_request &request) {
        hs_task administrator;
        request.admin = true;
        hs_task_open(&host_.sched, &administrator);
        return hs_handle(&administrator, &request, wire::monotonic_ns());
    }

    void listen(const std::string &path) {
        listener_.emplace(path);
        watch(listener_->fd(), Source::listener, 0);
    }

    void adopt(Fd socket) {
        const int on = 1;
        setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
        const std::lock_guard lock(adopted_mutex_);
        adopted_.push_back(std::move(socket));
        eventfd_write(wakeup_.get(), 1);
    }

    void stop() noexcept {
        stopping_ = true;
        eventfd_write(wakeup_.get(), 1);
    }

    void run() {
        const std::lock_guard alive(host_.liveness);
        host_.max_tasks = max_tasks_per_user();
        std::array<epoll_event, 64> events;
        while (!stopping_) {
            arm_timer();
            const int count = epoll_wait(epoll_.get(), events.data(), events.size(), -1);
            for (int i = 0; i < count; ++i) {
                host_.now = wire::monotonic_ns();
                host_.liveness.beat();
                dispatch(static_cast<Source>(events[i].data.u64 >> 32),
                         static_cast<int>(events[i].data.u64), events[i].events);
                host_.answer_woken();
            }
        }
    }

  private:
    enum class Source : std::uint64_t { timer, wakeup, listener, client, process };

    bool watch(int fd, Source source, int key) {
        epoll_event event{};
        event.events = EPOLLIN;
        event.data.u64 = static_cast<std::uint64_t>(source) << 32 | static_cast<unsigned>(key);
        return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0;
    }

    void unwatch(int fd) { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr); }

    /// Only ever makes the timer earlier: a needless tick costs less than setting it each time.
    void arm_timer() {
        const std::uint64_t next_beat =
            listener_ && !clients_.empty()
                ? host_.now + std::chrono::nanoseconds(wire::heartbeat_interval).count()
                : HS_NEVER;
        const std::uint64_t due = std::min(
            {std::uint64_t{host_.sched.next_tick}, next_deadline_, accept_again_, next_beat});
        if (due < armed_) {
            armed_ = due;
            itimerspec when{};
            when.it_value.tv_sec = static_cast<time_t>(due / 1'000'000'000);
            when.it_value.tv_nsec = static_cast<long>(due % 1'000'000'000);
            timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
        }
    }

    // An event may be left over from a descriptor that an earlier one of its batch has closed,
    // and whose number is in use again. So each handler checks that its event really happened.
    void dispatch(Source source, int key, unsigned events) {
        switch (source) {
        case Source::timer:
            return tick();
        case Source::wakeup:
            return admit_adopted();
        case Source::listener:
            return accept_one();
        case Source::client:
            return serve(key, events);
        case Source::process:
            return drop_if_exited(key);
        }
    }

    void tick() {
        std::uint64_t expirations = 0;
        if (read(timer_.get(), &expirations, sizeof expirations) < 0) {
            return;
        }
        armed_ = HS_NEVER;
        hs_tick(&host_.sched, host_.now);

        if (host_.now >= next_deadline_) {
            next_deadline_ = HS_NEVER;
            for (auto &[fd, client] : clients_) {
                client->check_deadline();
                next_deadline_ = std::min(next_deadline_, client->deadline());
            }
        }
        if (host_.now >= accept_again_) {
            accept_again_ = HS_NEVER;
            watch(listener_->fd(), Source::listener, 0);
        }
    }

    void admit_adopted() {
        eventfd_t count = 0;
        eventfd_read(wakeup_.get(), &count);
        const std::lock_guard lock(adopted_mutex_);
        for (Fd &socket : std::exchange(adopted_, {})) {
            admit(std::move(socket));
        }
    }

    void accept_one() {
        if (Fd socket{accept4(listener_->fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
            admit(std::move(socket));
        } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            // Out of descriptors or memory. Newcomers wait in the backlog meanwhile.
            unwatch(listener_->fd());
            accept_again_ = host_.now + accept_pause_ns;
        }
    }

    void admit(Fd socket) {
        ucred peer{};
        socklen_t size = sizeof peer;
        if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
            return;
        }
        drop_if_exited(peer.pid);
        const auto known = processes_.find(peer.pid);
        const auto process = known != processes_.end() && peer.pid != 0
                                 ? known->second.process
                                 : std::make_shared<Process>(socket.get(), peer.pid, peer.uid);
        if (process->exited()) {
            return;
        }

        const uid_t uid = charged_uid(*process, peer.uid);
        const int fd = socket.get();
        const auto count = connections_.find(uid);
        const bool too_many =
            count != connections_.end() && count->second >= host_.max_tasks + spare_connections;
        if (too_many || !watch(fd, Source::client, fd)) {
            const wire::Reply refusal{wire::Type::reply, too_many ? -EDQUOT : -ENOMEM};
            send(fd, &refusal, sizeof refusal, MSG_DONTWAIT | MSG_NOSIGNAL);
            return;
        }

        ++connections_[uid];
        clients_[fd] = std::make_unique<Client>(host_, std::move(socket), peer, uid, process);
        if (peer.pid != 0) {
            ClientProcess &owner = processes_[peer.pid];
            if (owner.sockets.empty()) {
                owner.process = process;
                watch(process->pidfd(), Source::process, peer.pid);
            }
            owner.sockets.insert(fd);
        }
    }

    void serve(int fd, unsigned events) {
        const auto found = clients_.find(fd);
        if (found == clients_.end()) {
            return;
        }
        Client &client = *found->second;
        // Requests still queued by a client that has hung up are dropped: nobody awaits the
        // answers.
        if (((events & EPOLLHUP) != 0 && hung_up(fd)) || !client.receive()) {
            drop(fd);
        } else {
            next_deadline_ = std::min(next_deadline_, client.deadline());
        }
    }

    static bool hung_up(int fd) {
        pollfd watch{fd, 0, 0};
        return poll(&watch, 1, 0) > 0;
    }

    /// Ends the tasks of a process that has exited, whoever has its sockets now.
    void drop_if_exited(pid_t pid) {
        const auto found = processes_.find(pid);
        if (found != processes_.end() && found->second.process->exited()) {
            for (const int fd : std::unordered_set<int>(found->second.sockets)) {
                drop(fd);
            }
        }
    }

    void drop(int fd) {
        const Client &client = *clients_.at(fd);
        unwatch(fd);
        if (--connections_[client.charged()] == 0) {
            connections_.erase(client.charged());
        }
        if (const auto owner = processes_.find(client.process().pid()); owner != processes_.end()) {
            owner->second.sockets.erase(fd);
            if (owner->second.sockets.empty()) {
                unwatch(client.process().pidfd());
                processes_.erase(owner);
            }
        }
        clients_.erase(fd);
    }

    struct ClientProcess {
        std::shared_ptr<Process> process;
        std::unordered_set<int> sockets;
    };

    HostState host_;
    Fd epoll_ = checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
    Fd timer_ =
        checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd_create");
    Fd wakeup_ = checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
    std::unordered_map<int, std::unique_ptr<Client>> clients_;
    std::unordered_map<pid_t, ClientProcess> processes_;
    std::unordered_map<uid_t, unsigned> connections_;
    std::optional<Listener> listener_;
    std::uint64_t armed_ = HS_NEVER;
    std::uint64_t next_deadline_ = HS_NEVER;
    std::uint64_t accept_again_ = HS_NEVER;

    std::atomic<bool> stopping_ = false;
    std::mutex adopted_mutex_;
    std::vector<Fd> adopted_;
};

Server::Server() : loop_(std::make_unique<Loop>()) {}
Server::~Server() = default;

int Server::add_unit(hetsched_unit unit) {
    hs_request request{};
    request.command = HETSCHED_UNIT_ADD;
    request.arg.unit = unit;
    return loop_->administer(request);
}

int Server::set_rule(const hetsched_rule &rule) {
    hs_request request{};
    request.command = HETSCHED_RULE_SET;
    request.arg.rule = rule;
    return loop_->administer(request);
}
hetsched_info Server::limits() {
    hs_request request{};
    request.command = HETSCHED_INFO;
    request.arg.info = {};
    loop_->administer(request);
    return request.arg.info;
}
void Server::listen(const std::string &path) {
    loop_->listen(path);
}
void Server::adopt(int fd) {
    loop_->adopt(Fd(fd));
}
void Server::run() {
    loop_->run();
}
void Server::stop() noexcept {
    loop_->stop();
}

} // namespace hetsched::serve
