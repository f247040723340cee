// SPDX-License-Identifier: MIT
#include "intercept/memory/waker.hpp"

#include "intercept/not_cancelled.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

namespace hetsched::intercept {

void Waker::wake() {
    if (woken_.exchange(true)) {
        return;
    }
    const NotCancelled not_cancelled;
    const int error = errno;
    // If the program has closed the sender, the receiver has seen the end of the stream.
    if (const std::lock_guard lock(mutex_); sender_.intact()) {
        send(sender_.get(), "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    errno = error;
}

bool Waker::open() {
    const std::lock_guard lock(mutex_);
    if (sender_.intact() && receiver_.intact()) {
        return true;
    }
    std::array<int, 2> ends{-1, -1};
    const int error = sender_.reset([&] {
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
        return ends[0];
    });
    return receiver_.reset([&] { return ends[1]; }) == 0 && error == 0;
}

void Waker::sleep(std::vector<pollfd> &others, Clock::time_point until) {
    constexpr Time nap_without_descriptors = std::chrono::milliseconds(50);
    const bool opened = open();
    const Time left = std::clamp<Time>(until - Clock::now(), Time::zero(),
                                       opened ? Time::max() : nap_without_descriptors);
    const Time::rep ns = woken_ ? 0 : left.count();
    const timespec time{ns / std::nano::den, ns % std::nano::den};
    others.push_back({opened ? receiver_.get() : -1, POLLIN, 0});
    ppoll(others.data(), others.size(), &time, nullptr);
    if (others.back().revents != 0 && receiver_.intact()) {
        std::array<char, 16> bytes;
        recv(receiver_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    }
    others.pop_back();
    woken_ = false;
}

} // namespace hetsched::intercept
