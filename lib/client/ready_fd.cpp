// SPDX-License-Identifier: MIT
#include "client/ready_fd.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <cerrno>
#include <utility>

namespace hetsched::detail {
namespace {

/// For a connection that cannot be watched, as when the user is at epoll's limit.
constexpr std::chrono::milliseconds unwatched_interval{5};

int watch_input(int epoll, int fd) {
    epoll_event event{.events = EPOLLIN, .data = {}};
    return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : -errno;
}

} // namespace

int ReadyFd::open() {
    int error = epoll_.reset([] { return epoll_create1(EPOLL_CLOEXEC); });
    if (error == 0) {
        error = timer_.reset([] { return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC); });
    }
    return error != 0 ? error : watch_input(get(), timer_.get());
}

/// Setting a timer also discards its past expiry, and zero stops it.
void ReadyFd::set_timer(std::chrono::nanoseconds delay) {
    const itimerspec time{{}, {delay.count() / std::nano::den, delay.count() % std::nano::den}};
    timerfd_settime(timer_.get(), 0, &time, nullptr);
    timer_is_set_ = delay.count() != 0;
}

void ReadyFd::arm(const TaskClient::Wakeup &wakeup) {
    if (wakeup.fd >= 0 && watch_input(get(), wakeup.fd) != 0) {
        set_timer(unwatched_interval);
        return;
    }
    watched_ = wakeup.fd;
    if (wakeup.delay) {
        set_timer(std::max(*wakeup.delay, std::chrono::nanoseconds(1)));
    }
}

void ReadyFd::clear() {
    if (watched_ >= 0) {
        epoll_ctl(get(), EPOLL_CTL_DEL, std::exchange(watched_, -1), nullptr);
    }
    if (timer_is_set_) {
        set_timer({});
    }
}

} // namespace hetsched::detail
