// SPDX-License-Identifier: MIT
// The descriptors that the event loop waits for.
#pragma once

#include "base/fd.hpp"

#include <sys/epoll.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <span>
#include <system_error>

namespace hetsched::serve {

inline Fd checked(int fd, const char *what) {
    if (fd < 0) {
        throw std::system_error(errno, std::generic_category(), what);
    }
    return Fd(fd);
}

/// An epoll instance, whose events say what kind of descriptor they come from.
class Poller {
  public:
    enum class Source : std::uint64_t { timer, wakeup, listener, client, process };
    static constexpr std::size_t batch = 64;

    bool watch(int fd, Source source, int key = 0) {
        epoll_event event{};
        event.events = EPOLLIN;
        event.data.u64 = static_cast<std::uint64_t>(source) << 32 | static_cast<unsigned>(key);
        return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0;
    }

    void unwatch(int fd) { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr); }

    /// The events are good until the next call.
    std::span<const epoll_event> wait() {
        const int count = epoll_wait(epoll_.get(), events_.data(), batch, -1);
        return std::span(events_).first(count > 0 ? count : 0);
    }

    static Source source(const epoll_event &event) { return Source{event.data.u64 >> 32}; }
    static int key(const epoll_event &event) { return static_cast<int>(event.data.u64); }

  private:
    Fd epoll_ = checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
    std::array<epoll_event, batch> events_{};
};

} // namespace hetsched::serve
