// SPDX-License-Identifier: MIT
#include "serve/socket.hpp"

#include "base/signals.hpp"

#include <linux/close_range.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <array>
#include <barrier>
#include <cerrno>
#include <cstring>
#include <thread>

namespace hetsched::serve {
namespace {

constexpr int so_passrights = 83; // Linux 6.16
/// A client that keeps to the protocol leaves at most a request and a `cancel`.
constexpr int most_discarded = 4;

/// The socket's last reference is dropped by a thread that is exiting, with a table of descriptors
/// of its own. Linux does not linger in such a thread, and any other delay holds up only it. The
/// descriptor's number is free when this returns.
void close_elsewhere(Fd socket) {
    const auto both = std::make_shared<std::barrier<>>(2);
    const detail::SignalsBlocked blocked;
    std::thread([both, fd = static_cast<unsigned>(socket.get())] {
        if (close_range(fd + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0 && fd > 0) {
            close_range(0, fd - 1, 0);
        }
        both->arrive_and_wait();
        both->arrive_and_wait();
    }).detach();
    both->arrive_and_wait();
    socket = {};
    both->arrive_and_drop();
}

} // namespace

bool set_socket_options(int socket) {
    const int on = 1;
    const int off = 0;
    setsockopt(socket, SOL_SOCKET, so_passrights, &off, sizeof off);
    return setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0;
}

Socket::Socket(Fd fd) : fd_(std::move(fd)) {
    int takes = 1;
    socklen_t size = sizeof takes;
    getsockopt(fd_.get(), SOL_SOCKET, so_passrights, &takes, &size);
    takes_descriptors_ = takes != 0;
}

Socket::~Socket() {
    // A forked copy of the host's descriptor must not keep the client waiting.
    shut_down();
    if (takes_descriptors_ && !discard_messages()) {
        try {
            close_elsewhere(std::move(fd_));
        } catch (const std::exception &) {
            // There is no thread to be had, and the socket has been closed here.
        }
    }
}

/// False if some remain.
bool Socket::discard_messages() {
    ucred sender{};
    for (int count = 0; count < most_discarded && receive({}, sender) >= 0; ++count) {
    }
    return !has_message();
}

ssize_t Socket::read(std::span<iovec> parts, ucred &sender, int flags) const {
    // With room for nothing else, the kernel installs no descriptors.
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control;
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    message.msg_control = control.data();
    message.msg_controllen = control.size();

    ssize_t got = recvmsg(fd(), &message, MSG_DONTWAIT | flags);
    // A reset is reported once, ahead of the messages that are still queued.
    if (got < 0 && errno == ECONNRESET) {
        got = recvmsg(fd(), &message, MSG_DONTWAIT | flags);
    }
    if (got < 0) {
        return -errno;
    }
    // Even an empty message has credentials, and the end of the stream has none.
    const cmsghdr *credentials = CMSG_FIRSTHDR(&message);
    if (credentials == nullptr || credentials->cmsg_type != SCM_CREDENTIALS) {
        return -ECONNRESET;
    }
    std::memcpy(&sender, CMSG_DATA(credentials), sizeof sender);
    return (message.msg_flags & MSG_CTRUNC) != 0 ? -EPROTO : got;
}

ssize_t Socket::receive(std::span<iovec> parts, ucred &sender) {
    const ssize_t peeked = takes_descriptors_ ? read({}, sender, MSG_PEEK) : 0;
    return peeked < 0 ? peeked : read(parts, sender, 0);
}

bool Socket::has_message() const {
    ucred sender{};
    const ssize_t peeked = read({}, sender, MSG_PEEK);
    return peeked != -EAGAIN && peeked != -ECONNRESET;
}

bool Socket::send(std::span<iovec> parts, std::span<const int> fds) {
    alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    if (!fds.empty()) {
        message.msg_control = control.data();
        message.msg_controllen = control.size();
        cmsghdr *rights = CMSG_FIRSTHDR(&message);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(fds.size_bytes());
        std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
    }
    return sendmsg(fd(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

bool Socket::has_descriptors_in_flight() {
    int unread = 0;
    if (in_flight_ && (ioctl(fd(), SIOCOUTQ, &unread) != 0 || unread == 0)) {
        in_flight_.reset();
    }
    return in_flight_ != nullptr;
}

bool Socket::hung_up() const {
    pollfd watch{fd(), 0, 0};
    return poll(&watch, 1, 0) > 0;
}

void Socket::shut_down() {
    shutdown(fd(), SHUT_RDWR);
}

} // namespace hetsched::serve
