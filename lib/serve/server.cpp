// SPDX-License-Identifier: MIT
// The event loop and the clock.
#include "serve/server.hpp"

#include "serve/connections.hpp"
#include "serve/listener.hpp"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

namespace hetsched::serve {
namespace {

constexpr int accept_batch = 16;
constexpr std::uint64_t accept_pause_ns = 100'000'000;
/// A host that is so late for its timer has been stopped or starved.
constexpr std::uint64_t least_stall_ns = 100'000'000;
constexpr std::uint64_t catch_up_ns = 200'000'000;

} // namespace

class Server::Loop {
  public:
    Loop() {
        poller_.watch(timer_.get(), Source::timer);
        poller_.watch(wakeup_.get(), Source::wakeup);
    }

    int administer(hs_request &request) {
        hs_task administrator;
        request.admin = true;
        hs_task_open(&host_.sched, &administrator);
        const int result = hs_handle(&administrator, &request, wire::monotonic_ns());
        host_.finish_command();
        return result;
    }

    int inject_fault() {
        const int result = hs_inject_fault(&host_.sched, wire::monotonic_ns());
        host_.answer_woken();
        return result;
    }

    void listen(const std::string &path) {
        listener_.emplace(path);
        poller_.watch(listener_->fd(), Source::listener);
    }

    void adopt(Fd socket) {
        set_socket_options(socket.get());
        const std::lock_guard lock(adopted_mutex_);
        adopted_.push_back(std::move(socket));
        eventfd_write(wakeup_.get(), 1);
    }

    void stop() noexcept {
        stopping_ = true;
        eventfd_write(wakeup_.get(), 1);
    }

    void run(const std::function<void()> &on_wake) {
        const std::lock_guard alive(host_.liveness);
        if (listener_) {
            connections_.plan_descriptors();
        }
        while (!stopping_) {
            arm_timer();
            const std::span<const epoll_event> events = poller_.wait();
            on_wake();
            bool has_newcomers = false;
            for (const epoll_event &event : events) {
                has_newcomers |= Poller::source(event) == Source::listener;
                update_clock();
                dispatch(event);
                host_.answer_woken();
            }
            // Connections that clients have given up on go first. They would otherwise count
            // against the same clients as they rejoin.
            if (has_newcomers && (events.size() < Poller::batch || host_.now >= caught_up_by_)) {
                accept_some();
            }
        }
    }

  private:
    using Source = Poller::Source;

    void update_clock() {
        // The timer is not armed between a tick and the end of its batch.
        const std::uint64_t due = std::min<std::uint64_t>(armed_, host_.sched.next_tick);
        const std::uint64_t expected = std::max(due, host_.now);
        host_.now = wire::monotonic_ns();
        host_.liveness.beat();
        if (host_.now > expected && host_.now - expected >= least_stall_ns) {
            hs_resume(&host_.sched, host_.now, host_.now - expected);
            caught_up_by_ = host_.now + catch_up_ns;
        }
    }

    /// Only ever makes the timer earlier: a needless tick costs less than setting it each time.
    void arm_timer() {
        // The watcher is always connected, so a connection alone must not keep us awake.
        const bool has_tasks =
            host_.sched.tasks.rb_node != nullptr || host_.sched.footprints.rb_node != nullptr;
        const std::uint64_t next_beat =
            listener_ && (has_tasks || connections_.has_ended())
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
    void dispatch(const epoll_event &event) {
        switch (Poller::source(event)) {
        case Source::timer:
            return tick();
        case Source::wakeup:
            return admit_adopted();
        case Source::listener:
            return;
        case Source::client:
            next_deadline_ =
                std::min(next_deadline_, connections_.serve(Poller::key(event), event.events));
            return;
        case Source::process:
            return connections_.drop_if_exited(Poller::key(event));
        }
    }

    void tick() {
        std::uint64_t expirations = 0;
        if (read(timer_.get(), &expirations, sizeof expirations) < 0) {
            return;
        }
        armed_ = HS_NEVER;
        hs_tick(&host_.sched, host_.now);
        connections_.close_ended();

        if (host_.now >= next_deadline_) {
            next_deadline_ = connections_.check_deadlines();
        }
        if (host_.now >= accept_again_) {
            accept_again_ = HS_NEVER;
            poller_.watch(listener_->fd(), Source::listener);
        }
    }

    void admit_adopted() {
        eventfd_t count = 0;
        eventfd_read(wakeup_.get(), &count);
        const std::lock_guard lock(adopted_mutex_);
        for (Fd &socket : std::exchange(adopted_, {})) {
            connections_.adopt(std::move(socket));
        }
    }

    void accept_some() {
        int error = 0;
        for (int count = 0; count < accept_batch && error == 0; ++count) {
            update_clock();
            error = connections_.accept(listener_->fd());
            host_.answer_woken();
        }
        if (error != 0 && error != -EAGAIN && error != -EINTR && error != -ECONNABORTED) {
            // The machine is out of memory or files. Newcomers wait in the backlog meanwhile.
            poller_.unwatch(listener_->fd());
            accept_again_ = host_.now + accept_pause_ns;
        }
    }

    HostState host_;
    Poller poller_;
    Fd timer_ =
        checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd_create");
    Fd wakeup_ = checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
    Connections connections_{host_, poller_};
    std::optional<Listener> listener_;
    std::uint64_t armed_ = HS_NEVER;
    std::uint64_t next_deadline_ = HS_NEVER;
    std::uint64_t accept_again_ = HS_NEVER;
    std::uint64_t caught_up_by_ = 0;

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
int Server::inject_fault() {
    return loop_->inject_fault();
}
void Server::listen(const std::string &path) {
    loop_->listen(path);
}
void Server::adopt(int fd) {
    loop_->adopt(Fd(fd));
}
void Server::run(const std::function<void()> &on_wake) {
    loop_->run(on_wake);
}
void Server::stop() noexcept {
    loop_->stop();
}

} // namespace hetsched::serve
